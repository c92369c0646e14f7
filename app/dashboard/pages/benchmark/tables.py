"""The rows of the Benchmark page's tables, which ``templates/benchmark.html`` lays out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup

from trajleak.app.dashboard.components.palette import (
    ATTACK_ORIGINS,
    get_method_label,
    get_model_style,
    sort_models,
)
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.formatting import MISSING_VALUE, format_whole_percent
from trajleak.core.evaluation.metrics import METRICS
from trajleak.core.utils.imports import is_plugin_reference


@dataclass(frozen=True)
class ColumnHeading:
    """A column's label, and the description in its tooltip."""

    label: str = ""
    description: str = ""


@dataclass(frozen=True)
class _Cell:
    """A formatted mean and, if it has a 95% interval, that interval and its longer half."""

    text: str
    interval: str = ""
    margin: str = ""
    is_faint: bool = False


@dataclass(frozen=True)
class _Row:
    labels: Sequence[str]
    cells: Sequence[_Cell]
    css_class: str = ""
    is_ours: bool = False


@dataclass(frozen=True)
class _RowGroup:
    """One model's rows or, with no `label`, the reference rows."""

    rows: Sequence[_Row]
    label: str = ""
    notes: Sequence[str] = ()
    is_plugin: bool = False


@dataclass(frozen=True)
class _Verdict:
    model_label: str
    is_supported: bool
    evidence: str


_MACROS = load_macros("benchmark")
_RETRIEVAL_HEADINGS = {
    "mean_rank": ColumnHeading(
        "Mean rank", "Where a trip's odd points rank among all trips' even points."
    ),
    "top_1": ColumnHeading("Top 1", "The share of trips whose own even points rank first."),
    "hr_10": ColumnHeading(
        "HR@10", "The share of a trip's ten nearest, by Fréchet distance, that it finds."
    ),
}
_SHORT_METRIC_LABELS = {"route_recovered": "Recovered"}
_OVERLAP_METRICS = ("precision", "recall", "f1")
_PERCENTAGE_METRICS = ("route_recovered", "top_1", "confidence", "start_covered", "end_covered")
_MIN_INTERVAL_WIDTH = 1e-9


def _get_decimal_count(metric: str) -> int:
    if metric.endswith("_m"):
        return 0
    return 3 if metric in _OVERLAP_METRICS else 2


def _format_value(metric: str, value: float) -> str:
    """Format a value without a distance unit, which is in the column's heading."""
    if pd.isna(value):
        return MISSING_VALUE
    if metric in _PERCENTAGE_METRICS:
        return format_whole_percent(value)
    return f"{value:,.{_get_decimal_count(metric)}f}"


def _build_cell(row: pd.Series, metric: str) -> _Cell:
    mean = row.get(metric)
    if pd.isna(mean):
        return _Cell(MISSING_VALUE)
    text = _format_value(metric, mean)
    if row.get("method") == "eia" and metric in _OVERLAP_METRICS:
        text += "*"
    low = row.get(f"{metric}_low")
    high = row.get(f"{metric}_high")
    if pd.isna(low) or high - low < _MIN_INTERVAL_WIDTH:
        return _Cell(text)
    # The margin is at least one unit of the last decimal, so that it never rounds to zero.
    margin = max(mean - low, high - mean, 10 ** -_get_decimal_count(metric))
    return _Cell(
        text,
        interval=f"{low:.5g} to {high:.5g}",
        margin=_format_value(metric, margin).removeprefix("0"),
    )


def _build_model_group(model: str, rows: Sequence[_Row], notes: Sequence[str] = ()) -> _RowGroup:
    label = get_model_style(model).label
    return _RowGroup(rows, label=label, notes=notes, is_plugin=is_plugin_reference(model))


