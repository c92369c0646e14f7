"""Parsing a column of geometries into shapely objects."""

import numpy as np
import pyarrow as pa
import shapely

from trajleak.core.io.columns import Column
from trajleak.core.io.nesting import DEPTH_ERROR, mark_deep_geometries
from trajleak.core.utils.ragged import counts_to_offsets
from trajleak.core.utils.typing import Array

#: Normalized names of geometry columns, in order of precedence.
GEOMETRY_NAMES = "polyline geometry geom wkt thegeom wkbgeometry geometrywkt wktgeom linestring"
DAMAGED_CELL_HINT = (
    "so the file may be cut short or damaged. Correct or remove it, or export the file again."
)
_SRID_PATTERN = r"^SRID=(\d{1,6});"
#: PostgreSQL's prefix for hexadecimal bytes, as from ST_AsBinary. COPY doubles the backslash.
_BYTEA_PATTERN = r"^\\{1,2}x"
_GEOARROW_TYPES = (
    shapely.GeometryType.POINT,
    shapely.GeometryType.LINESTRING,
    shapely.GeometryType.MULTILINESTRING,
)


def parse_geometries(column: Column) -> Array:
    """Parse WKB, hexadecimal WKB, WKT, GeoJSON text or GeoArrow lists.

    A missing cell becomes None. A coordinate system that a cell states is its geometry's SRID.

    Raises
    ------
    InputError
        If a cell is malformed or nested too deeply.
    """
    if pa.types.is_nested(column.cells.type):
        return _parse_geoarrow(column)
    is_binary = column.cells.type in (pa.binary(), pa.large_binary(), pa.binary_view())
    column = column if is_binary else column.as_text()
    column.raise_on_invalid(mark_deep_geometries(column.cells), f"which {DEPTH_ERROR}")
    with np.errstate(invalid="ignore"):
        if is_binary:
            geometries = shapely.from_wkb(np.asarray(column.cells), on_invalid="ignore")
        else:
            geometries = _parse_geometry_text(column)
    unparsed = column.take(shapely.is_missing(geometries))
    unparsed.raise_on_invalid(
        ~unparsed.mark_missing(),
        "which is not a whole geometry like LINESTRING (-8.61 41.14, -8.62 41.15), "
        f"{DAMAGED_CELL_HINT}",
    )
    return geometries


def _parse_geometry_text(column: Column) -> Array:
    # GEOS has no line of one point.
    cleaned = column.replace_regex(rf"{_SRID_PATTERN}|{_BYTEA_PATTERN}", "").replace_regex(
        r"(?i)^LINESTRING\s*(Z?M?)\s*(\([^,]*\))$", r"MULTIPOINT \1 \2"
    )
    text = np.asarray(cleaned.cells)
    is_wkb = cleaned.mark_matches(r"^0[01]([0-9A-Fa-f]{2})+$")
    is_json = cleaned.mark_matches(r"^\{")
    geometries = np.full(len(column), None)
    for rows, parse in (
        (is_wkb, shapely.from_wkb),
        (is_json, shapely.from_geojson),
        (~is_wkb & ~is_json, shapely.from_wkt),
    ):
        geometries[rows] = parse(text[rows], on_invalid="ignore")
    has_srid = column.mark_matches(_SRID_PATTERN)
    srids = column.take(has_srid).replace_regex(f"(?s){_SRID_PATTERN}.*", r"\1").parse_numbers()
    geometries[has_srid] = shapely.set_srid(geometries[has_srid], srids.astype(np.intc))
    return geometries


def _parse_geoarrow(column: Column) -> Array:
    points = column
    offsets = []
    while points.is_list:
        points, counts = points.flatten_lists()
        offsets.append(counts_to_offsets(counts))
    fields = points.cells.flatten() if pa.types.is_struct(points.cells.type) else []
    is_invalid = len(fields) < 2 or len(offsets) >= len(_GEOARROW_TYPES)
    column.raise_on_invalid(np.full(len(column), is_invalid), "which is not a point or a line.")
    if is_invalid:
        return np.full(0, None)
    xy = np.column_stack([points.with_values(field).parse_numbers() for field in fields[:2]])
    return shapely.from_ragged_array(_GEOARROW_TYPES[len(offsets)], xy, offsets[::-1] or None)
