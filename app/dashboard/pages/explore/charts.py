"""The Explore page's charts."""

from collections.abc import Sequence
from html import escape

import plotly.graph_objects as go

from trajleak.app.colours import TEXT_COLOUR
from trajleak.app.dashboard.components.charts import (
    DELETION_MEASURE_LABELS,
    PlotlySpec,
    make_axis,
    make_figure,
    make_reference_line,
)
from trajleak.app.dashboard.components.palette import LAYER_STYLES
from trajleak.app.formatting import format_percent_range
from trajleak.core.evaluation.deletion import DELETION_PART_COUNT, min_max_scale
from trajleak.core.exposure.curve import CappedRelease, ExposureCurve
from trajleak.core.study.case import Case

ERROR_X_NAME = "Along the trip, km"
DELETION_X_NAME = "The tenth that is deleted"
EXPOSURE_X_NAME = "GPS points released"
_PART_LABELS = [
    format_percent_range(part / DELETION_PART_COUNT, (part + 1) / DELETION_PART_COUNT)
    for part in range(DELETION_PART_COUNT)
]


def plot_error_curve(case: Case, methods: Sequence[str]) -> go.Figure:
    """Plot each method's error along the route. Point i is `case.route_segments`' segment i."""
    segments = case.route_segments
    midpoints_km = (segments.start_m + segments.end_m) / 2000
    traces: list[PlotlySpec] = [
        {
            "x": midpoints_km.round(3).tolist(),
            "y": case.error_curves_m[method].round().tolist(),
            "name": LAYER_STYLES[method].label,
            "mode": "lines+markers",
            "line": {"color": LAYER_STYLES[method].colour, "width": 3},
            "marker": {"size": 5},
            # Plotly interprets tags in hover text.
            "text": [escape(street_name) for street_name in segments.street_names],
            "hovertemplate": "%{y:,} m away<br>%{text}",
        }
        for method in methods
    ]
    return make_figure(
        traces,
        xaxis=make_axis(f"{ERROR_X_NAME} · drag to mark a stretch", fixedrange=False),
        yaxis=make_axis("Error, m", rangemode="tozero"),
        dragmode="select",
        selectdirection="h",
        showlegend=True,
    )


def plot_deletion_sensitivity(case: Case, measure: str, *, is_scaled: bool) -> go.Figure:
    """Plot the embedding's change when each part is deleted, for this trip and on average."""
    values = case.study.get_deletion_sensitivity(case.encoder_key)[measure]
    y_title = DELETION_MEASURE_LABELS[measure]
    if is_scaled:
        values = min_max_scale(values)
        y_title += ", scaled"
    bar_style = {"type": "bar", "x": _PART_LABELS, "unselected": {"marker": {"opacity": 0.55}}}
    trip_trace = {
        "name": "This trip",
        "y": values[case.target_index].tolist(),
        "marker": {"color": TEXT_COLOUR},
        "customdata": case.study.deletion_shifts_m[case.target_index].round().tolist(),
        "hovertemplate": "%{y:.3f}<br>The trip's shape moves by %{customdata:,} m",
    }
    mean_trace = {
        "name": "Mean of all trips",
        "y": values.mean(axis=0).tolist(),
        "marker": {"color": "#b4bcc6"},
        "customdata": case.study.deletion_shifts_m.mean(axis=0).round().tolist(),
        "hovertemplate": "%{y:.3f}<br>A trip's shape moves by %{customdata:,} m",
    }
    x_axis = make_axis(
        f"{DELETION_X_NAME} · click a bar",
        tickvals=_PART_LABELS,
        ticktext=["Start", *map(str, range(2, DELETION_PART_COUNT)), "End"],
    )
    return make_figure(
        [bar_style | trip_trace, bar_style | mean_trace],
        xaxis=x_axis,
        yaxis=make_axis(y_title, tickformat=".2~f"),
    )


def plot_exposure_curve(curve: ExposureCurve, cap: float, release: CappedRelease) -> go.Figure:
    """Plot the exposure rate by released point count, with `cap` and the `release` under it."""
    curve_trace = {
        "name": "Exposure curve",
        "x": list(range(len(curve.rates))),
        "y": curve.rates.round(3).tolist(),
        "line": {"color": TEXT_COLOUR, "width": 3},
        "mode": "lines",
        "hovertemplate": "%{x} points: %{y:.0%}<extra></extra>",
    }
    release_trace = {
        "name": "Released",
        "x": [len(release.indices)],
        "y": [release.rate],
        "marker": {"color": LAYER_STYLES["released"].colour, "size": 15},
        "hovertemplate": "Released: %{x} points, %{y:.0%}<extra></extra>",
        "cliponaxis": False,
    }
    return make_figure(
        [curve_trace, release_trace],
        xaxis=make_axis(EXPOSURE_X_NAME),
        yaxis=make_axis("Exposure rate", tickformat=".0%", range=[0, 1.03]),
        shapes=[make_reference_line(cap, "Cap", label_below=cap > 0.8)],
        showlegend=False,
    )
