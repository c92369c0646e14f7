"""SOGR-HR (Xiang, Wang and Zhou): geographic routing on demand, with no beacons.

This is a reconstruction from the exposure paper's description and parameters. A node without a
next hop broadcasts a request. Neighbours nearer to the destination reply after a shorter backoff.
"""

import math

from trajleak.core.routing.advertisements import (
    PositionAdvertisement,
    PositionPredictor,
    extrapolate_linearly,
)
from trajleak.core.routing.packets import BROADCAST, Frame
from trajleak.core.routing.radio import (
    CONTROL_AIRTIME_S,
    DATA_AIRTIME_S,
    MAX_TRANSMISSION_ATTEMPTS,
    Radio,
)
from trajleak.core.routing.router import PositionRouter
from trajleak.core.routing.scenario import Scenario
from trajleak.core.routing.sogr_messages import (
    DIRECT_DISTANCE_M,
    Correction,
    NextHopDiscovery,
    Reply,
    Request,
    RouteEntry,
    SogrPacket,
)

REF_BACKOFF_S = 0.010
INC_BACKOFF_S = 0.002
DIS_TIMEOUT_M = 300.0
MIN_TIMEOUT_S = 10.0
MAX_TIMEOUT_S = 30.0
MAX_HOPS = 2
#: The time after one reply within which any reply that jitter delayed also arrives.
_GRACE_PERIOD_S = INC_BACKOFF_S + 2 * CONTROL_AIRTIME_S
#: A request or reply may be queued for this long while a radio retries data over a broken link.
_MAX_QUEUE_DELAY_S = MAX_TRANSMISSION_ATTEMPTS * DATA_AIRTIME_S


