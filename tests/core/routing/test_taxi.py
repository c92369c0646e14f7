import numpy as np
import pytest
from numpy.testing import assert_allclose

from trajleak.core.exposure.gp import Posterior
from trajleak.core.routing.taxi import (
    RELAY_COUNT,
    TAXI_NODE,
    build_taxi_scenario,
    select_median_trip,
    simulate_taxi,
)
from trajleak.core.study.study import Study, demo_folder


@pytest.fixture(scope="module")
def demo_study():
    return Study(demo_folder())


@pytest.fixture(scope="module")
def results_by_cap(demo_study):
    scenario = build_taxi_scenario(
        demo_study.targets.trips,
        select_median_trip(demo_study.targets.trips),
        demo_study.roads,
        demo_study.kernel(),
    )
    return {rate: simulate_taxi(scenario, rate) for rate in (0, 0.5, 1)}


def test_taxi_follows_its_trip_and_relays_are_stationary(demo_study, results_by_cap):
    trips = demo_study.targets.trips
    row = select_median_trip(trips)
    xy = results_by_cap[1].simulation_result.scenario.mobility.xy
    seconds = (trips.times_of(row) - trips.times_of(row)[0]).astype(int)
    assert_allclose(xy[seconds, TAXI_NODE], trips.lines[row])
    assert len(np.unique(xy[:, 1:].reshape(-1, 2), axis=0)) == RELAY_COUNT


def test_messages_arrive_in_both_directions_at_every_cap(results_by_cap):
    for result in results_by_cap.values():
        assert {packet.path[-1] for packet in result.list_packets(to_taxi=True)} == {TAXI_NODE}
        assert {packet.path[-1] for packet in result.list_packets(to_taxi=False)} == {
            result.base_node
        }


def test_lower_cap_increases_the_observer_error(results_by_cap):
    assert np.isnan(results_by_cap[0].estimated_xy).all()
    assert (
        results_by_cap[1].median_error_m
        < 25
        < results_by_cap[0.5].median_error_m
        < results_by_cap[0].median_error_m
    )
    exposure = [result.metrics["exposure_rate"] for result in results_by_cap.values()]
    assert exposure == [0, pytest.approx(0.5, abs=0.1), pytest.approx(1, abs=0.01)]


def test_observer_estimate_is_the_gp_prediction_from_released_fixes(results_by_cap):
    result = results_by_cap[0.5]
    seconds = np.arange(len(result.taxi_xy))
    kernel = result.simulation_result.scenario.mobility.kernel
    is_explained = np.isnan(result.errors_m) | (result.errors_m == 0)
    assert is_explained.mean() < 0.5
    # The estimate may use outdated fixes, but never future ones.
    for count, latest_s in enumerate(result.release_times_s, 1):
        observed_times_s = result.release_times_s[:count][-3:]
        posterior = Posterior.from_observations(
            result.taxi_xy[observed_times_s], observed_times_s, kernel
        )
        predicted_xy = posterior.predict(seconds).xy
        is_explained |= np.isclose(predicted_xy, result.estimated_xy).all(axis=1) & (
            seconds >= latest_s
        )
    assert is_explained.all()
