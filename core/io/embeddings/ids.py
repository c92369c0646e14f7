"""The ids of embeddings: parsing them, telling them from a row index, and reading them apart."""

import json
import os
import re
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from trajleak.core.errors import InputError
from trajleak.core.io import loader
from trajleak.core.io.archives import ArchiveMember
from trajleak.core.io.columns import Column, format_names, truncate_repr
from trajleak.core.io.embeddings import array_files
from trajleak.core.io.embeddings.columns import (
    ID_ROLE,
    EmbeddingColumns,
    make_missing_ids_error,
)
from trajleak.core.io.embeddings.sources import convert_to_array, open_single_file
from trajleak.core.io.formats.delimited import load_delimited
from trajleak.core.io.formats.layout import Layout
from trajleak.core.io.nesting import is_text_too_deep
from trajleak.core.io.resolver import match_columns
from trajleak.core.io.table import PANDAS_INDEX_NAME, Table, TableOptions
from trajleak.core.utils.typing import Array, Floats

#: A path, or a sequence, array or tensor of text or integers.
type IdsLike = str | os.PathLike[str] | npt.ArrayLike

#: How `numpy.savetxt` prints a whole number, and how a spreadsheet rounds a long one.
_FLOAT_ID_PATTERN = r"^\d+\.0{3,}$|^\d\.\d{2,}[eE]\+\d\d$"
_ROW_NUMBER_PATTERN = re.compile("0|[1-9][0-9]{0,7}")
_MAX_JSON_BYTES = 500 * 10**6
#: With fewer rows, a dimension may hold distinct whole numbers by chance.
_MIN_CHECKED_ROW_COUNT = 4
#: With fewer distinct fractions, the values are coarse enough for a dimension to be whole.
_MIN_DISTINCT_FRACTION_COUNT = 10
#: From here on, float32 rounds different integers to one value.
_FLOAT32_INTEGER_LIMIT = 2**24


def parse_ids(column: Column) -> Array:
    """Return the cells of `column` as Python strings."""
    if not (column.is_text or pa.types.is_integer(column.cells.type)):
        raise InputError(
            f"Its column {truncate_repr(column.name)} holds {column.cells.type}, not text or "
            "integers. Save the ids as text."
        )
    column = column.as_text()
    column.raise_on_invalid(column.mark_equal(""), "but every row needs its trip's id.")
    if column.row_label != "Line" or not column.mark_matches(_FLOAT_ID_PATTERN).all():
        return np.asarray(column.cells)
    numbers = column.parse_numbers()
    column.raise_on_invalid(
        (numbers >= 2**53) | (numbers % 1 != 0) | column.mark_matches(r"E\+[1-9]"),
        "which is an id that has been rounded. Save the ids as text.",
    )
    return numbers.astype(np.int64).astype(str).astype(object)


def is_row_index(ids: Array, table: Table, roles: EmbeddingColumns) -> bool:
    """Return whether `ids` have no name and are 0, 1, 2, …, as pandas numbers rows by default.

    Raises
    ------
    InputError
        If they could be either ids or the row index of a filtered or shuffled DataFrame.
    """
    if not roles.has_unnamed_ids or not all(map(_ROW_NUMBER_PATTERN.fullmatch, ids)):
        return False
    if table.has_header and roles.has_unused_names:
        raise make_missing_ids_error(table.column_names)
    if _is_text_index(table, roles):
        return False
    numbers = ids.astype(np.int64)
    if np.array_equal(numbers, np.arange(len(ids))):
        return True
    counts_from_one = np.array_equal(np.sort(numbers), np.arange(len(ids)) + 1)
    if table.has_header and not counts_from_one:
        raise InputError(
            f"Its unnamed column ({', '.join(ids[:3])}, …) could be trip ids, or row numbers left "
            "by filtering or shuffling. Name it trip_id if it holds ids. Otherwise add a trip_id "
            "column, or give `embedding_ids`."
        )
    return False


