import numpy as np
import pytest

from helpers.factories import START_TIME_S, make_trips
from trajleak.core.exposure.attackers import Attackers
from trajleak.core.exposure.rate import Measure
from trajleak.core.exposure.release import release_trips
from trajleak.core.exposure.strategies import Policy

PAPER_POLICY = Policy(0.5, "paper", endpoint_margin_m=0)
TRIPS = make_trips([(5, 5)], [], [(0, 0), (900, 0), (900, 900)], [(0, 0), (10, 0)])


def test_every_trip_is_kept_with_only_its_released_points():
    released = release_trips(TRIPS, PAPER_POLICY, Attackers())
    assert released.trips.ids.tolist() == ["0", "1", "2", "3"]
    assert released.trips.lines.counts.tolist() == [0, 0, 1, 0]
    assert released.trips.lines.xy.tolist() == [[900, 0]]
    assert released.trips.times_s.tolist() == [START_TIME_S + 15]
    assert released.rates == pytest.approx([0, 0, 1 / 3, 0])
    assert released.usefulness.tolist() == [0, 0, 0.5, 0]


@pytest.mark.parametrize(("cap", "counts"), [(0, [0, 0, 0, 0]), (1, [1, 0, 3, 2])])
def test_caps_of_zero_and_one_release_no_points_and_all_points(cap, counts):
    released = release_trips(TRIPS, Policy(cap, endpoint_margin_m=0), Attackers())
    assert released.trips.lines.counts.tolist() == counts


def test_measure_changes_the_points_released():
    released = release_trips(TRIPS, PAPER_POLICY, Attackers(measure=Measure(scale_m=5)))
    assert released.trips.lines.counts.tolist() == [0, 0, 1, 1]


def test_imputed_times_are_not_released():
    trips = make_trips([(0, 0), (900, 0), (900, 900)], interval_s=np.nan)
    assert np.isnan(release_trips(trips, PAPER_POLICY, Attackers()).trips.times_s).tolist() == [
        True
    ]


def test_journey_with_too_many_points_is_subsampled(monkeypatch):
    monkeypatch.setattr("trajleak.core.exposure.log_release.MAX_POINTS", 10)
    trips = make_trips([(50 * index, 0) for index in range(25)])
    released = release_trips(trips, Policy(1, endpoint_margin_m=0), Attackers())
    assert released.trips.lines.xy[:, 0].tolist() == list(range(0, 1250, 150))
