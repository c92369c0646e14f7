"""The Benchmark page's figure builders."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from trajleak.app.colours import TEXT_COLOUR
from trajleak.app.dashboard.components.charts import (
    PlotlySpec,
    make_axis,
    make_figure,
    make_interval_trace,
    make_reference_line,
)
from trajleak.app.dashboard.components.palette import (
    LAYER_STYLES,
    METHOD_LABELS,
    MODEL_STYLES,
    get_model_style,
    sort_models,
)
from trajleak.core.study.analysis.summary import HD_QUANTILES
from trajleak.core.utils.typing import Floats

QUERY_AXIS_TICKS = {
    "tickvals": [10, 100, 1000, 10_000, 100_000],
    "ticktext": ["10", "100", "1k", "10k", "100k"],
}
_MARKER_SYMBOLS = dict(
    zip(MODEL_STYLES, ("circle", "square", "diamond", "triangle-up"), strict=True)
)
_LOG_DISTANCE_AXIS = {
    "type": "log",
    "tickvals": [10, 30, 100, 300, 1000, 3000, 10_000],
    "tickformat": ",",
}
#: The attributes of a Plotly box, in the order of `HD_QUANTILES`.
_BOX_ATTRIBUTES = ("lowerfence", "q1", "median", "q3", "upperfence")
_MAX_JITTER = 0.38


def make_model_traces(
    rows: pd.DataFrame, x_column: str, y_column: str, *, open_markers: bool = False
) -> list[PlotlySpec]:
    """Return a line for each model, with error bars if `rows` has intervals."""
    traces = []
    for model in sort_models(rows["model"]):
        model_rows = rows[rows["model"] == model].sort_values(x_column)
        style = get_model_style(model)
        symbol = _MARKER_SYMBOLS.get(model, "star")
        trace = make_interval_trace(model_rows, x_column, y_column)
        trace |= {
            "name": style.label,
            "line": {"color": style.colour, "width": 2.5},
            "marker": {
                "symbol": f"{symbol}-open" if open_markers else symbol,
                "size": 13 if open_markers else 9,
            },
            "showlegend": not open_markers,
            "legendgroup": model,
        }
        traces.append(trace)
    return traces


def plot_trend(
    traces: list[PlotlySpec],
    x_axis: PlotlySpec,
    y_title: str,
    reference_scores: Mapping[str, float] | None = None,
) -> go.Figure:
    """Plot `traces` on a y axis from zero, with a dashed line for each reference method."""
    reference_scores = reference_scores or {}
    max_score = max(reference_scores.values(), default=0.0)
    shapes = [
        make_reference_line(
            score,
            METHOD_LABELS[method],
            label_at_start=method == "floor",
            label_below=score == max_score,
        )
        for method, score in reference_scores.items()
    ]
    return make_figure(
        traces,
        xaxis=x_axis,
        yaxis=make_axis(y_title, rangemode="tozero"),
        shapes=shapes,
        showlegend=True,
    )


def plot_error_distribution(rows: pd.DataFrame, errors_m: Mapping[str, Floats]) -> go.Figure:
    """Plot a box of the Hausdorff distance for each row.

    `errors_m` maps a model to its per-trip distances, which are drawn as jittered markers. Those
    traces come first, in the mapping's order.
    """
    names = rows["model"].fillna("blind").tolist()
    styles = {name: get_model_style(name) for name in names} | {"blind": LAYER_STYLES["blind"]}
    traces: list[PlotlySpec] = []
    for model, model_errors_m in errors_m.items():
        jitter = np.random.default_rng(0).uniform(-_MAX_JITTER, _MAX_JITTER, len(model_errors_m))
        traces.append(
            {
                "x": model_errors_m.round().clip(1).astype(np.uint16),
                "y": (names.index(model) + jitter).astype(np.float32),
                "mode": "markers",
                "marker": {"color": styles[model].colour, "size": 4, "opacity": 0.3},
                "hovertemplate": "%{x:,} m · click to open<extra></extra>",
            }
        )
    positions = list(range(len(names)))
    box_trace: PlotlySpec = {
        "type": "box",
        "y": positions,
        "orientation": "h",
        "hoverinfo": "skip",
        "line": {"color": TEXT_COLOUR, "width": 1.5},
        "fillcolor": "rgba(255,255,255,0.6)",
        "zorder": 1,
        "width": 0.25,
    }
    for attribute, column in zip(_BOX_ATTRIBUTES, HD_QUANTILES, strict=True):
        box_trace[attribute] = rows[column].tolist()
    labels = [styles[name].label for name in names]
    return make_figure(
        [*traces, box_trace],
        xaxis=make_axis("Widest gap (HD) on each trip, m", **_LOG_DISTANCE_AXIS),
        yaxis=make_axis(
            "", autorange="reversed", showgrid=False, tickvals=positions, ticktext=labels
        ),
        showlegend=False,
        hovermode="closest",
    )
