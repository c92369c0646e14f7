"""The builder of each scene of the story. The scenes' text is in ``templates/story.html``.

Every number comes from the study or from the bundled Porto results.
"""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st
from markupsafe import Markup

from trajleak.app.dashboard.components import layers
from trajleak.app.dashboard.components.embedding_grid import format_embedding_grid
from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.palette import (
    LAYER_STYLES,
    MODEL_STYLES,
    LegendStyle,
    format_legend_html,
    get_model_style,
)
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.components.text import PORTO_NOTE, describe_auxiliary_trips
from trajleak.app.formatting import format_distance
from trajleak.core.attacks.registry import LIMITED_QUERY_BUDGET
from trajleak.core.defences.frontier import (
    compute_endpoint_risk,
    get_row_setting,
    has_risk_bounds,
    select_default_row_index,
)
from trajleak.core.defences.registry import DEFAULT_RISK_LIMIT
from trajleak.core.evaluation.metrics import ENDPOINT_METRICS, ENDPOINT_RADIUS_M
from trajleak.core.study.analysis.bundled_results import get_porto_result, load_porto_report
from trajleak.core.study.analysis.experiments import DEFAULT_EMBEDDING_DIM
from trajleak.core.study.analysis.story import Story
from trajleak.core.study.case import Case
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import FEW_SHOT, ROUTE_SEARCH

_CHOICE_COLOURS = {"A": "#0072b2", "B": "#e69f00", "C": "#009988", "D": "#aa4499"}
_RECONSTRUCTION_LABEL = "The attacker's guess"
_MACROS = load_macros("story")


@dataclass(frozen=True)
class Scene:
    """One step's content.

    Attributes
    ----------
    body
        The paragraphs of the left column.
    figure
        The right column's HTML: the legend under `canvas`, or a chart if there is no canvas.
    """

    title: str
    body: Markup
    figure: Markup
    canvas: Canvas | None = None


def _create_canvas(case: Case, *extra_layers: str) -> Canvas:
    canvas = Canvas.from_study(case.study, ["streets", "trip", *extra_layers])
    canvas.add_roads()
    return canvas


def _format_trip_legend(case: Case, *extra_styles: LegendStyle) -> Markup:
    label = "The simulated trip" if case.study.is_simulated else "The true trip"
    return format_legend_html([LegendStyle(label, LAYER_STYLES["trip"].colour), *extra_styles])


def _get_reconstruction_style(attack: AttackKey) -> LegendStyle:
    return LegendStyle(_RECONSTRUCTION_LABEL, LAYER_STYLES[attack.method].colour)


def _format_case_embedding(case: Case, css_class: str = "") -> Markup:
    embeddings = case.study.get_embeddings(case.encoder_key)
    return format_embedding_grid(embeddings[case.target_index], css_class)


def _draw_animated_reconstruction(canvas: Canvas, story: Story, *, is_revealed: bool) -> None:
    """Draw the quiz trip's reconstruction. It animates only if the previous scene had it hidden."""
    method = story.unlimited_query_attack.method
    xy = story.quiz_case.guesses[method].xy
    if len(xy):
        canvas.add_animated_line(method, xy, _RECONSTRUCTION_LABEL, 6, is_revealed=is_revealed)


def _build_trip_scene(story: Story) -> Scene:
    case = story.example_case
    canvas = _create_canvas(case, "released")
    layers.draw_trip(canvas, case)
    tooltips = [f"GPS point {index + 1}" for index in range(len(case.xy))]
    canvas.add_markers("released", case.xy, tooltips, radius_px=5)
    layers.draw_trip_endpoints(canvas, case)
    body = _MACROS.trip_text(
        is_simulated=case.study.is_simulated,
        length_m=case.study.targets.trips.lines.lengths_m[case.target_index],
        point_count=len(case.xy),
    )
    legend = _format_trip_legend(case, LegendStyle("GPS points", LAYER_STYLES["released"].colour))
    return Scene("Here is a trip.", body, legend, canvas)


def _build_embedding_scene(story: Story) -> Scene:
    case = story.example_case
    body = _MACROS.embedding_text(get_model_style(case.encoder_key.model).label)
    return Scene(f"It becomes {case.encoder_key.dim} numbers.", body, _format_case_embedding(case))


