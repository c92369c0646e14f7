"""The Compare page: two models, dimensions or attacks on one trip."""

from dataclasses import dataclass

import streamlit as st

from trajleak.app.dashboard.components import layers, render, selectors
from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.palette import LAYER_STYLES, get_model_style, sort_models
from trajleak.app.dashboard.components.scoreboard import format_case_scoreboard
from trajleak.app.formatting import format_whole_percent
from trajleak.core.study.analysis.experiments import select_default_dim
from trajleak.core.study.case import Case
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import rank_main_attacks
from trajleak.core.study.study import Study

_PANEL_NAMES = ("left", "right")
_MAP_SIZE_PX = (560, 330)


@dataclass(frozen=True)
class _Panel:
    """One half of the page: an attack on one encoder's embedding of the trip."""

    name: str
    case: Case
    method: str

    def get_labels(self) -> tuple[str, str, str]:
        """Return the labels of the attack, the model and the dimension."""
        encoder_key = self.case.encoder_key
        model_label = get_model_style(encoder_key.model).label
        return LAYER_STYLES[self.method].label, model_label, f"d = {encoder_key.dim}"


def render_page(study: Study) -> None:
    """Render two panels whose maps have the same viewport."""
    trip_controls = render.create_control_row("xsmall")
    headline_container = st.empty()
    columns = st.columns(2, gap="medium")
    encoder_keys = []
    methods = []
    for name, column in zip(_PANEL_NAMES, columns, strict=True):
        with column, st.container(horizontal=True, gap="xsmall"):
            encoder_key = _select_encoder(study, name)
            default_index = _find_default_attack_index(study, encoder_key, name)
            attack = selectors.select_attack(study, encoder_key, f"{name}_attack", default_index)
        if attack is None:
            return
        encoder_keys.append(encoder_key)
        methods.append(attack.method)
    with trip_controls:
        target_index = selectors.select_ranked_trip(study, encoder_keys[0])
    panels = [
        _Panel(name, Case(study, encoder_key, target_index), method)
        for name, encoder_key, method in zip(_PANEL_NAMES, encoder_keys, methods, strict=True)
    ]
    with headline_container:
        render.render_headline(_format_headline(*panels))
    for column, panel in zip(columns, panels, strict=True):
        with column:
            _render_panel(panel, panels)


def _find_default_attack_index(study: Study, encoder_key: Pair, panel_name: str) -> int:
    """Return the strongest attack's index or, on the right, the strongest with a query budget."""
    if panel_name == "left":
        return 0
    return sum(attack.queries is None for attack in rank_main_attacks(study, encoder_key))


def _select_encoder(study: Study, panel_name: str) -> Pair:
    model = st.selectbox(
        "Model",
        sort_models(key.model for key in study.encoder_keys),
        format_func=lambda name: get_model_style(name).label,
        key=f"{panel_name}_model",
        bind="query-params",
        width=160,
    )
    dims = sorted(key.dim for key in study.encoder_keys if key.model == model)
    dim = st.selectbox(
        "Dimension",
        dims,
        index=dims.index(select_default_dim(dims)),
        key=f"{panel_name}_dim",
        bind="query-params",
        width=100,
    )
    return Pair(model, dim)


def _render_panel(panel: _Panel, all_panels: list[_Panel]) -> None:
    canvas = Canvas.from_study(panel.case.study, ["streets", "trip", panel.method], panel.name)
    for other in all_panels:
        canvas.include_in_viewport(other.case.guesses[other.method].xy)
    canvas.add_roads()
    layers.draw_trip(canvas, panel.case)
    layers.draw_reconstruction(canvas, panel.case, panel.method, width_px=6)
    layers.draw_trip_endpoints(canvas, panel.case)
    alt = f"The trip, and the guess of {LAYER_STYLES[panel.method].label}."
    container = render.create_map_container(f"compare-{panel.name}")
    render.render_map(container, canvas, alt, size_px=_MAP_SIZE_PX)
    render.render_table(format_case_scoreboard(panel.case, [panel.method]))


def _format_headline(left: _Panel, right: _Panel) -> str:
    """State both scores, with the labels in which the panels differ, or else the attack's."""
    label_pairs = list(zip(left.get_labels(), right.get_labels(), strict=True))
    differing_pairs = [pair for pair in label_pairs if pair[0] != pair[1]] or label_pairs[:1]
    clauses = []
    for panel, labels in zip((left, right), zip(*differing_pairs, strict=True), strict=True):
        recovered = panel.case.guesses[panel.method].scores["route_recovered"]
        clauses.append(f"{format_whole_percent(recovered)} with {', '.join(labels)}")
    return f"Of this route, the attacker recovers {clauses[0]}, and {clauses[1]}."