class Sogr(PositionRouter[SogrPacket]):
    """SOGR-HR, with positions predicted by `predictor`."""

    max_hops = MAX_HOPS

    def __init__(
        self, radio: Radio, scenario: Scenario, predictor: PositionPredictor = extrapolate_linearly
    ) -> None:
        super().__init__(radio, scenario, predictor)
        #: For each node, the newest advertisement that it has received from each other node.
        self.location_tables: list[dict[int, PositionAdvertisement]] = [
            {} for _ in range(radio.n_nodes)
        ]
        self._routing_tables: list[dict[int, RouteEntry]] = [{} for _ in range(radio.n_nodes)]
        self._discoveries: dict[tuple[int, int], NextHopDiscovery] = {}

    def create_packet(self, source: int, destination: int) -> SogrPacket:
        """Create a packet with the destination's advertisement in the location service."""
        return SogrPacket(
            source,
            destination,
            self.radio.now_s,
            destination_advertisement=self.location_service[destination],
        )

    def forward_packet(self, node: int, packet: SogrPacket) -> None:
        """Follow the recovery path, or else a valid route, or else start a discovery."""
        radio = self.radio
        destination = packet.destination
        packet.destination_advertisement = self._update_location_table(
            node, destination, packet.destination_advertisement
        )
        if packet.remaining_hops:
            if packet.return_hops is not None:
                packet.return_hops.append(packet.path[-2])
            radio.send_frame(Frame(node, packet.remaining_hops.pop(), packet))
            return
        route = self._routing_tables[node].get(destination)
        # A packet that loops back, or whose transmission failed, invalidates its route.
        if (
            route is None
            or packet.routes_by_node.get(node) is route
            or not self._is_route_valid(node, route, packet)
        ):
            self._routing_tables[node].pop(destination, None)
            if self.buffer_packet(node, packet):
                self._start_discovery(
                    node, destination, self._get_initial_hop_limit(node, route, packet)
                )
            return
        last_hop = route.hops[-1]
        if last_hop == destination:
            packet.claimed_distance_m = 0
        else:
            packet.claimed_distance_m = self._estimate_remaining_distance_m(
                self.location_tables[node][last_hop], packet.destination_advertisement
            )
        packet.routes_by_node[node] = route
        packet.remaining_hops = list(route.hops[:0:-1])
        packet.return_hops = []
        radio.send_frame(Frame(node, route.hops[0], packet, self.advertise_position(node)))

    def handle_link_failure(self, frame: Frame) -> None:
        """Reroute or, in recovery mode, return the packet to the node that selected the path."""
        packet = frame.message
        if isinstance(packet, SogrPacket):
            packet.remaining_hops = packet.return_hops or []
            packet.return_hops = None
            self.forward_packet(frame.sender, packet)

    def receive_frame(self, frame: Frame, receivers: list[int]) -> None:
        """Store the sender's advertisement at each of `receivers`, and process the message."""
        message = frame.message
        sender = frame.sender
        advertisement = frame.advertisement
        if advertisement is not None:
            location_tables = self.location_tables
            for node in receivers:
                location_tables[node][sender] = advertisement
        if isinstance(message, Request):
            self._on_request(message, receivers)
        elif isinstance(message, Reply):
            self._on_reply(frame, receivers)
        elif advertisement is not None:
            self._on_data(frame, receivers)

    def schedule_witness_corrections(
        self, discovery: NextHopDiscovery, frame: Frame, receivers: list[int]
    ) -> None:
        """Schedule corrections from the location tables of `receivers`. Only MoRPTE does so."""

    def _update_location_table(
        self, node: int, subject: int, advertisement: PositionAdvertisement
    ) -> PositionAdvertisement:
        """Store and return the newer of `advertisement` and the entry of `node` for `subject`."""
        stored = self.location_tables[node].get(subject)
        if stored is not None and stored.issued_second >= advertisement.issued_second:
            return stored
        self.location_tables[node][subject] = advertisement
        return advertisement

    def _estimate_remaining_distance_m(
        self, advertisement: PositionAdvertisement, destination_advertisement: PositionAdvertisement
    ) -> float:
        """Return the predicted distance between two nodes, or infinity if either is unknown."""
        if not (advertisement.is_trusted and destination_advertisement.fixes):
            return math.inf
        second = self.radio.current_second
        return abs(
            advertisement.predict_position(second)
            - destination_advertisement.predict_position(second)
        )

    def _estimate_position(self, advertisement: PositionAdvertisement) -> complex | None:
        """Return the predicted current position, or None if `advertisement` has no fixes."""
        if not advertisement.fixes:
            return None
        return advertisement.predict_position(self.radio.current_second)

    def _is_route_valid(self, node: int, route: RouteEntry, packet: SogrPacket) -> bool:
        """Return whether `route` is unexpired, and predicted to be in range and make progress."""
        radio = self.radio
        if route.validated_second == radio.current_second:
            return True
        route.validated_second = radio.current_second
        advertisement = self.location_tables[node][route.hops[-1]]
        is_out_of_range = (
            len(route.hops) == 1
            and advertisement.is_trusted
            and abs(advertisement.predict_position(radio.current_second) - radio.positions[node])
            > radio.range_m
        )
        if is_out_of_range or radio.now_s >= route.expiry_s:
            return False
        if route.hops[-1] == packet.destination:
            return True
        destination_advertisement = packet.destination_advertisement
        distance_from_hop_m = self._estimate_remaining_distance_m(
            advertisement, destination_advertisement
        )
        distance_from_node_m = self._estimate_remaining_distance_m(
            self.advertise_position(node), destination_advertisement
        )
        return distance_from_hop_m < distance_from_node_m

    def _get_initial_hop_limit(
        self, node: int, failed_route: RouteEntry | None, packet: SogrPacket
    ) -> int:
        """Return 1 or, if positions are unknown, slightly more than the hops of `failed_route`."""
        if failed_route is None:
            return 1
        if len(failed_route.hops) <= MAX_HOPS or failed_route.hops[-1] != packet.destination:
            return 1
        remaining_m = self._estimate_remaining_distance_m(
            self.advertise_position(node), packet.destination_advertisement
        )
        if remaining_m < math.inf:
            return 1
        return min(len(failed_route.hops) + 2, self.max_hops)

    def _start_discovery(self, node: int, destination: int, hop_limit: int) -> None:
        destination_advertisement = self.location_tables[node][destination]
        advertisement = self.advertise_position(node)
        discovery = NextHopDiscovery(
            requester=node,
            destination=destination,
            destination_estimate=self._estimate_position(destination_advertisement),
            threshold_distance_m=self._estimate_remaining_distance_m(
                advertisement, destination_advertisement
            ),
            hop_limit=hop_limit,
            visited_nodes={node},
        )
        self._discoveries[node, destination] = discovery
        self.radio.send_frame(Frame(node, BROADCAST, Request(discovery, (node,)), advertisement))
        self.radio.schedule_event(
            1.5 * REF_BACKOFF_S * hop_limit + _MAX_QUEUE_DELAY_S, self._finish_discovery, discovery
        )

    def _finish_discovery(self, discovery: NextHopDiscovery) -> None:
        """Use the route found. Without one, double the hop limit or drop the buffered packets."""
        key = discovery.requester, discovery.destination
        if self._discoveries.get(key) is not discovery:
            return
        del self._discoveries[key]
        if discovery.destination in self._routing_tables[discovery.requester]:
            self.forward_buffered_packets(*key)
        elif discovery.hop_limit < self.max_hops:
            self._start_discovery(*key, min(2 * discovery.hop_limit, self.max_hops))
        else:
            self.drop_buffered_packets(*key)

    def _on_request(self, request: Request, receivers: list[int]) -> None:
        discovery = request.discovery
        path = request.path
        if discovery.visited_nodes.issuperset(receivers):
            return
        visited_nodes = discovery.visited_nodes
        destination_estimate = discovery.destination_estimate
        positions = self.radio.positions
        for node in receivers:
            if node in visited_nodes:
                continue
            visited_nodes.add(node)
            if node == discovery.destination:
                self._send_reply(discovery, (*path, node), Reply)
                continue
            remaining_m = (
                math.inf
                if destination_estimate is None
                else abs(positions[node] - destination_estimate)
            )
            if remaining_m < discovery.threshold_distance_m:
                backoff_s = self._compute_backoff_s(discovery, remaining_m)
                self.radio.schedule_event(
                    backoff_s, self._send_reply, discovery, (*path, node), Reply
                )
            if len(path) < discovery.hop_limit:
                self.radio.send_with_jitter(
                    Frame(node, BROADCAST, Request(discovery, (*path, node)))
                )

    def _on_data(self, frame: Frame, receivers: list[int]) -> None:
        """Schedule corrections from `receivers` nearer the destination than the next hop."""
        radio = self.radio
        sender = frame.sender
        packet = frame.message
        route = packet.routes_by_node[sender]
        if route.discovery is not None:
            route.discovery.record_overheard_reply(receivers, route.discovery.accepted_distance_m)
            route.discovery = None
        destination_estimate = self._estimate_position(packet.destination_advertisement)
        discovery = NextHopDiscovery(
            sender, packet.destination, destination_estimate, packet.claimed_distance_m
        )
        self.schedule_witness_corrections(discovery, frame, receivers)
        if packet.destination in receivers and packet.destination != frame.next_hop:
            # The destination waits for witnesses, whose corrections add nothing to its exposure.
            radio.schedule_event(
                _GRACE_PERIOD_S,
                self._send_reply,
                discovery,
                (sender, packet.destination),
                Correction,
            )
        if destination_estimate is not None:
            positions = radio.positions
            threshold_distance_m = discovery.threshold_distance_m
            excluded_nodes = (frame.next_hop, packet.destination)
            for node in receivers:
                remaining_m = abs(positions[node] - destination_estimate)
                if remaining_m < threshold_distance_m and node not in excluded_nodes:
                    backoff_s = self._compute_backoff_s(discovery, remaining_m)
                    radio.schedule_event(
                        backoff_s, self._send_reply, discovery, (sender, node), Correction
                    )

    def _compute_backoff_s(self, discovery: NextHopDiscovery, remaining_m: float) -> float:
        """Return a backoff that decreases with progress, or a random one if that is unknown."""
        radio = self.radio
        max_progress_m = discovery.hop_limit * radio.range_m
        progress = (discovery.threshold_distance_m - remaining_m) / max_progress_m
        progress = min(progress, 1) if progress < math.inf else radio.random()
        return REF_BACKOFF_S * discovery.hop_limit * (1 - progress) + INC_BACKOFF_S * radio.random()

    def _send_reply(
        self, discovery: NextHopDiscovery, path: tuple[int, ...], reply_type: type[Reply]
    ) -> None:
        """Offer the last node of `path`, if its advertised position also makes progress."""
        radio = self.radio
        node = path[-1]
        destination_estimate = (
            None if node == discovery.destination else discovery.destination_estimate
        )
        true_distance_m = (
            DIRECT_DISTANCE_M
            if destination_estimate is None
            else abs(radio.positions[node] - destination_estimate)
        )
        if not discovery.is_best_reply(node, true_distance_m):
            return
        advertisement = self.advertise_position(node)
        if destination_estimate is None:
            distance_m = DIRECT_DISTANCE_M
        elif advertisement.is_trusted:
            distance_m = abs(
                advertisement.predict_position(radio.current_second) - destination_estimate
            )
        else:
            return
        if distance_m < discovery.threshold_distance_m:
            reply = reply_type(discovery, path, advertisement, distance_m)
            radio.send_frame(Frame(node, path[-2], reply, advertisement))

    def _on_reply(self, frame: Frame, receivers: list[int]) -> None:
        radio = self.radio
        node = frame.next_hop
        reply = frame.message
        discovery = reply.discovery
        is_best = discovery.is_best_reply(node, reply.distance_m)
        discovery.record_overheard_reply(receivers, reply.distance_m)
        if node not in receivers:
            return
        if node != discovery.requester:
            if is_best:
                radio.send_frame(Frame(node, reply.path[reply.path.index(node) - 1], reply))
        elif reply.distance_m < discovery.accepted_distance_m:
            discovery.accepted_distance_m = reply.distance_m
            self._update_location_table(node, reply.path[-1], reply.advertisement)
            route = RouteEntry(
                hops=reply.path[1:],
                expiry_s=radio.now_s + self._compute_route_timeout_s(node),
                validated_second=radio.current_second,
                discovery=discovery,
            )
            self._routing_tables[node][discovery.destination] = route
            # Replies arrive best first only if the threshold distance is finite.
            is_final = (
                discovery.threshold_distance_m < math.inf or reply.distance_m == DIRECT_DISTANCE_M
            )
            pending_discovery = self._discoveries.get((node, discovery.destination))
            if is_final and pending_discovery is not None:
                radio.schedule_event(_GRACE_PERIOD_S, self._finish_discovery, pending_discovery)

    def _compute_route_timeout_s(self, node: int) -> float:
        """Return the time in which `node` moves `DIS_TIMEOUT_M`, clipped to the timeout range."""
        recent_xy = self.radio.get_fix_history(node, max(self.radio.current_second - 1, 0)).tolist()
        speed_mps = max(math.dist(recent_xy[0], recent_xy[-1]), DIS_TIMEOUT_M / MAX_TIMEOUT_S)
        return max(DIS_TIMEOUT_M / speed_mps, MIN_TIMEOUT_S)
