"""The Explore page: one target trip on the map, with each attack's reconstruction."""

import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from trajleak.app.dashboard.components import exposure_layers, layers, render, selectors, text
from trajleak.app.dashboard.components.attackers import get_exposure_attackers
from trajleak.app.dashboard.components.charts import DELETION_MEASURE_LABELS, extract_plot_data
from trajleak.app.dashboard.components.exposure_tables import format_attacker_table
from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.palette import (
    ERROR_COLOURS,
    LAYER_STYLES,
    LegendStyle,
    format_legend_html,
)
from trajleak.app.dashboard.components.scoreboard import format_case_scoreboard
from trajleak.app.dashboard.pages.explore import charts
from trajleak.app.formatting import format_count, format_distance
from trajleak.core.exposure.attackers import AttackedTrip
from trajleak.core.exposure.curve import exposure_curve, predict_gp_path
from trajleak.core.exposure.gp import KERNEL_FAMILIES
from trajleak.core.exposure.strategies import assess
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.study.case import Case
from trajleak.core.study.study import Study

_TAB_LABELS = ("Error curve", "Deletion sensitivity", "Exposure curve")
#: The layers that are hidden by default, and the methods to which each applies.
_OPTIONAL_LAYERS = {
    "glow": {"route-search"},
    "radii": {"route-search", "few-shot"},
    "landmarks": {"ara2"},
    "candidates": {"ara2"},
}
_EXPOSURE_LAYERS = ("trip", "roads", "gp", "lines", "uncertainty", "streets")
_EXPOSURE_SUBTITLE = (
    "The dots are released, the least telling first, as in the paper. Protect compares other ways."
)
_LINE_WIDTHS_PX = {"route-search": 8, "few-shot": 4, "ara1": 4}
_KERNEL_LABELS = {"matern": "Matérn", "rbf": "RBF"}
_CHART_HEIGHT_PX = 240


def render_page(study: Study) -> None:
    """Render the page. The open tab determines the map's layers and the table."""
    case = selectors.select_case(study)
    headline_container = st.empty()
    left, right = st.columns([61, 39], gap="medium")
    table_container = right.empty()
    error_tab, deletion_tab, exposure_tab = right.tabs(
        _TAB_LABELS, key="chart", on_change="rerun", bind="query-params"
    )
    with left:
        map_container = render.create_map_container("explore")
        visible_layers = _select_exposure_layers() if exposure_tab.open else _select_layers(case)
    canvas = Canvas.from_study(study, visible_layers)
    if exposure_tab.open:
        with exposure_tab:
            headline = _render_exposure_tab(case, canvas, table_container)
        subtitle = _EXPOSURE_SUBTITLE
    else:
        with table_container:
            render.render_table(format_case_scoreboard(case))
        canvas.add_roads()
        error_method = None
        if deletion_tab.open:
            with deletion_tab:
                _render_deletion_tab(case, canvas)
        else:
            with error_tab:
                error_method = _render_error_tab(case, canvas)
        _draw_case(canvas, case, error_method)
        headline = text.describe_strongest_attack(case)
        subtitle = text.describe_porto_comparison(case)
    with headline_container:
        render.render_headline(headline, subtitle)
    render.render_map(map_container, canvas, headline)


def _draw_case(canvas: Canvas, case: Case, error_method: str | None) -> None:
    """Draw the reconstructions and the trip, coloured by the error of `error_method` if given."""
    layers.draw_reconstruction(canvas, case, "blind", width_px=5)
    layers.draw_alternative_segments(canvas, case)
    if error_method is None:
        layers.draw_trip(canvas, case)
    else:
        layers.draw_trip_errors(canvas, case, error_method)
    for method, width_px in _LINE_WIDTHS_PX.items():
        layers.draw_reconstruction(canvas, case, method, width_px)
        layers.draw_confidence_circles(canvas, case, method)
    layers.draw_ara2_points(canvas, case)
    layers.draw_trip_endpoints(canvas, case)


def _select_exposure_layers() -> list[str]:
    return [*selectors.select_visible_layers("legend_exposure", _EXPOSURE_LAYERS), "released"]


def _select_layers(case: Case) -> list[str]:
    """Render the legend of the layers that `case` has, and return the visible ones."""
    methods = [name for name in LAYER_STYLES if name in case.guesses and name != "blind"]
    optional_layers = [
        name for name, applicable in _OPTIONAL_LAYERS.items() if applicable.intersection(methods)
    ]
    return selectors.select_visible_layers(
        "-".join(["legend", *methods]),
        ["trip", *methods, *optional_layers, "blind", "selection", "streets"],
        initially_hidden=[*optional_layers, "blind"],
    )


def _get_selected_point_indices(chart_key: str) -> list[int]:
    points = st.session_state.get(chart_key, {}).get("selection", {}).get("points", [])
    return sorted({point["point_index"] for point in points})