def _build_quiz_scene(story: Story) -> Scene:
    case = story.quiz_case
    choices = list(_CHOICE_COLOURS)
    correct_answer = choices[story.choice_indices.tolist().index(case.target_index)]
    st.html(_format_case_embedding(case, "small"))
    with st.container(horizontal=True, vertical_alignment="center"):
        answer = st.segmented_control(
            "Your answer", choices, key="answer", bind="query-params", label_visibility="collapsed"
        )
        if answer:
            st.html(_MACROS.quiz_verdict(answer, correct_answer), width="content")
    routes = case.study.targets.trips.lines.take(story.choice_indices)
    route_labels = [f"Route {choice}" for choice in choices]
    colours = list(_CHOICE_COLOURS.values())
    midpoints_xy = routes.resample_evenly(3).xy[1::3]
    canvas = _create_canvas(case, "choices", story.unlimited_query_attack.method)
    canvas.include_in_viewport(routes.xy)
    canvas.add_lines("choices", routes, route_labels, width_px=8, colours=colours)
    canvas.add_labels("choices", midpoints_xy, choices)
    _draw_animated_reconstruction(canvas, story, is_revealed=False)
    legend = format_legend_html(map(LegendStyle, route_labels, colours, strict=True))
    body = _MACROS.quiz_text(is_answered=bool(answer))
    return Scene("Which route do these hide?", body, legend, canvas)


def _build_attack_scene(story: Story) -> Scene:
    case = story.quiz_case
    attack = story.unlimited_query_attack
    reconstruction = case.guesses[attack.method]
    canvas = _create_canvas(case, attack.method)
    layers.draw_trip(canvas, case)
    canvas.include_in_viewport(reconstruction.xy)
    _draw_animated_reconstruction(canvas, story, is_revealed=True)
    layers.draw_trip_endpoints(canvas, case)
    scores = case.study.scores(case.encoder_key, attack)
    record = case.study.get_record(case.encoder_key, attack)
    body = _MACROS.attack_text(
        auxiliary_trips=describe_auxiliary_trips(case.study, record),
        queries_per_target=attack == ROUTE_SEARCH,
        recovered=reconstruction.scores["route_recovered"],
        mean_recovered=scores["route_recovered"].mean(),
        trip_count=len(scores),
    )
    legend = _format_trip_legend(case, _get_reconstruction_style(attack))
    return Scene("Watch the attacker draw it.", body, legend, canvas)


def _build_limited_query_scene(story: Story) -> Scene:
    case = story.quiz_case
    attack = story.limited_query_attack
    if attack is None:
        canvas = _create_canvas(case)
        layers.draw_trip(canvas, case)
        body = _MACROS.limited_query_text(LIMITED_QUERY_BUDGET)
        legend = _format_trip_legend(case)
    else:
        canvas = _create_canvas(case, attack.method)
        layers.draw_trip(canvas, case)
        layers.draw_reconstruction(canvas, case, attack.method, width_px=6)
        body = _MACROS.limited_query_text(
            LIMITED_QUERY_BUDGET,
            recovered=case.guesses[attack.method].scores["route_recovered"],
            mean_recovered=case.study.scores(case.encoder_key, attack)["route_recovered"].mean(),
            blind_recovered=case.study.blind_scores["route_recovered"].mean(),
        )
        legend = _format_trip_legend(case, _get_reconstruction_style(attack))
    layers.draw_trip_endpoints(canvas, case)
    return Scene(f"What can {LIMITED_QUERY_BUDGET} queries do?", body, legend, canvas)


def _build_endpoint_scene(story: Story) -> Scene:
    case = story.quiz_case
    attack = story.unlimited_query_attack
    reconstruction = case.guesses[attack.method]
    radius_label = f"Within {format_distance(ENDPOINT_RADIUS_M)}"
    canvas = Canvas.from_study(case.study, ["endpoint_radius", "streets", "trip", attack.method])
    layers.draw_endpoint_discs(canvas, case.xy, ENDPOINT_RADIUS_M, radius_label)
    canvas.add_roads()
    layers.draw_trip(canvas, case)
    layers.draw_trip_endpoints(canvas, case)
    if len(reconstruction.xy):
        layers.draw_predicted_endpoints(canvas, case, attack.method, reconstruction.xy[[0, -1]])
    metrics = list(ENDPOINT_METRICS)
    body = _MACROS.endpoint_text(
        scores=reconstruction.scores,
        hit_rates=case.study.scores(case.encoder_key, attack)[metrics].mean().tolist(),
        blind_hit_rates=case.study.blind_scores[metrics].mean().tolist(),
        radius_m=ENDPOINT_RADIUS_M,
    )
    radius_style = LAYER_STYLES["endpoint_radius"]._replace(label=radius_label)
    legend = _format_trip_legend(case, _get_reconstruction_style(attack), radius_style)
    return Scene("The ends are where people live.", body, legend, canvas)


