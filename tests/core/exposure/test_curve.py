import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from trajleak.core.errors import InputError
from trajleak.core.exposure.curve import ExposureCurve, exposure_curve, predict_gp_path
from trajleak.core.exposure.gp import DEFAULT_KERNEL, DEFAULT_KERNELS, Kernel, Posterior
from trajleak.core.exposure.rate import (
    DEFAULT_MEASURE,
    EXPOSURE_FORMULAS,
    Measure,
    compute_exposure_rate,
)
from trajleak.core.exposure.validation import MAX_POINTS

LINE_XY = np.array([(0.0, 0), (100, 0), (200, 0)])
TIMES_S = np.array([0.0, 15, 30])

kernels = st.sampled_from(list(DEFAULT_KERNELS.values()))
measures = st.sampled_from(EXPOSURE_FORMULAS).map(Measure)


@st.composite
def draw_trip(draw, min_interval_s=1):
    step = st.tuples(
        st.integers(-200, 200), st.integers(-200, 200), st.integers(min_interval_s, 60)
    )
    rows = np.cumsum(draw(st.lists(step, min_size=1, max_size=20)), axis=0, dtype=float)
    return rows[:, :2], rows[:, 2]


def compute_reference_rates(xy, times_s, indices, kernel, measure=DEFAULT_MEASURE):
    """Return the rates of the GP and of linear interpolation, from the released points only."""
    if len(indices) == 0:
        return 0, 0
    observed_xy = xy[np.sort(indices)]
    observed_times_s = times_s[np.sort(indices)]
    gp_xy = Posterior.from_observations(observed_xy, observed_times_s, kernel).predict(times_s).xy
    gp_xy[indices] = xy[indices]
    interpolated_xy = np.column_stack(
        [np.interp(times_s, observed_times_s, axis) for axis in observed_xy.T]
    )
    return compute_exposure_rate(xy, gp_xy, measure), compute_exposure_rate(
        xy, interpolated_xy, measure
    )


@pytest.mark.parametrize(
    ("order", "expected"),
    [([0, 2, 1], [0, (1 + 0.6 + 0.2) / 3, 1, 1]), (None, [0, (0.6 + 1 + 0.6) / 3])],
)
def test_straight_trip_has_the_hand_computed_rates(order, expected):
    curve = exposure_curve(LINE_XY, TIMES_S, DEFAULT_KERNEL, order=order)
    assert_allclose(curve.rates[: len(expected)], expected)


@given(draw_trip(), kernels, measures)
def test_rate_is_the_maximum_of_the_gp_and_linear_rates(trip, kernel, measure):
    curve = exposure_curve(*trip, kernel, measure=measure)
    counts = range(len(curve.rates))
    rates = np.array(
        [compute_reference_rates(*trip, curve.order[:count], kernel, measure) for count in counts]
    )
    assert_allclose(curve.gp_rates, rates[:, 0], atol=1e-6)
    assert_allclose(curve.rates, rates.max(axis=1), atol=1e-6)


def test_misspecified_kernel_does_not_understate_the_rate():
    xy = np.linspace((0, 0), (4000, 0), 5)
    times_s = 15.0 * np.arange(5)
    curve = exposure_curve(xy, times_s, Kernel("rbf", 1, 100, 1), order=[0, 4, 1, 2, 3])
    # With a 1 s length scale the GP predicts the mean, which is correct for the middle point only.
    assert (curve.gp_rates[2], curve.rates[2]) == pytest.approx((3 / 5, 1))


def test_blockwise_scoring_of_a_long_trip_matches_the_reference():
    xy = np.random.default_rng(0).normal(0, 40, (500, 2)).cumsum(0)
    times_s = 15.0 * np.arange(500)
    curve = exposure_curve(xy, times_s, DEFAULT_KERNEL)
    for count in (1, 30, 200, 201, 450):
        gp_rate, linear_rate = compute_reference_rates(
            xy, times_s, curve.order[:count], DEFAULT_KERNEL
        )
        assert (curve.gp_rates[count], curve.rates[count]) == pytest.approx(
            (gp_rate, max(gp_rate, linear_rate))
        )


