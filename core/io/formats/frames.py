"""Tables that are in memory: DataFrames, GeoDataFrames and parsed records."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from trajleak.core.io.nesting import check_object_depth
from trajleak.core.io.table import MAX_BATCH_ROWS, Batch, Table, number_batches

#: The key of a record's geometry. No property is likely to have it, and it reads well in messages.
GEOMETRY_KEY = "(geometry)"
#: The key of the list that has a time for each point of a record's geometry.
TIMES_KEY = "(times)"

type Record = dict[str, Any]


def load_frame(frame: pd.DataFrame) -> Table:
    """Return a DataFrame or GeoDataFrame as a table. A named index level counts as a column."""
    columns = [(str(name), values) for name, values in frame.items()]
    columns += [
        (str(name), frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    list_indices = set()
    for index, (name, values) in enumerate(columns):
        if values.dtype == object:
            check_object_depth(values, f"A cell of the column {name!r}")
            if any(map(pd.api.types.is_list_like, values.array[:100])):
                list_indices.add(index)
    names = [name for name, _ in columns]
    table = _make_table(names, lambda index, _: _convert_series(columns[index][1]), len(frame))
    table = replace(table, list_indices=list_indices)
    geometry_name = getattr(frame, "active_geometry_name", None)
    if not isinstance(geometry_name, str):
        return table
    crs = None if frame.crs is None else frame.crs.to_string()
    return replace(table, geometry_index=names.index(geometry_name), crs=crs)


def load_records(records: list[Record], row_label: str, crs: str | None = None) -> Table:
    """Return dictionaries as a table that has a column for each key."""
    names = list({name: None for record in records for name in record})
    list_names = {
        name for record in records for name, value in record.items() if type(value) is list
    }

    def convert_column(index: int, is_number: bool) -> pa.Array:
        values = [record.get(names[index]) for record in records]
        if names[index] in list_names:
            return _convert_lists(values)
        if names[index] == GEOMETRY_KEY:
            return pa.array(values, pa.large_binary())
        if is_number and {*map(type, values)} <= {float, type(None)}:
            return pa.array(values, pa.float64())
        return pa.array(map(_format_value, values), pa.large_string())

    return replace(
        _make_table(names, convert_column, len(records)),
        row_label=row_label,
        list_indices={index for index, name in enumerate(names) if name in list_names},
        geometry_index=names.index(GEOMETRY_KEY) if GEOMETRY_KEY in names else None,
        crs=crs,
        sample_rows=[[_format_sample(records[0].get(name)) for name in names]],
    )


def _make_table(
    names: list[str], convert_column: Callable[[int, bool], pa.Array], row_count: int
) -> Table:
    """Return a table that converts a column to Arrow only when it is requested."""

    def iter_batches(indices: Sequence[int], number_indices: Collection[int]) -> Iterator[Batch]:
        numbers = set(number_indices)
        arrays = {index: convert_column(index, index in numbers) for index in indices}
        slices = (
            {index: cells.slice(start, MAX_BATCH_ROWS) for index, cells in arrays.items()}
            for start in range(0, row_count, MAX_BATCH_ROWS)
        )
        return number_batches(slices, row_count)

    return Table(names, iter_batches, row_count=row_count)


def _convert_series(values: pd.Series | pd.Index) -> pa.Array:
    if values.dtype.name in ("geometry", "object"):
        objects = np.asarray(values, dtype=object)
        is_geometry = shapely.is_geometry(objects)
        if is_geometry.any():
            geometries = np.where(is_geometry, objects, np.array(None))
            return pa.array(shapely.to_wkb(geometries), pa.large_binary())
    try:
        cells = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError:
        cells = pa.array(values.astype("str"), from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _convert_lists(values: list[Any]) -> pa.Array:
    """Convert a column of lists, whose items become text if they have no common type."""
    lists = [value if isinstance(value, list) else None for value in values]
    if any(row is None and value for row, value in zip(lists, values, strict=True)):
        return pa.array(map(_format_value, values), pa.large_string())
    try:
        return pa.array(lists)
    except pa.ArrowException, OverflowError:
        texts = [row and [_format_value(item) for item in row] for row in lists]
        return pa.array(texts, pa.list_(pa.large_string()))


def _format_sample(value: object) -> str:
    return str(value) if isinstance(value, str | dict) else ""


def _format_value(value: object) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value)
    return None if value is None else str(value)