def _build_defence_scene(story: Story) -> Scene:
    case = story.quiz_case
    title = "What helps has a cost."
    frontier = case.study.frontier(case.encoder_key)
    is_porto = len(frontier) <= 1
    if is_porto:
        frontier = load_porto_report().frontier.query("model == 't2vec'").reset_index(drop=True)
    labels = [get_row_setting(row).phrase.capitalize() for _, row in frontier.iterrows()]
    label = st.selectbox(
        "Defence",
        labels,
        index=select_default_row_index(frontier, DEFAULT_RISK_LIMIT),
        key="remedy",
        bind="query-params",
        label_visibility="collapsed",
    )
    # Row 0 of a frontier has no defence.
    compared_rows = frontier.loc[[0, labels.index(label)]]
    defended_row = compared_rows.iloc[1]
    risks = compute_endpoint_risk(compared_rows)
    bar_groups = {
        "Route recovered": compared_rows["route_recovered"],
        "Starts or ends found": risks,
        "Still useful: similar trips found": compared_rows["recall"],
    }
    styles = [LAYER_STYLES["undefended"], LAYER_STYLES["defended"]]
    bar_legend = format_legend_html(styles)
    body = _MACROS.defence_text(
        is_porto,
        has_queries=has_risk_bounds(compared_rows.iloc[1:]),
        risk=risks.iloc[1],
        usefulness=defended_row["recall"],
    )
    if is_porto:
        chart = _MACROS.bar_chart(bar_groups, styles, "large")
        return Scene(title, body, chart + bar_legend + _MACROS.porto_note(PORTO_NOTE))
    st.html(_MACROS.bar_chart(bar_groups, styles) + bar_legend)
    canvas = Canvas.from_study(case.study, ["streets", "trip", "undefended", "defended"])
    layers.draw_defence_comparison(canvas, case, get_row_setting(defended_row))
    return Scene(title, body, _format_trip_legend(case, *styles) + _MACROS.endpoint_note(), canvas)


def _build_porto_scene(_story: Story) -> Scene:
    unlimited_results = []
    bar_groups = {}
    for model, style in MODEL_STYLES.items():
        encoder_key = Pair(model, DEFAULT_EMBEDDING_DIM)
        unlimited = get_porto_result(encoder_key, ROUTE_SEARCH)
        limited = get_porto_result(encoder_key, FEW_SHOT)
        unlimited_results.append(unlimited)
        bar_groups[style.label] = [unlimited["route_recovered"], limited["route_recovered"]]
    blind = load_porto_report().results.query("method == 'blind'").iloc[0]
    _, end_metric = ENDPOINT_METRICS
    body = _MACROS.porto_text(
        trip_count=blind["n"],
        recovered=[result["route_recovered"] for result in unlimited_results],
        end_hit_rates=[result[end_metric] for result in unlimited_results],
        radius_m=ENDPOINT_RADIUS_M,
    )
    styles = [
        LegendStyle("Unlimited queries", LAYER_STYLES[ROUTE_SEARCH.method].colour),
        LegendStyle(f"{LIMITED_QUERY_BUDGET} queries", LAYER_STYLES[FEW_SHOT.method].colour),
    ]
    figure = _MACROS.porto_figure(
        legend=format_legend_html(styles),
        chart=_MACROS.bar_chart(bar_groups, styles, "large"),
        blind_recovered=blind["route_recovered"],
        credit=PORTO_NOTE,
    )
    return Scene("Real trips leak too.", body, figure)


SCENE_BUILDERS: list[Callable[[Story], Scene]] = [
    _build_trip_scene,
    _build_embedding_scene,
    _build_quiz_scene,
    _build_attack_scene,
    _build_limited_query_scene,
    _build_endpoint_scene,
    _build_defence_scene,
    _build_porto_scene,
]
