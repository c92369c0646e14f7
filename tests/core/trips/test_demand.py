from dataclasses import replace

import numpy as np

from helpers.factories import make_grid_roads, make_simulated_trips
from trajleak.core.trips.demand import fit_demand
from trajleak.core.trips.simulation import simulate

CITY = make_grid_roads(12, 250.0)


def test_fitted_demand_reproduces_the_origins():
    trips, routes = make_simulated_trips(CITY, 600)
    starts_in_west = trips.lines.start_xy[:, 0] < 800
    demand = fit_demand(CITY, trips.take(starts_in_west), routes.take(starts_in_west))
    simulated = simulate(CITY, demand, 300, np.random.default_rng(0))[0]
    assert np.mean(simulated.lines.start_xy[:, 0] < 1000) > 0.8
    assert np.mean(trips.lines.start_xy[:, 0] < 1000) < 0.8


def test_demand_fitted_on_untimed_trips_gives_untimed_trips():
    trips, routes = make_simulated_trips(CITY, 50)
    untimed = replace(trips, times_s=trips.times_s * np.nan)
    demand = fit_demand(CITY, untimed, routes)
    assert np.isnan(simulate(CITY, demand, 5, np.random.default_rng(0))[0].times_s).all()


def test_fitted_demand_lowers_the_cost_of_used_segments():
    trips, routes = make_simulated_trips(CITY, 5)
    cost_factors = fit_demand(CITY, trips, routes).segment_costs_s / CITY.travel_times_s
    is_used = np.isin(np.arange(CITY.n_segments), routes.segments)
    assert cost_factors[is_used].max() < cost_factors[~is_used].min()
