"""The Routing page's case study: a taxi and its base, which exchange messages through relays."""

from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st
from markupsafe import Markup

from trajleak.app.dashboard.components import display, render
from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.palette import format_legend_html
from trajleak.app.dashboard.components.selectors import select_trip
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.pages.routing import text
from trajleak.app.dashboard.pages.routing.playback import plot_playback
from trajleak.app.dashboard.pages.routing.text import MARKER_STYLES, ROUTING_METRIC_LABELS
from trajleak.app.dashboard.server.cache import cache_with_lock
from trajleak.app.formatting import format_whole_percent
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.routing import taxi
from trajleak.core.routing.packets import Packet
from trajleak.core.routing.scenario import Scenario
from trajleak.core.routing.taxi import TaxiSimulationResult
from trajleak.core.study.study import Study

_CAP_PERCENTAGES = (10, 50, 100)
_DIRECTION_LABELS = {True: "To the taxi", False: "From the taxi"}
#: The two lines of each metric's column heading.
_COLUMN_HEADINGS = {
    "exposure_rate": ("Taxi's trip", "exposed"),
    "delivery_ratio": ("Messages", "delivered"),
    "control_per_delivered": ("Control", "messages each"),
    "forwards_per_delivered": ("Forwards", "each"),
}
_MAP_SIZE_PX = (370, 340)
#: Above this count, the white outlines of the released positions' markers would cover each other.
_MAX_OUTLINED_MARKERS = 60
_MACROS = load_macros("routing")


@lru_cache(maxsize=2)
def _build_scenario_cached(study: Study, target_index: int) -> Scenario:
    return taxi.build_taxi_scenario(study.targets.trips, target_index, study.roads, study.kernel())


@cache_with_lock(24)
def _simulate_taxi_cached(study: Study, target_index: int, percent: int) -> TaxiSimulationResult:
    return taxi.simulate_taxi(_build_scenario_cached(study, target_index), percent / 100)


def warm_caches(study: Study) -> None:
    """Simulate the default trip and compute its cached metrics, before a visitor needs them."""
    target_index = taxi.select_median_trip(study.targets.trips)
    for percent in _CAP_PERCENTAGES:
        _ = _simulate_taxi_cached(study, target_index, percent).metrics


def render_cap_comparison(study: Study) -> None:
    """Render a map of the messages' paths under each of three caps."""
    with render.create_control_row("small"):
        target_index = _select_taxi_trip(study)
        to_taxi = st.segmented_control(
            "Paths shown",
            list(_DIRECTION_LABELS),
            default=True,
            format_func=_DIRECTION_LABELS.__getitem__,
            required=True,
            key="paths",
            bind="query-params",
            help="Messages to the taxi head for where it is believed to be. Those from it head "
            "for the base, whose position is public, so the cap changes them little.",
        )
        legend_keys = ("trip", "released", "relays", "messages")
        st.html(format_legend_html(MARKER_STYLES[key] for key in legend_keys))
    results = [_simulate_taxi_cached(study, target_index, percent) for percent in _CAP_PERCENTAGES]
    uncapped = results[-1]
    render.render_headline(text.describe_taxi_costs(results[0], uncapped))
    for column, percent, result in zip(st.columns(3), _CAP_PERCENTAGES, results, strict=True):
        with column:
            cap = percent / 100
            st.html(_MACROS.cap_title(cap))
            render.render_map(
                render.create_map_container(f"taxi-{percent}"),
                _build_message_map(study, result, to_taxi=bool(to_taxi)),
                f"The messages' paths under a cap of {format_whole_percent(cap)}.",
                size_px=_MAP_SIZE_PX,
            )
            st.html(_format_metrics_table(result))
    remark = "Control messages are the calls and answers that find the way."
    if uncapped.metrics["n_no_route"]:
        remark = "Uncapped, it searches only two hops round a gap, and so loses some here."
    _render_scenario_footnote(results[0], remark)


