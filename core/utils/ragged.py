"""Ragged arrays: rows of unequal length stored in one flat array, as in a CSR matrix.

Row ``i`` is ``values[offsets[i]:offsets[i + 1]]``. Throughout, `offsets` has shape
``(row_count + 1,)``, starts at 0 and ends at ``value_count``.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from trajleak.core.utils.typing import Array, Bools, Ints


class RaggedArray[ValuesT: Array](ABC):
    """Base class of the ragged containers.

    A subclass is a dataclass that declares an `offsets` field, gives its flat array a domain
    name such as ``xy``, and returns that array from `values`.
    """

    offsets: Ints

    @property
    @abstractmethod
    def values(self) -> ValuesT:
        """The flat array, shape ``(value_count, ...)``."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> ValuesT:
        """Return a view of one row. A negative `index` counts from the end."""
        row = range(len(self))[index]
        return cast(ValuesT, self.values[self.offsets[row] : self.offsets[row + 1]])

    def __iter__(self) -> Iterator[ValuesT]:
        return map(self.__getitem__, range(len(self)))

    @property
    def counts(self) -> Ints:
        """The number of values in each row, shape ``(row_count,)``."""
        return np.diff(self.offsets)

    @property
    def is_nonempty(self) -> Bools:
        """Mask of the rows that have at least one value, shape ``(row_count,)``."""
        return self.counts > 0

    @property
    def row_indices(self) -> Ints:
        """The row index of each value, shape ``(value_count,)``."""
        return offsets_to_row_indices(self.offsets)

    @property
    def first_indices(self) -> Ints:
        """The flat index of the first value of each nonempty row."""
        return self.offsets[:-1][self.is_nonempty]

    @property
    def last_indices(self) -> Ints:
        """The flat index of the last value of each nonempty row."""
        return self.offsets[1:][self.is_nonempty] - 1


def counts_to_offsets(counts: ArrayLike) -> Ints:
    """Return the int64 offsets of rows whose lengths are `counts`.

    >>> counts_to_offsets([2, 0, 3])
    array([0, 2, 2, 5])
    """
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def offsets_to_row_indices(offsets: Ints) -> Ints:
    """Return the row index of each value, shape ``(value_count,)``."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def compute_indices_within_rows(offsets: Ints) -> Ints:
    """Return the within-row index of each value, shape ``(value_count,)``."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def as_row_indexer(rows: ArrayLike) -> Array:
    """Convert row indices or a mask to an index array. NumPy would type an empty list as float."""
    indexer = np.asarray(rows)
    return indexer if indexer.size else indexer.astype(np.int64)


def take_rows(offsets: Ints, rows: ArrayLike) -> tuple[Ints, Ints]:
    """Select `rows` (indices or a mask); return the flat indices of their values, and offsets."""
    indexer = as_row_indexer(rows)
    starts = offsets[:-1][indexer]
    counts = offsets[1:][indexer] - starts
    new_offsets = counts_to_offsets(counts)
    flat_indices = np.repeat(starts - new_offsets[:-1], counts) + np.arange(new_offsets[-1])
    return flat_indices, new_offsets


def filter_offsets(offsets: Ints, keep: Bools) -> Ints:
    """Return the offsets of ``values[keep]``, where `keep` has shape ``(value_count,)``."""
    return counts_to_offsets(keep)[offsets]


def mark_run_starts(values: Ints, offsets: Ints) -> Bools:
    """Return a mask of the values that start a row or differ from the preceding value."""
    is_run_start = np.ones(len(values), dtype=bool)
    is_run_start[1:] = values[1:] != values[:-1]
    is_run_start[offsets[:-1][np.diff(offsets) > 0]] = True
    return is_run_start


def subsample_rows(offsets: Ints, max_count: int) -> tuple[Ints, Ints]:
    """Select at most `max_count` evenly spaced values per row, including the first and last.

    Returns the flat indices of the selected values, and their offsets.
    """
    counts = np.diff(offsets)
    new_counts = np.minimum(counts, max_count)
    new_offsets = counts_to_offsets(new_counts)
    rows = offsets_to_row_indices(new_offsets)
    strides = (counts - 1) / np.maximum(new_counts - 1, 1)
    indices_within_rows = np.rint(compute_indices_within_rows(new_offsets) * strides[rows])
    return offsets[rows] + indices_within_rows.astype(np.int64), new_offsets


def pad_rows(values: Array, offsets: Ints, fill_value: float = 0, *, min_width: int = 0) -> Array:
    """Return the rows as a dense ``(row_count, width, ...)`` array, right-padded with `fill_value`.

    ``width`` is the larger of `min_width` and the length of the longest row.
    """
    counts = np.diff(offsets)
    width = max(min_width, counts.max())
    padded = np.full((len(counts), width, *values.shape[1:]), fill_value, dtype=values.dtype)
    padded[np.arange(width) < counts[:, None]] = values
    return padded


def split_index_batches(row_count: int, batch_size: int) -> list[Ints]:
    """Split ``range(row_count)`` into batches of `batch_size`; the last may be shorter.

    A `row_count` of 0 gives one empty batch.
    """
    return np.split(np.arange(row_count), range(batch_size, row_count, batch_size))
