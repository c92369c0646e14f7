"""A grid city with twelve straight routes, and an encoder that is trivial to invert."""

import numpy as np

from helpers.factories import make_grid_roads, make_trips
from trajleak.core.attacks.base import AttackerKnowledge, AuxiliaryDataset
from trajleak.core.roads.paths import route_through_nodes

ROADS = make_grid_roads(6)
# The end nodes of each west-to-east street and each south-to-north street.
ROUTE_ENDPOINTS = np.array([(6 * i, 6 * i + 5) for i in range(6)] + [(i, 30 + i) for i in range(6)])


class CoordinateEncoder:
    """Embeds a trip as the coordinates of 8 evenly spaced points, in km."""

    def embed(self, trips):
        xy = trips.lines.resample_evenly(8).xy
        return xy.reshape(len(trips), 16).astype(np.float32) / 1000


def make_pairs(trip_count, seed):
    """Return pairs that cycle through the twelve routes."""
    endpoints = ROUTE_ENDPOINTS[np.arange(trip_count) % len(ROUTE_ENDPOINTS)]
    routes = route_through_nodes(ROADS, endpoints.ravel(), 2 * np.arange(trip_count + 1))
    xy = routes.to_polylines(ROADS).resample_evenly(41).xy.reshape(trip_count, 41, 2)
    # Positive noise keeps the points of a street in one row of grid cells.
    trips = make_trips(*(xy + np.random.default_rng(seed).uniform(1, 5, xy.shape)))
    is_real = np.ones(trip_count, dtype=bool)
    return AuxiliaryDataset(trips, routes, CoordinateEncoder().embed(trips), is_real)


KNOWLEDGE = AttackerKnowledge(ROADS, make_pairs(96, seed=0), make_pairs(24, seed=1))
TARGETS = make_pairs(24, seed=2)
