"""Reading a table of street lines, including GMNS links, and finding where the lines meet."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import shapely

from trajleak.core.errors import InputError
from trajleak.core.io.archives import ArchiveMember
from trajleak.core.io.columns import Column, format_names
from trajleak.core.io.crs import transform_to_wgs84
from trajleak.core.io.geometries import GEOMETRY_NAMES, parse_geometries
from trajleak.core.io.loader import open_table
from trajleak.core.io.resolver import (
    ColumnMapping,
    Role,
    iter_role_columns,
    match_columns,
    normalize_column_name,
    resolve_columns,
)
from trajleak.core.io.table import Table, TableOptions
from trajleak.core.roads.line_tags import (
    DIRECTION_ROLES,
    TAG_ROLES,
    check_ignored_columns,
    parse_tags,
)
from trajleak.core.roads.summary import RoadSummary
from trajleak.core.roads.ways import (
    FORWARD,
    Way,
    build_graph,
    check_point_count,
    check_segment_count,
    count_unknown_directions,
    is_drivable,
)
from trajleak.core.utils.ragged import counts_to_offsets
from trajleak.core.utils.typing import Array, Ints

#: Points on the same millionth of a degree, about 10 cm, are one.
_SNAP_GRID_DEGREES = 1e-6
#: A table of node pairs is directed if this fraction of its lines also occur reversed.
_MIN_REVERSED_FRACTION = 0.1
_GEOMETRY_ROLE = Role("geometry", f"{GEOMETRY_NAMES} coordinates")
_GEOMETRY_ID_ROLE = Role("geometry_id", "geometryid")
_LINK_ROLES = (
    _GEOMETRY_ROLE,
    _GEOMETRY_ID_ROLE,
    Role("from_node", "fromnodeid fromnode u source"),
    Role("to_node", "tonodeid tonode v target"),
    *TAG_ROLES,
)
#: Normalized column names that networks have, and that trips do not.
_STREET_COLUMN_NAMES = frozenset(
    "highway fclass facilitytype oneway isoneway othertags fromnodeid osmid".split()  # noqa: SIM905
)
_STREET_CLASS_PATTERN = "^(motorway|trunk|primary|secondary|tertiary|residential|unclassified)$"
_NODE_ROLES = (
    Role("node", "nodeid osmid id"),
    Role("x", "xcoord x lon"),
    Role("y", "ycoord y lat"),
)


def load_line_graph(
    source: ArchiveMember | pd.DataFrame, siblings: Sequence[ArchiveMember] = ()
) -> tuple[nx.MultiDiGraph, RoadSummary]:
    """Return the graph of the drivable lines in a table, which meet where they share a point.

    If that leaves most of them disconnected, as with lines drawn by hand, they meet where they
    cross. `siblings` may include a Shapefile's sidecars and GMNS's node and geometry tables.
    """
    with _open_layer(source, siblings) as table:
        mapping = _resolve_link_columns(table)
        columns = _read_columns(table, mapping)
        check_ignored_columns(table, mapping)
    row_count = len(next(iter(columns.values())))
    geometries = (
        _parse_lines(columns["geometry"]) if "geometry" in columns else np.full(row_count, None)
    )
    tags = parse_tags(columns, row_count)
    if "from_node" in columns:
        _fill_link_geometries(geometries, tags, columns, siblings)
        if columns.keys().isdisjoint(DIRECTION_ROLES) and _has_reversed_lines(geometries):
            tags = [{"oneway": FORWARD} | row_tags for row_tags in tags]

    lines, rows = shapely.get_parts(geometries, return_index=True)
    keep = np.array(list(map(is_drivable, tags)), dtype=bool)[rows]
    keep &= shapely.get_type_id(lines) == shapely.GeometryType.LINESTRING
    keep &= ~shapely.is_empty(lines)
    rows = rows[keep]
    srid = shapely.get_srid(geometries).max()
    lines = _convert_to_degrees(lines[keep], table.crs or (f"EPSG:{srid}" if srid > 0 else None))
    graph = _build_line_graph(lines, [tags[row] for row in rows])
    largest_size = max(map(len, nx.weakly_connected_components(graph)), default=0)
    if len(lines) and largest_size <= len(graph) / 2:
        lines, parent_indices = _split_at_crossings(lines)
        graph = _build_line_graph(lines, [tags[row] for row in rows[parent_indices]])
    used_rows = np.unique(rows)
    return graph, RoadSummary(
        excluded_count=row_count - len(used_rows),
        unknown_direction_count=count_unknown_directions(tags[row] for row in used_rows),
        columns=mapping.usage,
    )


@contextmanager
def _open_layer(
    source: ArchiveMember | pd.DataFrame, siblings: Sequence[ArchiveMember]
) -> Iterator[Table]:
    """Open the only layer of lines or, among several, the one that GDAL's OSM driver fills."""
    options = TableOptions(
        score_header=score_header,
        accepts_geometry_type=lambda name: "Line" in name or name == "Unknown",
    )
    with ExitStack() as stack:
        try:
            table = stack.enter_context(open_table(source, options, siblings))
        except InputError as error:
            if "`layer`" not in str(error):
                raise
            try:
                table = stack.enter_context(open_table(source, replace(options, layer="lines")))
            except InputError:
                raise InputError(
                    "It does not have exactly one layer of lines. Export the streets to a file of "
                    "their own."
                ) from error
        yield table


