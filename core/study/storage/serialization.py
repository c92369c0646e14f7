"""Conversion of roads, trips, routes and reconstructions to and from Arrow tables."""

import numpy as np
import pyarrow as pa

from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection
from trajleak.core.roads.network import ROAD_CLASSES, Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.typing import Array, Ints

Columns = dict[str, pa.Array | Array]
_DETAIL_PREFIX = "detail_"


def _encode_ragged_column(values: Array, offsets: Ints) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets, values)


def _decode_ragged_column(table: pa.Table, name: str) -> tuple[Array, Ints]:
    lists = table[name].combine_chunks()
    return lists.flatten().to_numpy().copy(), lists.offsets.to_numpy().astype(np.int64)


def _decode_scalar_column(table: pa.Table, name: str) -> Array:
    return table[name].to_numpy().copy()


def encode_array_column(values: Array) -> pa.Array:
    """Convert a ``(row_count, ...)`` array to a column of nested fixed-size lists."""
    column = pa.array(values.ravel())
    for size in values.shape[:0:-1]:
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def decode_array_column(table: pa.Table, name: str) -> Array:
    """Invert `encode_array_column`."""
    column = table[name].combine_chunks()
    shape = [len(table)]
    while pa.types.is_fixed_size_list(column.type):
        shape.append(column.type.list_size)
        column = column.flatten()
    return column.to_numpy().reshape(shape).copy()


def _encode_polylines(lines: Polylines) -> Columns:
    return {
        name: _encode_ragged_column(coordinates, lines.offsets)
        for name, coordinates in zip("xy", lines.xy.T, strict=True)
    }


def _decode_polylines(table: pa.Table) -> Polylines:
    x, offsets = _decode_ragged_column(table, "x")
    y, _ = _decode_ragged_column(table, "y")
    return Polylines(np.column_stack([x, y]), offsets)


def encode_roads(roads: Roads) -> tuple[pa.Table, pa.Table]:
    """Return the node table and the segment table."""
    segments = {
        "tail": roads.tails,
        "head": roads.heads,
        "class": np.array(ROAD_CLASSES)[roads.classes],
        "lanes": roads.lanes,
        "speed_limit_kmh": roads.speed_limits_kmh,
        "name": pa.array(roads.names, pa.string()),
    }
    nodes = {"x": roads.node_xy[:, 0], "y": roads.node_xy[:, 1]}
    return pa.table(nodes), pa.table(segments | _encode_polylines(roads.shapes))


def decode_roads(nodes: pa.Table, segments: pa.Table, projection: Projection) -> Roads:
    """Invert `encode_roads`."""
    node_xy = np.column_stack([_decode_scalar_column(nodes, name) for name in "xy"])
    return Roads(
        projection=projection,
        node_xy=node_xy,
        tails=_decode_scalar_column(segments, "tail"),
        heads=_decode_scalar_column(segments, "head"),
        shapes=_decode_polylines(segments),
        classes=np.array([ROAD_CLASSES.index(name) for name in segments["class"].to_pylist()]),
        lanes=_decode_scalar_column(segments, "lanes"),
        speed_limits_kmh=_decode_scalar_column(segments, "speed_limit_kmh"),
        names=_decode_scalar_column(segments, "name"),
    )


def encode_routes(routes: Routes) -> Columns:
    """Return the columns of a table with one row per route."""
    segments = _encode_ragged_column(routes.segments, routes.offsets)
    return {"segments": segments, "start_m": routes.start_m, "end_m": routes.end_m}


def decode_routes(table: pa.Table) -> Routes:
    """Invert `encode_routes`."""
    segments, offsets = _decode_ragged_column(table, "segments")
    return Routes(
        segments=segments,
        offsets=offsets,
        start_m=_decode_scalar_column(table, "start_m"),
        end_m=_decode_scalar_column(table, "end_m"),
    )


def encode_trips(trips: Trips, routes: Routes) -> pa.Table:
    """Return a table with one row per trip, including its matched route."""
    columns = {
        "trip_id": pa.array(trips.ids, pa.string()),
        "times_s": _encode_ragged_column(trips.times_s, trips.lines.offsets),
    }
    return pa.table(columns | _encode_polylines(trips.lines) | encode_routes(routes))


def decode_trips(table: pa.Table) -> Trips:
    """Invert `encode_trips`. `decode_routes` reads the routes from the same `table`."""
    times_s, _ = _decode_ragged_column(table, "times_s")
    return Trips(_decode_scalar_column(table, "trip_id"), _decode_polylines(table), times_s)


def encode_reconstructions(reconstructions: Reconstructions) -> pa.Table:
    """Return a table with one row per reconstruction.

    If there are `routes`, `lines` and `nodes` are not stored, since they derive from them.
    """
    columns: Columns = {
        _DETAIL_PREFIX + name: encode_array_column(values)
        for name, values in reconstructions.details.items()
    }
    if reconstructions.routes is not None:
        return pa.table(encode_routes(reconstructions.routes) | columns)
    if reconstructions.lines is not None:
        columns |= _encode_polylines(reconstructions.lines)
    if reconstructions.nodes is not None:
        columns["nodes"] = _encode_ragged_column(*reconstructions.nodes)
    if reconstructions.cells is not None:
        columns["cells"] = _encode_ragged_column(*reconstructions.cells)
    return pa.table(columns)


def decode_reconstructions(table: pa.Table, roads: Roads) -> Reconstructions:
    """Invert `encode_reconstructions`."""
    names = table.column_names
    details = {
        name.removeprefix(_DETAIL_PREFIX): decode_array_column(table, name)
        for name in names
        if name.startswith(_DETAIL_PREFIX)
    }
    if "segments" in names:
        return Reconstructions.from_routes(decode_routes(table), roads, details)
    return Reconstructions(
        lines=_decode_polylines(table) if "x" in names else None,
        nodes=_decode_ragged_column(table, "nodes") if "nodes" in names else None,
        cells=_decode_ragged_column(table, "cells") if "cells" in names else None,
        details=details,
    )
