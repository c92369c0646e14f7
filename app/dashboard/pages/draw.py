"""The Draw page: a trip through waypoints that the visitor clicks, embedded and attacked live."""

from functools import lru_cache

import numpy as np
import streamlit as st

from trajleak.app.dashboard.components import render, selectors, text
from trajleak.app.dashboard.components.embedding_grid import format_embedding_grid
from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.palette import LAYER_STYLES, format_legend_html, sort_models
from trajleak.app.dashboard.components.scoreboard import format_scoreboard
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.server.cache import cache_with_lock
from trajleak.app.flags import translate_to_flags
from trajleak.core.errors import InputError
from trajleak.core.study.analysis.experiments import select_default_dim
from trajleak.core.study.case import Case
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import rank_main_attacks
from trajleak.core.study.study import Study
from trajleak.core.utils.imports import is_plugin_reference
lazy from trajleak.core.study.live import LiveAttacker, LiveAttackResult
lazy from trajleak.models.catalogue import family

MAX_WAYPOINTS = 12
_WAYPOINTS_PARAM = "stops"
_MAP_KEY = "draw_deck"
_CLICK_COUNT_KEY = "draw_clicks"
_MACROS = load_macros("draw")


def list_runnable_encoders(study: Study) -> list[Pair]:
    """Return the built-in encoders that have weights for an attack with unlimited queries.

    Plugin encoders are excluded, because a page never imports user code.
    """
    return [
        encoder_key
        for encoder_key in study.encoder_keys
        if not is_plugin_reference(encoder_key.model)
        and any(
            attack.queries is None and study.has_weights(encoder_key, attack)
            for attack in rank_main_attacks(study, encoder_key)
        )
    ]


@lru_cache(maxsize=8)
def _load_live_attacker(study: Study, encoder_key: Pair) -> LiveAttacker:
    return LiveAttacker(study, encoder_key, family(encoder_key.model))


@cache_with_lock(64)
def _attack_waypoints(study: Study, encoder_key: Pair, nodes: tuple[int, ...]) -> LiveAttackResult:
    return _load_live_attacker(study, encoder_key).play(nodes)


def warm_caches(study: Study) -> None:
    """Load each model at its default dimension and attack one trip, before a visitor does."""
    encoder_keys = list_runnable_encoders(study)
    waypoints = _sample_waypoints(study, np.random.default_rng(0)) if encoder_keys else []
    for model in sort_models(key.model for key in encoder_keys):
        _attack_waypoints(study, _get_default_encoder(encoder_keys, model), tuple(waypoints))


def _get_default_encoder(encoder_keys: list[Pair], model: str) -> Pair:
    return Pair(model, select_default_dim([key.dim for key in encoder_keys if key.model == model]))


def _sample_waypoints(study: Study, rng: np.random.Generator) -> list[int]:
    nodes = np.flatnonzero(study.roads.largest_component_mask)
    return rng.choice(nodes, 2, replace=False).tolist()


def render_page(study: Study) -> None:
    """Render the clickable map, and the attack on the trip through the URL's waypoints."""
    runnable_keys = list_runnable_encoders(study)
    if not runnable_keys:
        st.info(
            "Drawing needs one of trajleak's encoders, and an attack on it. Add them by running "
            "this study's `trajleak build` again with `--models t2vec --methods route-search`."
        )
        return
    waypoints = selectors.read_int_query_param(_WAYPOINTS_PARAM, study.roads.n_nodes)
    waypoints = waypoints[:MAX_WAYPOINTS]
    encoder_key = _render_controls(study, runnable_keys, waypoints)
    subtitle = "The quickest way through your stops is driven, with simulated GPS."
    if encoder_key not in runnable_keys:
        requested_dim = encoder_key.dim
        encoder_key = _get_default_encoder(runnable_keys, encoder_key.model)
        subtitle = _MACROS.dimension_notice(encoder_key.dim, requested_dim)
    method = rank_main_attacks(study, encoder_key)[0].method

    headline_container = st.empty()
    left, right = st.columns([61, 39], gap="medium")
    canvas = _create_canvas(study, method)
    with left:
        map_container = render.create_map_container("draw")
        trip_style = LAYER_STYLES["stops"]._replace(label="Your trip")
        st.html(format_legend_html([trip_style, LAYER_STYLES[method]]))
    with right:
        headline = _render_attack_result(study, encoder_key, method, waypoints, canvas)
    waypoints_xy = study.roads.node_xy[waypoints]
    labels = [str(index + 1) for index in range(len(waypoints))]
    canvas.add_markers("stops", waypoints_xy, [f"Stop {label}" for label in labels], radius_px=11)
    canvas.add_labels("stops", waypoints_xy, labels, on_markers=True)
    with headline_container:
        render.render_headline(headline, subtitle)
    render.render_map(
        map_container, canvas, headline, key=_MAP_KEY, on_select=_add_clicked_waypoint
    )


