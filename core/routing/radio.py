"""A node's interface to the simulation: the clock, its own GPS receiver, and its radio.

This is the only module that reads true positions during a run.
"""

import random
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, Protocol

import simpy

from trajleak.core.routing.links import UnitDiskLinks
from trajleak.core.routing.packets import BROADCAST, DropReason, Frame, Packet
from trajleak.core.routing.scenario import Scenario
from trajleak.core.utils.typing import Floats

_AIRTIME_PER_BYTE_S = 8 / 2e6
HEADER_BYTES = 64
PAYLOAD_BYTES = 512
CONTROL_AIRTIME_S = HEADER_BYTES * _AIRTIME_PER_BYTE_S
DATA_AIRTIME_S = (HEADER_BYTES + PAYLOAD_BYTES) * _AIRTIME_PER_BYTE_S
BROADCAST_JITTER_S = 0.002
#: A link failure is reported after this many unacknowledged attempts, as in 802.11.
MAX_TRANSMISSION_ATTEMPTS = 7
MAX_QUEUED_FRAMES = 50


class RadioListener(Protocol):
    """The callbacks through which `Radio` drives a protocol."""

    def receive_frame(self, frame: Frame, receivers: list[int]) -> None:
        """Process `frame` at each of `receivers`, whether or not it was addressed to them."""

    def forward_packet(self, node: int, packet: Any) -> None:  # noqa: ANN401
        """Forward, buffer or drop `packet` at `node`, which is not its destination."""

    def handle_link_failure(self, frame: Frame) -> None:
        """Notify the sender of `frame` that its next hop did not receive it."""


class Radio:
    """Unit-disk radios with a queue each. Transmissions do not collide.

    Attributes
    ----------
    current_second, positions
        The time of the latest GPS fixes, and those fixes. Only node ``i`` may read
        ``positions[i]``.
    control_counts
        The number of control transmissions in the scored interval, by `counter_key`.
    """

    listener: RadioListener

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._env = simpy.Environment()
        self._links = UnitDiskLinks(scenario.mobility, scenario.range_m)
        self.n_nodes = scenario.mobility.n_nodes
        self.range_m = scenario.range_m
        self.diameter_hops = scenario.diameter_hops
        # A packet in perimeter mode may have to traverse the network's whole outer face.
        self._hop_limit = 8 * self.diameter_hops
        self._queues: list[deque[Frame]] = [deque() for _ in range(self.n_nodes)]
        self.random = random.Random(scenario.seed).random
        self.control_counts: Counter[str] = Counter()
        self._update_fixes(0)

    @property
    def now_s(self) -> float:
        """The time, in seconds from the start."""
        return self._env.now

    def schedule_event(
        self, delay_s: float, callback: Callable[..., None], *arguments: object
    ) -> None:
        """Call ``callback(*arguments)`` after `delay_s` simulated seconds."""
        simpy.Timeout(self._env, delay_s).callbacks.append(lambda _: callback(*arguments))

    def run(self) -> None:
        """Run the simulation to the end of the scenario."""
        for second in range(self._scenario.n_seconds):
            self._update_fixes(second)
            self._env.run(until=second + 1)

    def _update_fixes(self, second: int) -> None:
        self.current_second = second
        self.positions: list[complex] = self._scenario.mobility.get_positions(second).tolist()
        self._is_scored = self._scenario.warm_up_s <= second < self._scenario.flow_stop_s

    def get_fix_history(self, node: int, start_second: int) -> Floats:
        """Return the ``(n, 2)`` GPS fixes of `node`, from `start_second` to the current second."""
        return self._scenario.mobility.xy[start_second : self.current_second + 1, node]

    def send_with_jitter(self, frame: Frame) -> None:
        """Send `frame` after a random delay, which desynchronises responses to one event."""
        self.schedule_event(self.random() * BROADCAST_JITTER_S, self.send_frame, frame)

    def send_frame(self, frame: Frame) -> None:
        """Queue `frame`. Control precedes waiting data, and a full queue drops its last frame."""
        queue = self._queues[frame.sender]
        if not queue:
            queue.append(frame)
            self._start_transmission(frame)
            return
        index = len(queue)
        if not isinstance(frame.message, Packet):
            while index > 1 and isinstance(queue[index - 1].message, Packet):
                index -= 1
        queue.insert(index, frame)
        if len(queue) > MAX_QUEUED_FRAMES:
            dropped_message = queue.pop().message
            if isinstance(dropped_message, Packet):
                self.drop_packet(dropped_message, "queue_full")

    def drop_packet(self, packet: Packet, reason: DropReason) -> None:
        """Record that `packet` was dropped for `reason`."""
        packet.status = reason
        packet.ended_s = self.now_s

    def list_queued_packets(self) -> list[Packet]:
        """Return the data packets that are queued or being transmitted."""
        messages = (frame.message for queue in self._queues for frame in queue)
        return [message for message in messages if isinstance(message, Packet)]

    def _start_transmission(self, frame: Frame) -> None:
        airtime_s = DATA_AIRTIME_S if isinstance(frame.message, Packet) else CONTROL_AIRTIME_S
        simpy.Timeout(self._env, airtime_s, frame).callbacks.append(self._finish_transmission)

    def _finish_transmission(self, event: simpy.Event) -> None:
        """Deliver a frame to every node in range, in a single simulation event."""
        frame: Frame = event.value  # type: ignore[assignment]
        message = frame.message
        next_hop = frame.next_hop
        is_data = isinstance(message, Packet)
        if is_data:
            message.forward_count += 1
        elif self._is_scored:
            self.control_counts[message.counter_key] += 1
        receivers = self._links.find_receivers(frame.sender, self._env.now)
        self.listener.receive_frame(frame, receivers)
        if next_hop != BROADCAST and next_hop not in receivers:
            airtime_s = DATA_AIRTIME_S if is_data else CONTROL_AIRTIME_S
            self.schedule_event(
                (MAX_TRANSMISSION_ATTEMPTS - 1) * airtime_s, self._handle_retry_limit, frame
            )
            return
        self._advance_queue(frame.sender)
        if is_data:
            self._handle_arrival(next_hop, message)

    def _handle_retry_limit(self, frame: Frame) -> None:
        self._advance_queue(frame.sender)
        if isinstance(frame.message, Packet) and frame.message.forward_count >= self._hop_limit:
            self.drop_packet(frame.message, "hop_limit")
        else:
            self.listener.handle_link_failure(frame)

    def _advance_queue(self, node: int) -> None:
        queue = self._queues[node]
        queue.popleft()
        if queue:
            self._start_transmission(queue[0])

    def _handle_arrival(self, node: int, packet: Packet) -> None:
        packet.path.append(node)
        if node == packet.destination:
            packet.status = "delivered"
            packet.ended_s = self.now_s
        elif packet.forward_count >= self._hop_limit:
            self.drop_packet(packet, "hop_limit")
        else:
            self.listener.forward_packet(node, packet)
