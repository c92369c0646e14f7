"""Base classes of the routing protocols."""

from abc import ABC, abstractmethod

import numpy as np

from trajleak.core.routing.advertisements import (
    MAX_ADVERTISED_FIXES,
    PositionAdvertisement,
    PositionPredictor,
    predict_last_position,
)
from trajleak.core.routing.packets import Frame, Packet
from trajleak.core.routing.radio import Radio
from trajleak.core.routing.scenario import Scenario
from trajleak.core.utils.typing import Bools

#: The maximum number of packets that a node buffers per destination during route discovery.
MAX_BUFFERED_PACKETS = 64
#: The interval at which a destination updates the location service.
LOCATION_UPDATE_INTERVAL_S = 2
#: An advertisement is trusted if its prediction error is at most this fraction of the radio range.
_MAX_TRUSTED_ERROR_RATIO = 0.5


class Router[P: Packet](ABC):
    """One protocol, running on every node.

    State is kept in lists with an entry per node, and a node acts on its own entries and on the
    frames that it receives, never on another node's entries.

    Attributes
    ----------
    is_released
        ``(n_seconds, n_nodes)`` mask of the GPS fixes that have been released.
    """

    def __init__(self, radio: Radio, scenario: Scenario) -> None:
        self.radio = radio
        self.is_released: Bools = np.zeros((scenario.n_seconds, radio.n_nodes), dtype=bool)
        #: By node and destination, the packets that wait for a route.
        self.buffered_packets: dict[tuple[int, int], list[P]] = {}

    @abstractmethod
    def create_packet(self, source: int, destination: int) -> P:
        """Create a packet at `source`, with this protocol's header."""

    @abstractmethod
    def forward_packet(self, node: int, packet: P) -> None:
        """Forward, buffer or drop `packet` at `node`, which is not its destination."""

    @abstractmethod
    def receive_frame(self, frame: Frame, receivers: list[int]) -> None:
        """Process `frame` at each of `receivers`, whether or not it was addressed to them."""

    @abstractmethod
    def handle_link_failure(self, frame: Frame) -> None:
        """Notify the sender of `frame` that its next hop did not receive it."""

    def buffer_packet(self, node: int, packet: P) -> bool:
        """Buffer `packet` until a route is found. Return whether the buffer was empty."""
        packets = self.buffered_packets.setdefault((node, packet.destination), [])
        packets.append(packet)
        if len(packets) > MAX_BUFFERED_PACKETS:
            self.radio.drop_packet(packets.pop(0), "queue_full")
        return len(packets) == 1

    def forward_buffered_packets(self, node: int, destination: int) -> None:
        """Forward the packets that `node` has buffered for `destination`."""
        for packet in self.buffered_packets.pop((node, destination), ()):
            self.forward_packet(node, packet)

    def drop_buffered_packets(self, node: int, destination: int) -> None:
        """Drop the packets that `node` has buffered for `destination`."""
        for packet in self.buffered_packets.pop((node, destination)):
            self.radio.drop_packet(packet, "no_route")


class PositionRouter[P: Packet](Router[P]):
    """A protocol whose nodes advertise positions, with the location service that they all share.

    The service has no cost or delay. Destinations write advertisements, and sources read them.
    """

    def __init__(
        self, radio: Radio, scenario: Scenario, predictor: PositionPredictor = predict_last_position
    ) -> None:
        super().__init__(radio, scenario)
        self._is_skipped = scenario.sample_skip_mask()
        self._advertisements = [PositionAdvertisement((), -1, predictor)] * radio.n_nodes
        self.location_service = {
            flow.destination: self._advertisements[0] for flow in scenario.flows
        }
        radio.schedule_event(0, self._update_location_service)

    def can_release_position(self, node: int) -> bool:  # noqa: ARG002
        """Return whether `node` releases its latest fix. Called at most once per second."""
        return True

    def advertise_position(self, node: int) -> PositionAdvertisement:
        """Return the advertisement of `node` for this second, releasing its fix if allowed."""
        second = self.radio.current_second
        previous = self._advertisements[node]
        if previous.issued_second == second:
            return previous
        position = self.radio.positions[node]
        if not self._is_skipped[second, node] and self.can_release_position(node):
            self.is_released[second, node] = True
            fixes = (*previous.fixes[1 - MAX_ADVERTISED_FIXES :], (second, position))
            advertisement = PositionAdvertisement(
                fixes, second, previous.predictor, is_trusted=True
            )
        else:
            advertisement = PositionAdvertisement(previous.fixes, second, previous.predictor)
            if advertisement.fixes:
                error_m = abs(advertisement.predict_position(second) - position)
                advertisement.is_trusted = error_m <= _MAX_TRUSTED_ERROR_RATIO * self.radio.range_m
        self._advertisements[node] = advertisement
        return advertisement

    def _update_location_service(self) -> None:
        for node in self.location_service:
            self.location_service[node] = self.advertise_position(node)
        self.radio.schedule_event(LOCATION_UPDATE_INTERVAL_S, self._update_location_service)
