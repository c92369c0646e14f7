"""The Benchmark page's two main sections: the paper's Tables 2 and 3."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from trajleak.app.dashboard.components.palette import METHOD_LABELS, get_model_style, sort_models
from trajleak.app.dashboard.components.render import render_caption, render_chart, render_table
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.pages.benchmark.figures import plot_error_distribution
from trajleak.app.dashboard.pages.benchmark.tables import format_scores_table
from trajleak.app.dashboard.pages.benchmark.view import (
    CHART_HEIGHT_PX,
    BenchmarkView,
    filter_by_max_part_count,
    render_footer,
    render_missing_results,
)
from trajleak.app.formatting import format_count
from trajleak.core.attacks.divisions import MAX_PART_COUNT
from trajleak.core.attacks.registry import LIMITED_QUERY_BUDGET
from trajleak.core.study.analysis.bundled_results import load_published_results
from trajleak.core.study.analysis.experiments import DEFAULT_EMBEDDING_DIM
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import ARA1, ARA2
from trajleak.core.utils.imports import is_plugin_reference

_PAPER_NOTE = "The paper's rows differ from ours in data and in scoring, so they are only a guide."
_ALL_PUBLISHED_ROWS_KEY = "whole_paper"


def render_unlimited_query_section(view: BenchmarkView) -> None:
    """Render the scores of the attacks with unlimited queries."""
    caption = (
        "The paper's Table 2. Nearest looks up the attacker's most similar trip. The floor is each "
        "trip's own matched route. Under each model stands its usefulness."
    )
    if (view.get_attack_rows(None)["method"] == "eia").any():
        caption += " * Over cells, not junctions."
    _render_scores_section(
        view,
        main_attack=ARA1,
        methods=("route-search", "ara1", "mlc", "eia", "ridge", "nearest"),
        metrics=("precision", "recall", "f1", "hd_m", "nhd", "fd_m", "nfd", "route_recovered"),
        caption=caption,
    )


def render_limited_query_section(view: BenchmarkView) -> None:
    """Render the scores of the attacks with `LIMITED_QUERY_BUDGET` queries."""
    caption = (
        f"The paper's Table 3. The attacker has {LIMITED_QUERY_BUDGET} trips and their embeddings"
    )
    ara2_rows = view.get_attack_rows(LIMITED_QUERY_BUDGET).query("method == 'ara2'")
    draw_counts = ara2_rows["draws"].tolist()
    if draw_counts and draw_counts[0] > 1:
        caption += f", averaged over {format_count(draw_counts[0])} draws of them"
    _render_scores_section(
        view,
        main_attack=ARA2,
        methods=("few-shot", "ara2", "nearest"),
        metrics=("hd_m", "nhd", "fd_m", "nfd", "pd_m", "npd", "route_recovered"),
        caption=f"{caption}.",
    )


def _render_scores_section(
    view: BenchmarkView,
    *,
    main_attack: AttackKey,
    methods: Sequence[str],
    metrics: Sequence[str],
    caption: str,
) -> None:
    """Render a table of `methods` and any plugins, beside `main_attack`'s error distribution."""
    rows = view.get_attack_rows(main_attack.queries)
    methods = [*methods, *sorted(set(filter(is_plugin_reference, rows["method"])))]
    rows = rows[rows["method"].isin(methods)]
    if rows.empty:
        render_missing_results(
            "results for this attacker at this dimension", f"build --methods {main_attack.method}"
        )
        return
    rows = rows.sort_values("method", key=lambda names: names.map(methods.index), kind="stable")
    table_rows = rows
    has_published_rows = view.study is None and view.dim == DEFAULT_EMBEDDING_DIM
    if has_published_rows:
        table_rows = pd.concat([rows, _get_published_rows(main_attack, methods)])
        caption = f"{caption} {_PAPER_NOTE}"
    left, right = st.columns([66, 34], gap="medium")
    with left:
        render_table(format_scores_table(table_rows, view.reference_rows, metrics))
    with right:
        main_rows = rows[rows["method"] == main_attack.method]
        if not main_rows.empty:
            _render_error_distribution(view, main_attack, filter_by_max_part_count(main_rows))
        if has_published_rows:
            st.toggle(
                "Show all of the paper's rows", key=_ALL_PUBLISHED_ROWS_KEY, bind="query-params"
            )
        render_footer(view, caption, results=view.report.results)


def _get_published_rows(main_attack: AttackKey, methods: Sequence[str]) -> pd.DataFrame:
    """Return the paper's rows: by default, only each model's best row of `main_attack`."""
    rows = load_published_results()
    # The toggle is rendered after the table, so on the first run its value is only in the URL.
    url_value = st.query_params.get(_ALL_PUBLISHED_ROWS_KEY)
    if not st.session_state.get(_ALL_PUBLISHED_ROWS_KEY, url_value):
        rows = rows[rows["method"] == main_attack.method]
        rows = rows.sort_values("hd_m").drop_duplicates("model")
    return rows[rows["method"].isin(methods)].assign(published=True)


def _render_error_distribution(view: BenchmarkView, attack: AttackKey, rows: pd.DataFrame) -> None:
    """Render the box plots of `rows`, one for each model. A click on a trip opens Explore."""
    study = view.study
    models = sort_models(rows["model"])
    sorted_rows = rows.set_index("model").loc[models].reset_index()
    blind_row = view.reference_rows[:1]
    errors_m = {}
    if study is not None:
        for model in models:
            errors_m[model] = study.scores(Pair(model, view.dim), attack)["hd_m"].to_numpy()
    chart_state = render_chart(
        plot_error_distribution(pd.concat([sorted_rows, blind_row]), errors_m),
        "The spread of errors",
        CHART_HEIGHT_PX - 90,
        key=f"spread-{attack.method}-{view.dim}-{study is None}",
    )
    attack_label = METHOD_LABELS[attack.method]
    if attack == ARA2:
        attack_label += f" at k = {MAX_PART_COUNT}"
    macros = load_macros("benchmark")
    render_caption(macros.distribution_caption(attack_label, has_trips=study is not None))
    for point in chart_state["selection"]["points"]:
        if study is not None and point["curve_number"] < len(models):
            query_params = {
                "trip": study.targets.trips.ids[point["point_index"]],
                "model": get_model_style(models[point["curve_number"]]).label,
                "dim": str(view.dim),
            }
            st.switch_page(view.explore_page, query_params=query_params)
