"""The chart and the tables of a frontier: risk and usefulness for each defence setting."""

from dataclasses import dataclass, replace

import pandas as pd
import plotly.graph_objects as go
from markupsafe import Markup

from trajleak.app.colours import DEFENCE_COLOURS, TEXT_COLOUR
from trajleak.app.dashboard.components.charts import (
    PlotlySpec,
    make_axis,
    make_figure,
    make_reference_line,
)
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.formatting import format_count, format_epsilon
from trajleak.core.defences.frontier import get_limited_metrics, get_row_setting, has_risk_bounds
from trajleak.core.defences.gaussian import PRIVACY_DELTA
from trajleak.core.defences.registry import DEFENCES, NO_DEFENCE
from trajleak.core.evaluation.metrics import RISK_METRICS

_MARKER_SYMBOLS = dict(
    zip(DEFENCES, ("circle", "square", "diamond", "triangle-up", "cross"), strict=True)
)
#: Replaces the labels that are too long for the chart's one-line legend.
_SHORT_DEFENCE_LABELS = {"blur": "Blurring", "trim": "Trimming"}


@dataclass(frozen=True)
class FrontierRow:
    """One row of ``templates/frontier.html``.

    Attributes
    ----------
    risks
        The mean and the two bounds of the 95% interval of each of `RISK_METRICS`.
    recall, length_error_m
        The utility scores, or None to leave their cells empty.
    """

    label: str
    risks: list[tuple[float, float, float]]
    recall: float | None = None
    length_error_m: float | None = None
    is_selected: bool = False
    has_bold_label: bool = False


def format_setting_label(row: pd.Series) -> str:
    """Return the name of a frontier row's setting."""
    return get_row_setting(row).phrase.capitalize()


def _format_setting_title(row: pd.Series) -> str:
    """Return the name of a row's setting, with its (ε, δ) guarantee if it has one."""
    label = format_setting_label(row)
    if pd.isna(row["epsilon"]):
        return label
    epsilon = format_epsilon(row["epsilon"])
    return f"{label} (ε = {epsilon}, δ = 1 in {format_count(1 / PRIVACY_DELTA)})"


def plot_frontier(frontier: pd.DataFrame, limit: float, selected_index: int) -> go.Figure:
    """Plot risk by usefulness, with a line per defence. A point's ``customdata`` is its index."""
    metrics = get_limited_metrics(frontier)
    risks = frontier[list(metrics)].max(axis=1)
    upper_margins = frontier[[f"{metric}_high" for metric in metrics]].max(axis=1) - risks
    risk_subject = "route, starts or ends" if has_risk_bounds(frontier) else "starts or ends found"

    def make_trace(indices: list[int], **style: object) -> PlotlySpec:
        return {
            "x": frontier.loc[indices, "recall"].tolist(),
            "y": risks[indices].tolist(),
            "customdata": indices,
            "text": [_format_setting_title(frontier.loc[index]) for index in indices],
            "hovertemplate": "%{text}<br>%{y:.0%} risk, %{x:.0%} useful<extra></extra>",
            "unselected": {"marker": {"opacity": 1}},
            "cliponaxis": False,
        } | style

    traces = []
    for name, defence in DEFENCES.items():
        indices = frontier.index[frontier["defence"].isin([NO_DEFENCE, name])].tolist()
        trace = make_trace(
            indices,
            name=_SHORT_DEFENCE_LABELS.get(name, defence.label),
            mode="lines+markers",
            line={"color": DEFENCE_COLOURS[name], "width": 2},
            marker={"size": 10, "symbol": _MARKER_SYMBOLS[name]},
            error_y={
                "array": upper_margins[indices].tolist(),
                "arrayminus": [0] * len(indices),
                "thickness": 1,
            },
        )
        traces.append(trace)
    undefended_marker = {"size": 13, "color": TEXT_COLOUR}
    ring_marker = {"size": 22, "symbol": "circle-open", "color": TEXT_COLOUR, "line": {"width": 3}}
    for index, marker in ((0, undefended_marker), (selected_index, ring_marker)):
        traces.append(make_trace([index], marker=marker, mode="markers", showlegend=False))
    return make_figure(
        traces,
        xaxis=make_axis("Usefulness: neighbours kept", tickformat=".0%", range=[-0.03, 1.03]),
        yaxis=make_axis(f"Risk: {risk_subject}", tickformat=".0%", range=[0, 1.03]),
        shapes=[make_reference_line(limit, "Your limit")],
        hovermode="closest",
    )


def _build_risk_row(label: str, row: pd.Series, prefix: str = "") -> FrontierRow:
    """Return the risks of the attacker whose columns start with `prefix`."""
    columns = [prefix + metric for metric in RISK_METRICS]
    risks = [(row[column], row[f"{column}_low"], row[f"{column}_high"]) for column in columns]
    return FrontierRow(label, risks)


def _build_full_row(label: str, row: pd.Series) -> FrontierRow:
    """Return the retrained attacker's risks, and the utility scores."""
    risk_row = _build_risk_row(label, row)
    return replace(risk_row, recall=row["recall"], length_error_m=row["length_error_m"])


def format_comparison_table(frontier: pd.DataFrame, selected_index: int) -> Markup:
    """Return the selected setting's risk against each attacker, beside that with no defence."""
    selected = frontier.loc[selected_index]
    rows = [
        _build_full_row("With no defence", frontier.iloc[0]),
        replace(_build_full_row("Attacker who retrains", selected), has_bold_label=True),
        _build_risk_row("Unaware attacker", selected, "unaware_"),
        _build_risk_row("With no embedding", selected, "blind_"),
    ]
    return load_macros("frontier").table([rows], caption=_format_setting_title(selected))


def format_frontier_table(frontier: pd.DataFrame, selected_index: int) -> Markup:
    """Return every setting's scores against the retrained attacker, grouped by defence."""
    groups: dict[str, list[FrontierRow]] = {}
    for index, row in frontier.iterrows():
        table_row = _build_full_row(format_setting_label(row), row)
        table_row = replace(table_row, is_selected=index == selected_index)
        groups.setdefault(row["defence"], []).append(table_row)
    return load_macros("frontier").table(groups.values(), css_class="small")
