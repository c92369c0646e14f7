import numpy as np
import pytest
import similaritymeasures
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from rapidfuzz.distance import Levenshtein
from scipy.spatial.distance import directed_hausdorff

from trajleak.core.errors import InputError
from trajleak.core.geometry.distances import (
    EDR_TOLERANCE_M,
    compute_distance_matrix,
    compute_dtw,
    compute_edr,
    compute_frechet,
    compute_hausdorff,
)
from trajleak.core.geometry.polylines import Polylines

DISTANCE_FUNCTIONS = {
    "hausdorff": compute_hausdorff,
    "frechet": compute_frechet,
    "dtw": compute_dtw,
    "edr": lambda a, b: compute_edr(a, b, EDR_TOLERANCE_M),
}
STRAIGHT_LINE = [(0, 0), (300, 0), (600, 0)]

points = st.tuples(st.integers(-1000, 1000), st.integers(-1000, 1000))
sequences = st.lists(points, min_size=1, max_size=12).map(
    lambda point_list: np.array(point_list, dtype=float)
)
words = st.text("abcd", min_size=1, max_size=10)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        pytest.param(STRAIGHT_LINE, (0, 0, 0, 0), id="same"),
        pytest.param(STRAIGHT_LINE[::-1], (0, 600, 1200, 2), id="reversed"),
        pytest.param([(0, 0), *STRAIGHT_LINE], (0, 0, 0, 1), id="repeated point"),
        pytest.param([(0, 100), (300, 100), (600, 100)], (100, 100, 300, 0), id="at tolerance"),
        pytest.param([(0, 101), (300, 101), (600, 101)], (101, 101, 303, 3), id="past tolerance"),
        pytest.param([(0, 0), (300, 400), (600, 0)], (400, 400, 400, 1), id="detour"),
        pytest.param([(0, 0)], (600, 600, 900, 2), id="one point"),
    ],
)
def test_distances_match_hand_computed_values(other, expected):
    a = np.array(STRAIGHT_LINE, dtype=float)
    b = np.array(other, dtype=float)
    assert [distance(a, b) for distance in DISTANCE_FUNCTIONS.values()] == pytest.approx(expected)
    assert [distance(b, a) for distance in DISTANCE_FUNCTIONS.values()] == pytest.approx(expected)


@given(sequences, sequences)
def test_hausdorff_agrees_with_scipy(a, b):
    expected = max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0])
    assert compute_hausdorff(a, b) == pytest.approx(expected)


@given(sequences, sequences)
def test_frechet_agrees_with_similaritymeasures(a, b):
    assert compute_frechet(a, b) == pytest.approx(similaritymeasures.frechet_dist(a, b))


@given(sequences, sequences)
def test_dtw_agrees_with_similaritymeasures(a, b):
    assert compute_dtw(a, b) == pytest.approx(similaritymeasures.dtw(a, b)[0])


@given(words, words)
def test_edr_equals_levenshtein_for_well_separated_points(a, b):
    def encode_as_points(word, y):
        return np.array([(1000.0 * ord(letter), y) for letter in word])

    assert compute_edr(
        encode_as_points(a, 0.0), encode_as_points(b, 30.0), 100.0
    ) == Levenshtein.distance(a, b)


@pytest.mark.parametrize("metric", DISTANCE_FUNCTIONS)
def test_matrix_matches_pairwise_distances_across_chunks(metric):
    rng = np.random.default_rng(0)
    shapes = [rng.uniform(0, 400, (rng.integers(1, 6), 2)) for _ in range(70)]
    expected = np.array([[DISTANCE_FUNCTIONS[metric](a, b) for b in shapes] for a in shapes])
    lines = Polylines.from_arrays(shapes)
    assert_allclose(compute_distance_matrix(lines, metric=metric), expected)
    assert_allclose(
        compute_distance_matrix(lines, Polylines.from_arrays(shapes[3:8]), metric=metric),
        expected[:, 3:8],
    )


def test_matrix_of_zero_lines_keeps_its_shape():
    lines = Polylines.from_arrays([STRAIGHT_LINE])
    assert compute_distance_matrix(Polylines.from_arrays([]), lines).shape == (0, 1)


def test_unknown_metric_error_lists_the_choices():
    with pytest.raises(InputError, match=r"'euclid'.*hausdorff, frechet, dtw, edr"):
        compute_distance_matrix(Polylines.from_arrays([STRAIGHT_LINE]), metric="euclid")