def _create_canvas(study: Study, method: str) -> Canvas:
    canvas = Canvas(
        study.roads.projection,
        visible_layers=["streets", "junctions", "stops", "trip", method],
        clickable_layers=["junctions"],
        click_count=st.session_state.get(_CLICK_COUNT_KEY, 0),
        is_simulated=True,
    )
    canvas.include_in_viewport(np.quantile(study.roads.node_xy, [0.05, 0.95], axis=0))
    canvas.add_roads()
    canvas.add_junction_targets()
    return canvas


def _render_controls(study: Study, runnable_keys: list[Pair], waypoints: list[int]) -> Pair:
    """Render the controls and return the selected encoder, whose dimension may not be runnable."""
    models = {key.model for key in runnable_keys}
    waypoints_by_button = {
        "Undo": waypoints[:-1],
        "Clear": [],
        "Random trip": _sample_waypoints(study, np.random.default_rng()),
    }
    with render.create_control_row():
        encoder_key = selectors.select_encoder(
            [key for key in study.encoder_keys if key.model in models]
        )
        with st.container(horizontal=True, gap="xsmall", width="content"):
            for label, new_waypoints in waypoints_by_button.items():
                st.button(
                    label,
                    on_click=selectors.write_int_query_param,
                    args=(_WAYPOINTS_PARAM, new_waypoints),
                    disabled=new_waypoints == waypoints,
                )
    return encoder_key


def _render_attack_result(
    study: Study, encoder_key: Pair, method: str, waypoints: list[int], canvas: Canvas
) -> str:
    """Attack the trip through `waypoints`, if there are two or more, and return the headline."""
    if len(waypoints) < 2:
        st.html(_MACROS.instructions(encoder_key.dim))
        return f"Click the map where your trip {'ends' if waypoints else 'starts'}."
    try:
        with st.spinner("Starting the attacker. This is slow only once."):
            result = _attack_waypoints(study, encoder_key, tuple(waypoints))
    except InputError as error:
        return translate_to_flags(str(error))
    canvas.add_line("trip", result.xy, "Your trip, with simulated GPS", width_px=11)
    if len(result.reconstruction_xy):
        canvas.add_line(method, result.reconstruction_xy, "The attacker's guess", width_px=5)
    knowledge = text.describe_attacker_knowledge(Case(study, encoder_key, 0), method)
    render.render_table(format_scoreboard({knowledge: {method: result.scores}}))
    render.render_caption("All that it saw of your trip was this embedding:")
    st.html(format_embedding_grid(result.vector, "small"))
    if len(waypoints) == MAX_WAYPOINTS:
        render.render_caption(f"A trip has at most {MAX_WAYPOINTS} stops.")
    return text.describe_reconstruction(result.scores, encoder_key.dim)


def _add_clicked_waypoint() -> None:
    waypoints = selectors.read_int_query_param(_WAYPOINTS_PARAM)
    junction = selectors.consume_map_click(_MAP_KEY, _CLICK_COUNT_KEY)
    if junction is not None:
        waypoints.append(junction["node"])
        selectors.write_int_query_param(_WAYPOINTS_PARAM, waypoints[:MAX_WAYPOINTS])
