"""Small mobile networks for the routing tests. The radio range is 250 m throughout."""

import numpy as np

from trajleak.core.exposure.gp import Kernel
from trajleak.core.routing.mobility import MobilityTrace
from trajleak.core.routing.scenario import Flow, Scenario

TEST_KERNEL = Kernel("matern", 200, 1000, 1)


def make_scenario(positions, flows, duration_s=12, waypoints=None, **options):
    """Build a scenario whose nodes are stationary at `positions`, except those in `waypoints`.

    `waypoints` is ``{node: [(second, x, y), ...]}``. Each of `flows` is the arguments of a `Flow`.
    """
    xy = np.tile(np.array(positions, dtype=float), (duration_s + 1, 1, 1))
    for node, node_waypoints in (waypoints or {}).items():
        times_s, *axes = np.array(node_waypoints, dtype=float).T
        xy[:, node] = np.column_stack(
            [np.interp(range(duration_s + 1), times_s, axis) for axis in axes]
        )
    return Scenario(MobilityTrace(xy, TEST_KERNEL), tuple(Flow(*flow) for flow in flows), **options)


def make_line_positions(node_count):
    """Return positions 200 m apart on a line, so that only adjacent nodes are in range."""
    return [(200 * node, 0) for node in range(node_count)]


def get_packet_paths(result):
    return [packet.path for packet in result.packets]
