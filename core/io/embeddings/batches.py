"""Converting the batches of a table of embeddings to ids and numbers."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from trajleak.core.errors import InputError
from trajleak.core.io.columns import Column, has_totals_row, truncate_repr
from trajleak.core.io.embeddings.columns import EmbeddingColumns, check_embedding_size, parse_values
from trajleak.core.io.embeddings.ids import parse_ids
from trajleak.core.io.resolver import iter_role_columns
from trajleak.core.io.table import Table
from trajleak.core.utils.typing import Array, Floats, Ints


class EmbeddingBatch(NamedTuple):
    """Consecutive rows: their ids if any, their lengths, and their values concatenated."""

    ids: Array | None
    lengths: Ints
    values: Floats


def iter_embedding_batches(table: Table, roles: EmbeddingColumns) -> Iterator[EmbeddingBatch]:
    """Yield the rows of `table` in non-empty batches, without a last row of totals."""
    is_list = roles.value_roles == ["embedding"]
    if table.value_count and table.row_count:
        # This refuses a huge row before it is decoded. Each other column has a value in it too.
        row_size = table.value_count // table.row_count - len(table.column_names)
        check_embedding_size(table.value_count, row_size)
    check_embedding_size(0, len(roles.value_roles))
    number_roles = set() if is_list else set(roles.value_roles)
    batches = (columns for columns, _ in iter_role_columns(table, roles.mapping, number_roles))
    batches = (columns for columns in batches if len(columns[roles.value_roles[0]]))
    end: dict[str, Column] = {}
    for batch, following in pairwise(chain(batches, [end])):
        columns = _drop_totals_row(batch) if following is end else batch
        ids = parse_ids(columns["trip_id"]) if "trip_id" in columns else None
        if is_list:
            yield EmbeddingBatch(ids, *_flatten_lists(columns["embedding"]))
        else:
            matrix = np.column_stack([parse_values(columns[role]) for role in roles.value_roles])
            yield EmbeddingBatch(ids, np.full(len(matrix), matrix.shape[1]), matrix.ravel())


def _drop_totals_row(columns: dict[str, Column]) -> dict[str, Column]:
    ids = columns.get("trip_id")
    if ids is None or ids.row_label != "Line" or not has_totals_row(ids.cells[-2:].to_pylist()):
        return columns
    return {role: column.take(np.arange(len(ids) - 1)) for role, column in columns.items()}


def _flatten_lists(column: Column) -> tuple[Ints, Floats]:
    """Return the length of each list in `column`, and their values concatenated."""
    if column.is_text:
        column = _split_list_text(column)
    if not column.is_list:
        raise InputError(
            f"Its column {truncate_repr(column.name)} holds {column.cells.type}, not lists of "
            "numbers. Give one list for each trip."
        )
    items, lengths = column.flatten_lists()
    # Either axis of a nested list may be an extra one, of length one.
    if items.is_list and (lengths == 1).all():
        return _flatten_lists(items)
    if items.is_list:
        inner_items, inner_lengths = items.flatten_lists()
        items = inner_items if (inner_lengths == 1).all() else items
    return lengths, parse_values(items)


def _split_list_text(column: Column) -> Column:
    """Split lists as Python, NumPy, torch, JSON and PostgreSQL print them."""
    if pc.any(pc.ends_with(pc.utf8_rtrim(column.cells, "]"), ")")).as_py():
        column = column.replace_regex(r"(?s)^(?:tensor|array)\((\[.*\]).*\)$", r"\1")
        column = column.replace_regex(r"(?:np\.\w+|tensor)\(([^(),]*)[^()]*\)", r"\1")
    is_open = column.mark_matches(r"^[\[({]") & column.mark_matches(r"[^\])}]$")
    column.raise_on_invalid(is_open, "which is a list that is cut short. Export the file again.")
    cells = pc.utf8_trim(column.cells, "[](){} \t\r\n")
    if pc.any(pc.match_substring(cells, ";")).as_py():
        # Beside semicolons, a comma is a decimal mark.
        cells = pc.replace_substring(cells, ";", " ")
    else:
        cells = pc.replace_substring(cells, ",", " ")
    cells = pc.if_else(pc.equal(cells, ""), None, pc.utf8_trim_whitespace(cells))
    return column.with_values(pc.ascii_split_whitespace(cells))
