"""The table of each attack's scores on one trip, grouped by the attacker's knowledge."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup

from trajleak.app.dashboard.components import text
from trajleak.app.dashboard.components.palette import ATTACK_ORIGINS, LAYER_STYLES, LegendStyle
from trajleak.app.dashboard.components.templating import fill_template
from trajleak.app.formatting import MISSING_VALUE, format_distance_parts, format_whole_percent
from trajleak.core.evaluation.metrics import METRICS
from trajleak.core.study.case import Case

#: The two lines of each metric's column heading.
_COLUMN_HEADINGS = {
    "route_recovered": ("Route", "recovered"),
    "start_error_m": ("Start", "error"),
    "end_error_m": ("End", "error"),
    "hd_m": ("Widest", "gap (HD)"),
    "fd_m": ("In order", "(FD)"),
    "f1": ("Junctions", "(F1)"),
}


@dataclass(frozen=True)
class _ScoreRow:
    """One attack's row. Each cell is a formatted number and its unit, which may be empty."""

    style: LegendStyle
    origin: str
    cells: list[tuple[str, str]]


def format_case_scoreboard(case: Case, methods: Iterable[str] = ()) -> Markup:
    """Return the scoreboard of `methods`, or by default of every reconstruction of `case`."""
    groups: dict[str, dict[str, pd.Series]] = {}
    for method in methods or case.guesses:
        knowledge = text.describe_attacker_knowledge(case, method)
        groups.setdefault(knowledge, {})[method] = case.guesses[method].scores
    return format_scoreboard(groups)


def format_scoreboard(groups: Mapping[str, Mapping[str, pd.Series]]) -> Markup:
    """Return a scoreboard. `groups` maps a description of an attacker to scores by method."""
    columns = [(lines, METRICS[metric].description) for metric, lines in _COLUMN_HEADINGS.items()]
    row_groups = {
        knowledge: [_build_row(method, scores) for method, scores in scores_by_method.items()]
        for knowledge, scores_by_method in groups.items()
    }
    return fill_template("scoreboard", columns=columns, groups=row_groups)


def _build_row(method: str, scores: pd.Series) -> _ScoreRow:
    cells = [_format_score(metric, scores.get(metric, math.nan)) for metric in _COLUMN_HEADINGS]
    return _ScoreRow(LAYER_STYLES[method], ATTACK_ORIGINS.get(method, ""), cells)


def _format_score(metric: str, value: float) -> tuple[str, str]:
    """Return a score's number and unit."""
    if math.isnan(value):
        return MISSING_VALUE, ""
    if metric.endswith("_m"):
        return format_distance_parts(value)
    if metric == "route_recovered":
        return format_whole_percent(value), ""
    return f"{value:.2f}", ""
