"""Converting cells of coordinates, lists, polylines or geometries to WGS 84 degrees."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from trajleak.core.errors import InputError
from trajleak.core.geometry.projection import mark_null_island_points
from trajleak.core.io.columns import Column
from trajleak.core.io.crs import is_projected, transform_to_wgs84
from trajleak.core.io.geometries import DAMAGED_CELL_HINT, parse_geometries
from trajleak.core.io.resolver import match_columns
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.readers.encoded_polylines import decode_polylines, is_encoded
from trajleak.core.trips.readers.roles import ROLES
from trajleak.core.trips.readers.timestamps import MIN_EPOCH_S, parse_timestamps
from trajleak.core.utils.ragged import counts_to_offsets
from trajleak.core.utils.typing import Array, Bools, Floats, Ints

_NOT_DEGREES_MESSAGE = "which is not a number. Write positions in decimal degrees, such as -8.6103."
_LINE_TYPES = (
    shapely.GeometryType.LINESTRING,
    shapely.GeometryType.LINEARRING,
    shapely.GeometryType.MULTIPOINT,
    shapely.GeometryType.MULTILINESTRING,
)


@dataclass(frozen=True, eq=False)
class Positions:
    """The positions in a batch of rows, in the file's coordinate system.

    Attributes
    ----------
    xy, counts
        ``(n_points, 2)`` coordinates, NaN where missing, and the number of points in each row.
    is_line
        Marks the rows that hold a whole trip.
    is_area
        Marks the rows whose geometry is neither a point nor a line.
    extra_values
        ``(n_points,)``: the last value of points that have over two. It is a time or an altitude.
    has_fixed_interval
        Whether the rows are lists of pairs, as in Porto's format.
    srid
        The EPSG code that the cells state, or 0.
    """

    xy: Floats
    counts: Ints
    is_line: Bools
    is_area: Bools | bool = False
    extra_values: Floats | None = None
    has_fixed_interval: bool = False
    srid: int = 0


def select_position_columns(columns: dict[str, Column]) -> dict[str, Column]:
    """Drop one of two kinds of position. A line beats coordinates, and they beat a point."""
    if not {"geometry", "lon"} <= columns.keys():
        return columns
    geometry = columns["geometry"]
    is_line = geometry.is_text and geometry.mark_matches(r"(?i)^\[|linestring|multipoint").any()
    dropped_roles = ("lon", "lat") if is_line or is_encoded(geometry) else ("geometry",)
    return {role: column for role, column in columns.items() if role not in dropped_roles}


def parse_positions(columns: dict[str, Column]) -> Positions:
    """Parse the ``geometry`` column or, without one, the ``lon`` and ``lat`` columns."""
    if "geometry" not in columns:
        return _parse_coordinates(columns["lon"], columns["lat"])
    column = columns["geometry"]
    if pa.types.is_nested(column.cells.type):
        return _parse_nested_lists(column)
    if is_encoded(column):
        xy, counts = decode_polylines(column)
        return Positions(xy, counts, is_line=counts > 0)
    if column.is_text and column.mark_matches(r"^[\[(]\s*[\[(\]]").any():
        return _parse_polyline_text(_normalize_numpy_text(column))
    if column.is_text and column.mark_matches(r"^[\[(]").any():
        return _parse_nested_lists(column.split_lists())
    geometries = parse_geometries(column)
    type_ids = shapely.get_type_id(geometries)
    is_line = np.isin(type_ids, _LINE_TYPES)
    is_area = ~is_line & (type_ids > shapely.GeometryType.POINT)
    srid = int(shapely.get_srid(geometries).max(initial=0))
    geometries[is_area] = None
    counts = shapely.get_num_coordinates(geometries).astype(np.int64)
    xy = shapely.get_coordinates(geometries)
    times = _get_epoch_ordinates(geometries[is_line]) if counts[~is_line].sum() == 0 else None
    return Positions(xy, counts, is_line, is_area, extra_values=times, srid=srid)


def _get_epoch_ordinates(lines: Array) -> Floats | None:
    """Return the M or Z values of `lines` if they are epoch times, and not distances or heights."""
    if not (shapely.has_m(lines) | shapely.has_z(lines)).any():
        return None
    _, _, z, m = shapely.get_coordinates(lines, include_z=True, include_m=True).T
    return next((values for values in (m, z) if (values > MIN_EPOCH_S).all()), None)


def _parse_coordinates(lon: Column, lat: Column) -> Positions:
    counts: Ints = np.ones(len(lon), dtype=np.int64)
    is_line = lon.mark_matches(r"^[\[{]") if lon.is_text else np.full(len(lon), lon.is_list)
    if is_line.any():
        lon, lat = (axis if axis.is_list else axis.split_lists() for axis in (lon, lat))
        lon, counts = lon.flatten_lists()
        lat_items, lat_counts = lat.flatten_lists()
        complaint = f"which is not as long as the list under {lon.name}."
        lat.raise_on_invalid(counts != lat_counts, complaint)
        lat = lat_items
    xy = np.column_stack([axis.parse_numbers(_NOT_DEGREES_MESSAGE) for axis in (lon, lat)])
    return Positions(xy, counts, is_line)


def _normalize_numpy_text(column: Column) -> Column:
    """Rewrite NumPy's ``[[1. 2.] [3. 4.]]`` and ``[(np.float64(1), …)]`` as Python's lists."""
    column = column.unwrap_numpy_scalars()
    if not column.mark_matches(r"^\[\[[^,\]]*[\d.] +[-\d]").any():
        return column
    return column.replace_regex(r"([\d.\]])\s+([-\d\[])", r"\1,\2")


def _parse_polyline_text(column: Column) -> Positions:
    """Parse lists of points such as ``[[-8.61,41.14],[-8.62,41.15]]``, all of one width."""
    has_points = column.mark_matches(r"^[\[(]\s*[\[(]")
    lists = column.take(has_points)
    first_cell = "".join(lists.cells[:1].to_pylist())
    width = int(np.clip(first_cell.replace(")", "]").partition("]")[0].count(",") + 1, 2, 4))
    point = r"\s*[\[(]" + ",".join([r"[^\[\](),]+"] * width) + r"[\])]\s*"
    is_line = column.mark_matches(rf"^[\[(](\s*|{point}(,{point})*)[\])]$")
    others = column.take(~is_line)
    others.raise_on_invalid(
        ~others.mark_missing(),
        f"which is not a whole list like [[-8.61,41.14],[-8.62,41.15]], {DAMAGED_CELL_HINT}",
    )
    items, item_counts = lists.with_values(pc.split_pattern(lists.cells, ",")).flatten_lists()
    items = items.with_values(pc.ascii_trim(items.cells, "[]() \t\n\"'"))
    counts = np.zeros(len(column), dtype=np.int64)
    counts[has_points] = item_counts // width
    if width == 2:
        xy = items.parse_numbers(_NOT_DEGREES_MESSAGE).reshape(-1, 2)
        return Positions(xy, counts, is_line, has_fixed_interval=True)
    xy, extra_values = _parse_point_items(items, np.arange(0, len(items), width), width)
    return Positions(xy, counts, is_line, extra_values=extra_values)


def _parse_point_items(items: Column, starts: Ints, width: int) -> tuple[Floats, Floats | None]:
    """Return x, y and any last value of the points whose `width` items begin at `starts`."""
    axes = [items.take(starts + axis).parse_numbers(_NOT_DEGREES_MESSAGE) for axis in (0, 1)]
    extra_values = _parse_extra_values(items.take(starts + width - 1)) if width > 2 else None
    return np.column_stack(axes), extra_values


def _parse_extra_values(column: Column) -> Floats:
    values = column.try_cast_numbers()
    return parse_timestamps(column) if values is None else values


def _parse_nested_lists(column: Column) -> Positions:
    """Parse points, or lists of them to any depth. A point is a list of numbers or a struct."""
    row_indices = np.arange(len(column))
    points = column
    while points.is_list and pa.types.is_nested(points.cells.type.value_type):
        points, counts = points.flatten_lists()
        row_indices = row_indices.repeat(counts)
    is_line = np.full(len(column), points is not column)
    if points.is_list:
        items, widths = points.flatten_lists()
        complaint = f"which is not a longitude and a latitude, {DAMAGED_CELL_HINT}"
        points.raise_on_invalid((widths == 1) | (widths > 4), complaint)
        is_filled = widths > 0
        starts = counts_to_offsets(widths)[:-1][is_filled]
        xy = np.full((len(points), 2), np.nan)
        width = int(widths.min()) if len(widths) and points is not column else 2
        xy[is_filled], extra_values = _parse_point_items(items, starts, width)
    else:
        xy, extra_values = _parse_point_structs(points)
    positions = Positions(xy, np.bincount(row_indices, minlength=len(column)), is_line)
    is_porto = column.name.lower() == "polyline" and extra_values is None
    return replace(positions, extra_values=extra_values, has_fixed_interval=is_porto)


def _parse_point_structs(points: Column) -> tuple[Floats, Floats | None]:
    names = points.cells.type.names if pa.types.is_struct(points.cells.type) else []
    indices = match_columns(names, ROLES, {}).indices
    if not {"lon", "lat"} <= indices.keys():
        raise InputError(f"The points under {points.name} have no fields named lon and lat.")
    fields = [points.with_values(cells) for cells in points.cells.flatten()]
    axes = [fields[indices[role]].parse_numbers(_NOT_DEGREES_MESSAGE) for role in ("lon", "lat")]
    times_s = parse_timestamps(fields[indices["time"]]) if "time" in indices else None
    return np.column_stack(axes), times_s


def convert_to_lonlat(
    positions: Positions, rows: Column, file_crs: str | None, options: ReadOptions
) -> Floats:
    """Return the points in WGS 84 degrees. `rows` gives the row number for an `InputError`."""
    xy = positions.xy[:, ::-1] if options.swap else positions.xy
    crs = options.crs or file_crs or (f"EPSG:{positions.srid}" if positions.srid else None)
    lonlat = xy
    if crs is not None:
        is_null_island = mark_null_island_points(xy)
        is_missing = np.isnan(xy).any(axis=1)
        valid_xy = xy[~is_null_island & ~is_missing]
        if is_projected(crs) and len(valid_xy) > 1 and (np.abs(valid_xy) <= 180).all():
            raise InputError(
                f"Its positions look like degrees, but {crs[:60]} is in metres or feet. "
                'Give `crs="EPSG:4326"`.'
            )
        lonlat = transform_to_wgs84(xy, crs)
        lonlat[is_null_island] = 0
        lonlat[is_missing] = np.nan
    is_outside = (np.abs(lonlat[:, 0]) > 180) | (np.abs(lonlat[:, 1]) > 90)
    if is_outside.any():
        index = int(is_outside.argmax())
        row_number = rows.row_numbers.repeat(positions.counts)[index]
        raise InputError(
            f"{rows.row_label} {row_number} has the position {xy[index, 0]:.10g}, "
            f"{xy[index, 1]:.10g}, {_describe_invalid_position(xy, is_outside, crs)}"
        )
    return lonlat


def _describe_invalid_position(xy: Floats, is_outside: Bools, crs: str | None) -> str:
    if crs is not None and is_projected(crs):
        return f"which is not a place in {crs[:60]}. Name the right system with `crs`."
    if is_outside.mean() < 0.5 or np.isinf(xy).any():
        return "which is outside ±180° east or ±90° north. Correct it, or leave it empty."
    if not (np.abs(xy) > (90, 180)).any():
        return (
            "whose latitude is outside ±90°, so longitude and latitude look swapped. "
            "If they are, give `swap_lon_lat=True`."
        )
    return (
        "which is not in degrees. It looks projected, in metres or feet: name the coordinate "
        'system, as in `crs="EPSG:32629"`.'
    )
