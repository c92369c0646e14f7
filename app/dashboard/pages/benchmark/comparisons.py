"""The Benchmark page's sections on trajleak's own attacks: paired gains and calibration."""

from trajleak.app.dashboard.components.render import render_table
from trajleak.app.dashboard.pages.benchmark.tables import (
    ColumnHeading,
    format_model_table,
    get_metric_heading,
)
from trajleak.app.dashboard.pages.benchmark.view import (
    BenchmarkView,
    render_footer,
    render_missing_results,
)
from trajleak.app.formatting import format_whole_percent
from trajleak.core.evaluation.metrics import TARGET_COVERAGE

_GAIN_COLUMNS = {
    metric: get_metric_heading(metric)
    for metric in ("f1", "hd_m", "route_recovered", "start_error_m", "end_error_m")
}
_CONFIDENCE_COLUMNS = {
    "confidence": ColumnHeading(
        "Expected", "The share of the route that the attacker expected to recover."
    ),
    **{metric: get_metric_heading(metric) for metric in ("route_recovered", "hd_m", "end_error_m")},
    "start_radius_m": ColumnHeading(
        "Start circle, m", "The mean radius of the circle around the start."
    ),
    "start_covered": ColumnHeading("holds it", "How often the true start lies in its circle."),
    "end_radius_m": ColumnHeading("End circle, m", "The mean radius of the circle around the end."),
    "end_covered": ColumnHeading("holds it", "How often the true end lies in its circle."),
}


def _render_missing_attacks() -> None:
    render_missing_results(
        "results for our attacks, route search and few-shot, at this dimension",
        "build --methods route-search,few-shot",
    )


def render_gains_section(view: BenchmarkView) -> None:
    """Render the paired differences between trajleak's attacks and their baselines."""
    rows = view.filter_by_dim(view.report.gains)
    if rows.empty:
        _render_missing_attacks()
        return
    text_columns = {"method": "Our attack", "rival": "Minus"}
    render_table(format_model_table(rows, text_columns, _GAIN_COLUMNS))
    caption = (
        "Our score minus the rival's, on the same targets and auxiliary trips. More F1, "
        "more recovered and fewer metres mean a stronger attack."
    )
    render_footer(view, caption, gains=rows)


def render_confidence_section(view: BenchmarkView) -> None:
    """Render the calibration of the attacks' confidence and endpoint radii."""
    rows = view.filter_by_dim(view.report.confidence)
    if rows.empty:
        _render_missing_attacks()
        return
    table_rows = rows[rows["method"] != "route-search-offline"]
    text_columns = {"method": "Attack", "trips": "Trips"}
    render_table(format_model_table(table_rows, text_columns, _CONFIDENCE_COLUMNS))
    caption = (
        "An attacker can tell its good guesses from its bad ones, so the surest tenth is who "
        "gets hurt first. A circle should hold the true point "
        f"{format_whole_percent(TARGET_COVERAGE)} of the time."
    )
    render_footer(view, caption, confidence=rows)
