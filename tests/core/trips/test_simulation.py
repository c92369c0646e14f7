import numpy as np

from helpers.factories import make_grid_roads, make_simulated_trips
from trajleak.core.evaluation.error_profile import compute_point_errors_m
from trajleak.core.utils.ragged import compute_indices_within_rows

CITY = make_grid_roads(12, 250.0)


def test_simulation_is_deterministic_for_a_seed():
    first, repeated, other = (
        make_simulated_trips(CITY, 50, seed)[0].lines.xy for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first[:50], other[:50])


def test_points_follow_a_connected_route_with_noise_at_a_fixed_interval():
    trips, routes = make_simulated_trips(CITY, 100)
    lines = routes.to_polylines(CITY)
    errors_m = np.concatenate(
        [compute_point_errors_m(trips.lines[row], lines[row]) for row in range(100)]
    )
    assert 1 < errors_m.mean() < errors_m.max() < 25
    successor_indices = np.flatnonzero(compute_indices_within_rows(routes.offsets))
    assert (
        CITY.heads[routes.segments[successor_indices - 1]]
        == CITY.tails[routes.segments[successor_indices]]
    ).all()
    assert set(np.diff(trips.times_of(0))) == {15}
    assert all(trip_id.startswith("simulated") for trip_id in trips.ids)


def test_speeds_are_urban_and_include_stops():
    trips = make_simulated_trips(CITY, 300)[0]
    steps_m = trips.lines.step_lengths_m[compute_indices_within_rows(trips.lines.offsets) > 0]
    assert 12 < steps_m.mean() / 15 * 3.6 < 35
    assert 0.05 < np.mean(steps_m < 15) < 0.4