def score_header(names: list[str]) -> int:
    """Return the number of known columns in `names`, or 0 if they lack lines and node pairs."""
    roles = match_columns(names, _LINK_ROLES, {}).indices
    return len(roles) if "geometry" in roles or {"from_node", "to_node"} <= roles.keys() else 0


def has_street_columns(table: Table) -> bool:
    """Return whether `table` has links or lines, with a column name or a class of streets."""
    if not score_header(table.column_names) and table.geometry_index is None:
        return False
    if not _STREET_COLUMN_NAMES.isdisjoint(map(normalize_column_name, table.column_names)):
        return True
    classes = _read_first_cells(table, "highway")
    if classes is None or not classes.is_text:
        return False
    return bool(classes.mark_matches(_STREET_CLASS_PATTERN).any())


def starts_with_line(table: Table) -> bool:
    """Return whether the first row of `table` has a line that `load_line_graph` can parse."""
    try:
        cells = _read_first_cells(table, "geometry")
        if cells is None:
            return False
        lines = _parse_lines(cells.take(np.arange(len(cells))[:1]))
    except InputError:
        return False
    return bool((shapely.get_dimensions(lines) == 1).any())


def _read_first_cells(table: Table, role: str) -> Column | None:
    """Return the first batch of the column with `role`, or None if there is none."""
    index = _resolve_link_columns(table).indices.get(role)
    if index is None:
        return None
    return next((table.get_column(batch, index) for batch in table.iter_batches([index], ())), None)


def _resolve_link_columns(table: Table) -> ColumnMapping:
    geometry_name = (
        None if table.geometry_index is None else table.column_names[table.geometry_index]
    )
    mapping = resolve_columns(table.column_names, _LINK_ROLES, {"geometry": geometry_name})
    if {"from_node", "to_node"} <= mapping.indices.keys():
        return mapping
    if "geometry" not in mapping.indices:
        raise InputError(
            f"It has no column of lines among {format_names(table.column_names)}. Give one named "
            "geometry or WKT."
        )
    return mapping.drop_roles("from_node", "to_node", "geometry_id")


def _read_columns(table: Table, mapping: ColumnMapping) -> dict[str, Column]:
    check_segment_count(table.row_count or 0)
    batches = []
    row_count = 0
    for columns, _ in iter_role_columns(table, mapping):
        batches.append(columns)
        row_count += len(next(iter(columns.values())))
        check_segment_count(row_count)
    if not row_count:
        raise InputError("It has no rows, and so no street. Export it again.")
    return {role: Column.concatenate([batch[role] for batch in batches]) for role in batches[0]}


def _parse_lines(column: Column) -> Array:
    if column.is_text:
        # LibCity keeps only the coordinates of a GeoJSON line.
        column = column.replace_regex(
            r"(?s)^(\[\s*\[.*)", r'{"type":"LineString","coordinates":\1}'
        )
    return parse_geometries(column)


def _read_sibling(
    siblings: Sequence[ArchiveMember], stems: tuple[str, ...], roles: Sequence[Role]
) -> dict[str, Column] | None:
    """Return the columns of the CSV file with one of `stems`, if it has all of `roles`."""
    for member in siblings:
        if member.suffix == ".csv" and member.name.stem.lower() in stems:
            with open_table(member, TableOptions()) as table:
                mapping = resolve_columns(table.column_names, roles, {})
                if len(mapping.indices) == len(roles):
                    return _read_columns(table, mapping)
    return None


def _look_up(keys: Column, table_keys: Column, table_values: Array, rows: Ints) -> Array:
    """Return the value for each of `keys` at `rows`, and refuse a key that is not in the table."""
    keys = keys.take(rows).as_text()
    index = pd.Index(table_keys.cells.to_pylist())
    table_keys.raise_on_invalid(index.duplicated(), "as an earlier row does. Remove one.")
    indices = index.get_indexer(keys.cells.to_pylist())
    keys.raise_on_invalid(indices < 0, f"which no row has under {table_keys.name}. Correct it.")
    return table_values[indices]


