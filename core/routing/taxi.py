"""The case study: one taxi, under a cap, exchanges messages with its base through fixed relays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from trajleak.core.exposure.gp import Kernel
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.routing.mobility import MobilityTrace, make_low_noise_kernel, resample_per_second
from trajleak.core.routing.morpte import Morpte
from trajleak.core.routing.packets import Packet
from trajleak.core.routing.scenario import DRAIN_S, TYPICAL_NEIGHBOUR_COUNT, Flow, Scenario
from trajleak.core.routing.simulation import Simulation, SimulationResult
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.typing import Floats, Ints

RELAY_COUNT = 100
TAXI_NODE = 0
MESSAGE_INTERVAL_S = 5
#: A longer trip is truncated to this duration.
MAX_DURATION_S = 1_800
_MIN_AREA_SIDE_M = 1_500.0


@dataclass(frozen=True, eq=False)
class TaxiSimulationResult:
    """The case study under one cap.

    The taxi is node `TAXI_NODE`, and the relays' positions are public.

    Attributes
    ----------
    observer_node
        The relay, other than the base, with the lowest median error in the taxi's position.
    estimated_xy
        ``(n_seconds, 2)`` that relay's estimate of the taxi's position, or NaN if it had none.
    """

    simulation_result: SimulationResult
    observer_node: int
    estimated_xy: Floats

    @property
    def base_node(self) -> int:
        """The relay that the taxi exchanges messages with."""
        return self.simulation_result.scenario.flows[0].destination

    @property
    def nodes_xy(self) -> Floats:
        """Every node's position at the start."""
        return self.simulation_result.scenario.mobility.xy[0]

    @property
    def taxi_xy(self) -> Floats:
        """The taxi's true position at each second."""
        return self.simulation_result.scenario.mobility.xy[:-1, TAXI_NODE]

    @property
    def release_times_s(self) -> Ints:
        """The seconds at which the taxi released its position."""
        return np.flatnonzero(self.simulation_result.is_released[:, TAXI_NODE])

    @cached_property
    def errors_m(self) -> Floats:
        """The error of the observer's estimate at each second."""
        return np.hypot(*(self.estimated_xy - self.taxi_xy).T)

    @property
    def median_error_m(self) -> float:
        """The observer's median error; infinite if it had no estimate most of the time."""
        return float(_compute_median_error_m(self.errors_m))

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The run's traffic scores, with the taxi's exposure rate as ``exposure_rate``."""
        return self.simulation_result.compute_traffic_scores(
            exposure_rate=self.simulation_result.compute_exposure_rate(TAXI_NODE)
        )

    def list_packets(self, *, to_taxi: bool) -> list[Packet]:
        """Return the packets sent in one direction."""
        return [
            packet
            for packet in self.simulation_result.packets
            if (packet.destination == TAXI_NODE) == to_taxi
        ]

    def get_packet_paths(self, packets: list[Packet]) -> Polylines:
        """Return the polyline through the nodes that each of `packets` reached."""
        xy = self.simulation_result.scenario.mobility.xy
        return Polylines.from_arrays([xy[int(packet.sent_s), packet.path] for packet in packets])


def select_median_trip(trips: Trips) -> int:
    """Return the row of the trip whose diameter is the median."""
    diameters_m = trips.lines.compute_diameters_m()
    return int(np.argsort(diameters_m, kind="stable")[len(diameters_m) // 2])


def build_taxi_scenario(trips: Trips, row: int, roads: Roads, kernel: Kernel) -> Scenario:
    """Distribute relays over the roads around trip `row`. The base is the one farthest from it.

    The radio range gives the median relay `TYPICAL_NEIGHBOUR_COUNT` neighbours, or is longer if a
    relay or the taxi would otherwise be disconnected.
    """
    taxi_xy = resample_per_second(trips.lines[row], trips.times_of(row))[:MAX_DURATION_S]
    taxi_xy = np.pad(taxi_xy, [(0, DRAIN_S + 1), (0, 0)], mode="edge")
    relay_xy = _sample_relay_positions(roads.shapes, taxi_xy)
    relay_distances_m = cdist(relay_xy, relay_xy)
    taxi_distances_m = cdist(relay_xy, taxi_xy)
    typical_range_m = np.median(np.sort(relay_distances_m)[:, TYPICAL_NEIGHBOUR_COUNT])
    min_connected_range_m = max(
        minimum_spanning_tree(relay_distances_m).max(), taxi_distances_m.min(axis=0).max()
    )
    base_node = 1 + int(taxi_distances_m.min(axis=1).argmax())
    xy = np.concatenate([taxi_xy[:, None], np.tile(relay_xy, (len(taxi_xy), 1, 1))], axis=1)
    return Scenario(
        mobility=MobilityTrace(xy, make_low_noise_kernel(kernel)),
        flows=(
            Flow(TAXI_NODE, base_node, start_s=0.1, interval_s=MESSAGE_INTERVAL_S),
            Flow(base_node, TAXI_NODE, start_s=0.3, interval_s=MESSAGE_INTERVAL_S),
        ),
        range_m=10 * float(np.ceil(max(typical_range_m, 1.05 * min_connected_range_m) / 10)),
        public_nodes=frozenset(range(1, RELAY_COUNT + 1)),
        max_trip_duration_s=len(taxi_xy),
    )


def simulate_taxi(scenario: Scenario, max_rate: float) -> TaxiSimulationResult:
    """Run MoRPTE in a scenario from `build_taxi_scenario`, with the cap `max_rate`."""
    simulation = Simulation(replace(scenario, max_rate=max_rate), "morpte")
    location_tables = cast(Morpte, simulation.router).location_tables
    estimates = np.full((scenario.n_seconds, len(location_tables)), complex(np.nan, np.nan))

    def record_estimates(second: int) -> None:
        for node, table in enumerate(location_tables):
            advertisement = table.get(TAXI_NODE)
            if advertisement is not None and advertisement.fixes:
                estimates[second, node] = advertisement.predict_position(second)

    for second in range(scenario.n_seconds):
        simulation.radio.schedule_event(second + 0.9, record_estimates, second)
    result = simulation.run()
    estimated_xy = np.stack([estimates.real, estimates.imag], axis=2)
    errors_m = np.linalg.norm(estimated_xy - scenario.mobility.xy[:-1, [TAXI_NODE]], axis=2)
    missing_counts = np.isnan(errors_m).sum(axis=0)
    ranked_nodes = np.lexsort([missing_counts, _compute_median_error_m(errors_m)]).tolist()
    observer_node = next(
        node for node in ranked_nodes if node not in (TAXI_NODE, scenario.flows[0].destination)
    )
    return TaxiSimulationResult(result, observer_node, estimated_xy[:, observer_node].copy())


def _compute_median_error_m(errors_m: Floats) -> Floats:
    """Return the median over time, counting NaN (no estimate) as an infinite error."""
    return np.median(np.where(np.isnan(errors_m), np.inf, errors_m), axis=0)


def _sample_relay_positions(road_shapes: Polylines, taxi_xy: Floats) -> Floats:
    """Select road points in a square around `taxi_xy`, by farthest-point sampling."""
    centre = (taxi_xy.min(axis=0) + taxi_xy.max(axis=0)) / 2
    side_m = max(1.2 * float(np.ptp(taxi_xy, axis=0).max()), _MIN_AREA_SIDE_M)
    candidate_xy = np.concatenate([taxi_xy, road_shapes.densify(side_m / 40).xy])
    candidate_xy = candidate_xy[abs(candidate_xy - centre).max(axis=1) <= side_m / 2]
    rows = [0]
    distances_m = np.full(len(candidate_xy), np.inf)
    while len(rows) < RELAY_COUNT:
        distances_m = np.minimum(distances_m, np.hypot(*(candidate_xy - candidate_xy[rows[-1]]).T))
        rows.append(int(distances_m.argmax()))
    return candidate_xy[rows]
