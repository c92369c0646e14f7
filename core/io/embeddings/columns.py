"""Finding the ids and the values among the columns of a table of embeddings."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajleak.core.errors import InputError
from trajleak.core.io.columns import Column, format_names, truncate_repr
from trajleak.core.io.resolver import (
    ColumnMapping,
    ColumnUsage,
    Role,
    normalize_column_name,
    resolve_columns,
)
from trajleak.core.io.table import PANDAS_INDEX_NAME, Table
from trajleak.core.utils.typing import Floats

#: The numbers in a file (8 GB as float32). All of Porto at 1,024 dimensions is 1.75 billion.
MAX_VALUE_COUNT = 2 * 10**9
MAX_DIM = 8192
ID_ROLE = Role("trip_id", "tripid tripids trajectoryid trajid trackid trip id ids tid keys")
_LIST_ROLE = Role(
    "embedding",
    "embedding=embeddings=vector=vectors=emb=vec",
    are_equivalent=lambda first, second: first.cells.equals(second.cells),
)
#: What pandas calls an unnamed index, once saved, read again or reset.
_INDEX_NAME_PATTERN = re.compile(rf"(|Unnamed: 0(\.\d+)?|index|level_0|{PANDAS_INDEX_NAME})")
_NUMBERED_NAME_PATTERN = re.compile(r"[^\W\d]+[ .\[(-]?\d+[\])]?")
_LIST_FRAGMENT_PATTERN = re.compile(r"^[\[{]\s*[-+.\d]")
_LIST_TEXT_PATTERN = r"(?s)^(tensor|array)?[\[({].*\d.*[\])}]$"
_FORMAT_HINT = "Give the columns trip_id and embedding, or trip_id, e0, e1, …."


@dataclass(frozen=True)
class EmbeddingColumns:
    """The roles of a table's columns.

    Attributes
    ----------
    mapping
        Has the role ``trip_id`` if there are ids, and each of `value_roles`.
    value_roles
        Either ``embedding`` alone, for a column of lists, or one role for each dimension.
    has_unnamed_ids
        Whether the ``trip_id`` column has no name of its own, and so may be a row index.
    """

    mapping: ColumnMapping
    value_roles: Sequence[str]
    has_unnamed_ids: bool

    @property
    def has_unused_names(self) -> bool:
        """Whether an ignored column, other than a pandas index, could hold ids."""
        return not all(map(_INDEX_NAME_PATTERN.fullmatch, self.mapping.usage.ignored))

    @property
    def has_named_dimensions(self) -> bool:
        """Whether each dimension is a column whose name is more than a number."""
        first_name = self.mapping.column_names[self.mapping.indices[self.value_roles[0]]]
        return len(self.value_roles) > 1 and not first_name.isdecimal()

    def get_usage(self, id_role: str) -> ColumnUsage:
        """Return the columns used and ignored, with the ``trip_id`` column as `id_role`."""
        names = {role: self.mapping.column_names[i] for role, i in self.mapping.indices.items()}
        used = [(id_role, names["trip_id"])] if "trip_id" in names else []
        ends = dict.fromkeys([self.value_roles[0], self.value_roles[-1]])
        used.append(("embedding", " … ".join(names[role] for role in ends)))
        return ColumnUsage(tuple(used), self.mapping.usage.ignored)


def check_embedding_size(value_count: int, dim: int = 0) -> None:
    """Raise `InputError` if `value_count` exceeds `MAX_VALUE_COUNT`, or `dim` exceeds `MAX_DIM`."""
    if value_count > MAX_VALUE_COUNT:
        raise InputError(
            f"It holds {value_count:,} numbers, and the limit is {MAX_VALUE_COUNT:,}. "
            "Keep fewer trips."
        )
    if dim > MAX_DIM:
        raise InputError(
            f"An embedding has {dim:,} numbers, and the limit is {MAX_DIM:,}. "
            "Check that each row is one trip."
        )


def parse_values(column: Column) -> Floats:
    """Return the cells of a column of numbers, with NaN where one is missing."""
    cell_type = column.cells.type
    if pa.types.is_floating(cell_type) or pa.types.is_integer(cell_type):
        return np.asarray(column.cells)
    if pa.types.is_nested(cell_type) or pa.types.is_temporal(cell_type):
        raise InputError(
            f"Its column {truncate_repr(column.name)} holds {cell_type}, not numbers. Give one "
            "list of numbers for each trip, or one column for each dimension."
        )
    first_cell = column.cells[0].as_py() if column.is_text and len(column) else ""
    if "," in first_cell:
        # This is several times faster than leaving decimal commas to `parse_numbers`.
        column = column.with_values(pc.replace_substring(column.cells, ",", "."))
    if first_cell.strip("[]{}") != first_cell:
        # These are the ends of lists that were not quoted.
        column = column.with_values(pc.utf8_trim(column.cells, "[]{} "))
    return column.parse_numbers("which is not a number. Correct it, or export the file again.")


def has_known_name(name: str) -> bool:
    """Return whether `name` is a usual one for ids or embeddings, or NumPy's default for arrays."""
    key = normalize_column_name(name)
    return key in ID_ROLE.ranks or key in _LIST_ROLE.ranks or name == "arr_0"