def _fill_link_geometries(
    geometries: Array,
    tags: list[dict[str, str]],
    columns: Mapping[str, Column],
    siblings: Sequence[ArchiveMember],
) -> None:
    """Give each link that lacks a geometry the one in geometry.csv, or join its two nodes."""
    if "geometry_id" in columns:
        shapes = _read_sibling(siblings, ("geometry",), (_GEOMETRY_ID_ROLE, _GEOMETRY_ROLE))
        rows = np.flatnonzero(
            shapely.is_missing(geometries) & ~columns["geometry_id"].mark_missing()
        )
        if shapes is not None:
            lines = _parse_lines(shapes["geometry"])
            geometries[rows] = _look_up(columns["geometry_id"], shapes["geometry_id"], lines, rows)
    rows = np.flatnonzero(shapely.is_missing(geometries))
    if not len(rows):
        return
    nodes = _read_sibling(siblings, ("node", "nodes"), _NODE_ROLES)
    if nodes is None:
        raise InputError(
            f"{len(rows):,} of its links have no geometry. Give the directory that holds both "
            "link.csv and node.csv, with node_id, x_coord and y_coord."
        )
    xy = np.column_stack([nodes["x"].parse_numbers(), nodes["y"].parse_numbers()])
    ends = [_look_up(columns[role], nodes["node"], xy, rows) for role in ("from_node", "to_node")]
    geometries[rows] = shapely.linestrings(np.stack(ends, axis=1))
    # The direction of these rows expects a line that runs from to_node to from_node.
    reversed_rows = [row for row in rows if tags[row].get("dir_flag", "").startswith("-1")]
    geometries[reversed_rows] = shapely.reverse(geometries[reversed_rows])


def _has_reversed_lines(geometries: Array) -> bool:
    is_duplicate = pd.Index(shapely.to_wkb(shapely.reverse(geometries))).isin(
        shapely.to_wkb(geometries)
    )
    return bool(is_duplicate.mean() >= _MIN_REVERSED_FRACTION)


def _convert_to_degrees(lines: Array, crs: str | None) -> Array:
    check_point_count(int(shapely.get_num_coordinates(lines).sum()))
    lines = shapely.transform(lines, lambda xy: transform_to_wgs84(xy, crs))
    lonlat = shapely.get_coordinates(lines)
    if not np.isfinite(lonlat).all():
        raise InputError("Some of its points have no position. Correct or remove those lines.")
    if (np.abs(lonlat) > (180, 90)).any():
        raise InputError(
            "Its lines are not in degrees, and it states no coordinate system. Save it with one, "
            "as a GeoPackage does."
        )
    return lines


def _build_line_graph(lines: Array, tags: list[dict[str, str]]) -> nx.MultiDiGraph:
    lonlat = shapely.get_coordinates(lines)
    cell_ids = np.rint(lonlat / _SNAP_GRID_DEGREES).astype(np.int64) @ [10**9, 1]
    _, first_indices, point_ids = np.unique(cell_ids, return_index=True, return_inverse=True)
    bounds = pairwise(counts_to_offsets(shapely.get_num_coordinates(lines)))
    ways = [
        Way(point_ids[start:stop].tolist(), line_tags)
        for (start, stop), line_tags in zip(bounds, tags, strict=True)
    ]
    # Each line's ends stay nodes, so that an exported network is read back as it was.
    end_ids = {way.point_ids[index] for way in ways for index in (0, -1)}
    return build_graph(ways, dict(enumerate(lonlat[first_indices].tolist())), end_ids)


def _split_at_crossings(lines: Array) -> tuple[Array, Ints]:
    """Return the pieces of `lines` between crossings, in their direction, and each one's line."""
    pieces = shapely.get_parts(shapely.union_all(lines, grid_size=_SNAP_GRID_DEGREES))
    earlier_points = shapely.line_interpolate_point(pieces, 0.4, normalized=True)
    later_points = shapely.line_interpolate_point(pieces, 0.6, normalized=True)
    parent_indices = shapely.STRtree(lines).nearest(earlier_points)
    earlier_distances = shapely.line_locate_point(lines[parent_indices], earlier_points)
    later_distances = shapely.line_locate_point(lines[parent_indices], later_points)
    pieces = np.where(earlier_distances > later_distances, shapely.reverse(pieces), pieces)
    return pieces, parent_indices
