"""The case study as a Plotly animation, which the browser plays without the server."""

import numpy as np
import plotly.graph_objects as go

from trajleak.app.colours import TEXT_COLOUR
from trajleak.app.dashboard.components.charts import PlotlySpec, make_axis, make_figure
from trajleak.app.dashboard.components.palette import LAYER_STYLES
from trajleak.app.dashboard.pages.routing.text import MARKER_STYLES
from trajleak.app.formatting import format_distance
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.routing.packets import Packet
from trajleak.core.routing.taxi import TaxiSimulationResult
from trajleak.core.utils.ragged import offsets_to_row_indices
from trajleak.core.utils.typing import Floats

_FRAME_DURATION_MS = 160
_MIN_ERROR_AXIS_M = 50
_ESTIMATE_COLOUR = MARKER_STYLES["estimate"].colour
_ERROR_CHART_AXES = {"xaxis": "x2", "yaxis": "y2"}
_NO_HOVER_OR_LEGEND = {"hoverinfo": "skip", "showlegend": False}
_HIDDEN_AXIS = {"showgrid": False, "zeroline": False, "showticklabels": False}
_MAP_BACKGROUND = {
    "xref": "x domain",
    "yref": "y domain",
    "x0": 0,
    "x1": 1,
    "y0": 0,
    "y1": 1,
    "fillcolor": "#f6f7f8",
    "line": {"width": 0},
    "layer": "below",
}
_STACKED_LAYOUT = {
    "xaxis": {"domain": [0, 1]},
    "yaxis": {"domain": [0, 0.58]},
    "xaxis2": {"domain": [0.2, 1]},
    "yaxis2": {"domain": [0.72, 1]},
    "sliders": [{"x": 0.4, "len": 0.57}],
}


def plot_playback(
    result: TaxiSimulationResult, road_shapes: Polylines, *, is_stacked: bool = False
) -> go.Figure:
    """Animate the map, with a frame for each message to the taxi, and plot the relay's error.

    The error chart is right of the map or, if `is_stacked`, above it.
    """
    min_xy = result.nodes_xy.min(axis=0)
    max_xy = result.nodes_xy.max(axis=0)
    centre_xy = (min_xy + max_xy) / 2
    half_extent_m = 0.56 * (max_xy - min_xy).max()
    x_range, y_range = ([centre - half_extent_m, centre + half_extent_m] for centre in centre_xy)
    visible_roads = _select_visible_roads(road_shapes, centre_xy, half_extent_m)
    static_traces = _make_static_traces(result, visible_roads)

    packets = result.list_packets(to_taxi=True)
    frames = [_make_frame_traces(result, packet) for packet in packets]
    frame_names = [_format_clock_time(int(packet.sent_s)) for packet in packets]
    initial_index = _find_median_error_frame(result, packets)
    animated_traces = [
        style | data
        for style, data in zip(_make_frame_styles(), frames[initial_index], strict=True)
    ]
    max_error_m = _get_max_error_m(result)
    figure = make_figure(
        [*static_traces, *animated_traces],
        xaxis=_HIDDEN_AXIS | {"domain": [0, 0.58], "range": x_range},
        yaxis=_HIDDEN_AXIS | {"scaleanchor": "x", "range": y_range},
        xaxis2=make_axis(
            "Minutes", domain=[0.67, 1], anchor="y2", range=[0, len(result.taxi_xy) / 60]
        ),
        yaxis2=make_axis(
            "The relay's error, m",
            anchor="x2",
            domain=[0.13, 1],
            tickformat=",",
            automargin=False,
            range=[-0.03 * max_error_m, 1.05 * max_error_m],
        ),
        shapes=[_MAP_BACKGROUND],
        annotations=_make_missing_estimate_annotations(result),
        dragmode="pan",
        margin={"l": 0, "r": 10, "t": 30, "b": 50},
        updatemenus=[_make_play_buttons()],
        sliders=[_make_time_slider(frame_names, initial_index)],
    )
    if is_stacked:
        figure.update_layout(**_STACKED_LAYOUT)
    animated_indices = list(range(len(static_traces), len(figure.data)))
    figure.frames = [
        {"name": name, "data": frame, "traces": animated_indices}
        for name, frame in zip(frame_names, frames, strict=True)
    ]
    return figure


