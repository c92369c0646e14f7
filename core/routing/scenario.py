"""Scenarios: the mobility, traffic and radio range that all protocols in a comparison share."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from trajleak.core.errors import InputError
from trajleak.core.exposure.gp import Kernel
from trajleak.core.exposure.validation import validate_max_rate
from trajleak.core.routing.mobility import (
    MobilityTrace,
    generate_random_waypoint_trace,
    generate_trip_trace,
)
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.typing import Bools

DEFAULT_RANGE_M = 250.0
#: The density of SOGR's published set-up, 300 nodes in 3,000 × 1,500 m.
AREA_PER_NODE_M2 = 15_000.0
#: The number of neighbours that this density and range give.
TYPICAL_NEIGHBOUR_COUNT = round(math.pi * DEFAULT_RANGE_M**2 / AREA_PER_NODE_M2)
PACKET_INTERVAL_S = 0.5
WARM_UP_S = 20
#: How long a run continues after the last packet is sent.
DRAIN_S = 2

MAX_NODES = 10_000
MAX_SECONDS = 3_600
MAX_FLOWS = 300
MAX_NEIGHBOURS = 200
MAX_SPEED_MPS = 100.0
MAX_NODE_SECONDS = 5_000_000
MAX_FLOW_SECONDS = 150_000


class Flow(NamedTuple):
    """A constant-rate stream of packets."""

    source: int
    destination: int
    start_s: float = 0.0
    interval_s: float = PACKET_INTERVAL_S


@dataclass(frozen=True, eq=False)
class Scenario:
    """The inputs of a simulation, other than the protocol.

    Attributes
    ----------
    mobility
        The nodes' paths. The run lasts as long, and flows stop `DRAIN_S` before its end.
    warm_up_s
        Nothing sent before this time is scored, though positions sent then still count as exposed.
    max_rate
        MoRPTE's cap on the exposure of each node that is not in `public_nodes`.
    skip_probability
        The probability that a node withholds a GPS fix, whatever the protocol and the cap.
    max_trip_duration_s
        A longer run is split into equal trips, which are capped and measured separately.
    """

    mobility: MobilityTrace
    flows: tuple[Flow, ...]
    range_m: float = DEFAULT_RANGE_M
    warm_up_s: int = 0
    max_rate: float = 1.0
    skip_probability: float = 0.0
    public_nodes: frozenset[int] = field(default_factory=frozenset)
    max_trip_duration_s: int = 300
    seed: int = 0

    def __post_init__(self) -> None:
        validate_max_rate(self.max_rate)
        _validate_range("The skip probability (`skip`)", self.skip_probability, 0, 1)
        _validate_range("The radio range in metres (`range`)", self.range_m, 1, 100_000)
        nodes = range(self.mobility.n_nodes)
        for flow in self.flows:
            if flow.source == flow.destination or not all(node in nodes for node in flow[:2]):
                raise InputError(
                    f"{flow} must join two different nodes from 0 to {len(nodes) - 1}."
                )
            if not (flow.start_s >= 0 and flow.interval_s > 0):
                raise InputError(f"{flow} must have start_s >= 0 and interval_s > 0.")
        tree = KDTree(self.mobility.xy[0])
        mean_degree = tree.count_neighbors(tree, self.range_m) / tree.n - 1
        if mean_degree > MAX_NEIGHBOURS:
            raise InputError(
                f"A range of {self.range_m:,g} m gives each node {mean_degree:,.0f} neighbours, "
                f"and at most {MAX_NEIGHBOURS} can be simulated. Reduce `range`."
            )

    @property
    def n_seconds(self) -> int:
        """The duration of the whole run, including the warm-up and drain periods."""
        return len(self.mobility.xy) - 1

    @property
    def flow_stop_s(self) -> int:
        """When the flows stop."""
        return self.n_seconds - DRAIN_S

    @property
    def trip_duration_s(self) -> int:
        """The duration of each of the trips into which the run is split."""
        return math.ceil(self.n_seconds / math.ceil(self.n_seconds / self.max_trip_duration_s))

    @property
    def diameter_hops(self) -> int:
        """An upper estimate of the network's diameter in hops; at least RFC 3561's 35."""
        return max(35, math.ceil(2 * self.mobility.diagonal_m / self.range_m))

    def sample_skip_mask(self) -> Bools:
        """Sample the ``(n_seconds, n_nodes)`` mask of the fixes that are withheld at random."""
        rng = np.random.default_rng([self.seed, 1])
        return rng.random((self.n_seconds, self.mobility.n_nodes)) < self.skip_probability


@dataclass(frozen=True)
class Settings:
    """The parameters from which a random `Scenario` is generated.

    Attributes
    ----------
    seconds
        The duration of the scored interval, after `WARM_UP_S`.
    range_m
        By default `DEFAULT_RANGE_M` or, along trips, the range that gives the median node
        `TYPICAL_NEIGHBOUR_COUNT` neighbours.
    """

    n_nodes: int = 100
    seconds: int = 30
    n_flows: int = 30
    max_speed_m_s: float = 20.0
    max_rate: float = 1.0
    skip_probability: float = 0.0
    range_m: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        _validate_range("The number of nodes (`nodes`)", self.n_nodes, 2, MAX_NODES)
        _validate_range("The duration (`seconds`)", self.seconds, 1, MAX_SECONDS)
        _validate_range("The number of flows (`flows`)", self.n_flows, 1, MAX_FLOWS)
        _validate_range(
            "The maximum speed in m/s (`max_speed`)", self.max_speed_m_s, 0, MAX_SPEED_MPS
        )
        _validate_range("`nodes` times `seconds`", self.n_nodes * self.seconds, 2, MAX_NODE_SECONDS)
        _validate_range("`flows` times `seconds`", self.n_flows * self.seconds, 1, MAX_FLOW_SECONDS)
        _validate_range("`seed`", self.seed, 0, 2**32)

    def on_field(self) -> Scenario:
        """Generate a random-waypoint scenario, on a 2:1 field of `AREA_PER_NODE_M2` per node."""
        field_m = math.sqrt(self.n_nodes * AREA_PER_NODE_M2 / 2) * np.array([2.0, 1.0])
        rng = np.random.default_rng(self.seed)
        mobility = generate_random_waypoint_trace(
            self.n_nodes, self._total_duration_s, field_m, self.max_speed_m_s, rng
        )
        return self._build_scenario(mobility, DEFAULT_RANGE_M)

    def make_trip_scenario(self, trips: Trips, kernel: Kernel) -> Scenario:
        """Generate a scenario whose nodes follow `trips` at their recorded speeds."""
        rng = np.random.default_rng(self.seed)
        mobility = generate_trip_trace(trips, kernel, self.n_nodes, self._total_duration_s, rng)
        start_xy = mobility.xy[0]
        # Each node is its own nearest neighbour.
        neighbour_rank = min(TYPICAL_NEIGHBOUR_COUNT + 1, self.n_nodes)
        distances_m, _ = KDTree(start_xy).query(start_xy, [neighbour_rank])
        return self._build_scenario(mobility, max(math.ceil(np.median(distances_m)), 1))

    @property
    def _total_duration_s(self) -> int:
        return WARM_UP_S + self.seconds + DRAIN_S

    def _build_scenario(self, mobility: MobilityTrace, default_range_m: float) -> Scenario:
        # Flows have their own generator, so that they are the same at every speed.
        rng = np.random.default_rng([self.seed, 2])
        node_pairs = (
            rng.choice(self.n_nodes, 2, replace=False).tolist() for _ in range(self.n_flows)
        )
        flows = tuple(
            Flow(source, destination, rng.uniform(3, 8)) for source, destination in node_pairs
        )
        return Scenario(
            mobility,
            flows,
            range_m=default_range_m if self.range_m is None else self.range_m,
            warm_up_s=WARM_UP_S,
            max_rate=self.max_rate,
            skip_probability=self.skip_probability,
            seed=self.seed,
        )


def _validate_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:,.0f} to {high:,.0f}, not {value:,}.")