def score_header(names: list[str]) -> int:
    """Return 1 if `names` are those of a table of embeddings, and not the words of a title."""
    groups = _group_numbered_columns(list(filter(_NUMBERED_NAME_PATTERN.fullmatch, names)))
    if sum(map(len, groups.values())) > len(names) / 2:
        return 1
    keys = set(map(normalize_column_name, names))
    has_ids = not keys.isdisjoint({"", *ID_ROLE.ranks} - {"trip"}) or "trip" in names
    return int(names == ["embedding"] or (has_ids and not keys.isdisjoint(_LIST_ROLE.ranks)))


def _group_numbered_columns(names: Sequence[str]) -> dict[str, list[int]]:
    """Return the indices of columns that differ only in a number, in its order, by their prefix."""
    numbers = [[int(digits) for digits in re.findall(r"\d{1,9}", name)] for name in names]
    all_names = set(names)
    groups = defaultdict(list)
    for index, name in enumerate(names):
        # pandas reads a repeated name as e, e.1, e.2, ….
        is_numbered = numbers[index] or f"{name}.1" in all_names
        if is_numbered and not _INDEX_NAME_PATTERN.fullmatch(name):
            groups[re.sub(r"[\W\d_]", "", name.lower())].append(index)
    return {
        prefix: sorted(indices, key=numbers.__getitem__)
        for prefix, indices in groups.items()
        if len(indices) > 1
    }


def resolve_embedding_columns(
    table: Table, id_name: str | None, *, has_external_ids: bool
) -> EmbeddingColumns:
    """Return the roles of the columns of `table`. `id_name` is one more name for its ids.

    Raises
    ------
    InputError
        If there are no values, if two readings differ, or if there is no id column although
        another column could be one and `has_external_ids` is false.
    """
    if not table.has_header:
        return _resolve_headerless_columns(table)
    names = table.column_names
    if any(map(_LIST_FRAGMENT_PATTERN.match, names)):
        raise InputError(f"Its first row is part of a list, not a header. {_FORMAT_HINT}")
    scalar_names = ["" if i in table.list_indices else name for i, name in enumerate(names)]
    groups = _group_numbered_columns(scalar_names)
    # Without this, embedding[0] would be normalized to the name of a list column.
    numbered_indices = {index for indices in groups.values() for index in indices}
    plain_names = ["" if index in numbered_indices else name for index, name in enumerate(names)]
    id_key = normalize_column_name(id_name or "")
    id_role = Role("trip_id", f"{id_key} {ID_ROLE.synonyms}")
    named = resolve_columns(plain_names, [id_role, _LIST_ROLE], {})
    indices = dict(named.indices)

    if "embedding" not in indices and not groups:
        indices["embedding"] = _find_list_column(table)
    value_roles = ["embedding"]
    if "embedding" not in indices:
        value_indices = _join_groups(groups, names)
        value_roles = [f"dimension {dimension}" for dimension in range(len(value_indices))]
        indices |= zip(value_roles, value_indices, strict=True)

    has_unnamed_ids = "trip_id" not in indices
    if has_unnamed_ids and not has_external_ids:
        indices |= _find_index_column(ColumnMapping(names, indices))
    mapping = ColumnMapping(names, indices, named.alternatives)
    return EmbeddingColumns(mapping, value_roles, has_unnamed_ids)


def _find_index_column(mapping: ColumnMapping) -> dict[str, int]:
    """Give a saved pandas index the role ``trip_id``, unless another column could be the ids."""
    names = mapping.column_names
    # A trailing separator makes a last column with no name.
    unused = [index for index in mapping.ignored_indices if names[index] or index == 0]
    index_columns = [index for index in unused if _INDEX_NAME_PATTERN.fullmatch(names[index])]
    if unused and not index_columns:
        raise make_missing_ids_error(names)
    # Each time that pandas saves a table again, the older index moves to the right.
    return {"trip_id": index_columns[-1]} if index_columns else {}


