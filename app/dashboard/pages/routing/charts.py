"""The Routing page's charts: a panel for each of four metrics, under one legend."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from trajleak.app.dashboard.components.charts import (
    PlotlySpec,
    get_axis_suffix,
    make_axis,
    make_figure,
)
from trajleak.app.dashboard.components.palette import LegendStyle
from trajleak.app.dashboard.pages.routing.text import (
    CAPPED_COLOUR,
    PROTOCOL_STYLES,
    ROUTING_METRIC_LABELS,
    format_routing_metric,
)
from trajleak.app.formatting import format_count, format_whole_percent

_TraceBuilder = Callable[[str], list[PlotlySpec]]
"""Takes a metric, and returns the traces of its panel."""

_MARKER_SYMBOLS = dict(
    zip(PROTOCOL_STYLES, ("circle", "square", "x", "diamond", "triangle-up"), strict=True)
)
_CONTROL_METRIC = "control_per_delivered"
_CONTROL_TICKS = [0, 1, 3, 10, 30, 100, 300, 1000]
_TREND_Y_AXES: dict[str, PlotlySpec] = {
    "delivery_ratio": {"tickformat": ".1~%"},
    _CONTROL_METRIC: {
        "tickvals": np.log1p(_CONTROL_TICKS),
        "ticktext": [format_count(tick) for tick in _CONTROL_TICKS],
        "rangemode": "tozero",
    },
    "forwards_per_delivered": {"rangemode": "tozero"},
    "exposure_rate": {"tickformat": ".0%", "range": [-0.03, 1.03]},
}
_PANEL_WIDTH_FRACTION = 0.205
_PANEL_STRIDE_FRACTION = 0.265
#: The horizontal offset between series, which keeps equal values from hiding each other.
_SERIES_OFFSET_M_S = 0.3


def _scale_metric_values(metric: str, values: pd.Series) -> pd.Series:
    """Apply ``log1p`` to control overhead, which spans orders of magnitude and can be zero."""
    return np.log1p(values) if metric == _CONTROL_METRIC else values


def _plot_metric_panels(
    make_traces: _TraceBuilder, x_axis: PlotlySpec, y_axes: Mapping[str, PlotlySpec]
) -> go.Figure:
    """Plot a panel for each metric. `y_axes` holds each one's axis attributes."""
    traces: list[PlotlySpec] = []
    axes = {}
    titles = []
    for index, (metric, (label, description)) in enumerate(ROUTING_METRIC_LABELS.items()):
        suffix = get_axis_suffix(index)
        left = index * _PANEL_STRIDE_FRACTION
        placement: PlotlySpec = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        if index > 0:
            placement["showlegend"] = False
        traces += [trace | placement for trace in make_traces(metric)]
        axes[f"xaxis{suffix}"] = x_axis | {
            "domain": [left, left + _PANEL_WIDTH_FRACTION],
            "anchor": f"y{suffix}",
        }
        axes[f"yaxis{suffix}"] = make_axis("", anchor=f"x{suffix}", **y_axes[metric])
        titles.append(
            {
                "text": f"<b>{label}</b><br>{description}",
                "align": "left",
                "showarrow": False,
                "xref": f"x{suffix} domain",
                "yref": f"y{suffix} domain",
                "x": 0,
                "y": 1,
                "xanchor": "left",
                "yanchor": "bottom",
                "xshift": -36,
                "yshift": 6,
            }
        )
    return make_figure(
        traces,
        margin={"l": 44, "r": 14, "t": 88, "b": 10},
        legend={"orientation": "h", "x": 0, "y": 1, "yref": "container", "yanchor": "top"},
        annotations=titles,
        **axes,
    )


