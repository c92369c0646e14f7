"""Mobility models: each node's true position at every second, linearly interpolated between."""

import math
from dataclasses import dataclass, replace

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.exposure.gp import Kernel
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.timestamps import impute_timestamps_s
from trajleak.core.utils.typing import Floats

MIN_SPEED_MPS = 1.0
#: The simulated GPS is exact, but a GP needs some noise.
_GPS_NOISE_M = 1.0
_AUXILIARY_NODE_COUNT = 500


@dataclass(frozen=True, eq=False)
class MobilityTrace:
    """The nodes' true paths.

    Attributes
    ----------
    xy
        ``(n_seconds + 1, n_nodes, 2)`` metres. Row ``t`` is also each node's GPS fix at second t.
    kernel
        The GP kernel of such motion, fitted without these paths. MoRPTE and the attacker use it.
    """

    xy: Floats
    kernel: Kernel

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return self.xy.shape[1]

    @property
    def diagonal_m(self) -> float:
        """The diagonal of the bounding box of the nodes' initial positions."""
        return float(np.hypot(*np.ptp(self.xy[0], axis=0)))

    def get_positions(self, second: int) -> np.typing.NDArray[np.complex128]:
        """Return the positions at `second` as ``x + iy``, which is fast in pure Python."""
        return self.xy[second] @ np.array([1, 1j])


def generate_random_waypoint_trace(
    n_nodes: int, n_seconds: int, field_m: Floats, max_speed_mps: float, rng: np.random.Generator
) -> MobilityTrace:
    """Generate random-waypoint motion without pauses, in a field of ``(2,)`` size `field_m`.

    Each leg's speed is uniform between `MIN_SPEED_MPS` and the maximum. The first legs are drawn
    from the model's steady state (Navidi and Camp, 2004), so speeds do not decay during a run.
    """
    xy = _generate_waypoint_paths(n_nodes, n_seconds, field_m, max_speed_mps, rng)
    auxiliary_xy = _generate_waypoint_paths(_AUXILIARY_NODE_COUNT, 1, field_m, max_speed_mps, rng)
    # A Matérn 3/2 path's velocity has a standard deviation of √3 amplitude / length on each axis.
    amplitude_m = math.sqrt(auxiliary_xy[0].var(axis=0).mean())
    speed_mps = max(math.sqrt(np.mean(np.diff(auxiliary_xy, axis=0) ** 2)), 0.01)
    length_s = math.sqrt(3) * amplitude_m / speed_mps
    return MobilityTrace(xy, Kernel("matern", length_s, amplitude_m, _GPS_NOISE_M))


def _generate_waypoint_paths(
    n_nodes: int, n_seconds: int, field_m: Floats, max_speed_mps: float, rng: np.random.Generator
) -> Floats:
    # In the steady state, a leg's probability is proportional to its length over its speed.
    leg_start_xy, leg_end_xy = rng.random((2, 20 * n_nodes, 2)) * field_m
    lengths_m = np.hypot(*(leg_end_xy - leg_start_xy).T)
    legs = rng.choice(len(leg_start_xy), n_nodes, replace=False, p=lengths_m / lengths_m.sum())
    waypoint_xy = leg_end_xy[legs]
    current_xy = leg_start_xy[legs] + rng.random((n_nodes, 1)) * (waypoint_xy - leg_start_xy[legs])
    xy = np.tile(current_xy, (n_seconds + 1, 1, 1))
    if max_speed_mps == 0:
        return xy
    min_speed_mps = min(MIN_SPEED_MPS, max_speed_mps)
    speeds_mps = min_speed_mps * (max_speed_mps / min_speed_mps) ** rng.random(n_nodes)
    for second in range(1, n_seconds + 1):
        remaining_m = np.hypot(*(waypoint_xy - current_xy).T)
        current_xy += (waypoint_xy - current_xy) * (
            speeds_mps / np.maximum(remaining_m, speeds_mps)
        )[:, None]
        xy[second] = current_xy
        arrived_nodes = np.flatnonzero(remaining_m <= speeds_mps)
        waypoint_xy[arrived_nodes] = rng.random((len(arrived_nodes), 2)) * field_m
        speeds_mps[arrived_nodes] = rng.uniform(min_speed_mps, max_speed_mps, len(arrived_nodes))
    return xy


def generate_trip_trace(
    trips: Trips, kernel: Kernel, n_nodes: int, n_seconds: int, rng: np.random.Generator
) -> MobilityTrace:
    """Move each node back and forth along one of `trips`, starting at a random point.

    No trip is used twice until all have been. `kernel` must not have been fitted on `trips`.
    """
    if len(trips) == 0:
        raise InputError("The nodes need at least one trip to follow, but none was given.")
    xy = np.empty((n_seconds + 1, n_nodes, 2))
    for node, row in enumerate(np.resize(rng.permutation(len(trips)), n_nodes).tolist()):
        path_xy = resample_per_second(trips.lines[row], trips.times_of(row))
        round_trip_xy = np.concatenate([path_xy, path_xy[-2:0:-1]])
        seconds = rng.integers(len(path_xy)) + np.arange(n_seconds + 1)
        xy[:, node] = round_trip_xy[seconds % len(round_trip_xy)]
    return MobilityTrace(xy, make_low_noise_kernel(kernel))


def resample_per_second(xy: Floats, times_s: Floats) -> Floats:
    """Interpolate a trip's position at each whole second after its start. `times_s` may be NaN."""
    times_s = impute_timestamps_s(xy, times_s)
    seconds = times_s[0] + np.arange(math.ceil(times_s[-1] - times_s[0]) + 1)
    return np.column_stack([np.interp(seconds, times_s, axis) for axis in xy.T])


def make_low_noise_kernel(kernel: Kernel) -> Kernel:
    """Adapt a kernel fitted on recorded trips to the simulator's noiseless fixes."""
    return replace(kernel, noise_m=_GPS_NOISE_M)
