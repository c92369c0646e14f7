"""The headers, control messages and routes of SOGR, which MoRPTE shares."""

import math
from dataclasses import dataclass, field

from trajleak.core.routing.advertisements import PositionAdvertisement
from trajleak.core.routing.packets import ControlMessage, Packet

#: The distance in a reply whose path reaches the destination. It is lower than any other.
DIRECT_DISTANCE_M = -1.0


@dataclass(slots=True, eq=False)
class NextHopDiscovery:
    """One node's search for a better next hop, started by a request or by any data it sends.

    Attributes
    ----------
    destination_estimate
        The requester's estimate of the destination's position, if it has one.
    threshold_distance_m
        A candidate must be nearer to `destination_estimate` than this. It is infinite if the
        requester's own advertisement is not trusted.
    hop_limit
        The maximum number of hops that the request travels.
    visited_nodes, overheard_distances_m
        Model each node's record of the request, and of the best reply that it has overheard.
    accepted_distance_m
        The distance in the best reply that the requester has accepted.
    """

    requester: int
    destination: int
    destination_estimate: complex | None
    threshold_distance_m: float
    hop_limit: int = 1
    visited_nodes: set[int] = field(default_factory=set)
    overheard_distances_m: dict[int, float] = field(default_factory=dict)
    accepted_distance_m: float = math.inf

    def record_overheard_reply(self, receivers: list[int], distance_m: float) -> None:
        """Record that `receivers` overheard a reply, so that they suppress worse ones."""
        overheard_m = self.overheard_distances_m
        for node in receivers:
            if distance_m < overheard_m.get(node, math.inf):
                overheard_m[node] = distance_m

    def is_best_reply(self, node: int, distance_m: float) -> bool:
        """Return whether `distance_m` is lower than in every reply that `node` has overheard."""
        return distance_m < self.overheard_distances_m.get(node, math.inf)


@dataclass(slots=True)
class Request(ControlMessage):
    """REQ. `path` runs from the requester to the node that sends this copy."""

    counter_key = "Request"

    discovery: NextHopDiscovery
    path: tuple[int, ...]


@dataclass(slots=True)
class Reply(ControlMessage):
    """REPLY: offers `path`, from the requester to a node `distance_m` from the destination.

    `advertisement` is that last node's. The message travels back along `path`.
    """

    counter_key = "Reply"

    discovery: NextHopDiscovery
    path: tuple[int, ...]
    advertisement: PositionAdvertisement
    distance_m: float


class Correction(Reply):
    """CORRECT: an unsolicited reply from a node that overheard a data packet."""

    __slots__ = ()
    counter_key = "Correction"


@dataclass(slots=True, eq=False)
class RouteEntry:
    """One next hop or, in recovery mode, several.

    Attributes
    ----------
    validated_second
        The last second in which it was found valid.
    discovery
        The discovery that produced it, until data has been sent along it.
    """

    hops: tuple[int, ...]
    expiry_s: float
    validated_second: int
    discovery: NextHopDiscovery | None


@dataclass(slots=True, eq=False)
class SogrPacket(Packet):
    """A packet with the newest advertisement of its destination known to any node on its path.

    Attributes
    ----------
    claimed_distance_m
        The estimated distance from the end of the most recently selected route to the destination.
    remaining_hops, return_hops
        In recovery mode, stacks of the hops still to take and of those that lead back.
    routes_by_node
        Models each node's record of the route by which it forwarded this packet.
    """

    destination_advertisement: PositionAdvertisement = field(kw_only=True)
    claimed_distance_m: float = math.inf
    remaining_hops: list[int] = field(default_factory=list)
    return_hops: list[int] | None = None
    routes_by_node: dict[int, RouteEntry] = field(default_factory=dict)