def _render_case_chart(
    case: Case, figure: go.Figure, *, x_name: str, alt: str, key: str | None = None
) -> None:
    """Render a chart with a CSV download of its points, whose x column is `x_name`."""
    is_simulated = case.study.is_simulated
    with st.container(key="figure-chart"):
        render.render_chart(figure, alt, _CHART_HEIGHT_PX, key)
        render.render_csv_download(
            "chart",
            lambda: extract_plot_data(figure, x_name).assign(simulated=is_simulated),
            label="↓ CSV",
        )


def _render_error_tab(case: Case, canvas: Canvas) -> str | None:
    """Render the error curve, and return the method whose error colours the trip, if any."""
    methods = [name for name in case.error_curves_m if name in canvas.visible_layers]
    if not methods:
        st.caption("There is no guess to compare. Switch one on under the map.")
        return None
    # A new key discards a selection that was made on another curve.
    key = (
        f"errors-{case.target_index}-{case.encoder_key.directory_name}-{case.part_count}"
        f"-{'-'.join(methods)}"
    )
    figure = charts.plot_error_curve(case, methods)
    _render_case_chart(
        case, figure, x_name=charts.ERROR_X_NAME, alt="The error along the trip", key=key
    )
    if segment_indices := _get_selected_point_indices(key):
        selected_lines = case.route_segments.lines.take(segment_indices)
        length = format_distance(selected_lines.lengths_m.sum().item())
        layers.draw_selection(canvas, selected_lines, f"Selected: {length} of the trip")
    with st.container(horizontal=True, vertical_alignment="center"):
        if not st.toggle("Colour the trip by error", key="colour", bind="query-params"):
            return None
        st.html(_format_error_legend(methods[0]), width="content")
    return methods[0]


def _format_error_legend(method: str) -> Markup:
    *finite_bounds_m, _ = ERROR_COLOURS
    labels = [f"≤{format_count(bound_m)}" for bound_m in finite_bounds_m]
    labels.append(f">{format_distance(finite_bounds_m[-1])}")
    styles = map(LegendStyle, labels, ERROR_COLOURS.values(), strict=True)
    return format_legend_html(styles, LAYER_STYLES[method].label)


def _render_deletion_tab(case: Case, canvas: Canvas) -> None:
    """Render the embedding's sensitivity to each tenth of the trip, and draw the selected ones."""
    chart_container = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        measure = st.radio(
            "Measure",
            list(DELETION_MEASURE_LABELS),
            format_func=str.title,
            horizontal=True,
            label_visibility="collapsed",
            key="measure",
            bind="query-params",
        )
        is_scaled = st.toggle(
            "Scale from 0 to 1",
            value=True,
            key="scale",
            bind="query-params",
            help="Each bar compares the trip's embedding with that of the same trip less one "
            "tenth. The greater the distance, or the lower the similarity, the more the embedding "
            "says about that tenth. Scaling stretches each trip's ten bars to run from 0 to 1.",
        )
    key = f"deletion-{case.target_index}-{case.encoder_key.directory_name}-{measure}-{is_scaled}"
    selected_parts = _get_selected_point_indices(key)
    figure = charts.plot_deletion_sensitivity(case, measure, is_scaled=is_scaled)
    with chart_container:
        _render_case_chart(
            case, figure, x_name=charts.DELETION_X_NAME, alt="Deletion sensitivity", key=key
        )
    lines = Polylines.from_arrays([case.get_deleted_part_xy(part) for part in selected_parts])
    layers.draw_selection(canvas, lines, "The deleted part")


def _render_exposure_tab(case: Case, canvas: Canvas, table_container: DeltaGenerator) -> str:
    """Render the exposure curve and the attacker table, draw the release, and return a headline."""
    chart_container = st.container()
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        cap = selectors.select_exposure_cap()
        kernel_family = st.radio(
            "Smooth curve's kernel",
            KERNEL_FAMILIES,
            format_func=_KERNEL_LABELS.__getitem__,
            horizontal=True,
            key="kernel",
            bind="query-params",
        )
    attackers = get_exposure_attackers(case.study, kernel_family)
    trip = AttackedTrip(case.xy, case.times_s, attackers)
    curve = exposure_curve(case.xy, case.times_s, attackers.kernel, roads=attackers.roads)
    capped_release = curve.select_under_cap(cap)
    release = assess(trip, capped_release.indices)
    with table_container:
        render.render_table(format_attacker_table(release, cap))
    figure = charts.plot_exposure_curve(curve, cap, capped_release)
    with chart_container:
        _render_case_chart(
            case, figure, x_name=charts.EXPOSURE_X_NAME, alt="Exposure as points are released"
        )
    prediction = predict_gp_path(case.xy, case.times_s, capped_release.indices, attackers.kernel)
    exposure_layers.draw_uncertainty_band(canvas, prediction)
    canvas.add_roads()
    exposure_layers.draw_point_release(canvas, trip, capped_release.indices)
    return text.describe_exposure(trip, release, cap)
