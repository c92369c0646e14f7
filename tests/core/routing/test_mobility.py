import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers.networks import TEST_KERNEL
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.routing.mobility import generate_random_waypoint_trace, generate_trip_trace
from trajleak.core.trips.collection import Trips

FIELD_M = np.array([2000.0, 1000.0])


def compute_speeds_mps(mobility):
    return np.linalg.norm(np.diff(mobility.xy, axis=0), axis=2)


def test_random_waypoint_stays_in_the_field_at_the_steady_state_speed():
    mobility = generate_random_waypoint_trace(2000, 300, FIELD_M, 20, np.random.default_rng(0))
    assert ((mobility.xy >= 0) & (mobility.xy <= FIELD_M)).all()
    speeds = compute_speeds_mps(mobility)
    assert speeds.max() <= 20 + 1e-9
    # Slow legs last longer, so the mean over time is the harmonic mean of the speeds drawn.
    assert_allclose([speeds[0].mean(), speeds[-1].mean()], 19 / math.log(20), rtol=0.06)
    kernel = mobility.kernel
    axis_speed_mps = math.sqrt((speeds**2).mean() / 2)
    assert math.sqrt(3) * kernel.amplitude_m / kernel.length_s == pytest.approx(axis_speed_mps, 0.1)


def test_node_follows_its_trip_back_and_forth():
    trip = Trips(
        np.array(["a"]), Polylines.from_arrays([[(0, 0), (30, 0)]]), np.array([100.0, 103.0])
    )
    mobility = generate_trip_trace(trip, TEST_KERNEL, 2, 14, np.random.default_rng(0))
    x_m = mobility.xy[:, 0, 0].tolist()
    start = x_m.index(0)
    assert x_m[start : start + 8] == [0, 10, 20, 30, 20, 10, 0, 10]
