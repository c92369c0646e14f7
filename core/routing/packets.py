"""Data packets, and the radio frames that carry data packets or control messages."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, get_args

from trajleak.core.routing.advertisements import PositionAdvertisement

DropReason = Literal["no_route", "link_broke", "hop_limit", "queue_full"]
DROP_REASONS: tuple[DropReason, ...] = get_args(DropReason)
BROADCAST = -1


@dataclass(slots=True, eq=False)
class Packet:
    """A data packet and its delivery record. A protocol's subclass adds its header.

    Attributes
    ----------
    path
        The nodes that it has reached, starting with its source.
    forward_count
        The number of single-hop transmissions, including those that failed.
    status
        None while it is in flight.
    """

    source: int
    destination: int
    sent_s: float
    path: list[int] = field(default_factory=list)
    forward_count: int = 0
    status: DropReason | Literal["delivered"] | None = None
    ended_s: float | None = None


class ControlMessage:
    """Base class of a protocol's control messages.

    Attributes
    ----------
    counter_key
        The key under which `SimulationResult.control_counts` counts this type of message.
    """

    __slots__ = ()
    counter_key: ClassVar[str]


@dataclass(slots=True, eq=False)
class Frame:
    """One transmission.

    Attributes
    ----------
    next_hop
        The next hop, or `BROADCAST`.
    message
        A `Packet`, or a `ControlMessage`.
    advertisement
        The sender's position advertisement, if it attaches one.
    """

    sender: int
    next_hop: int
    message: Any
    advertisement: PositionAdvertisement | None = None
