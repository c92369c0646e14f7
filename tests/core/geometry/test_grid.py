import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajleak.core.geometry.grid import GridVocabulary, compute_cell_coordinates, encode_cell_ids
from trajleak.core.geometry.polylines import Polylines

VOCABULARY = GridVocabulary(np.array([(-1, 0), (0, -1), (0, 0), (5, 0)]))

indices = st.integers(-2, 2) | st.integers(-400_000, 400_000)


def test_negative_coordinates_round_down():
    xy = np.array([(-100, -0.1), (0, 99.9), (100, -100.1)])
    assert compute_cell_coordinates(xy).tolist() == [[-1, -1], [0, 0], [1, -2]]
    assert compute_cell_coordinates(xy, 50).tolist() == [[-2, -1], [0, 1], [2, -3]]


@given(st.sets(st.tuples(indices, indices), min_size=2))
def test_cell_ids_are_unique_and_sort_by_column_then_row(cell_coordinates):
    assert (np.diff(encode_cell_ids(np.array(sorted(cell_coordinates)))) > 0).all()


def test_centres_are_offset_by_half_a_cell():
    assert VOCABULARY.centre_xy.tolist() == [[-50, 50], [50, -50], [50, 50], [550, 50]]


@pytest.mark.parametrize(("frequent_count", "expected_size"), [(50, 50), (49, 50), (2, 3)])
def test_rare_cells_are_dropped_only_if_50_frequent_ones_remain(frequent_count, expected_size):
    frequent_xy = [(100 * column, 0) for column in range(frequent_count)]
    vocabulary = GridVocabulary.from_polylines(
        Polylines.from_arrays([frequent_xy] * 5 + [[(0, 900)] * 4])
    )
    assert len(vocabulary) == expected_size
    assert ([0, 9] in vocabulary.cell_coordinates.tolist()) == (frequent_count < 50)


def test_lookup_returns_the_index_of_each_cell():
    vocabulary = GridVocabulary.from_polylines(
        Polylines.from_arrays([np.random.default_rng(0).uniform(-500, 500, (40, 2))])
    )
    assert vocabulary.lookup_tokens(vocabulary.cell_coordinates).tolist() == list(
        range(len(vocabulary))
    )


def test_lookup_returns_minus_one_outside_the_vocabulary():
    cell_coordinates = np.array([[(-9, 0), (0, 1)], [(5, 0), (9, 9)]])
    assert VOCABULARY.lookup_tokens(cell_coordinates).tolist() == [[-1, -1], [3, -1]]


def test_tokenize_drops_repeats_within_a_line_only():
    lines = Polylines.from_arrays(
        [[(10, 10), (20, 20), (-10, 10), (10, 10)], [(30, 30), (510, 10)]]
    )
    tokens, offsets = VOCABULARY.tokenize(lines)
    assert (tokens.tolist(), offsets.tolist()) == ([2, 0, 2, 2, 3], [0, 3, 5])


def test_out_of_vocabulary_point_gets_the_nearest_token():
    tokens, _ = VOCABULARY.tokenize(Polylines.from_arrays([[(290, 50), (310, 50), (550, 50)]]))
    assert tokens.tolist() == [2, 3]
