"""Simulation of a protocol in a scenario, and the metrics of the result."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from trajleak.core.errors import InputError
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.gp import Kernel
from trajleak.core.routing.advertisements import predict_last_position
from trajleak.core.routing.aodv import Aodv
from trajleak.core.routing.gpsr import Gpsr
from trajleak.core.routing.morpte import Morpte
from trajleak.core.routing.packets import DROP_REASONS, Packet
from trajleak.core.routing.radio import Radio
from trajleak.core.routing.router import Router
from trajleak.core.routing.scenario import Flow, Scenario
from trajleak.core.routing.sogr import Sogr
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Bools, Floats

PROTOCOLS: dict[str, Callable[[Radio, Scenario], Router[Any]]] = {
    "morpte": Morpte,
    "sogr-hr": Sogr,
    "sogr-last": partial(Sogr, predictor=predict_last_position),
    "gpsr": Gpsr,
    "aodv": Aodv,
}


@dataclass(frozen=True, eq=False)
class SimulationResult:
    """The result of one run.

    Attributes
    ----------
    packets
        The packets sent after the warm-up, in order.
    in_flight_count
        The number of `packets` still in a queue or a buffer at the end.
    control_counts
        The control transmissions between the warm-up and the end of the flows, by `counter_key`.
    is_released
        ``(n_seconds, n_nodes)`` mask of the released GPS fixes, including the warm-up's.
    """

    scenario: Scenario
    packets: list[Packet]
    in_flight_count: int
    control_counts: Counter[str]
    is_released: Bools

    def compute_exposure_rate(self, node: int) -> float:
        """Return the exposure rate of `node` to an attacker that has every fix it released."""
        scenario = self.scenario
        weighted_sum = 0.0
        for start in range(0, scenario.n_seconds, scenario.trip_duration_s):
            is_released = self.is_released[start : start + scenario.trip_duration_s, node]
            xy = scenario.mobility.xy[start : start + len(is_released), node]
            weighted_sum += len(xy) * _compute_trip_rate(xy, is_released, scenario.mobility.kernel)
        return weighted_sum / scenario.n_seconds

    @cached_property
    def exposure_rates(self) -> Floats:
        """Every node's exposure rate."""
        return np.array(
            [self.compute_exposure_rate(node) for node in range(self.scenario.mobility.n_nodes)]
        )

    def compute_scores(self) -> dict[str, float]:
        """Return the run's row of a results table, by column name."""
        rates = self.exposure_rates
        return self.compute_traffic_scores(
            exposure_rate=rates.mean().item(), highest_exposure_rate=rates.max().item()
        )

    def compute_traffic_scores(self, **exposure_scores: float) -> dict[str, float]:
        """Return the packet metrics and `exposure_scores`. A ratio over no packets is NaN."""
        status_counts = Counter(packet.status for packet in self.packets)
        sent_count = len(self.packets)
        delivered_count = status_counts["delivered"]
        total_delay_s = sum(
            (packet.ended_s or 0) - packet.sent_s
            for packet in self.packets
            if packet.status == "delivered"
        )
        forward_count = sum(packet.forward_count for packet in self.packets)
        return {
            "delivery_ratio": _divide_or_nan(delivered_count, sent_count),
            "control_per_delivered": _divide_or_nan(self.control_counts.total(), delivered_count),
            "forwards_per_delivered": _divide_or_nan(forward_count, delivered_count),
            **exposure_scores,
            "delay_s": _divide_or_nan(total_delay_s, delivered_count),
            "n_sent": sent_count,
            "n_delivered": delivered_count,
            **{f"n_{reason}": status_counts[reason] for reason in DROP_REASONS},
            "n_in_flight": self.in_flight_count,
        }


class Simulation:
    """One protocol in one scenario.

    To inspect `router` during the run, register a callback with `Radio.schedule_event`.
    """

    def __init__(self, scenario: Scenario, protocol: str) -> None:
        validate_protocols([protocol])
        self._scenario = scenario
        self.radio = Radio(scenario)
        self.router = PROTOCOLS[protocol](self.radio, scenario)
        self.radio.listener = self.router
        self._packets: list[Packet] = []
        for flow in scenario.flows:
            self.radio.schedule_event(flow.start_s, self._emit_packet, flow)

    def run(self) -> SimulationResult:
        """Run the simulation to the end of the scenario."""
        self.radio.run()
        pending_packets = self.radio.list_queued_packets()
        for packets in self.router.buffered_packets.values():
            pending_packets += packets
        warm_up_s = self._scenario.warm_up_s
        return SimulationResult(
            scenario=self._scenario,
            packets=self._packets,
            in_flight_count=sum(packet.sent_s >= warm_up_s for packet in pending_packets),
            control_counts=self.radio.control_counts,
            is_released=self.router.is_released,
        )

    def _emit_packet(self, flow: Flow) -> None:
        if self.radio.now_s >= self._scenario.flow_stop_s:
            return
        packet = self.router.create_packet(flow.source, flow.destination)
        packet.path.append(flow.source)
        if packet.sent_s >= self._scenario.warm_up_s:
            self._packets.append(packet)
        self.router.forward_packet(flow.source, packet)
        self.radio.schedule_event(flow.interval_s, self._emit_packet, flow)


def simulate_protocol(scenario: Scenario, protocol: str) -> SimulationResult:
    """Run one of `PROTOCOLS`. The result is deterministic for a given `scenario`."""
    return Simulation(scenario, protocol).run()


def compare(
    scenario: Scenario,
    protocols: Sequence[str] = tuple(PROTOCOLS),
    progress: ProgressCallback = ignore_progress,
) -> pd.DataFrame:
    """Run several protocols in one scenario, and return a row of scores for each."""
    validate_protocols(protocols)
    return pd.DataFrame(
        {"protocol": protocol} | simulate_protocol(scenario, protocol).compute_scores()
        for protocol in progress(protocols, "Simulating each protocol")
    ).assign(range_m=scenario.range_m)


def validate_protocols(names: Sequence[str]) -> None:
    """Raise `InputError` unless all `names` are keys of `PROTOCOLS`."""
    for name in names:
        if name not in PROTOCOLS:
            raise InputError(
                f"There is no protocol {name!r}. `protocols` accepts {', '.join(PROTOCOLS)}."
            )


def _compute_trip_rate(xy: Floats, is_released: Bools, kernel: Kernel) -> float:
    """Return the higher of the GP's and the linear attacker's rates, for one fix per second."""
    if is_released.all() or not is_released.any():
        return float(is_released[0])
    trip = AttackedTrip(xy, np.arange(len(xy), dtype=np.float64), Attackers(kernel))
    indices = np.flatnonzero(is_released)
    return max(trip.compute_rate("gp", indices), trip.compute_rate("lines", indices))


def _divide_or_nan(total: float, packet_count: int) -> float:
    return total / packet_count if packet_count else math.nan
