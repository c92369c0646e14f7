"""GPSR (Karp and Kung, 2000): greedy forwarding, and the right-hand rule around voids."""

import cmath
import math
from dataclasses import dataclass, field

from trajleak.core.routing.packets import BROADCAST, ControlMessage, Frame, Packet
from trajleak.core.routing.radio import Radio
from trajleak.core.routing.router import PositionRouter
from trajleak.core.routing.scenario import Scenario

BEACON_INTERVAL_S = 1.5
NEIGHBOUR_TIMEOUT_S = 4.5 * BEACON_INTERVAL_S
_EPSILON = 1e-9


class Beacon(ControlMessage):
    """An empty message, sent only for its frame's position advertisement."""

    counter_key = "Beacon"


@dataclass(slots=True)
class PerimeterHeader:
    """The header of a packet in perimeter mode.

    Attributes
    ----------
    entry_position
        Lp, where greedy forwarding failed.
    face_entry_distance_m
        The distance to the destination from Lf, where the packet entered this face.
    previous_position
        The position whose bearing the right-hand rule starts from.
    visited_edges
        Models each node's record of the edges that the packet took on this face. The paper keeps
        only the first edge, e0, which misses the later loops that stale positions cause.
    """

    entry_position: complex
    face_entry_distance_m: float
    previous_position: complex
    visited_edges: set[tuple[int, int]] = field(default_factory=set)


@dataclass(slots=True, eq=False)
class GpsrPacket(Packet):
    """A packet with its destination's position, if the location service had one."""

    destination_position: complex | None = None
    perimeter: PerimeterHeader | None = None


class Gpsr(PositionRouter[GpsrPacket]):
    """GPSR on the Gabriel graph, with data packets that double as beacons."""

    def __init__(self, radio: Radio, scenario: Scenario) -> None:
        super().__init__(radio, scenario)
        nodes = range(radio.n_nodes)
        #: For each node, each neighbour's position and the expiry time of that entry.
        self._neighbour_tables: list[dict[int, tuple[complex, float]]] = [{} for _ in nodes]
        self._last_transmission_s = [-math.inf for _ in nodes]
        for node in nodes:
            radio.schedule_event(radio.random() * BEACON_INTERVAL_S, self._send_beacon, node, 0.0)

    def _send_beacon(self, node: int, interval_s: float) -> None:
        radio = self.radio
        if radio.now_s - self._last_transmission_s[node] >= interval_s - _EPSILON:
            advertisement = self.advertise_position(node)
            if advertisement.fixes and advertisement.fixes[-1][0] == radio.current_second:
                radio.send_frame(Frame(node, BROADCAST, Beacon(), advertisement))
            self._last_transmission_s[node] = radio.now_s
            interval_s = (0.5 + radio.random()) * BEACON_INTERVAL_S
        radio.schedule_event(
            self._last_transmission_s[node] + interval_s - radio.now_s,
            self._send_beacon,
            node,
            interval_s,
        )

    def create_packet(self, source: int, destination: int) -> GpsrPacket:
        """Create a packet with the destination's latest position in the location service."""
        fixes = self.location_service[destination].fixes
        return GpsrPacket(
            source,
            destination,
            self.radio.now_s,
            destination_position=fixes[-1][1] if fixes else None,
        )

    def receive_frame(self, frame: Frame, receivers: list[int]) -> None:
        """Add the sender to the neighbour table of each of `receivers`."""
        if frame.advertisement is None or not frame.advertisement.fixes:
            return
        sender = frame.sender
        position = frame.advertisement.fixes[-1][1]
        entry = (position, self.radio.now_s + NEIGHBOUR_TIMEOUT_S)
        tables = self._neighbour_tables
        for node in receivers:
            tables[node][sender] = entry
        packet = frame.message
        if isinstance(packet, GpsrPacket) and packet.perimeter and frame.next_hop in receivers:
            packet.perimeter.previous_position = position

    def handle_link_failure(self, frame: Frame) -> None:
        """Remove the next hop from the sender's neighbour table, and forward the packet again."""
        self._neighbour_tables[frame.sender].pop(frame.next_hop, None)
        self.forward_packet(frame.sender, frame.message)

    def forward_packet(self, node: int, packet: GpsrPacket) -> None:
        """Forward to the neighbour nearest the destination, or else in perimeter mode."""
        radio = self.radio
        now_s = radio.now_s
        table = self._neighbour_tables[node]
        neighbours = {neighbour: entry[0] for neighbour, entry in table.items() if entry[1] > now_s}
        if len(neighbours) < len(table):
            self._neighbour_tables[node] = {neighbour: table[neighbour] for neighbour in neighbours}
        if packet.destination in neighbours:
            next_hop: int | None = packet.destination
        elif packet.destination_position is None or not neighbours:
            next_hop = None
        else:
            # Using its advertised position keeps the node's view consistent with its neighbours'.
            fixes = self.advertise_position(node).fixes
            position = fixes[-1][1] if fixes else radio.positions[node]
            next_hop = _select_next_hop(
                node, position, neighbours, packet, packet.destination_position
            )
        if next_hop is None:
            radio.drop_packet(packet, "no_route")
        else:
            self._last_transmission_s[node] = now_s
            radio.send_frame(Frame(node, next_hop, packet, self.advertise_position(node)))


