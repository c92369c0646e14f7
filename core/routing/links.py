"""The exact connectivity of moving nodes at any instant. Only `Radio` may use it."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from trajleak.core.routing.mobility import MobilityTrace
from trajleak.core.utils.ragged import counts_to_offsets
from trajleak.core.utils.typing import Array, Ints


class UnitDiskLinks:
    """The unit-disk links of moving nodes, computed for one second at a time.

    Within a second every node moves in a straight line, so the moments at which a pair comes into
    range and leaves it are the roots of a quadratic. Most links last the whole second.
    """

    def __init__(self, mobility: MobilityTrace, range_m: float) -> None:
        self._mobility = mobility
        self._range_m = range_m
        self._second = -1

    def find_receivers(self, node: int, time_s: float) -> list[int]:
        """Return the other nodes that are within range of `node`."""
        if int(time_s) != self._second:
            self._compute_links(int(time_s))
        offsets = self._stable_offsets
        receivers: list[int] = self._stable_neighbours[offsets[node] : offsets[node + 1]]
        offsets = self._transient_offsets
        for row in range(offsets[node], offsets[node + 1]):
            if self._link_start_s[row] <= time_s <= self._link_end_s[row]:
                receivers.append(self._transient_neighbours[row])  # noqa: PERF401
        return receivers

    def _compute_links(self, second: int) -> None:
        """Find the stable links, which last all of `second`, and the transient ones."""
        self._second = second
        positions = self._mobility.get_positions(second)
        velocities = self._mobility.get_positions(second + 1) - positions
        tree = KDTree(self._mobility.xy[second : second + 2].mean(axis=0), balanced_tree=False)
        max_distance_m = self._range_m + abs(velocities).max() + 1e-6
        pairs = tree.query_pairs(max_distance_m, output_type="ndarray")
        first, other = pairs.T
        separations = positions[first] - positions[other]
        relative_velocities = velocities[first] - velocities[other]
        max_separations_m = np.maximum(abs(separations), abs(separations + relative_velocities))
        is_stable = max_separations_m <= self._range_m
        self._stable_offsets, self._stable_neighbours = self._group_by_node(pairs[is_stable])

        pairs = pairs[~is_stable]
        separations = separations[~is_stable]
        relative_velocities = relative_velocities[~is_stable]
        with np.errstate(divide="ignore", invalid="ignore"):
            # The ratio's real part is minus the time of closest approach, and its imaginary part
            # is the distance then, divided by the relative speed.
            ratios = separations / relative_velocities
            range_s = self._range_m / abs(relative_velocities)
            half_durations_s = np.sqrt(range_s**2 - ratios.imag**2)
            start_s = -ratios.real - half_durations_s
            end_s = -ratios.real + half_durations_s
        has_link = (start_s < 1) & (end_s >= 0)
        (
            self._transient_offsets,
            self._transient_neighbours,
            self._link_start_s,
            self._link_end_s,
        ) = self._group_by_node(
            pairs[has_link], second + start_s[has_link], second + end_s[has_link]
        )

    def _group_by_node(self, pairs: Ints, *values: Array) -> list[list[Any]]:
        """Build adjacency lists from `pairs`: the offsets, the neighbours and each of `values`."""
        node_count = self._mobility.n_nodes
        nodes = pairs.ravel()
        neighbours = pairs[:, ::-1].ravel()
        order = np.argsort(nodes * node_count + neighbours)
        offsets = counts_to_offsets(np.bincount(nodes, minlength=node_count))
        columns = [offsets, neighbours[order], *(column[order // 2] for column in values)]
        return [column.tolist() for column in columns]
