"""A road network as a directed graph in flat arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection
from trajleak.core.utils.ragged import counts_to_offsets, offsets_to_row_indices, take_rows
from trajleak.core.utils.typing import Array, Bools, Floats, Ints

#: OpenStreetMap's road classes, with the median speeds of Porto's moving taxis on them.
#: Slip roads are `link`, and every class not named is `other`.
FREE_FLOW_KMH = {
    "motorway": 72.0,
    "trunk": 58.0,
    "primary": 35.0,
    "secondary": 28.0,
    "tertiary": 25.0,
    "link": 43.0,
    "residential": 24.0,
    "living_street": 23.0,
    "other": 20.0,
}
ROAD_CLASSES = tuple(FREE_FLOW_KMH)


class GraphArrays(NamedTuple):
    """The arrays of a network, as a tuple that numba kernels accept.

    The outgoing segments of node ``v`` are ``range(outgoing_offsets[v], outgoing_offsets[v + 1])``.
    """

    node_xy: Floats
    outgoing_offsets: Ints
    tails: Ints
    heads: Ints
    lengths_m: Floats


@dataclass(frozen=True, eq=False)
class Roads:
    """Junctions (nodes) joined by directed segments. A two-way road is two segments.

    Attributes
    ----------
    projection
        The projection of all coordinates here, and of the trips used with this network.
    node_xy
        ``(n_nodes, 2)`` metres.
    tails, heads
        ``(n_segments,)`` int64: the node that each segment leaves and enters. Sorted by tail.
    shapes
        Each segment's polyline, from its tail to its head.
    classes
        ``(n_segments,)`` indices into `ROAD_CLASSES`.
    lanes, speed_limits_kmh
        ``(n_segments,)``; NaN where unknown.
    names
        ``(n_segments,)`` street names as Python strings, empty where unknown.
    """

    projection: Projection
    node_xy: Floats
    tails: Ints
    heads: Ints
    shapes: Polylines
    classes: Ints
    lanes: Floats
    speed_limits_kmh: Floats
    names: Array

    @property
    def n_nodes(self) -> int:
        """The number of junctions."""
        return len(self.node_xy)

    @property
    def n_segments(self) -> int:
        """The number of one-way segments."""
        return len(self.tails)

    @cached_property
    def graph(self) -> GraphArrays:
        """The arrays that the matcher and the route finder read."""
        out_degrees = np.bincount(self.tails, minlength=self.n_nodes)
        return GraphArrays(
            node_xy=self.node_xy,
            outgoing_offsets=counts_to_offsets(out_degrees),
            tails=self.tails,
            heads=self.heads,
            lengths_m=self.shapes.lengths_m,
        )

    @cached_property
    def free_flow_mps(self) -> Floats:
        """The free-flow speed of each segment's class in m/s, shape ``(n_segments,)``."""
        return np.array([FREE_FLOW_KMH[name] for name in ROAD_CLASSES])[self.classes] / 3.6

    @cached_property
    def travel_times_s(self) -> Floats:
        """The free-flow travel time of each segment, shape ``(n_segments,)``."""
        return self.shapes.lengths_m / self.free_flow_mps

    @cached_property
    def midpoint_xy(self) -> Floats:
        """The point half way along each segment, ``(n_segments, 2)``."""
        return self.shapes.interpolate(np.arange(self.n_segments), self.shapes.lengths_m / 2)

    @cached_property
    def largest_component_mask(self) -> Bools:
        """Mask of the nodes in the largest strongly connected component, shape ``(n_nodes,)``."""
        adjacency = csr_array(
            (np.ones(self.n_segments), (self.tails, self.heads)), shape=(self.n_nodes, self.n_nodes)
        )
        _, labels = connected_components(adjacency, connection="strong")
        return labels == np.bincount(labels).argmax()

    def list_turns(self) -> tuple[Ints, Ints]:
        """Return the incoming and the outgoing segment of every turn, including U-turns."""
        outgoing_segments, offsets = take_rows(self.graph.outgoing_offsets, self.heads)
        return offsets_to_row_indices(offsets), outgoing_segments
