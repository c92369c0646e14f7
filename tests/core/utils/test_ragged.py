from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajleak.core.utils.ragged import (
    RaggedArray,
    compute_indices_within_rows,
    counts_to_offsets,
    filter_offsets,
    mark_run_starts,
    offsets_to_row_indices,
    pad_rows,
    split_index_batches,
    subsample_rows,
    take_rows,
)

ragged_lists = st.lists(st.lists(st.integers(0, 3), max_size=6), min_size=1, max_size=6)


def flatten_rows(rows):
    values = np.array([value for row in rows for value in row], dtype=int)
    return values, counts_to_offsets([len(row) for row in rows])


def split_rows(values, offsets):
    return [row.tolist() for row in np.split(values, offsets[1:-1])]


def test_offsets_and_indices_skip_an_empty_row():
    offsets = counts_to_offsets([2, 0, 3])
    assert offsets.tolist() == [0, 2, 2, 5]
    assert offsets_to_row_indices(offsets).tolist() == [0, 0, 2, 2, 2]
    assert compute_indices_within_rows(offsets).tolist() == [0, 1, 0, 1, 2]


def test_zero_rows_give_integer_offsets():
    offsets = counts_to_offsets([])
    assert offsets.tolist() == [0]
    assert offsets.dtype == np.int64
    assert len(offsets_to_row_indices(offsets)) == len(compute_indices_within_rows(offsets)) == 0


@given(ragged_lists, st.data())
def test_take_rows_preserves_index_order_and_repeats(rows, data):
    selected_rows = data.draw(st.lists(st.integers(-len(rows), len(rows) - 1), min_size=1))
    values, offsets = flatten_rows(rows)
    flat_indices, new_offsets = take_rows(offsets, selected_rows)
    assert split_rows(values[flat_indices], new_offsets) == [rows[i] for i in selected_rows]


@pytest.mark.parametrize(
    ("mask", "flat_indices", "offsets"),
    [([False, True, True], [2, 3, 4], [0, 0, 3]), ([False, False, False], [], [0])],
)
def test_take_rows_accepts_a_mask(mask, flat_indices, offsets):
    actual_indices, actual_offsets = take_rows(counts_to_offsets([2, 0, 3]), mask)
    assert actual_indices.tolist() == flat_indices
    assert actual_offsets.tolist() == offsets


@given(ragged_lists)
def test_filter_offsets_keeps_every_row(rows):
    values, offsets = flatten_rows(rows)
    keep = values > 1
    expected = [[value for value in row if value > 1] for row in rows]
    assert split_rows(values[keep], filter_offsets(offsets, keep)) == expected


@given(ragged_lists)
def test_runs_do_not_span_rows(rows):
    values, offsets = flatten_rows(rows)
    is_run_start = mark_run_starts(values, offsets)
    expected = [[value for value, _ in groupby(row)] for row in rows]
    assert split_rows(values[is_run_start], filter_offsets(offsets, is_run_start)) == expected


def test_subsampling_changes_only_rows_above_max_count():
    assert split_rows(*subsample_rows(counts_to_offsets([7, 0, 1, 2]), 3)) == [
        [0, 3, 6],
        [],
        [7],
        [8, 9],
    ]


@given(st.integers(2, 300), st.integers(2, 30))
def test_subsampling_keeps_endpoints_without_duplicates(count, max_count):
    flat_indices, _ = subsample_rows(counts_to_offsets([count]), max_count)
    assert (len(flat_indices), flat_indices[0], flat_indices[-1]) == (
        min(count, max_count),
        0,
        count - 1,
    )
    assert (np.diff(flat_indices) > 0).all()


def test_pad_rows_pads_on_the_right():
    padded = pad_rows(
        np.array([[1, 2], [3, 4], [5, 6]]), counts_to_offsets([1, 0, 2]), fill_value=-1
    )
    assert padded.tolist() == [[[1, 2], [-1, -1]], [[-1, -1], [-1, -1]], [[3, 4], [5, 6]]]


def test_pad_rows_respects_min_width():
    padded = pad_rows(np.array([1, 2]), counts_to_offsets([2]), min_width=3)
    assert padded.tolist() == [[1, 2, 0]]


@pytest.mark.parametrize(("row_count", "expected"), [(0, [[]]), (2, [[0, 1]]), (3, [[0, 1], [2]])])
def test_index_batches_cover_the_range(row_count, expected):
    assert [batch.tolist() for batch in split_index_batches(row_count, 2)] == expected


@dataclass(frozen=True)
class TokenSequences(RaggedArray):
    tokens: np.ndarray
    offsets: np.ndarray

    @property
    def values(self):
        return self.tokens


def test_ragged_array_describes_its_rows():
    sequences = TokenSequences(*flatten_rows([[5, 6], [], [7, 8, 9]]))
    assert sequences.counts.tolist() == [2, 0, 3]
    assert sequences.is_nonempty.tolist() == [True, False, True]
    assert sequences.row_indices.tolist() == [0, 0, 2, 2, 2]
    assert sequences.first_indices.tolist() == [0, 2]
    assert sequences.last_indices.tolist() == [1, 4]


@given(ragged_lists)
def test_ragged_array_indexes_like_a_list(rows):
    sequences = TokenSequences(*flatten_rows(rows))
    assert [row.tolist() for row in sequences] == rows
    assert sequences[-1].tolist() == rows[-1]
    with pytest.raises(IndexError):
        sequences[len(rows)]