@given(draw_trip(min_interval_s=0), kernels, measures)
def test_rates_run_from_zero_to_one(trip, kernel, measure):
    rates = exposure_curve(*trip, kernel, measure=measure).rates
    assert (rates[0], rates[-1], rates.max()) == (0, 1, 1)
    assert (rates >= np.arange(len(rates)) / (len(rates) - 1)).all()


@given(draw_trip(), kernels, st.floats(0, 1))
def test_capped_release_satisfies_the_cap_for_both_attackers(trip, kernel, cap):
    release = exposure_curve(*trip, kernel).select_under_cap(cap)
    assert release.rate <= cap
    assert max(compute_reference_rates(*trip, release.indices, kernel)) == pytest.approx(
        release.rate
    )


@given(draw_trip(min_interval_s=0), kernels, measures)
def test_curve_is_invariant_to_translation_and_rotation(trip, kernel, measure):
    xy, times_s = trip
    original = exposure_curve(xy, times_s, kernel, measure=measure)
    transformed_xy = xy @ np.array([(0.6, 0.8), (-0.8, 0.6)]) + np.array([5e5, 4e6])
    transformed = exposure_curve(transformed_xy, times_s + 1.7e9, kernel, measure=measure)
    assert transformed.order.tolist() == original.order.tolist()
    assert_allclose(transformed.rates, original.rates, atol=1e-5)


@pytest.mark.parametrize(
    ("cap", "indices", "rate"),
    [(0, [], 0), (0.3, [2], 0.3), (0.5, [2], 0.3), (0.6, [0, 1, 2], 0.4), (1, [0, 1, 2, 3], 1)],
)
def test_release_stops_before_the_first_rate_above_the_cap(cap, indices, rate):
    rates = np.array([0, 0.3, 0.6, 0.4, 1])
    release = ExposureCurve(np.array([2, 1, 0, 3]), rates, rates).select_under_cap(cap)
    assert (release.indices.tolist(), release.rate) == (indices, rate)


def test_missing_times_are_imputed_at_constant_speed():
    xy = np.array([(0.0, 0), (80, 0), (80, 400), (240, 400)])
    untimed = exposure_curve(xy, np.full(4, np.nan), DEFAULT_KERNEL)
    steady = exposure_curve(xy, np.array([0.0, 10, 60, 80]), DEFAULT_KERNEL)
    assert_allclose(untimed.gp_rates, steady.gp_rates)


def test_gp_path_spans_the_trip_and_includes_each_released_time():
    path = predict_gp_path(LINE_XY, TIMES_S, [1], DEFAULT_KERNEL, n_steps=4)
    assert path.times_s.tolist() == [0, 10, 15, 20, 30]
    assert_allclose(path.xy, [LINE_XY[1]] * 5)
    assert path.sd_m.argmin() == 2


def test_gp_path_is_empty_without_released_points():
    assert predict_gp_path(LINE_XY, TIMES_S, [], DEFAULT_KERNEL).xy.shape == (0, 2)


@pytest.mark.parametrize(
    ("xy", "times_s", "order", "message"),
    [
        (LINE_XY, TIMES_S[:2], None, "must have shapes"),
        (LINE_XY, TIMES_S[::-1], None, "ascending order"),
        (LINE_XY * np.nan, TIMES_S, None, "NaN or infinite"),
        (LINE_XY, TIMES_S, [0, 1, 1], "permutation of the 3 point indices"),
        (np.zeros((MAX_POINTS + 1, 2)), np.zeros(MAX_POINTS + 1), None, "Downsample it"),
    ],
)
def test_invalid_trip_or_order_is_rejected(xy, times_s, order, message):
    with pytest.raises(InputError, match=message):
        exposure_curve(xy, times_s, DEFAULT_KERNEL, order=order)