def check_for_id_dimension(matrix: Floats) -> None:
    """Refuse ``(n, d)`` embeddings whose first or last dimension looks like trip ids.

    ``numpy.column_stack([ids, embeddings])`` makes these, and a release would publish the ids.
    """
    has_fraction = matrix != np.floor(matrix)
    is_whole = ~has_fraction.any(axis=0)
    if len(matrix) < _MIN_CHECKED_ROW_COUNT or not 0 < is_whole.mean() < 0.5:
        return
    if len(np.unique(matrix[has_fraction])) < _MIN_DISTINCT_FRACTION_COUNT:
        return
    for label, index in (("first", 0), ("last", -1)):
        values = matrix[:, index]
        is_distinct = len(np.unique(values)) == len(values)
        is_row_number = values[0] <= 1 and (np.diff(values) == 1).all()
        if not is_whole[index] or values.min() < 0 or is_row_number:
            continue
        if is_distinct or values.min() >= _FLOAT32_INTEGER_LIMIT:
            raise InputError(
                f"The {label} value of each row ({values[0]:.0f}, {values[1]:.0f}, …) is a whole "
                "number, which could be a trip id or a dimension. Save a table with a header: "
                "trip_id for ids, and e0, e1, … for dimensions."
            )


def _is_text_index(table: Table, roles: EmbeddingColumns) -> bool:
    """Return whether the ids are a pandas index that is typed as text, as no row number is."""
    index = roles.mapping.indices["trip_id"]
    if table.row_label == "Line" or table.column_names[index] != PANDAS_INDEX_NAME:
        return False
    return table.get_column(next(table.iter_batches([index], ())), index).is_text


def read_embedding_ids(source: IdsLike) -> Array:
    """Return the ids in a sequence, an array file, a JSON list, a table or a file of lines."""
    if not isinstance(source, str | os.PathLike):
        # NumPy would convert a NaN among text to the id "nan".
        is_sequence = isinstance(source, list | tuple)
        return _parse_id_array(
            np.array(source, object) if is_sequence else convert_to_array(source)
        )
    path = Path(source)
    if path.suffix.lower() in array_files.SUFFIXES:
        arrays = array_files.load_arrays(path)
        return _parse_id_array(list(arrays.values())[_select_id_column(list(arrays))])
    with open_single_file(path) as member:
        if member.suffix == ".json" and (ids := _load_json_list(member)) is not None:
            return _parse_id_array(np.array(ids, dtype=object))
        with loader.open_table(member, TableOptions(score_header=_score_header)) as table:
            if table.row_label != "Line" or _score_header(table.column_names):
                return _read_id_column(table)
        one_id_per_line = Layout(",", ["trip_id"], skipped_line_count=0, has_header=False)
        return _read_id_column(load_delimited(member, TableOptions(), one_id_per_line))


def _score_header(names: list[str]) -> int:
    # In the id "trip 1", the first word is no column name.
    has_id_name = match_columns(names, [ID_ROLE], {}).indices
    return int(bool(has_id_name) and not names[-1].isdecimal())


def _select_id_column(names: list[str]) -> int:
    index = 0 if len(names) == 1 else match_columns(names, [ID_ROLE], {}).indices.get("trip_id")
    if index is None:
        raise InputError(f"It has no column named trip_id among {format_names(names)}.")
    return index


def _read_id_column(table: Table) -> Array:
    index = _select_id_column(table.column_names)
    batches = table.iter_batches([index], ())
    parts = [parse_ids(table.get_column(batch, index)) for batch in batches]
    return np.concatenate([np.empty(0, dtype=object), *parts])


def _load_json_list(member: ArchiveMember) -> list[str | int] | None:
    content = b"".join(member.iter_chunks(_MAX_JSON_BYTES))
    try:
        ids = None if is_text_too_deep(content) else json.loads(content)
    except ValueError:
        return None
    return ids if isinstance(ids, list) and all(type(item) in (str, int) for item in ids) else None


def _parse_id_array(array: Array) -> Array:
    is_column = array.ndim == 1 or (array.ndim == 2 and array.shape[1] == 1)
    if not is_column or array.size > array_files.MAX_ROW_COUNT:
        raise InputError(f"It has shape {array.shape}, not one id for each embedding.")
    ids = (array.astype(str) if array.dtype.kind == "S" else array).ravel().tolist()
    if not all(isinstance(item, str | int | np.integer) and item != "" for item in ids):
        raise InputError("Some of its ids are missing, or are not text or integers.")
    return np.array(list(map(str, ids)), dtype=object)