def _select_next_hop(
    node: int,
    position: complex,
    neighbours: dict[int, complex],
    packet: GpsrPacket,
    target: complex,
) -> int | None:
    """Return the next hop and update the perimeter header. Return None if the packet loops."""
    distance_m = abs(position - target)
    if packet.perimeter and distance_m < abs(packet.perimeter.entry_position - target):
        packet.perimeter = None
    if packet.perimeter is None:
        best_distance_m, best_neighbour = min(
            [
                (abs(neighbour_position - target), neighbour)
                for neighbour, neighbour_position in neighbours.items()
            ]
        )
        if best_distance_m < distance_m:
            return best_neighbour
        packet.perimeter = PerimeterHeader(
            entry_position=position, face_entry_distance_m=distance_m, previous_position=target
        )
    perimeter = packet.perimeter
    next_hop = apply_right_hand_rule(position, perimeter.previous_position, neighbours)
    # Change face while the edge crosses the line to the destination closer than the last crossing.
    while True:
        crossing_m = _compute_crossing_distance_m(
            position, neighbours[next_hop], perimeter.entry_position, target
        )
        if crossing_m >= perimeter.face_entry_distance_m - 1e-6:
            break
        perimeter.face_entry_distance_m = crossing_m
        perimeter.visited_edges = set()
        next_hop = apply_right_hand_rule(position, neighbours[next_hop], neighbours)
    if (node, next_hop) in perimeter.visited_edges:
        return None
    perimeter.visited_edges.add((node, next_hop))
    return next_hop


def apply_right_hand_rule(
    position: complex, previous_position: complex, neighbours: dict[int, complex]
) -> int:
    """Return the first Gabriel neighbour anticlockwise from the bearing of `previous_position`."""
    bearing = cmath.phase(previous_position - position) + _EPSILON
    angles = sorted(
        ((cmath.phase(neighbour_position - position) - bearing) % math.tau, neighbour)
        for neighbour, neighbour_position in neighbours.items()
    )
    for _, neighbour in angles:
        centre = (position + neighbours[neighbour]) / 2
        radius_m = abs(position - neighbours[neighbour]) / 2
        # A coincident node has no bearing. A node exactly on the circle removes the edge, since
        # otherwise both diagonals of a square would remain, and cross.
        if radius_m > 0 and not any(
            abs(neighbour_position - centre) <= radius_m + _EPSILON
            and neighbour_position not in (position, neighbours[neighbour])
            for neighbour_position in neighbours.values()
        ):
            return neighbour
    return angles[0][1]


def _compute_crossing_distance_m(
    tail: complex, head: complex, entry: complex, target: complex
) -> float:
    """Return the distance from `target` at which an edge crosses the line from `entry`, or inf."""
    if entry == target:
        return math.inf
    # In these coordinates the segment runs from 1 to 0 along the real axis.
    tail = (tail - target) / (entry - target)
    head = (head - target) / (entry - target)
    if tail.imag * head.imag >= 0:
        return math.inf
    fraction = tail.real + (head.real - tail.real) * tail.imag / (tail.imag - head.imag)
    return fraction * abs(entry - target) if 0 <= fraction <= 1 else math.inf
