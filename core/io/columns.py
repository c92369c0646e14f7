"""One column of a batch of rows, with conversions of its cells to text, numbers and lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajleak.core.errors import InputError
from trajleak.core.utils.typing import Bools, Floats, Ints

LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_MISSING_PATTERN = r"(?i)^(|-|–|—|na|n/a|#n/a|#(div/0|value|ref|num)!|nan|nat|null|none|\\n)$"
#: The length in bytes of the longest text that `_MISSING_PATTERN` matches.
_MAX_MISSING_BYTES = 7
_NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_TOTALS_LABELS = ("total", "totals", "grand total", "sum", "average")
_NOT_A_NUMBER_MESSAGE = "which is not a number. Correct it, or leave it empty."


def has_totals_row(labels: Sequence[str | None]) -> bool:
    """Return whether the last of `labels` names a total, and the one before it does not."""
    is_total = [str(label).lower().rstrip(":") in _TOTALS_LABELS for label in labels[-2:]]
    return is_total == [False, True]


def format_names(names: Sequence[str]) -> str:
    """Quote the first 12 of `names` for a message, and count the rest."""
    rest = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
    return (", ".join(map(truncate_repr, names[:12])) or "none") + rest


def truncate_repr(value: str) -> str:
    """Quote `value` for a message, on one line of about 60 characters at most."""
    return repr(value if len(value) <= 60 else f"{value[:35]} … {value[-20:]}")


def find_first_occurrences(codes: Ints) -> Ints:
    """Return the index at which each code first appears, for codes assigned in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells, with the number in the file of the row that each is on.

    Text is `large_string` and never null. A format with types may also give numbers, times, bytes
    or lists. `row_label` is what messages call a row.
    """

    name: str
    cells: pa.Array
    row_numbers: Ints
    row_label: str = "Line"

    @staticmethod
    def concatenate(parts: Sequence[Column]) -> Column:
        """Concatenate consecutive parts of one column."""
        cells = pa.concat_arrays([part.cells for part in parts])
        row_numbers = np.concatenate([part.row_numbers for part in parts])
        return replace(parts[0], cells=cells, row_numbers=row_numbers)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def is_text(self) -> bool:
        """Whether the cells are text."""
        return self.cells.type == pa.large_string()

    @property
    def is_list(self) -> bool:
        """Whether each cell is a list."""
        return isinstance(self.cells.type, LIST_TYPES)

    def with_values(self, cells: pa.Array) -> Column:
        """Return the same rows with other `cells`, decoding categories and making null text ""."""
        if isinstance(cells, pa.ExtensionArray):
            cells = cells.storage
        if isinstance(cells, pa.DictionaryArray):
            cells = cells.dictionary_decode()
        if cells.type in (pa.string(), pa.string_view(), pa.null()):
            cells = cells.cast(pa.large_string())
        if cells.null_count and cells.type == pa.large_string():
            cells = cells.fill_null("")
        return Column(self.name, cells, self.row_numbers, self.row_label)

    def as_text(self) -> Column:
        """Return the cells as text, with "" where one is null or NaN."""
        if self.is_text:
            return self
        try:
            text = self.cells.cast(pa.large_string())
        except pa.ArrowException as error:
            raise InputError(
                f"The column {truncate_repr(self.name)} holds {self.cells.type}, where one text "
                "or number is needed on each row."
            ) from error
        return self.with_values(pc.if_else(self.mark_missing(), None, text))

    def split_lists(self) -> Column:
        """Split text such as ``[1, 2]``, ``{1,2}``, ``[1 2]`` or ``1,2`` into lists of text."""
        text = self.as_text().unwrap_numpy_scalars()
        text.raise_on_invalid(
            text.mark_matches(r"^[\[{(]") != text.mark_matches(r"[\]})]$"),
            "which is not a whole list, so the file may be cut short. Export it again.",
        )
        # NumPy prints a list without commas.
        has_spaces_only = text.mark_matches(r"^\[[-+.\deE\s]+\]$")
        cells = pc.utf8_trim(text.cells, "[]{}() \n")
        if has_spaces_only.any():
            cells = pc.if_else(
                has_spaces_only, pc.replace_substring_regex(cells, r"\s+", ","), cells
            )
        is_empty = self.with_values(cells).mark_missing()
        lists = pc.split_pattern(pc.if_else(is_empty, None, cells), ",")
        items = pc.utf8_trim(lists.values, "[]\"' \n")
        return self.with_values(type(lists).from_arrays(lists.offsets, items))

    def unwrap_numpy_scalars(self) -> Column:
        """Rewrite ``np.float64(1.5)`` and ``Timestamp('…')`` in lists as their values alone."""
        if not self.mark_matches(r"^[\[( ]+(np\.|Timestamp)").any():
            return self
        return self.replace_regex(r"(?:np\.\w+|Timestamp)\(([^(),]*)[^()]*\)", r"\1")

    def flatten_lists(self) -> tuple[Column, Ints]:
        """Return the items of list cells, and the number of items in each cell."""
        counts = np.asarray(pc.list_value_length(self.cells).fill_null(0), dtype=np.int64)
        items = replace(self, row_numbers=self.row_numbers.repeat(counts))
        return items.with_values(self.cells.flatten()), counts

    def take(self, rows: Bools | Ints) -> Column:
        """Select cells by mask or by indices."""
        if rows.dtype == bool and rows.all():
            return self
        cells = self.cells.filter(rows) if rows.dtype == bool else self.cells.take(rows)
        return Column(self.name, cells, self.row_numbers[rows], self.row_label)

    def mark_equal(self, value: str) -> Bools:
        """Mark the text cells that equal `value`."""
        return np.asarray(pc.equal(self.cells, value))

    def mark_matches(self, pattern: str) -> Bools:
        """Mark the text cells in which the RE2 `pattern` is found."""
        return np.asarray(pc.match_substring_regex(self.cells, pattern))

    def mark_missing(self) -> Bools:
        """Mark the cells that are null, NaN, empty, or a placeholder such as ``NA``."""
        if not self.is_text:
            return np.asarray(self.cells.is_null(nan_is_null=True))
        is_missing = np.asarray(pc.binary_length(self.cells)) <= _MAX_MISSING_BYTES
        if is_missing.any():
            is_missing[is_missing] = self.take(is_missing).mark_matches(_MISSING_PATTERN)
        return is_missing

    def replace_regex(self, pattern: str, replacement: str) -> Column:
        """Replace the RE2 `pattern` in every text cell."""
        return replace(self, cells=pc.replace_substring_regex(self.cells, pattern, replacement))

    def factorize(self) -> tuple[Column, Ints]:
        """Return the first cell with each value, and each cell's index among those."""
        codes = np.asarray(pc.dictionary_encode(self.cells, null_encoding="encode").indices)
        return self.take(find_first_occurrences(codes)), codes

    def raise_on_invalid(self, is_invalid: Bools, complaint: str) -> None:
        """Raise `InputError` about the first cell marked in `is_invalid`, if there is one."""
        if is_invalid.any():
            index = int(is_invalid.argmax())
            value = truncate_repr(str(self.cells[index].as_py()))
            raise InputError(
                f"{self.row_label} {self.row_numbers[index]} has {value} under {self.name}, "
                f"{complaint}"
            )

    def try_cast_numbers(self) -> Floats | None:
        """Return the cells as float64, or None unless all are numbers in plain notation."""
        try:
            # A failing cast is slow, so try a few cells first.
            pc.cast(self.cells[:10], pa.float64(), safe=False)
            return np.asarray(pc.cast(self.cells, pa.float64(), safe=False))
        except pa.ArrowException:
            return None

    def parse_numbers(self, complaint: str = _NOT_A_NUMBER_MESSAGE) -> Floats:
        """Return the cells as float64, with NaN where missing. A comma is a decimal mark."""
        values = self.try_cast_numbers()
        if values is not None:
            return values
        text = pc.replace_substring(pc.replace_substring(self.as_text().cells, ",", "."), "−", "-")
        cleaned = replace(self, cells=pc.utf8_trim(text, "°' \t\n"))
        is_number = cleaned.mark_matches(_NUMBER_PATTERN)
        others = self.take(~is_number)
        others.raise_on_invalid(~others.mark_missing(), complaint)
        values = np.full(len(self), np.nan)
        values[is_number] = pc.cast(cleaned.take(is_number).cells, pa.float64())
        return values


def drop_totals_row(columns: dict[str, Column], repairs: list[str]) -> dict[str, Column]:
    """Return `columns` without a last row of totals, and report such a row in `repairs`."""
    for column in columns.values():
        if column.is_text and has_totals_row(column.cells[-2:].to_pylist()):
            location = f"{column.row_label.lower()} {column.row_numbers[-1]}"
            repairs.append(f"Left out the totals on {location}.")
            keep = np.arange(len(column)) < len(column) - 1
            return {role: column.take(keep) for role, column in columns.items()}
    return columns
