import numpy as np
import pytest

from trajleak.core.errors import InputError
from trajleak.core.exposure.rate import Measure, compute_exposure_rate, mark_moving_points

XY = np.array([(0.0, 0), (100, 0), (200, 0), (900, 0)])


@pytest.mark.parametrize(
    ("errors_m", "expected"),
    [
        ([(0, 0)] * 4, 1),
        ([(75, 100)] * 4, 0.5),
        ([(0, 250)] * 4, 0),
        ([(0, 0), (0, 50), (0, 9000), (np.nan, np.nan)], (1 + 0.8 + 0 + 0) / 4),
    ],
)
def test_rate_is_the_mean_of_the_point_scores(errors_m, expected):
    assert compute_exposure_rate(XY, XY + errors_m) == pytest.approx(expected)


def test_larger_scale_gives_a_higher_rate():
    assert compute_exposure_rate(XY, XY + np.array([0, 250]), Measure(scale_m=1000)) == 0.75


@pytest.mark.parametrize("origin_m", [0, 4e6])
def test_relative_formula_divides_by_the_distance_from_the_centroid(origin_m):
    # The points lie 300, 200, 100 and 600 m from their centre.
    xy = XY + origin_m
    rate = compute_exposure_rate(xy, xy + np.array([0, 150]), Measure("relative"))
    assert rate == pytest.approx((0.5 + 0.25 + 0 + 0.75) / 4)


def test_relative_formula_scores_a_point_on_the_centroid():
    assert compute_exposure_rate(XY[:3], XY[:3], Measure("relative")) == 1


def test_empty_trip_has_a_rate_of_zero():
    assert compute_exposure_rate(XY[:0], XY[:0]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [({"formula": "area"}, "distance or relative"), ({"scale_m": 0}, "scale_m")],
)
def test_invalid_measure_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        Measure(**options)


def test_gps_noise_of_a_densely_sampled_stop_is_not_movement():
    times_s = np.arange(60.0)
    x_m = 2 * (-1) ** times_s + 10 * (times_s - 40).clip(min=0)
    is_moving = mark_moving_points(np.column_stack([x_m, np.zeros(60)]), times_s)
    assert not is_moving[15:41].any()
    assert is_moving[43:].all()
