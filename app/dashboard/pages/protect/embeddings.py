"""The Protect page's Embeddings view: the risk and the usefulness that each defence leaves."""

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trajleak.app.dashboard.components import layers, render, selectors
from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.components.text import CURRENT_STUDY_LABEL, PORTO_LABEL, PORTO_NOTE
from trajleak.app.dashboard.pages.protect import frontier_figures
from trajleak.app.formatting import format_count
from trajleak.core.defences.frontier import (
    describe_recommendation,
    get_row_setting,
    has_risk_bounds,
    select_default_row_index,
    select_recommended_setting,
)
from trajleak.core.defences.registry import DEFAULT_RISK_LIMIT, DefenceSetting
from trajleak.core.study.analysis.bundled_results import load_porto_report
from trajleak.core.study.case import Case
from trajleak.core.study.keys import Pair
from trajleak.core.study.study import DEFENCE_EXAMPLE_COUNT, Study, demo_folder

_LEGEND_LAYERS = ("trip", "undefended", "defended", "unaware", "streets")
_RECOMMENDED_LABEL = "The best for your limit"
_LOWEST_RISK_LABEL = "The lowest risk tried"
_CHART_KEY = "frontier"
_DEFENCE_KEY = "defence"
_CHART_HEIGHT_PX = 290


def render_page(study: Study, controls: DeltaGenerator) -> None:
    """Render the view, and add its widgets to the `controls` row."""
    study_frontiers = _load_study_frontiers(study)
    with controls:
        source = render.render_segmented_control(
            "Trips",
            (CURRENT_STUDY_LABEL, PORTO_LABEL),
            CURRENT_STUDY_LABEL if study_frontiers else PORTO_LABEL,
            query_key="source",
        )
    is_porto = source == PORTO_LABEL
    frontiers = _load_porto_frontiers() if is_porto else study_frontiers
    _render_missing_frontier_notice(study, study_frontiers)
    if not frontiers:
        return
    with controls:
        encoder_key = selectors.select_encoder(list(frontiers))
        frontier = frontiers[encoder_key].reset_index(drop=True)
        limit = _select_risk_limit(frontier)
    recommendation = describe_recommendation(frontier, limit)
    render.render_headline(recommendation.headline, recommendation.detail)
    left, right = st.columns([52, 48], gap="medium")
    with right:
        selected_index = _select_frontier_row(frontier, limit)
        render.render_table(frontier_figures.format_comparison_table(frontier, selected_index))
        _render_footer(frontier, is_simulated=study.is_simulated and not is_porto)
    with left:
        if is_porto:
            render.render_table(frontier_figures.format_frontier_table(frontier, selected_index))
            render.render_caption(load_macros("common").porto_label(PORTO_NOTE))
        else:
            setting = get_row_setting(frontier.loc[selected_index])
            _render_defence_map(study, encoder_key, setting, controls)


def _load_study_frontiers(study: Study) -> dict[Pair, pd.DataFrame]:
    frontiers = {key: study.frontier(key) for key in study.encoder_keys}
    return {key: frontier for key, frontier in frontiers.items() if len(frontier)}


def _load_porto_frontiers() -> dict[Pair, pd.DataFrame]:
    groups = load_porto_report().frontier.groupby(["model", "dim"], sort=False)
    return {Pair(model, dim): frontier for (model, dim), frontier in groups}


def _render_missing_frontier_notice(study: Study, frontiers: dict[Pair, pd.DataFrame]) -> None:
    """Render the command that adds a missing frontier, unless the study is the demo with one."""
    missing_keys = [key for key in study.encoder_keys if key not in frontiers]
    is_demo = study.store.directory == demo_folder().resolve()
    if missing_keys and not (is_demo and frontiers):
        macros = load_macros("frontier")
        render.render_caption(macros.missing_frontier_notice(missing_keys[0], bool(frontiers)))


def _select_risk_limit(frontier: pd.DataFrame) -> float:
    """Render a slider that names the metrics that `frontier` bounds, and return a fraction."""
    help_text = "The share of starts, or of ends, that an attacker may place within 200 m"
    if has_risk_bounds(frontier):
        label = "Limit on routes, starts and ends"
        help_text += ", and the share of a route that they may recover."
    else:
        label = "Limit on starts and ends found"
        help_text += ". For these results, the limit does not cover the route recovered."
    percent = st.slider(
        label,
        min_value=1,
        max_value=50,
        value=round(100 * DEFAULT_RISK_LIMIT),
        format="%d%%",
        key="limit",
        bind="query-params",
        width=230,
        help=help_text,
    )
    return percent / 100


def _select_frontier_row(frontier: pd.DataFrame, limit: float) -> int:
    """Render the chart and the list of settings, and return the index selected in either."""
    labels = [frontier_figures.format_setting_label(row) for _, row in frontier.iterrows()]

    def select_clicked_point() -> None:
        for point in st.session_state[_CHART_KEY]["selection"]["points"]:
            st.session_state[_DEFENCE_KEY] = labels[int(np.ravel(point["customdata"])[0])]

    has_recommendation = select_recommended_setting(frontier, limit) is not None
    default_label = _RECOMMENDED_LABEL if has_recommendation else _LOWEST_RISK_LABEL
    chart_container = st.container()
    label = st.selectbox(
        "Defence",
        [default_label, *labels],
        key=_DEFENCE_KEY,
        bind="query-params",
        label_visibility="collapsed",
    )
    if label == default_label:
        selected_index = select_default_row_index(frontier, limit)
    else:
        selected_index = labels.index(label)
    with chart_container:
        render.render_chart(
            frontier_figures.plot_frontier(frontier, limit, selected_index),
            "Risk against usefulness",
            _CHART_HEIGHT_PX,
            key=_CHART_KEY,
            on_select=select_clicked_point,
        )
    return selected_index


def _render_footer(frontier: pd.DataFrame, *, is_simulated: bool) -> None:
    trip_count = format_count(frontier["n"].iloc[0])
    unaware_count = format_count(frontier["unaware_n"].iloc[0])
    kind = "simulated" if is_simulated else "real"
    with render.create_footer_row():
        render.render_caption(
            f"Means over {trip_count} {kind} trips ({unaware_count} if unaware). Click a point."
        )
        render.render_csv_download("frontier", lambda: frontier.assign(simulated=is_simulated))


def _render_defence_map(
    study: Study, encoder_key: Pair, setting: DefenceSetting, controls: DeltaGenerator
) -> None:
    """Render one example trip with its reconstructions, with and without `setting`."""
    container = render.create_map_container("defence")
    visible_layers = selectors.select_visible_layers(
        "legend-defences", _LEGEND_LAYERS, initially_hidden=["unaware"]
    )
    trip_ids = study.targets.trips.ids[:DEFENCE_EXAMPLE_COUNT].tolist()
    trip_id = controls.selectbox(
        selectors.get_trip_label(study), trip_ids, key="example", bind="query-params", width=190
    )
    case = Case(study, encoder_key, trip_ids.index(trip_id))
    canvas = Canvas.from_study(study, visible_layers)
    layers.draw_defence_comparison(canvas, case, setting)
    render.render_map(container, canvas, "One trip, attacked with and without the defence.")
