"""AODV (RFC 3561), which uses no positions: it floods a request and follows the reply's path."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field

from trajleak.core.routing.packets import BROADCAST, ControlMessage, Frame, Packet
from trajleak.core.routing.radio import Radio
from trajleak.core.routing.router import Router
from trajleak.core.routing.scenario import Scenario

ACTIVE_ROUTE_TIMEOUT_S = 3.0
MY_ROUTE_TIMEOUT_S = 6.0
NODE_TRAVERSAL_TIME_S = 0.04
DELETE_PERIOD_S = 15.0
TTL_START = 1
TTL_INCREMENT = 2
TTL_THRESHOLD = 7
TIMEOUT_BUFFER = 2
RREQ_RETRIES = 2
MAX_REPAIR_TTL_FRACTION = 0.3
LOCAL_ADD_TTL = 2
#: The rate limit on the requests, and separately on the errors, that one node originates.
MAX_MESSAGES_PER_SECOND = 10
_UNKNOWN = -1


@dataclass(slots=True)
class RouteEntry:
    """A routing table entry. It is active until `expiry_s`, then keeps its `sequence_number`."""

    next_hop: int = _UNKNOWN
    hop_count: int = 0
    sequence_number: int = _UNKNOWN
    expiry_s: float = -math.inf
    has_precursors: bool = False


@dataclass(slots=True, eq=False)
class RouteDiscovery:
    """The fields that all copies of a request share.

    `visited_nodes` models each node's cache of the request ids that it has processed.
    """

    origin: int
    origin_sequence: int
    destination: int
    ttl: int
    visited_nodes: set[int] = field(default_factory=set)


@dataclass(slots=True)
class RouteRequest(ControlMessage):
    """RREQ, `hop_count` from its origin, for a route at least as new as `sequence_number`."""

    counter_key = "Request"

    discovery: RouteDiscovery
    hop_count: int
    sequence_number: int


@dataclass(slots=True)
class RouteReply(ControlMessage):
    """RREP, which carries a route to `destination` back to `origin`."""

    counter_key = "Reply"

    origin: int
    destination: int
    sequence_number: int
    hop_count: int
    expiry_s: float


@dataclass(slots=True)
class RouteError(ControlMessage):
    """RERR: the sequence number of each destination that its sender can no longer reach."""

    counter_key = "Error"

    unreachable_destinations: dict[int, int]


class Aodv(Router[Packet]):
    """AODV with local repair. The link layer reports breaks, so there are no hello messages."""

    def __init__(self, radio: Radio, scenario: Scenario) -> None:
        super().__init__(radio, scenario)
        self._routing_tables = [
            defaultdict[int, RouteEntry](RouteEntry) for _ in range(radio.n_nodes)
        ]
        self._sequence_numbers = [0] * radio.n_nodes
        self._net_traversal_time_s = 2 * NODE_TRAVERSAL_TIME_S * radio.diameter_hops
        self._origination_times_s = defaultdict[tuple[int, type], deque[float]](
            lambda: deque([-math.inf], MAX_MESSAGES_PER_SECOND)
        )

    def create_packet(self, source: int, destination: int) -> Packet:
        """Create a packet. AODV needs no header."""
        return Packet(source, destination, self.radio.now_s)

    def forward_packet(self, node: int, packet: Packet) -> None:
        """Use the active route. Without one, a source starts a discovery and a relay sends RERR."""
        destination = packet.destination
        now_s = self.radio.now_s
        route = self._routing_tables[node][destination]
        if route.expiry_s > now_s:
            route.expiry_s = max(route.expiry_s, now_s + ACTIVE_ROUTE_TIMEOUT_S)
            route.has_precursors |= node != packet.source
            self.radio.send_frame(Frame(node, route.next_hop, packet))
        elif node == packet.source or (node, destination) in self.buffered_packets:
            if self.buffer_packet(node, packet):
                is_recent = now_s - route.expiry_s < DELETE_PERIOD_S
                ttl = route.hop_count + TTL_INCREMENT if is_recent else TTL_START
                self._discover_route(
                    node, self.buffered_packets[node, destination], ttl, RREQ_RETRIES
                )
        else:
            self.radio.drop_packet(packet, "no_route")
            route.has_precursors = True
            self._send_route_error(node, [destination])

    def handle_link_failure(self, frame: Frame) -> None:
        """Invalidate all routes through the next hop. Repair locally if the destination is near."""
        node = frame.sender
        packet = frame.message
        now_s = self.radio.now_s
        routes = self._routing_tables[node]
        unreachable = [
            destination
            for destination, route in routes.items()
            if route.next_hop == frame.next_hop and route.expiry_s > now_s
        ]
        for destination in unreachable:
            routes[destination].sequence_number += 1
            routes[destination].expiry_s = now_s
        if isinstance(packet, Packet):
            route = routes[packet.destination]
            if node == packet.source or route.expiry_s > now_s:
                self.forward_packet(node, packet)
            elif route.hop_count > MAX_REPAIR_TTL_FRACTION * self.radio.diameter_hops:
                self.radio.drop_packet(packet, "link_broke")
            else:
                unreachable = [
                    destination for destination in unreachable if destination != packet.destination
                ]
                if self.buffer_packet(node, packet):
                    ttl = max(route.hop_count, len(packet.path) // 2) + LOCAL_ADD_TTL
                    self._discover_route(
                        node, self.buffered_packets[node, packet.destination], ttl, None
                    )
        self._send_route_error(node, unreachable)

    def receive_frame(self, frame: Frame, receivers: list[int]) -> None:
        """Process a control message. AODV ignores frames addressed to other nodes."""
        message = frame.message
        if isinstance(message, RouteRequest):
            visited_nodes = message.discovery.visited_nodes
            for node in receivers:
                if node not in visited_nodes:
                    visited_nodes.add(node)
                    self._on_request(node, frame.sender, message)
        elif isinstance(message, RouteReply):
            if frame.next_hop in receivers:
                self._on_reply(frame.next_hop, frame.sender, message)
        elif isinstance(message, RouteError):
            for node in receivers:
                self._on_error(node, frame.sender, message)

    def _discover_route(
        self, node: int, packets: list[Packet], ttl: int, retries: int | None
    ) -> None:
        """Flood one ring of the search. If `retries` is None, this is a single local repair."""
        radio = self.radio
        destination = packets[0].destination
        if self.buffered_packets.get((node, destination)) is not packets:
            return
        if not self._acquire_rate_limit(node, RouteRequest):
            radio.schedule_event(
                1 / MAX_MESSAGES_PER_SECOND, self._discover_route, node, packets, ttl, retries
            )
            return
        ttl = min(ttl, radio.diameter_hops)
        self._sequence_numbers[node] += 1
        discovery = RouteDiscovery(
            origin=node,
            origin_sequence=self._sequence_numbers[node],
            destination=destination,
            ttl=ttl,
            visited_nodes={node},
        )
        request = RouteRequest(
            discovery, 1, self._routing_tables[node][destination].sequence_number
        )
        radio.send_frame(Frame(node, BROADCAST, request))
        timeout_s = 2 * NODE_TRAVERSAL_TIME_S * (ttl + TIMEOUT_BUFFER)
        if retries is None:
            radio.schedule_event(timeout_s, self._handle_discovery_timeout, node, packets)
        elif ttl < radio.diameter_hops:
            ttl += TTL_INCREMENT
            if ttl > TTL_THRESHOLD:
                ttl = radio.diameter_hops
            radio.schedule_event(timeout_s, self._discover_route, node, packets, ttl, retries)
        elif retries:
            timeout_s = self._net_traversal_time_s * 2 ** (RREQ_RETRIES - retries)
            radio.schedule_event(timeout_s, self._discover_route, node, packets, ttl, retries - 1)
        else:
            timeout_s = self._net_traversal_time_s * 2**RREQ_RETRIES
            radio.schedule_event(timeout_s, self._handle_discovery_timeout, node, packets)

    def _handle_discovery_timeout(self, node: int, packets: list[Packet]) -> None:
        destination = packets[0].destination
        if self.buffered_packets.get((node, destination)) is packets:
            self.drop_buffered_packets(node, destination)
            self._send_route_error(node, [destination])

    def _update_route(
        self,
        node: int,
        destination: int,
        next_hop: int,
        hop_count: int,
        sequence_number: int,
        expiry_s: float,
    ) -> RouteEntry:
        """Accept a route that is newer than the entry, or equally new and no longer."""
        route = self._routing_tables[node][destination]
        is_newer = sequence_number > route.sequence_number
        is_equally_new = sequence_number == route.sequence_number
        if is_newer or (
            is_equally_new and (hop_count <= route.hop_count or route.expiry_s <= self.radio.now_s)
        ):
            route.next_hop = next_hop
            route.hop_count = hop_count
            route.sequence_number = sequence_number
            route.expiry_s = max(route.expiry_s, expiry_s)
            if (node, destination) in self.buffered_packets:
                self.forward_buffered_packets(node, destination)
        return route

    def _on_request(self, node: int, sender: int, request: RouteRequest) -> None:
        discovery = request.discovery
        hop_count = request.hop_count
        sequence_number = request.sequence_number
        now_s = self.radio.now_s
        expiry_s = now_s + 2 * (self._net_traversal_time_s - hop_count * NODE_TRAVERSAL_TIME_S)
        self._update_route(
            node, discovery.origin, sender, hop_count, discovery.origin_sequence, expiry_s
        )
        if node == discovery.destination:
            self._sequence_numbers[node] = max(self._sequence_numbers[node], sequence_number)
            reply = RouteReply(
                origin=discovery.origin,
                destination=node,
                sequence_number=self._sequence_numbers[node],
                hop_count=1,
                expiry_s=now_s + MY_ROUTE_TIMEOUT_S,
            )
            self.radio.send_frame(Frame(node, sender, reply))
            return
        route = self._routing_tables[node].get(discovery.destination)
        if route and route.sequence_number >= sequence_number:
            if route.expiry_s > now_s and route.next_hop != sender:
                self._send_reply(node, sender, discovery.origin, discovery.destination)
                return
            sequence_number = route.sequence_number
        if hop_count < discovery.ttl:
            self.radio.send_with_jitter(
                Frame(node, BROADCAST, RouteRequest(discovery, hop_count + 1, sequence_number))
            )

    def _send_reply(self, node: int, next_hop: int, origin: int, destination: int) -> None:
        route = self._routing_tables[node][destination]
        route.has_precursors = True
        reply = RouteReply(
            origin=origin,
            destination=destination,
            sequence_number=route.sequence_number,
            hop_count=route.hop_count + 1,
            expiry_s=route.expiry_s,
        )
        self.radio.send_frame(Frame(node, next_hop, reply))

    def _on_reply(self, node: int, sender: int, reply: RouteReply) -> None:
        route = self._update_route(
            node, reply.destination, sender, reply.hop_count, reply.sequence_number, reply.expiry_s
        )
        if node == reply.origin:
            return
        reverse_route = self._routing_tables[node][reply.origin]
        is_accepted = (
            route.next_hop == sender
            and route.hop_count == reply.hop_count
            and route.sequence_number == reply.sequence_number
        )
        if is_accepted and reverse_route.expiry_s > self.radio.now_s:
            self._send_reply(node, reverse_route.next_hop, reply.origin, reply.destination)

    def _on_error(self, node: int, sender: int, error: RouteError) -> None:
        unreachable = []
        now_s = self.radio.now_s
        for destination, sequence_number in error.unreachable_destinations.items():
            route = self._routing_tables[node].get(destination)
            if route and route.next_hop == sender and route.expiry_s > now_s:
                route.sequence_number = max(route.sequence_number + 1, sequence_number)
                route.expiry_s = now_s
                unreachable.append(destination)
        self._send_route_error(node, unreachable)

    def _send_route_error(self, node: int, destinations: list[int]) -> None:
        """Broadcast RERR for those `destinations` whose routes have precursors."""
        routes = self._routing_tables[node]
        unreachable = {
            destination: routes[destination].sequence_number
            for destination in destinations
            if routes[destination].has_precursors
        }
        if unreachable and self._acquire_rate_limit(node, RouteError):
            for destination in unreachable:
                routes[destination].has_precursors = False
            self.radio.send_with_jitter(Frame(node, BROADCAST, RouteError(unreachable)))

    def _acquire_rate_limit(self, node: int, message_type: type) -> bool:
        """Return whether `node` may originate a `message_type` now and, if so, record it."""
        origination_times_s = self._origination_times_s[node, message_type]
        if (
            len(origination_times_s) == MAX_MESSAGES_PER_SECOND
            and self.radio.now_s - origination_times_s[0] < 1
        ):
            return False
        origination_times_s.append(self.radio.now_s)
        return True
