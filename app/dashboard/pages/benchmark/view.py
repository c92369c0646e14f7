"""The Benchmark page's selection, and the layout helpers that its sections share."""

from dataclasses import dataclass
from functools import partial

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from trajleak.app.dashboard.components import render
from trajleak.app.dashboard.components.text import PORTO_LABEL
from trajleak.core.attacks.divisions import MAX_PART_COUNT
from trajleak.core.study.analysis.experiments import DEFAULT_EMBEDDING_DIM
from trajleak.core.study.report import Report
from trajleak.core.study.study import Study

CHART_HEIGHT_PX = 470


@dataclass(frozen=True)
class BenchmarkView:
    """The selected report and dimension.

    Attributes
    ----------
    study
        The report's study. None for Porto, of which only aggregates are bundled.
    """

    report: Report
    study: Study | None
    dim: int
    explore_page: st.Page

    def filter_by_dim(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the `rows` at the selected dimension. An empty table may have no columns."""
        return rows if rows.empty else rows[rows["dim"] == self.dim]

    def get_attack_rows(self, query_budget: int | None) -> pd.DataFrame:
        """Return the results at the selected dimension with `query_budget`; None is unlimited."""
        rows = self.filter_by_dim(self.report.results.dropna(subset="model"))
        return rows[rows["queries"].fillna(0) == (query_budget or 0)]

    @property
    def is_simulated(self) -> bool:
        """Whether the report's trips are simulated."""
        return bool(self.report.results["simulated"].all())

    @property
    def reference_rows(self) -> pd.DataFrame:
        """The ``blind`` and ``floor`` rows, in that order."""
        return self.report.results[self.report.results["model"].isna()]

    def get_reference_scores(self, metric: str) -> dict[str, float]:
        """Return `metric` of each reference row, by method."""
        return dict(zip(self.reference_rows["method"], self.reference_rows[metric], strict=True))


def filter_by_max_part_count(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop ARA-2's rows for every k but `MAX_PART_COUNT`. Other methods have no k."""
    return rows[rows["k"].fillna(MAX_PART_COUNT) == MAX_PART_COUNT]


def render_footer(view: BenchmarkView, caption: str, **downloads: pd.DataFrame) -> None:
    """Render `caption`, with a CSV download for each table. A keyword is a file's stem."""
    with render.create_footer_row():
        render.render_caption(caption)
        for name, rows in downloads.items():
            render.render_csv_download(name, partial(rows.assign, simulated=view.is_simulated))


def render_missing_results(description: str, command: str = "reproduce") -> None:
    """Render a notice of which results are missing, and of the `command` that computes them."""
    st.info(
        f"There are no {description}. For Porto's, choose “{PORTO_LABEL}” and d = "
        f"{DEFAULT_EMBEDDING_DIM} above. "
        f"`trajleak {command}`, with your own `--trips`, `--roads` and `--out`, measures them."
    )


def render_chart_row(*figures: go.Figure) -> None:
    """Render charts in columns of equal width."""
    for column, figure in zip(st.columns(len(figures), gap="medium"), figures, strict=True):
        with column:
            render.render_chart(figure, figure.layout.yaxis.title.text, CHART_HEIGHT_PX)
