from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from trajleak.core.errors import InputError
from trajleak.core.exposure.causal import CausalReleaser
from trajleak.core.exposure.curve import exposure_curve
from trajleak.core.exposure.gp import DEFAULT_KERNEL, DEFAULT_KERNELS
from trajleak.core.exposure.rate import DEFAULT_MEASURE, EXPOSURE_FORMULAS, Measure

#: Eastward motion of 300 m every 30 s, so that a released point exposes neither neighbour.
LINE_TIMES_S = np.arange(6) * 30.0
LINE_XY = np.column_stack([LINE_TIMES_S * 10, np.zeros(6)])


@st.composite
def draw_trip(draw):
    """Short trips, with stops and repeated times."""
    step_m = st.sampled_from([0, 0, 15, -40, 120, -200, 350])
    steps = draw(st.lists(st.tuples(step_m, step_m, st.sampled_from([0, 15, 60])), max_size=25))
    walk = np.cumsum([(5e5, 4e6, 1.7e9), *steps], axis=0)
    return walk[:, :2], walk[:, 2]


def release_causally(xy, times_s, cap, kernel, **options):
    releaser = CausalReleaser(cap, kernel, **options)
    rates = []
    for index in range(len(xy)):
        releaser.append_points(xy[index : index + 1], times_s[index : index + 1])
        releaser.try_release_latest()
        rates.append(releaser.compute_rate())
    return SimpleNamespace(indices=releaser.released_indices, rates=rates)


def compute_reference_rate(
    xy, times_s, released_indices, kernel=DEFAULT_KERNEL, measure=DEFAULT_MEASURE
):
    order = [*released_indices, *np.setdiff1d(range(len(xy)), released_indices)]
    return exposure_curve(xy, times_s, kernel, order=order, measure=measure).rates[
        len(released_indices)
    ]


def test_point_is_released_once_the_cap_allows():
    # The second point is half of the trip so far. The fourth would also expose the third,
    # by linear interpolation, and so would any later one.
    release = release_causally(LINE_XY, LINE_TIMES_S, 0.5, DEFAULT_KERNEL)
    assert release.indices.tolist() == [1]
    assert_allclose(release.rates, [0, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6])


def test_rate_exceeds_the_cap_after_a_stop_at_a_released_point():
    release = release_causally(LINE_XY[[0, 1, 1, 1]], LINE_TIMES_S[:4], 0.5, DEFAULT_KERNEL)
    assert release.indices.tolist() == [1]
    assert release.rates[-1] == pytest.approx(0.75)


@pytest.mark.parametrize(("cap", "expected"), [(0, 0), (0.99, 0), (1, 6)])
def test_stationary_trip_releases_all_points_or_none(cap, expected):
    assert len(release_causally(0 * LINE_XY, LINE_TIMES_S, cap, DEFAULT_KERNEL).indices) == expected


@given(
    draw_trip(),
    st.sampled_from([0.13, 0.37, 0.61, 0.83]),
    st.sampled_from(list(DEFAULT_KERNELS.values())),
    st.sampled_from(EXPOSURE_FORMULAS).map(Measure),
)
def test_point_is_released_if_and_only_if_the_prefix_satisfies_the_cap(trip, cap, kernel, measure):
    release = release_causally(*trip, cap, kernel, measure=measure)
    expected = []
    for index, rate in enumerate(release.rates):
        prefix = [values[: index + 1] for values in trip]
        if compute_reference_rate(*prefix, [*expected, index], kernel, measure) <= cap:
            expected.append(index)
        assert rate == pytest.approx(
            compute_reference_rate(*prefix, expected, kernel, measure), abs=1e-6
        )
    assert release.indices.tolist() == expected


def test_unoffered_points_are_withheld_and_count_in_the_rate():
    rng = np.random.default_rng(0)
    xy = rng.normal(0, 150, (200, 2)).cumsum(axis=0)
    times_s = np.arange(200) * 15.0
    releaser = CausalReleaser(0.7, DEFAULT_KERNEL)
    for start in range(0, 200, 4):
        releaser.append_points(xy[start : start + 4], times_s[start : start + 4])
        assert releaser.try_release_latest() == releaser.try_release_latest()
    assert len(releaser.released_indices) > 30
    assert set(releaser.released_indices % 4) == {3}
    assert releaser.compute_rate() == pytest.approx(
        compute_reference_rate(xy, times_s, releaser.released_indices)
    )


def test_release_predicate_receives_each_candidate_and_can_reject_it():
    calls = []

    def reject_second_point(indices):
        calls.append(indices.tolist())
        return indices[-1] != 1

    release = release_causally(
        LINE_XY[:3], LINE_TIMES_S[:3], 1, DEFAULT_KERNEL, release_predicate=reject_second_point
    )
    assert calls == [[0], [0, 1], [0, 2]]
    assert release.indices.tolist() == [0, 2]


def test_empty_trip_releases_nothing():
    assert CausalReleaser(0.5, DEFAULT_KERNEL).compute_rate() == 0
    assert not CausalReleaser(1, DEFAULT_KERNEL).try_release_latest()


@pytest.mark.parametrize(
    ("xy", "time_s", "message"),
    [
        ([[0, 0]], -1, "time order"),
        ([[np.nan, 0]], 999, "finite"),
        ([[0, 0]], np.nan, "finite"),
        ([[0, 0], [0, 0]], 999, "2 rows"),
    ],
)
def test_invalid_point_is_rejected_without_changing_state(xy, time_s, message):
    releaser = CausalReleaser(0.5, DEFAULT_KERNEL)
    releaser.append_points(LINE_XY, LINE_TIMES_S)
    with pytest.raises(InputError, match=message):
        releaser.append_points(np.array(xy), np.array([time_s]))
    assert len(releaser) == 6