def _group_by_model(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for model in sort_models(rows["model"]):
        yield model, rows[rows["model"] == model]


def get_metric_heading(metric: str) -> ColumnHeading:
    """Return the heading of a column of `METRICS`."""
    label = _SHORT_METRIC_LABELS.get(metric, METRICS[metric].label)
    if metric.endswith("_m"):
        label += ", m"
    return ColumnHeading(label, METRICS[metric].description)


def _build_score_row(row: pd.Series, metrics: Sequence[str]) -> _Row:
    method = row["method"]
    label = get_method_label(method)
    if pd.notna(row["k"]):
        label += f", k = {row['k']:.0f}"
    css_class = "main" if method in ATTACK_ORIGINS else ""
    if row.get("published") is True:
        label += " (published)"
        css_class = "paper"
    cells = [_build_cell(row, metric) for metric in metrics]
    return _Row([label], cells, css_class=css_class, is_ours=ATTACK_ORIGINS.get(method) == "ours")


def format_scores_table(
    rows: pd.DataFrame, reference_rows: pd.DataFrame, metrics: Sequence[str]
) -> Markup:
    """Return attack scores by model, then the references. ``published`` rows are the paper's."""
    groups = []
    for model, model_rows in _group_by_model(rows):
        first_row = model_rows.iloc[0]
        notes = [f"rank {first_row['mean_rank']:.2f}", f"HR@10 {first_row['hr_10']:.2f}"]
        table_rows = [_build_score_row(row, metrics) for _, row in model_rows.iterrows()]
        groups.append(_build_model_group(model, table_rows, notes))
    groups.append(
        _RowGroup([_build_score_row(row, metrics) for _, row in reference_rows.iterrows()])
    )
    headings = [ColumnHeading(), ColumnHeading(), *map(get_metric_heading, metrics)]
    return _MACROS.model_table(headings, groups)


def format_retrieval_table(encoders: pd.DataFrame) -> Markup:
    """Return each encoder's retrieval scores, beside those of an untrained copy."""
    groups = []
    for model, model_rows in _group_by_model(encoders):
        trained = model_rows[model_rows["trained"].eq(True)]
        untrained = model_rows[model_rows["trained"].eq(False)]
        untrained = untrained.set_index("dim").reindex(trained["dim"])
        table_rows = []
        for _, row in trained.iterrows():
            cells = []
            for metric in _RETRIEVAL_HEADINGS:
                untrained_text = _format_value(metric, untrained.loc[row["dim"], metric])
                cells += [_build_cell(row, metric), _Cell(untrained_text, is_faint=True)]
            table_rows.append(_Row([str(row["dim"])], cells))
        groups.append(_build_model_group(model, table_rows))
    untrained_heading = ColumnHeading(
        _MACROS.small("untrained"), "The same network before any training."
    )
    headings = [ColumnHeading(), ColumnHeading("d", "The dimension.")]
    for heading in _RETRIEVAL_HEADINGS.values():
        headings += [heading, untrained_heading]
    return _MACROS.model_table(headings, groups)


def format_model_table(
    rows: pd.DataFrame, text_columns: Mapping[str, str], score_columns: Mapping[str, ColumnHeading]
) -> Markup:
    """Return `rows` grouped by model. Both mappings give headings by column name."""
    groups = []
    for model, model_rows in _group_by_model(rows):
        table_rows = [
            _Row(
                labels=[get_method_label(row[column]) for column in text_columns],
                cells=[_build_cell(row, column) for column in score_columns],
            )
            for _, row in model_rows.iterrows()
        ]
        groups.append(_build_model_group(model, table_rows))
    text_headings = [ColumnHeading(_MACROS.left_aligned(label)) for label in text_columns.values()]
    return _MACROS.model_table([ColumnHeading(), *text_headings, *score_columns.values()], groups)


def format_findings_table(findings: pd.DataFrame) -> Markup:
    """Return each of the paper's findings, with the verdict and the evidence for each model."""
    verdicts_by_finding = {
        finding: [
            _Verdict(get_model_style(model).label, row["supported"].item(), row["evidence"].item())
            for model, row in _group_by_model(finding_rows)
        ]
        for finding, finding_rows in findings.groupby("finding", sort=False)
    }
    labels = ("The paper's finding", "Model", "Holds", "Evidence")
    return _MACROS.findings_table(map(ColumnHeading, labels), verdicts_by_finding)