def render_playback(study: Study) -> None:
    """Render the animation of the trip under the selected cap."""
    with render.create_control_row("small"):
        target_index = _select_taxi_trip(study)
        st.space("small")
        percent = st.slider(
            "Cap on the taxi's exposure",
            min_value=0,
            max_value=100,
            value=50,
            format="%d%%",
            key="taxi_cap",
            bind="query-params",
            help=text.CAP_HELP,
            width=330,
        )
        st.space("small")
        result = _simulate_taxi_cached(study, target_index, percent)
        st.html(_format_metrics_table(result), width=480)
    render.render_headline(text.describe_position_estimate(result))
    with st.container(key="figure-chart"):
        render.render_chart(
            plot_playback(result, study.roads.shapes, is_stacked=display.is_phone()),
            "An animated map of where the taxi is, and where a relay believes it is.",
            height_px=720 if display.is_phone() else 475,
        )
        errors = {"second": range(len(result.errors_m)), "error_m": result.errors_m}
        render.render_csv_download(
            "errors", lambda: pd.DataFrame(errors).assign(simulated=study.is_simulated), "CSV"
        )
    remark = "A relay can miss a position: it knows only what has reached it."
    _render_scenario_footnote(result, remark)


def _select_taxi_trip(study: Study) -> int:
    return select_trip(study, lambda: taxi.select_median_trip(study.targets.trips), key="taxi")


def _build_message_map(study: Study, result: TaxiSimulationResult, *, to_taxi: bool) -> Canvas:
    name = f"cap-{result.simulation_result.scenario.max_rate}"
    canvas = Canvas.from_study(study, ["streets", "trip", "messages", "relays", "released"], name)
    relays_xy = result.nodes_xy[1:]
    base_xy = result.nodes_xy[[result.base_node]]
    canvas.include_in_viewport(relays_xy)
    # The base's label is above its marker, and may be at the top of the map.
    canvas.include_in_viewport(base_xy + np.array([0, 0.08 * np.ptp(relays_xy[:, 1])]))
    canvas.add_roads()
    canvas.add_line("trip", result.taxi_xy[::3], MARKER_STYLES["trip"].label, width_px=5)
    packets = result.list_packets(to_taxi=to_taxi)
    canvas.add_lines(
        "messages",
        result.get_packet_paths(packets),
        map(_describe_packet, packets),
        width_px=1.5,
        colours=[MARKER_STYLES["messages"].colour + "55"] * len(packets),
    )
    canvas.add_markers("relays", relays_xy, ["A relay"] * len(relays_xy), radius_px=3.5)
    _draw_released_positions(canvas, result)
    canvas.add_markers("trip", base_xy, ["The base"], radius_px=7)
    canvas.add_labels("trip", base_xy, ["Base"])
    return canvas


def _describe_packet(packet: Packet) -> str:
    description = f"Sent at {packet.sent_s:.0f} s: {len(packet.path) - 1} hops"
    return description if packet.status == "delivered" else f"{description}, and lost"


def _draw_released_positions(canvas: Canvas, result: TaxiSimulationResult) -> None:
    released_xy = result.taxi_xy[result.release_times_s]
    tooltips = [f"Given out at {time_s} s" for time_s in result.release_times_s]
    if len(released_xy) > _MAX_OUTLINED_MARKERS:
        # A 2 m line with rounded caps appears as a marker with no outline.
        dashes = Polylines.from_arrays(released_xy[:, None] + np.array([(0, 0), (2, 0)]))
        canvas.add_lines("released", dashes, tooltips, width_px=9)
    else:
        canvas.add_markers("released", released_xy, tooltips, radius_px=7)


def _format_metrics_table(result: TaxiSimulationResult) -> Markup:
    columns = []
    for metric, heading_lines in _COLUMN_HEADINGS.items():
        _, description = ROUTING_METRIC_LABELS[metric]
        value = text.format_routing_metric(metric, result.metrics[metric])
        columns.append((heading_lines, description, value))
    return _MACROS.metrics_table(columns)


def _render_scenario_footnote(result: TaxiSimulationResult, remark: str) -> None:
    scenario = result.simulation_result.scenario
    is_truncated = scenario.n_seconds > taxi.MAX_DURATION_S
    footnote = _MACROS.taxi_footnote(
        interval_s=taxi.MESSAGE_INTERVAL_S,
        truncated_min=taxi.MAX_DURATION_S // 60 if is_truncated else None,
        relay_count=taxi.RELAY_COUNT,
        range_m=scenario.range_m,
        remark=remark,
    )
    render.render_caption(footnote)
