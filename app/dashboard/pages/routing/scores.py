"""The Routing page's protocol comparisons: the bundled sweeps, and small live simulations."""

from collections.abc import Callable
from functools import lru_cache

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from trajleak.app.dashboard.components import render
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.pages.routing import charts, text
from trajleak.app.dashboard.server.cache import cache_with_lock
from trajleak.app.formatting import format_whole_percent
from trajleak.core.routing import sweeps
from trajleak.core.routing.scenario import Settings
from trajleak.core.routing.simulation import compare
from trajleak.core.study.study import Study

_SKIP_PROBABILITY_LABELS = {
    0.0: "Never",
    sweeps.SKIP_PROBABILITY: f"{format_whole_percent(sweeps.SKIP_PROBABILITY)} of the time",
}
_SKIP_HELP = (
    "The paper's condition: each node keeps each GPS position to itself with this probability, "
    "in every protocol that uses positions."
)
_PROTOCOLS_HELP = """
- **MoRPTE** predicts positions from the few that nodes give out under a cap.
- **SOGR-HR** asks its neighbours for a next hop when it needs one. It extends their last two
  positions in a line, or uses only the last.
- **GPSR** has every node announce its position every 1.5 s.
- **AODV** uses no positions, and floods the network to find each route.
"""
_RANDOM_WAYPOINTS = "random waypoints"
_LIVE_FLOW_COUNT = 10
_LIVE_DURATION_S = 60
_CHART_HEIGHT_PX = 470
_MACROS = load_macros("routing")

_load_sweeps_cached = lru_cache(maxsize=1)(sweeps.load_bundled_sweeps)


def render_speed_sweep(_study: Study) -> None:
    """Render every protocol's metrics by the nodes' maximum speed."""
    rows = _select_sweep_rows(sweeps.summarize_by_speed)
    render.render_headline(text.describe_max_speed_results(rows))
    _render_metric_panels(charts.plot_speed_sweep(rows), "maximum speed")
    _render_sweep_footnote(rows, has_fixed_speed=False)


def render_cap_sweep(_study: Study) -> None:
    """Render MoRPTE's metrics by its exposure cap."""
    rows = _select_sweep_rows(sweeps.summarize_by_cap)
    render.render_headline(text.describe_cap_cost(rows, sweeps.SPEED_SWEEP_CAP))
    _render_metric_panels(charts.plot_cap_sweep(rows), "MoRPTE's cap")
    _render_sweep_footnote(rows, has_fixed_speed=True)


def _select_sweep_rows(summarize: Callable[[pd.DataFrame, float], pd.DataFrame]) -> pd.DataFrame:
    """Render a sweep's controls, and summarize the runs with the selected skip probability."""
    with render.create_control_row("small"):
        skip_probability = st.segmented_control(
            "Nodes skip advertisements",
            list(_SKIP_PROBABILITY_LABELS),
            default=0.0,
            format_func=_SKIP_PROBABILITY_LABELS.__getitem__,
            required=True,
            key="skip",
            persist_state="session",
            bind="query-params",
            help=_SKIP_HELP,
        )
        st.space("stretch")
        st.popover("The protocols").markdown(_PROTOCOLS_HELP)
        render.render_csv_download("sweeps", _load_sweeps_cached)
    return summarize(_load_sweeps_cached(), skip_probability or 0.0)


def _render_sweep_footnote(rows: pd.DataFrame, *, has_fixed_speed: bool) -> None:
    seed_count = rows["n_seeds"].min()
    footnote = _MACROS.sweep_footnote(sweeps.DEFAULT_SETTINGS, seed_count, has_fixed_speed)
    render.render_caption(footnote)


@cache_with_lock(16)
def _simulate_protocols(settings: Settings, study: Study | None) -> pd.DataFrame:
    """Run every protocol, with nodes on the study's trips or, if None, on random waypoints."""
    if study is None:
        scenario = settings.on_field()
    else:
        scenario = settings.make_trip_scenario(study.targets.trips, study.kernel())
    return compare(scenario)


def render_live_simulation(study: Study) -> None:
    """Render a form for a small network, and every protocol's metrics on it."""
    with (
        st.form("network", border=False),
        st.container(horizontal=True, vertical_alignment="center", gap="medium"),
    ):
        movement = st.radio(
            "Nodes follow",
            [_RANDOM_WAYPOINTS, f"{study.data_origin} trips"],
            format_func=str.capitalize,
            key="follow",
            bind="query-params",
        )
        settings = _select_settings()
        st.form_submit_button("Run", type="primary")
    follows_trips = movement != _RANDOM_WAYPOINTS
    with st.spinner("Simulating five protocols…"):
        table = _simulate_protocols(settings, study if follows_trips else None)
    render.render_headline(text.describe_single_run(table, settings.max_rate))
    _render_metric_panels(charts.plot_protocol_bars(table), "protocol")
    with render.create_footer_row():
        range_m = table["range_m"].iloc[0]
        render.render_caption(_MACROS.live_footnote(settings, movement, follows_trips, range_m))
        render.render_csv_download("routing", lambda: table.assign(movement=movement))


def _select_settings() -> Settings:
    node_count = st.slider(
        "Nodes", min_value=20, max_value=200, value=100, step=10, key="nodes", bind="query-params"
    )
    max_speed_m_s = st.slider(
        "Maximum speed",
        min_value=0,
        max_value=50,
        value=20,
        format="%d m/s",
        help="Trips keep their own.",
        key="speed",
        bind="query-params",
    )
    max_rate = _select_fraction("MoRPTE's cap", 50, key="morpte_cap", help_text=text.CAP_HELP)
    skip_probability = _select_fraction(
        "Advertisements skipped", 0, key="skipped", help_text=_SKIP_HELP
    )
    seed = st.number_input(
        "Seed", min_value=0, max_value=9999, width=80, key="seed", bind="query-params"
    )
    return Settings(
        n_nodes=node_count,
        seconds=_LIVE_DURATION_S,
        n_flows=_LIVE_FLOW_COUNT,
        max_speed_m_s=max_speed_m_s,
        max_rate=max_rate,
        skip_probability=skip_probability,
        seed=seed,
    )


def _select_fraction(label: str, default_percent: int, *, key: str, help_text: str) -> float:
    percent = st.slider(
        label,
        min_value=0,
        max_value=100,
        value=default_percent,
        step=5,
        format="%d%%",
        help=help_text,
        key=key,
        bind="query-params",
    )
    return percent / 100


def _render_metric_panels(figure: go.Figure, x_description: str) -> None:
    alt = f"Delivery, control overhead, forwards and exposure, by {x_description}"
    render.render_panel_chart(figure, alt, _CHART_HEIGHT_PX)
