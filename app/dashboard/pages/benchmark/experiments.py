"""The Benchmark page's sections on the paper's Figures 5 to 8, its encoders and its findings."""

import pandas as pd
import streamlit as st

from trajleak.app.dashboard.components.charts import DELETION_MEASURE_LABELS, make_axis
from trajleak.app.dashboard.components.render import render_caption, render_chart, render_table
from trajleak.app.dashboard.pages.benchmark import tables
from trajleak.app.dashboard.pages.benchmark.figures import (
    QUERY_AXIS_TICKS,
    make_model_traces,
    plot_trend,
)
from trajleak.app.dashboard.pages.benchmark.view import (
    CHART_HEIGHT_PX,
    BenchmarkView,
    filter_by_max_part_count,
    render_chart_row,
    render_footer,
    render_missing_results,
)
from trajleak.app.formatting import format_count
from trajleak.core.attacks.divisions import MAX_PART_COUNT
from trajleak.core.attacks.registry import LIMITED_QUERY_BUDGET
from trajleak.core.study.analysis.experiments import select_default_dim


def render_dimension_section(view: BenchmarkView) -> None:
    """Render Figure 5: ARA-1's scores by embedding dimension."""
    rows = view.report.results.query("method == 'ara1' and queries.isna()")
    dims = sorted(rows["dim"].unique().tolist())
    if len(dims) < 2:
        render_missing_results("results for ARA-1 at a second dimension", "build --dims 64,128")
        return
    x_axis = make_axis("Numbers in an embedding, d", type="log", tickvals=dims)
    figures = []
    for metric, title in {"f1": "F1: higher leaks more", "nhd": "NHD: lower leaks more"}.items():
        traces = make_model_traces(rows, "dim", metric)
        figures.append(plot_trend(traces, x_axis, title, view.get_reference_scores(metric)))
    render_chart_row(*figures)
    render_footer(view, "The paper's Figure 5. ARA-1 at each dimension.", dimension=rows)


def render_auxiliary_size_section(view: BenchmarkView) -> None:
    """Render Figure 6: ARA-1's and ARA-2's errors by auxiliary trip count."""
    ara1_rows = view.filter_by_dim(view.report.results).query("method == 'ara1'")
    if ara1_rows["n_pairs"].nunique() < 2:
        render_missing_results("results for ARA-1 with fewer auxiliary trips at this dimension")
        return
    limited_rows = view.get_attack_rows(LIMITED_QUERY_BUDGET)
    ara2_rows = filter_by_max_part_count(limited_rows.query("method == 'ara2'"))
    x_axis = make_axis("The attacker's auxiliary trips", type="log", **QUERY_AXIS_TICKS)
    figures = []
    for metric, title in {"hd_m": "HD, m: lower leaks more", "nhd": "NHD"}.items():
        traces = make_model_traces(ara1_rows, "n_pairs", metric)
        traces += make_model_traces(ara2_rows, "n_pairs", metric, open_markers=True)
        figures.append(plot_trend(traces, x_axis, title, view.get_reference_scores(metric)))
    render_chart_row(*figures)
    pair_count = ara1_rows["n_pairs"].max()
    real_count = pair_count - ara1_rows["n_simulated_pairs"].max()
    caption = (
        f"The paper's Figure 6. Lines are ARA-1. Hollow markers are ARA-2 at k = {MAX_PART_COUNT}. "
        f"Of the {format_count(pair_count)} trips, {format_count(real_count)} are real."
    )
    render_footer(view, caption, auxiliary=pd.concat([ara1_rows, ara2_rows]))


def render_position_section(view: BenchmarkView) -> None:
    """Render Figure 7: ARA-2's error by position along the trip."""
    rows = view.filter_by_dim(view.report.positions)
    if rows.empty:
        render_missing_results("results for ARA-2 at this dimension", "build --methods ara2")
        return
    x_axis = make_axis(
        "The point that ARA-2 places",
        tickvals=[0, 0.25, 0.5, 0.75, 1],
        ticktext=["Start", "¼", "½", "¾", "End"],
    )
    titles = {
        "pd_m": "Its distance from the trip (PD), m",
        "npd": "As a share of the diameter (NPD)",
    }
    figures = [
        plot_trend(make_model_traces(rows, "share", metric), x_axis, title)
        for metric, title in titles.items()
    ]
    render_chart_row(*figures)
    caption = "The paper's Figure 7. The distance is to the nearest part of the trip."
    render_footer(view, caption, positions=rows)


def render_deletion_section(view: BenchmarkView) -> None:
    """Render Figure 8: the embedding's sensitivity to deleting each tenth of a trip."""
    rows = view.filter_by_dim(view.report.deletion)
    x_axis = make_axis(
        "The tenth that is deleted", tickvals=[0, 4.5, 9], ticktext=["Start", "Middle", "End"]
    )
    figures = [
        plot_trend(make_model_traces(rows, "part", f"{measure}_scaled"), x_axis, f"{title}, scaled")
        for measure, title in DELETION_MEASURE_LABELS.items()
    ]
    # The trip's geometric shift is the same for every model, so one trace suffices.
    shift_trace = make_model_traces(rows, "part", "shift_m")[0]
    shift_trace |= {"name": "The trip itself", "line": {"color": "#8c8c8c", "width": 2.5}}
    render_chart_row(*figures, plot_trend([shift_trace], x_axis, "How far its shape moves (HD), m"))
    caption = (
        "The paper's Figure 8. How an embedding moves when a tenth of its trip is deleted, scaled "
        "from 0 to 1 within each trip. Deleting an end shortens a trip; a middle gap is bridged."
    )
    render_footer(view, caption, deletion=rows)


def render_encoders_section(view: BenchmarkView) -> None:
    """Render each encoder's retrieval scores and validation loss."""
    encoders = view.report.encoders
    left, right = st.columns([55, 45], gap="medium")
    with left:
        render_table(tables.format_retrieval_table(encoders))
    with right:
        _render_loss_curves(view.filter_by_dim(view.report.losses))
    caption = (
        f"How well embeddings find similar trips among {format_count(encoders['n'].iloc[0])}. A "
        "mean rank of 1 and an HR@10 of 1 are perfect. Hover over a heading for its meaning."
    )
    render_footer(view, caption, encoders=encoders, losses=view.report.losses)


def _render_loss_curves(losses: pd.DataFrame) -> None:
    if losses.empty:
        render_caption("Your own encoder came trained, so it has no training loss.")
        return
    by_model = losses.groupby("model")
    normalized_losses = losses.assign(
        step=losses["step"] / by_model["step"].transform("max"),
        loss=losses["loss"] / by_model["loss"].transform("first"),
    )
    figure = plot_trend(
        make_model_traces(normalized_losses, "step", "loss"),
        make_axis("Share of training", tickformat=".0%"),
        "Validation loss, as a share of the first",
    )
    render_chart(figure, "Validation loss during training", CHART_HEIGHT_PX)


def render_findings_section(view: BenchmarkView) -> None:
    """Render whether each of the paper's findings holds for each model."""
    findings = view.report.findings
    if findings.empty:
        render_missing_results("results that bear on the paper's findings")
        return
    render_table(tables.format_findings_table(findings))
    dim = select_default_dim(view.report.encoders["dim"].tolist())
    caption = f"At d = {dim}. A finding holds where paired 95% intervals show it."
    render_footer(view, caption, findings=findings)
