"""The Protect page's Points view: which GPS points of a trip to release, and their exposure."""

from functools import lru_cache

import numpy as np
import streamlit as st

from trajleak.app.dashboard.components import exposure_layers, render, selectors
from trajleak.app.dashboard.components.attackers import get_exposure_attackers
from trajleak.app.dashboard.components.exposure_tables import format_attacker_table
from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.palette import STRATEGY_LABELS
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.pages.protect.points_text import describe_release
from trajleak.app.dashboard.pages.protect.strategy_table import (
    MANUAL_SELECTION,
    format_strategy_table,
)
from trajleak.app.formatting import format_distance
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.review import select_example_trip
from trajleak.core.exposure.strategies import (
    Policy,
    ReleaseResult,
    Strategy,
    assess,
    compare_strategies,
    mark_withheld_points,
)
from trajleak.core.exposure.zones import CELL_SIZE_M, DEFAULT_ENDPOINT_MARGIN_M
from trajleak.core.study.study import Study

_MAP_KEY = "points_deck"
_CLICK_COUNT_KEY = "points_clicks"
_SELECTION_KEY = "points_setting"
_TOGGLED_POINTS_PARAM = "clicked"
_ENDPOINT_MARGIN_OPTIONS_M = (0.0, DEFAULT_ENDPOINT_MARGIN_M, 500.0)
_ENDPOINT_MARGIN_HELP = (
    "Trips start, stop and end where people live and work. No point is released in the zone of "
    f"such a place: its {format_distance(CELL_SIZE_M)} square of a fixed grid, plus this margin. "
    "A circle would give its centre away, but every address in a square has the same zone."
)
_LEGEND_LAYERS = ("trip", "roads", "gp", "lines", "ends", "streets")
_POINT_LAYERS = ("released", "hidden")
_MAP_SIZE_PX = (660, 395)


def render_page(study: Study) -> None:
    """Render the controls, the map whose points are clickable, and the two tables."""
    controls = render.create_control_row()
    headline_container = st.empty()
    with headline_container:
        attackers = get_exposure_attackers(study)
    with controls:
        target_index, policy = _select_trip_and_policy(study, attackers)
    cap = policy.max_rate
    margin_m = policy.endpoint_margin_m
    trip, strategy_releases = _compare_strategies(study, target_index, attackers, cap, margin_m)

    releases: dict[str, ReleaseResult] = dict(strategy_releases.items())
    selected_name: str = policy.strategy
    toggled_indices = _read_toggled_points(study, target_index, policy, len(trip))
    if toggled_indices:
        indices = np.setxor1d(releases[selected_name].indices, toggled_indices)
        selected_name = MANUAL_SELECTION
        releases[selected_name] = assess(trip, indices)
    release = releases[selected_name]

    headline, explanation = describe_release(trip, policy, release, is_manual=bool(toggled_indices))
    with headline_container:
        render.render_headline(headline, load_macros("exposure").click_hint(explanation))
    left, right = st.columns([58, 42], gap="medium")
    with left:
        _render_release_map(study, trip, release, margin_m, alt=headline)
    with right:
        is_withheld = mark_withheld_points(trip, margin_m)
        render.render_table(format_attacker_table(release, cap))
        render.render_table(
            format_strategy_table(releases, selected_name, cap, trip.times_s, is_withheld)
        )
        if toggled_indices:
            st.button("Undo your clicks", on_click=_clear_toggled_points)


def _select_trip_and_policy(study: Study, attackers: Attackers) -> tuple[int, Policy]:
    """Render the controls, and return the target's index and the policy."""
    with render.create_control_row("xsmall", "content"):
        target_index = selectors.select_trip(
            study, lambda: select_example_trip(study.targets.trips, attackers)
        )
    strategy = st.segmented_control(
        "Strategy",
        list(STRATEGY_LABELS),
        default=Policy.strategy,
        format_func=STRATEGY_LABELS.__getitem__,
        required=True,
        wrap=True,
        key="strategy",
        bind="query-params",
        help="How the points are chosen. The first is trajleak's own, and its default.",
    )
    margin_m = st.segmented_control(
        "Withhold near the ends",
        _ENDPOINT_MARGIN_OPTIONS_M,
        default=DEFAULT_ENDPOINT_MARGIN_M,
        format_func=lambda margin_m: format_distance(margin_m) if margin_m else "No",
        required=True,
        key="ends",
        bind="query-params",
        help=_ENDPOINT_MARGIN_HELP,
    )
    cap = selectors.select_exposure_cap()
    return target_index, Policy(max_rate=cap, strategy=strategy, endpoint_margin_m=margin_m)


@lru_cache(maxsize=32)
def _compare_strategies(
    study: Study, target_index: int, attackers: Attackers, cap: float, margin_m: float
) -> tuple[AttackedTrip, dict[Strategy, ReleaseResult]]:
    """Run every strategy. The cache leaves a click on the map only its own points to score."""
    trips = study.targets.trips
    trip = AttackedTrip(trips.lines[target_index], trips.times_of(target_index), attackers)
    rng = np.random.default_rng(target_index)
    return trip, compare_strategies(trip, cap, rng, endpoint_margin_m=margin_m)


def _render_release_map(
    study: Study, trip: AttackedTrip, release: ReleaseResult, margin_m: float, *, alt: str
) -> None:
    container = render.create_map_container("points")
    visible_layers = selectors.select_visible_layers("legend_points", _LEGEND_LAYERS)
    canvas = Canvas.from_study(study, [*visible_layers, *_POINT_LAYERS])
    canvas.clickable_layers = _POINT_LAYERS
    canvas.click_count = st.session_state.get(_CLICK_COUNT_KEY, 0)
    exposure_layers.draw_endpoint_zones(canvas, trip, margin_m)
    canvas.add_roads()
    exposure_layers.draw_point_release(canvas, trip, release.indices)
    render.render_map(
        container, canvas, alt, size_px=_MAP_SIZE_PX, key=_MAP_KEY, on_select=_toggle_clicked_points
    )


def _read_toggled_points(
    study: Study, target_index: int, policy: Policy, point_count: int
) -> list[int]:
    """Return the indices of the clicked points. A change of study, trip or policy clears them."""
    selection = (study.store.directory, target_index, policy)
    if st.session_state.get(_SELECTION_KEY, selection) != selection:
        _clear_toggled_points()
    st.session_state[_SELECTION_KEY] = selection
    return selectors.read_int_query_param(_TOGGLED_POINTS_PARAM, point_count)


def _clear_toggled_points() -> None:
    selectors.write_int_query_param(_TOGGLED_POINTS_PARAM, [])


def _toggle_clicked_points() -> None:
    """Toggle the release of every point that the clicked marker represents."""
    marker = selectors.consume_map_click(_MAP_KEY, _CLICK_COUNT_KEY)
    if marker is not None:
        toggled_indices = set(selectors.read_int_query_param(_TOGGLED_POINTS_PARAM))
        toggled_indices ^= set(marker["points"])
        selectors.write_int_query_param(_TOGGLED_POINTS_PARAM, sorted(toggled_indices))
