import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from helpers.factories import make_grid_roads, make_roads, make_simulated_trips
from trajleak.core.errors import InputError
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.driving import RoadAttacker
from trajleak.core.exposure.strategies import (
    STRATEGIES,
    Policy,
    assess,
    choose,
    compare_strategies,
    mark_withheld_points,
)

CITY = make_grid_roads(8)
ALL_ATTACKERS = Attackers(roads=RoadAttacker(CITY))

displacements_m = st.sampled_from([0, 0, 5, -60, 130, 200])
steps = st.lists(
    st.tuples(displacements_m, displacements_m, st.sampled_from([0, 1, 15, 15, 90])), max_size=24
)
caps = st.sampled_from([0, 0.25, 0.5, 0.5, 0.75, 1]) | st.floats(0, 1)


def make_trip(steps, attackers=ALL_ATTACKERS):
    rows = np.array(steps, dtype=float).reshape(-1, 3).cumsum(axis=0)
    return AttackedTrip(200 + rows[:, :2], rows[:, 2], attackers)


def select_points(trip, *policy):
    return choose(trip, Policy(*policy), np.random.default_rng(0))


@pytest.mark.parametrize("strategy", ["stretch", "paper", "uniform", "random"])
@given(steps, caps, st.sampled_from([0, 200]), st.sampled_from([ALL_ATTACKERS, Attackers()]))
@example([(0, 0, 15)] * 9, 0.5, 0, ALL_ATTACKERS).via("a stationary trip")
@example([(0, 0, 0), (900, 0, 15)], 0.5, 0, ALL_ATTACKERS).via(
    "two points, one of which is just the cap"
)
@example([(300, 0, 0)] * 9, 0.5, 200, ALL_ATTACKERS).via("one time throughout")
@example([(150, 0, np.nan)] * 9, 0.5, 200, ALL_ATTACKERS).via("no times")
def test_offline_strategy_satisfies_the_cap_and_the_endpoint_margin(
    strategy, steps, cap, margin_m, attackers
):
    trip = make_trip(steps, attackers)
    result = select_points(trip, cap, strategy, margin_m)
    for name in ["gp"] if strategy == "paper" else attackers.names:
        predicted_xy = attackers.predict_positions(
            name, trip.xy[result.indices], result.indices, trip.times_s
        )
        scores = np.nan_to_num(1 - np.linalg.norm(predicted_xy - trip.xy, axis=1) / 250).clip(0)
        assert scores.sum() <= cap * len(trip) + 1e-9
        assert result.rates[name] <= cap
    for xy in trip.xy[result.indices]:
        assert np.linalg.norm(trip.xy[[0, -1]] - xy, axis=1).min() >= margin_m


@given(steps, caps)
def test_causal_strategy_satisfies_the_cap_at_each_release_and_reports_the_worst_rate(steps, cap):
    trip = make_trip(steps)
    result = select_points(trip, cap, "causal", 100)
    indices = result.indices
    prefix_rates = [
        max(
            make_trip(steps[:point_count]).compute_rate(name, indices[indices < point_count])
            for name in trip.attacker_names
        )
        for point_count in range(1, len(trip) + 1)
    ]
    assert all(prefix_rates[index] <= cap + 1e-6 for index in indices)
    expected_rate = max([*prefix_rates, assess(trip, indices).worst_rate])
    assert result.worst_rate == pytest.approx(expected_rate, abs=1e-6)
    assert not mark_withheld_points(trip, 100)[indices].any()


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_cap_of_one_withholds_only_the_endpoint_zones(strategy):
    trip = make_trip([(150, 0, 15)] * 16)
    expected = np.flatnonzero(~mark_withheld_points(trip))
    assert 6 <= len(expected) <= 12
    assert select_points(trip, 1, strategy).indices.tolist() == expected.tolist()


def test_stretch_avoids_a_stop_that_one_point_would_expose():
    zigzag = [(600, 600, 15), (600, -600, 15)]
    trip = make_trip([*zigzag * 3, *[(0, 0, 15)] * 10, *zigzag], Attackers(knows_path=False))
    # Points 5 to 15 are the wait. Two points are under the cap, of the eight that move.
    indices = select_points(trip, 0.3, "stretch", 0).indices
    assert len(indices) == 2
    assert indices.max() < 5


def test_stretch_keeps_a_clearance_from_the_endpoint_zones():
    trips = make_simulated_trips(make_grid_roads(14, 350.0), 20)[0]
    point_count = 0
    for row in range(len(trips)):
        trip = AttackedTrip(trips.lines[row], trips.times_of(row), Attackers(knows_path=False))
        allowed = np.flatnonzero(~mark_withheld_points(trip))
        indices = select_points(trip, 0.5).indices
        point_count += len(indices)
        assert len(allowed) < 2 or not {allowed[0], allowed[-1]} & set(indices)
    assert point_count > 100


def test_paper_strategy_caps_the_gp_but_not_the_road_attacker():
    corners = np.cumsum([(0, 0), *[(800, 0), (0, 800)] * 4], axis=0)
    roads = make_roads(corners, [(row, row + 1) for row in range(8)])
    xy = np.concatenate(
        [np.linspace(*corners[row : row + 2], 8, endpoint=False) for row in range(8)]
    )
    trip = AttackedTrip(xy, 15.0 * np.arange(64), Attackers(roads=RoadAttacker(roads)))
    paper = select_points(trip, 0.5, "paper")
    assert paper.rates["gp"] <= 0.5 < paper.rates["roads"] == paper.rate


def test_default_strategy_beats_uniform_and_random_in_points_and_usefulness():
    trips, _ = make_simulated_trips(CITY, 30)
    rng = np.random.default_rng(0)
    runs = [
        compare_strategies(
            AttackedTrip(trips.lines[row], trips.times_of(row), ALL_ATTACKERS),
            0.5,
            rng,
            endpoint_margin_m=50,
        )
        for row in range(30)
    ]
    totals = {
        strategy: np.sum(
            [(len(results[strategy].indices), results[strategy].usefulness) for results in runs], 0
        )
        for strategy in STRATEGIES
    }
    default = totals.pop(Policy().strategy)
    assert (default > np.maximum(totals["uniform"], totals["random"])).all()


def test_point_that_revisits_the_start_zone_is_withheld():
    xy = np.array([(0.0, 0), (1000, 0), (0, 199), (2000, 0), (3000, 0)])
    trip = AttackedTrip(xy, 100.0 * np.arange(5))
    assert mark_withheld_points(trip).tolist() == [True, False, True, False, True]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        *(((cap,), "from 0 to 1") for cap in (-0.1, 50, np.nan)),
        ((0.5, "best"), "one of stretch, paper"),
        *(((0.5, "paper", margin_m), "0 or more metres") for margin_m in (-1, np.nan)),
    ],
)
def test_invalid_policy_is_rejected(policy, message):
    with pytest.raises(InputError, match=message):
        Policy(*policy)
