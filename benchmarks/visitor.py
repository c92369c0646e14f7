"""A client for Streamlit's WebSocket protocol, which times the server without a browser."""

import time
from typing import NamedTuple

import numpy as np
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.Element_pb2 import Element
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

_WIDGET_TYPES = ("selectbox", "button_group", "slider", "checkbox")


class RerunMeasurement(NamedTuple):
    """The cost of one run of a page. `byte_count` is before compression."""

    latency_s: float
    byte_count: int
    error_count: int


def open_connection(port: int) -> ClientConnection:
    """Open a Streamlit session on the local server at `port`."""
    return connect(f"ws://127.0.0.1:{port}/_stcore/stream", max_size=None, proxy=None)


class DashboardClient:
    """A session that opens a relative URL, such as ``explore?dim=64``, and sets its widgets.

    Attributes
    ----------
    widgets
        The widgets of the latest run, by key.
    initial_load
        The measurement of the first run.
    """

    def __init__(self, connection: ClientConnection, url: str, seed: int = 0) -> None:
        self._connection = connection
        self._rng = np.random.default_rng(seed)
        page_name, _, query_string = url.partition("?")
        self._request = BackMsg()
        self._request.rerun_script.page_name = page_name
        self._request.rerun_script.query_string = query_string
        self._cached_elements: dict[str, Element] = {}
        self.widgets: dict[str, Element] = {}
        self.initial_load = self._rerun_page()

    def _rerun_page(self) -> RerunMeasurement:
        start_s = time.perf_counter()
        self._connection.send(self._request.SerializeToString())
        messages: list[ForwardMsg] = []
        while not messages or not messages[-1].HasField("script_finished"):
            messages.append(ForwardMsg.FromString(self._connection.recv()))
        latency_s = time.perf_counter() - start_s
        # A browser reports the hashes of its cached messages, which the server does not resend.
        for message in messages:
            if message.metadata.cacheable:
                self._cached_elements[message.hash] = message.delta.new_element
        self._request.rerun_script.cached_message_hashes[:] = self._cached_elements
        self.widgets = {}
        error_count = 0
        for message in messages:
            element = self._cached_elements.get(message.ref_hash, message.delta.new_element)
            element_type = element.WhichOneof("type")
            if element_type in _WIDGET_TYPES:
                key = getattr(element, element_type).id.split("-", 2)[-1]
                self.widgets[key] = element
            elif element_type == "exception" or 'class="fault"' in element.html.body:
                error_count += 1
        byte_count = sum(message.ByteSize() for message in messages)
        return RerunMeasurement(latency_s, byte_count, error_count)

    def randomize_widget(self, key: str) -> RerunMeasurement:
        """Set the widget `key` to a random value, or toggle it, and rerun the page."""
        widget_type = self.widgets[key].WhichOneof("type")
        widget = getattr(self.widgets[key], widget_type)
        states = self._request.rerun_script.widget_states.widgets
        state = next((state for state in states if state.id == widget.id), None)
        if state is None:
            state = states.add(id=widget.id)
        if widget_type == "selectbox":
            state.string_value = self._rng.choice(widget.options)
        elif widget_type == "button_group":
            labels = [option.content for option in widget.options]
            state.string_array_value.data[:] = [self._rng.choice(labels)]
        elif widget_type == "slider":
            values = np.arange(widget.min, widget.max + 1, widget.step)
            state.double_array_value.data[:] = [self._rng.choice(values)]
        else:
            state.bool_value = not state.bool_value
        return self._rerun_page()
