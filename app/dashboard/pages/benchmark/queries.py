"""The Benchmark page's section on each attack's score by query count."""

import pandas as pd
import plotly.graph_objects as go

from trajleak.app.dashboard.components.charts import (
    PlotlySpec,
    get_axis_suffix,
    make_axis,
    make_figure,
    make_interval_trace,
    make_reference_line,
)
from trajleak.app.dashboard.components.palette import (
    LAYER_STYLES,
    METHOD_LABELS,
    get_model_style,
    sort_models,
)
from trajleak.app.dashboard.components.render import render_panel_chart, render_segmented_control
from trajleak.app.dashboard.pages.benchmark.figures import QUERY_AXIS_TICKS
from trajleak.app.dashboard.pages.benchmark.view import (
    CHART_HEIGHT_PX,
    BenchmarkView,
    filter_by_max_part_count,
    render_footer,
    render_missing_results,
)
from trajleak.core.evaluation.metrics import METRICS

#: Each method's colour and dash pattern.
_LINE_STYLES = {
    **{
        name: (LAYER_STYLES[name].colour, "solid")
        for name in ("route-search", "few-shot", "ara1", "ara2")
    },
    "eia": ("#aa4499", "dot"),
    "mlc": ("#332288", "dot"),
    "nearest": ("#56606c", "dot"),
}
_AXIS_TITLES = {
    "hd_m": "HD, m: lower leaks more",
    "route_recovered": "Route recovered",
    "f1": "F1: higher leaks more",
}
_AXIS_SCALES: dict[str, dict[str, object]] = {
    "hd_m": {"type": "log", "tickvals": [30, 100, 300, 1000, 3000], "tickformat": ","},
    "route_recovered": {"range": [0, 1.02], "tickformat": ".0%"},
    "f1": {"range": [0, 1.02]},
}


def render_queries_section(view: BenchmarkView) -> None:
    """Render a panel for each model, with a line for each method."""
    rows = filter_by_max_part_count(view.filter_by_dim(view.report.results))
    rows = rows[rows["method"].isin(_LINE_STYLES)]
    if rows["n_pairs"].nunique() < 3:
        render_missing_results("results for other numbers of queries at this dimension")
        return
    metric = render_segmented_control(
        "Score", list(_AXIS_TITLES), "hd_m", lambda name: METRICS[name].label
    )
    figure = _plot_query_panels(rows, metric, view.get_reference_scores(metric))
    render_panel_chart(figure, "Each attack's score against its queries", CHART_HEIGHT_PX - 20)
    caption = (
        "Each query gets the attacker one trip's embedding. At the largest number, most trips are "
        "simulated, and route search also queries for each target. "
        "ARA-2 and few-shot stop at 1,000."
    )
    render_footer(view, caption, queries=rows)


def _plot_query_panels(
    rows: pd.DataFrame, metric: str, reference_scores: dict[str, float]
) -> go.Figure:
    if metric == "f1":
        # EIA's F1 is over grid cells, so it is not comparable with F1 over junctions.
        rows = rows[rows["method"] != "eia"]
    models = sort_models(rows["model"])
    traces = []
    shapes = []
    axes = {}
    for index, model in enumerate(models):
        is_first = index == 0
        x_id = f"x{get_axis_suffix(index)}"
        y_id = f"y{get_axis_suffix(index)}"
        axes[f"xaxis{index + 1}"] = make_axis(
            f"<b>{get_model_style(model).label}</b>: queries",
            type="log",
            domain=[index / len(models), (index + 1) / len(models) - 0.02],
            anchor=y_id,
            **QUERY_AXIS_TICKS,
        )
        axes[f"yaxis{index + 1}"] = make_axis(
            _AXIS_TITLES[metric] if is_first else "",
            anchor=x_id,
            showticklabels=is_first,
            matches="y",
            **_AXIS_SCALES[metric],
        )
        for method, score in reference_scores.items():
            line = make_reference_line(
                score,
                METHOD_LABELS[method] if is_first else "",
                label_at_start=method == "floor",
                label_below=score == 1,
            )
            shapes.append(line | {"xref": f"{x_id} domain", "yref": y_id})
        placement = {"xaxis": x_id, "yaxis": y_id, "showlegend": is_first}
        model_rows = rows[rows["model"] == model]
        traces += [trace | placement for trace in _make_method_traces(model_rows, metric)]
    return make_figure(traces, shapes=shapes, **axes)


def _make_method_traces(model_rows: pd.DataFrame, metric: str) -> list[PlotlySpec]:
    traces = []
    for method, (colour, dash) in _LINE_STYLES.items():
        rows = model_rows[model_rows["method"] == method].dropna(subset=metric)
        if rows.empty:
            continue
        trace = make_interval_trace(rows.sort_values("n_pairs"), "n_pairs", metric)
        trace |= {
            "name": METHOD_LABELS[method],
            "legendgroup": method,
            "line": {"color": colour, "dash": dash, "width": 2.5},
        }
        traces.append(trace)
    return traces