def _select_visible_roads(shapes: Polylines, centre_xy: Floats, half_extent_m: float) -> Polylines:
    """Return the roads with a vertex in the map's panel, which is wider than it is tall."""
    max_offsets_m = [1.7 * half_extent_m, 1.05 * half_extent_m]
    is_visible = (abs(shapes.xy - centre_xy) < max_offsets_m).all(axis=1)
    return shapes.take(np.unique(offsets_to_row_indices(shapes.offsets)[is_visible]))


def _format_clock_time(time_s: int) -> str:
    minutes, seconds = divmod(time_s, 60)
    return f"{minutes}:{seconds:02}"


def _find_median_error_frame(result: TaxiSimulationResult, packets: list[Packet]) -> int:
    """Return the index of the frame with the median error. No estimate counts as infinite."""
    errors_m = result.errors_m[[int(packet.sent_s) for packet in packets]]
    descending_order = np.argsort(-np.nan_to_num(errors_m, nan=np.inf), kind="stable")
    return int(descending_order[len(packets) // 2])


def _get_max_error_m(result: TaxiSimulationResult) -> float:
    return float(np.nanmax(result.errors_m, initial=_MIN_ERROR_AXIS_M))


def _make_missing_estimate_annotations(result: TaxiSimulationResult) -> list[PlotlySpec]:
    """Label the initial period with no estimate, if it is over a tenth of the error chart."""
    missing_fraction = float(np.isnan(result.errors_m).mean())
    if missing_fraction <= 0.1:
        return []
    return [
        {
            "text": "No<br>idea",
            "showarrow": False,
            "x": missing_fraction / 2,
            "y": 0.5,
            "xref": "x2 domain",
            "yref": "y2 domain",
            "xanchor": "center",
        }
    ]


def _make_coordinates(xy: Floats) -> PlotlySpec:
    """Return a trace's ``x`` and ``y`` in whole metres. NaN breaks a line."""
    x, y = xy.reshape(-1, 2).round().astype(np.float32).T
    return {"x": x, "y": y}


def _make_marker_style(colour: str | list[str], size: float, **marker: object) -> PlotlySpec:
    return {"mode": "markers", "marker": {"color": colour, "size": size} | marker}


def _make_line_style(colour: str, width: float, **line: object) -> PlotlySpec:
    return {"mode": "lines", "line": {"color": colour, "width": width} | line}


def _make_static_traces(result: TaxiSimulationResult, road_shapes: Polylines) -> list[PlotlySpec]:
    """Return the traces that are the same in every frame."""
    released_style = _make_marker_style(MARKER_STYLES["released"].colour, 9)
    separated_roads_xy = np.insert(road_shapes.xy, road_shapes.offsets[1:], np.nan, axis=0)
    roads = _make_coordinates(separated_roads_xy)
    roads |= _make_line_style(LAYER_STYLES["streets"].colour, 1)
    relays = _make_coordinates(result.nodes_xy[1:])
    relays |= _make_marker_style(MARKER_STYLES["relays"].colour, 6)
    trip = _make_coordinates(result.taxi_xy) | _make_line_style(TEXT_COLOUR, 2)
    releases = _make_coordinates(result.taxi_xy[result.release_times_s]) | released_style
    releases |= {"name": MARKER_STYLES["released"].label, "hoverinfo": "skip"}
    named_nodes = _make_coordinates(result.nodes_xy[[result.base_node, result.observer_node]])
    named_nodes |= _make_marker_style([TEXT_COLOUR, _ESTIMATE_COLOUR], 12, symbol="square")
    named_nodes |= {
        "mode": "markers+text",
        "text": ["<b>Base</b>", "<b>Best-informed relay</b>"],
        "textposition": "middle left",
    }
    errors = _make_line_style(_ESTIMATE_COLOUR, 3) | {
        "x": np.arange(len(result.taxi_xy)) / 60,
        "y": result.errors_m.round(),
        "showlegend": False,
        "hovertemplate": "%{y:,} m off<extra></extra>",
    }
    release_times = released_style | {
        "x": result.release_times_s / 60,
        "y": np.zeros_like(result.release_times_s),
    }
    return [
        roads | _NO_HOVER_OR_LEGEND,
        relays | _NO_HOVER_OR_LEGEND,
        trip | _NO_HOVER_OR_LEGEND,
        releases,
        named_nodes | _NO_HOVER_OR_LEGEND,
        errors | _ERROR_CHART_AXES,
        release_times | _NO_HOVER_OR_LEGEND | _ERROR_CHART_AXES,
    ]


def _make_frame_styles() -> list[PlotlySpec]:
    """Return the style of each trace of `_make_frame_traces`, in the same order."""
    outline = {"color": "white", "width": 2}
    path = _make_line_style(MARKER_STYLES["messages"].colour, 3) | {"name": "A message's path"}
    error_line = _make_line_style(_ESTIMATE_COLOUR, 2, dash="dot") | {"showlegend": False}
    estimate = _make_marker_style(_ESTIMATE_COLOUR, 24, line=outline) | {
        "name": MARKER_STYLES["estimate"].label,
        "legendrank": 2,
        "mode": "markers+text",
        "textposition": "bottom center",
    }
    taxi = _make_marker_style(TEXT_COLOUR, 16, line=outline)
    taxi |= {"name": "Where the taxi is", "legendrank": 1}
    time_cursor = _make_line_style(TEXT_COLOUR, 1.5) | {"showlegend": False} | _ERROR_CHART_AXES
    styles = (path, error_line, estimate, taxi, time_cursor)
    return [style | {"hoverinfo": "skip"} for style in styles]


def _make_frame_traces(result: TaxiSimulationResult, packet: Packet) -> list[PlotlySpec]:
    """Return the animated traces' data at the time when `packet` is sent."""
    time_s = int(packet.sent_s)
    taxi_xy = result.taxi_xy[time_s]
    estimated_xy = result.estimated_xy[time_s]
    error_m = result.errors_m[time_s]
    error_label = "" if np.isnan(error_m) else f"<b>{format_distance(error_m)} off</b>"
    return [
        _make_coordinates(result.get_packet_paths([packet]).xy),
        _make_coordinates(np.array([taxi_xy, estimated_xy])),
        _make_coordinates(estimated_xy) | {"text": [error_label]},
        _make_coordinates(taxi_xy),
        {"x": [time_s / 60] * 2, "y": [0, round(_get_max_error_m(result), 0)]},
    ]


def _make_animation_step(
    label: str, frame_names: list[str] | list[None] | None, duration_ms: int
) -> PlotlySpec:
    """Return a button or slider step. None plays every frame, and ``[None]`` pauses."""
    options = {
        "frame": {"duration": duration_ms, "redraw": False},
        "transition": {"duration": 0},
        "mode": "immediate",
    }
    return {"label": label, "method": "animate", "args": [frame_names, options]}


def _make_play_buttons() -> PlotlySpec:
    return {
        "type": "buttons",
        "direction": "right",
        "buttons": [
            _make_animation_step("Play", None, _FRAME_DURATION_MS),
            _make_animation_step("Pause", [None], 0),
        ],
        "showactive": False,
        "x": 0,
        "y": 0,
        "xanchor": "left",
        "yanchor": "top",
        "pad": {"t": 10},
    }


def _make_time_slider(frame_names: list[str], active_index: int) -> PlotlySpec:
    return {
        "steps": [_make_animation_step(name, [name], 0) for name in frame_names],
        "active": active_index,
        "x": 0.11,
        "y": 0,
        "xanchor": "left",
        "yanchor": "top",
        "len": 0.47,
        "pad": {"t": 8},
        "currentvalue": {"visible": False},
        "ticklen": 3,
        "minorticklen": 0,
        "font": {"size": 13},
    }
