import numpy as np
import pytest

from trajleak.core.exposure.critical import argsort_by_critical_value, compute_critical_values_m


@pytest.mark.parametrize(
    ("xy", "times_s", "expected_m"),
    [
        pytest.param([(0, 0), (100, 0), (200, 0)], [0, 10, 20], 0, id="straight"),
        pytest.param([(0, 0), (100, 0), (400, 0)], [0, 10, 40], 0, id="uneven sampling"),
        pytest.param([(0, 0), (100, 80), (200, 0)], [0, 10, 20], 80, id="symmetric turn"),
        pytest.param([(0, 0), (100, 0), (100, 0)], [0, 10, 20], 50, id="sudden stop"),
        pytest.param([(0, 0), (100, 0), (400, 0)], [5, 5, 5], 100, id="one instant"),
        pytest.param([(0, 0), (100, 0), (400, 0)], [np.nan] * 3, 0, id="no times"),
    ],
)
def test_critical_value_matches_the_hand_computed_distance(xy, times_s, expected_m):
    values_m = compute_critical_values_m(np.array(xy, dtype=float), np.array(times_s, dtype=float))
    assert values_m == pytest.approx([np.inf, expected_m, np.inf])


def test_order_is_straight_points_then_turns_then_endpoints():
    xy = np.array([(0.0, 0), (100, 0), (200, 0), (200, 100), (200, 200), (200, 320)])
    assert argsort_by_critical_value(xy, 15.0 * np.arange(6)).tolist() == [1, 3, 4, 2, 0, 5]


def test_rounding_error_does_not_break_ties():
    xy = np.linspace((0.1, 0.7), (1234.5, 987.6), 12)
    assert argsort_by_critical_value(xy, 15.0 * np.arange(12)).tolist() == [*range(1, 11), 0, 11]