def make_missing_ids_error(names: Sequence[str]) -> InputError:
    """Return the refusal of a table with no id column, in which an ignored one may hold ids."""
    return InputError(
        f"It has no column named trip_id among {format_names(names)}. Rename the column of ids, "
        "give `embedding_ids`, or keep only the embeddings, in trip order."
    )


def _join_groups(groups: dict[str, list[int]], names: Sequence[str]) -> list[int]:
    """Concatenate groups of equal size, such as a bidirectional encoder's two halves."""
    if len(set(map(len, groups.values()))) > 1:
        spans = [f"{names[indices[0]]} … {names[indices[-1]]}" for indices in groups.values()]
        raise InputError(
            f"The embedding could be all of its columns {format_names(spans)}, or only some. "
            "Give those of the embedding one prefix, and rename or remove the others."
        )
    return [index for indices in groups.values() for index in indices]


def _read_first_batch(table: Table) -> list[Column]:
    indices = range(len(table.column_names))
    check_embedding_size(0, len(indices) - 1)
    for batch in table.iter_batches(indices, ()):
        if len(batch.row_numbers):
            return [table.get_column(batch, index) for index in indices]
    raise InputError("It has no rows. Export the embeddings again.")


def _find_text_lists(columns: Sequence[Column]) -> list[int]:
    first_cells = (column.take(np.array([0])) for column in columns)
    return [
        index
        for index, cell in enumerate(first_cells)
        if cell.is_text and cell.mark_matches(_LIST_TEXT_PATTERN)[0]
    ]


def _find_list_column(table: Table) -> int:
    """Return the index of the only column of lists."""
    indices = sorted(table.list_indices) or _find_text_lists(_read_first_batch(table))
    if len(indices) == 1:
        return indices[0]
    if indices:
        raise InputError(
            f"Any of {format_names([table.column_names[index] for index in indices])} could be the "
            "embedding. Name one of them embedding, or concatenate them under that name."
        )
    raise InputError(
        f"It has no column named embedding among {format_names(table.column_names)}. {_FORMAT_HINT}"
    )


def _resolve_headerless_columns(table: Table) -> EmbeddingColumns:
    columns = _read_first_batch(table)
    filled = [index for index, column in enumerate(columns) if not column.mark_equal("").all()]
    if list_indices := _find_text_lists(columns):
        others = [index for index in filled if index not in list_indices]
        if len(list_indices) > 1 or (len(others) > 1 and list_indices != [1]):
            raise InputError(f"It has no header, so its columns' roles are unclear. {_FORMAT_HINT}")
        indices = {"trip_id": others[0]} if others else {}
        indices["embedding"] = list_indices[0]
        return EmbeddingColumns(ColumnMapping(table.column_names, indices), ["embedding"], False)
    indices = {}
    if len(filled) > 1 and _holds_ids(columns[filled[0]], [columns[index] for index in filled[1:]]):
        indices["trip_id"] = filled.pop(0)
    value_roles = [f"dimension {dimension}" for dimension in range(len(filled))]
    indices |= zip(value_roles, filled, strict=True)
    return EmbeddingColumns(ColumnMapping(table.column_names, indices), value_roles, True)


def _has_fraction(numbers: Floats) -> bool:
    return bool((numbers > np.floor(numbers)).any())


def _holds_ids(first: Column, others: Sequence[Column]) -> bool:
    """Return whether the first column of a headerless table holds ids, and not a dimension."""
    # A list that is not quoted has been split into a cell for each number.
    if first.mark_matches(r"^[\[{]\s*[-+.\d][^\]}]*$").all():
        return False
    is_number = first.mark_matches(r"^[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$")
    if _has_fraction(first.take(is_number).parse_numbers()):
        return False
    if not (is_number | first.mark_missing()).all():
        return True
    if first.mark_matches("^[-−]").any():
        return False
    if len(first.cells.unique()) <= len(first) / 2:
        return False
    is_integer_text = first.take(is_number).mark_matches(r"^\d+$").all()
    has_fractions = any(_has_fraction(parse_values(column)) for column in others)
    if is_integer_text and has_fractions:
        return True
    if is_integer_text:
        # Quantized embeddings repeat their values, and ids do not.
        return len(first.cells.unique()) == len(first)
    if has_fractions and len(first) > 1:
        raise InputError(
            f"It has no header, and its first column ({truncate_repr(first.cells[0].as_py())}, …) "
            "holds whole numbers, which could be ids or the first dimension. Add a header: "
            "trip_id, e0, e1, … for ids, or e0, e1, … otherwise."
        )
    return False
