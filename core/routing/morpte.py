"""MoRPTE: SOGR with positions predicted by the GP, and advertised under an exposure cap."""

import numpy as np

from trajleak.core.exposure.causal import CausalReleaser
from trajleak.core.routing.advertisements import make_gp_predictor
from trajleak.core.routing.packets import Frame
from trajleak.core.routing.radio import Radio
from trajleak.core.routing.scenario import Scenario
from trajleak.core.routing.sogr import INC_BACKOFF_S, Sogr
from trajleak.core.routing.sogr_messages import DIRECT_DISTANCE_M, Correction, NextHopDiscovery


class WitnessCorrection(Correction):
    """A correction based on an overheard advertisement of the destination (Figures 3 and 4)."""

    __slots__ = ()
    counter_key = "WitnessCorrection"


class Morpte(Sogr):
    """MoRPTE. Under a cap, an unanswered request is repeated with an increasing hop limit.

    The paper does not specify how to route without positions. When nodes may withhold them, the
    absence of a reply does not imply a void, and a request that reaches the destination needs none.
    """

    def __init__(self, radio: Radio, scenario: Scenario) -> None:
        self._kernel = scenario.mobility.kernel
        super().__init__(radio, scenario, make_gp_predictor(self._kernel))
        self._max_rate = scenario.max_rate
        self._public_nodes = scenario.public_nodes
        self._trip_duration_s = scenario.trip_duration_s
        #: The second at which each node's present trip began, and its releaser.
        self._releasers: dict[int, tuple[int, CausalReleaser]] = {}
        if self._max_rate < 1:
            self.max_hops = radio.diameter_hops

    def can_release_position(self, node: int) -> bool:
        """Offer the node's latest fix to the causal strategy."""
        if self._max_rate == 1 or node in self._public_nodes:
            return True
        second = self.radio.current_second
        trip_start_second = second - second % self._trip_duration_s
        if node not in self._releasers or self._releasers[node][0] != trip_start_second:
            self._releasers[node] = trip_start_second, CausalReleaser(self._max_rate, self._kernel)
        releaser = self._releasers[node][1]
        first_new_second = trip_start_second + len(releaser)
        new_xy = self.radio.get_fix_history(node, first_new_second)
        releaser.append_points(new_xy, np.arange(first_new_second, second + 1.0))
        return releaser.try_release_latest()

    def schedule_witness_corrections(
        self, discovery: NextHopDiscovery, frame: Frame, receivers: list[int]
    ) -> None:
        """Schedule corrections from `receivers` with a newer advertisement than the packet's."""
        destination = discovery.destination
        packet_issued_second = frame.message.destination_advertisement.issued_second
        location_tables = self.location_tables
        for node in receivers:
            advertisement = location_tables[node].get(destination)
            if (
                advertisement is not None
                and advertisement.issued_second > packet_issued_second
                and advertisement.is_trusted
            ):
                self._schedule_correction(node, discovery, frame)

    def _schedule_correction(self, node: int, discovery: NextHopDiscovery, frame: Frame) -> None:
        radio = self.radio
        sender = frame.sender
        destination = discovery.destination
        if frame.advertisement is None or not frame.advertisement.is_trusted:
            return
        advertisement = self.location_tables[node][destination]
        destination_position = advertisement.predict_position(radio.current_second)
        sender_position = frame.advertisement.predict_position(radio.current_second)
        is_in_range = abs(destination_position - sender_position) <= radio.range_m
        if frame.next_hop != destination and is_in_range:
            # Figure 3. The paper's test, that this is shorter, is the triangle inequality.
            correction = WitnessCorrection(
                discovery, (sender, destination), advertisement, DIRECT_DISTANCE_M
            )
        elif frame.next_hop == destination and not is_in_range:
            # Figure 4: the transmission will fail, but this node can relay the packet.
            if abs(destination_position - radio.positions[node]) > radio.range_m:
                return
            correction = WitnessCorrection(
                discovery, (sender, node, destination), advertisement, 0.0
            )
        else:
            return
        radio.schedule_event(
            INC_BACKOFF_S * radio.random(), self._send_correction, node, correction
        )

    def _send_correction(self, node: int, correction: WitnessCorrection) -> None:
        if correction.discovery.is_best_reply(node, correction.distance_m):
            self.radio.send_frame(Frame(node, correction.discovery.requester, correction))