def _make_protocol_trace(
    rows: pd.DataFrame, x: pd.Series, metric: str, style: LegendStyle
) -> PlotlySpec:
    """Return a line through one protocol's means of `metric`, with 95% intervals."""
    columns = [metric, f"{metric}_low", f"{metric}_high"]
    mean, low, high = (_scale_metric_values(metric, rows[column]) for column in columns)
    tooltips = [
        "{} ({} to {})".format(*(format_routing_metric(metric, value) for value in values))
        for values in rows[columns].to_numpy()
    ]
    protocol = rows["protocol"].iloc[0]
    return {
        "x": x.tolist(),
        "y": mean.tolist(),
        "error_y": {
            "array": (high - mean).tolist(),
            "arrayminus": (mean - low).tolist(),
            "thickness": 1,
            "width": 2,
            "color": style.colour,
        },
        "text": tooltips,
        "hovertemplate": f"{style.label}: %{{text}}<extra></extra>",
        "name": style.label,
        "legendgroup": style.label,
        "mode": "lines+markers",
        "line": {"color": style.colour, "width": 2.5},
        "marker": {"symbol": _MARKER_SYMBOLS[protocol], "size": 8},
        "zorder": 1 if protocol == "morpte" else 0,
    }


def plot_speed_sweep(rows: pd.DataFrame) -> go.Figure:
    """Plot the rows of `sweeps.summarize_by_speed`, with a line for each protocol and cap."""
    series = []
    for protocol, style in PROTOCOL_STYLES.items():
        protocol_rows = rows[rows["protocol"] == protocol]
        for cap in sorted(set(protocol_rows["max_rate"]), reverse=True):
            label = style.label
            if protocol == "morpte":
                label += f", cap of {format_whole_percent(cap)}"
            colour = style.colour if cap == 1 else CAPPED_COLOUR
            series_rows = protocol_rows[protocol_rows["max_rate"] == cap]
            series.append((series_rows, LegendStyle(label, colour)))

    def make_traces(metric: str) -> list[PlotlySpec]:
        traces = []
        for index, (series_rows, style) in enumerate(series):
            x = series_rows["max_speed_m_s"] + _SERIES_OFFSET_M_S * (index - len(series) / 2)
            traces.append(_make_protocol_trace(series_rows, x, metric, style))
        return traces

    x_axis = make_axis("Maximum speed, m/s", dtick=10, showgrid=False)
    return _plot_metric_panels(make_traces, x_axis, _TREND_Y_AXES)


def plot_cap_sweep(rows: pd.DataFrame) -> go.Figure:
    """Plot the rows of `sweeps.summarize_by_cap`. A protocol with no cap is a horizontal line."""

    def make_traces(metric: str) -> list[PlotlySpec]:
        traces = []
        for protocol, style in PROTOCOL_STYLES.items():
            protocol_rows = rows[rows["protocol"] == protocol]
            if protocol == "morpte":
                trace = _make_protocol_trace(
                    protocol_rows, protocol_rows["max_rate"], metric, style
                )
            else:
                repeated_row = protocol_rows.iloc[[0, 0]]
                trace = _make_protocol_trace(repeated_row, pd.Series([0, 1]), metric, style)
                line = {"color": style.colour, "width": 2, "dash": "dash"}
                trace |= {"mode": "lines", "line": line, "error_y": None}
            traces.append(trace)
        return traces

    x_axis = make_axis("MoRPTE's cap", tickformat=".0%", dtick=0.25, tickangle=0, showgrid=False)
    return _plot_metric_panels(make_traces, x_axis, _TREND_Y_AXES)


def plot_protocol_bars(table: pd.DataFrame) -> go.Figure:
    """Plot a bar for each protocol in a table from `compare`."""

    def make_traces(metric: str) -> list[PlotlySpec]:
        return [
            {
                "type": "bar",
                "x": [protocol],
                "y": [value],
                "text": [format_routing_metric(metric, value)],
                "textposition": "outside",
                "cliponaxis": False,
                "hoverinfo": "name",
                "name": PROTOCOL_STYLES[protocol].label,
                "legendgroup": protocol,
                "marker": {"color": PROTOCOL_STYLES[protocol].colour},
            }
            for protocol, value in zip(table["protocol"], table[metric], strict=True)
        ]

    percent_axis = {"tickformat": ".0%", "range": [0, 1.1]}
    y_axes = {
        metric: {} if metric.endswith("_per_delivered") else percent_axis
        for metric in ROUTING_METRIC_LABELS
    }
    x_axis = make_axis("", showticklabels=False, showgrid=False)
    return _plot_metric_panels(make_traces, x_axis, y_axes)
