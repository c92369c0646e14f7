"""Plotly styles and trace builders shared by all charts."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from trajleak.app.colours import TEXT_COLOUR

PlotlySpec = dict[str, Any]
"""A Plotly trace, axis, shape or annotation in its JSON form."""

PLOTLY_CONFIG = {"displayModeBar": False}
DELETION_MEASURE_LABELS = {"euclidean": "Euclidean distance", "cosine": "Cosine similarity"}
#: The fraction of a stacked panel's height that is reserved for titles.
_PANEL_GAP_FRACTION = 0.36
_STACKED_LEGEND_HEIGHT_PX = 150
_STACKED_PANEL_HEIGHT_PX = 330


def make_axis(title: str, **overrides: object) -> PlotlySpec:
    """Return an axis with zooming disabled. `overrides` are Plotly axis attributes."""
    return {
        "title": {"text": title, "standoff": 6},
        "fixedrange": True,
        "automargin": True,
        "gridcolor": "#e8ebee",
        "zeroline": False,
    } | overrides


def make_figure(traces: Sequence[PlotlySpec], **layout: object) -> go.Figure:
    """Return a figure in the dashboard's style. `layout` overrides the default layout."""
    default_layout = {
        "template": "none",
        "font": {"family": "Source Sans, sans-serif", "size": 15, "color": TEXT_COLOUR},
        "hoverlabel": {"bgcolor": "white", "font": {"color": TEXT_COLOUR}, "namelength": 0},
        "margin": {"l": 10, "r": 10, "t": 26, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    }
    return go.Figure(list(traces), default_layout | layout)


def get_axis_suffix(panel_index: int) -> str:
    """Return the suffix of a zero-based panel's axis names: ``""``, ``"2"``, ``"3"``..."""
    return str(panel_index + 1) if panel_index else ""


def stack_panels(figure: go.Figure) -> int:
    """Rearrange a row of panels into a column, in place, and return its height in pixels."""
    axis_pairs = list(zip(figure.select_xaxes(), figure.select_yaxes(), strict=True))
    stride = 1 / (len(axis_pairs) - _PANEL_GAP_FRACTION)
    for index, (x_axis, y_axis) in enumerate(reversed(axis_pairs)):
        top = min((index + 1 - _PANEL_GAP_FRACTION) * stride, 1)
        x_axis.domain = [0, 1]
        y_axis.domain = [index * stride, top]
        y_axis.showticklabels = True
    figure.update_layout(
        legend={
            "y": 1,
            "yref": "container",
            "yanchor": "top",
            "font": {"size": 13},
            "tracegroupgap": 0,
        },
        margin={"t": _STACKED_LEGEND_HEIGHT_PX},
    )
    return _STACKED_LEGEND_HEIGHT_PX + _STACKED_PANEL_HEIGHT_PX * len(axis_pairs)


def extract_plot_data(figure: go.Figure, x_name: str) -> pd.DataFrame:
    """Return the plotted points, in the columns ``series``, `x_name` and the y axis's title."""
    y_name = figure.layout.yaxis.title.text
    return pd.concat(
        pd.DataFrame({"series": trace.name, x_name: trace.x, y_name: trace.y})
        for trace in figure.data
    )


def make_reference_line(
    y: float, label: str, *, label_at_start: bool = False, label_below: bool = False
) -> PlotlySpec:
    """Return a dashed horizontal line at `y`, with `label` at one end."""
    return {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": y,
        "y1": y,
        "line": {"color": "#56606c", "dash": "dash", "width": 1.5},
        "label": {
            "text": label,
            "textposition": "start" if label_at_start else "end",
            "yanchor": "top" if label_below else "bottom",
        },
    }


def make_interval_trace(rows: pd.DataFrame, x_column: str, y_column: str) -> PlotlySpec:
    """Return a line trace, with error bars if `rows` has ``<y_column>_low`` and ``_high``."""
    means = rows[y_column]
    trace: PlotlySpec = {"x": rows[x_column].tolist(), "y": means.tolist(), "mode": "lines+markers"}
    if f"{y_column}_low" in rows:
        trace["error_y"] = {
            "array": (rows[f"{y_column}_high"] - means).tolist(),
            "arrayminus": (means - rows[f"{y_column}_low"]).tolist(),
            "thickness": 1,
        }
    return trace
