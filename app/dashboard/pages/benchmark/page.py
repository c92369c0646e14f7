"""The Benchmark page: the attack paper's tables and figures, for the open study or for Porto."""

from collections.abc import Callable

import streamlit as st

from trajleak.app.dashboard.components.render import (
    render_active_tab,
    render_caption,
    render_segmented_control,
)
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.components.text import CURRENT_STUDY_LABEL, PORTO_LABEL, PORTO_NOTE
from trajleak.app.dashboard.pages.benchmark import comparisons, experiments, queries, scores
from trajleak.app.dashboard.pages.benchmark.view import BenchmarkView
from trajleak.app.dashboard.server.cache import cache_with_lock
from trajleak.core.study.analysis.bundled_results import load_porto_report
from trajleak.core.study.analysis.experiments import select_default_dim
from trajleak.core.study.report import Report
from trajleak.core.study.study import Study

_SECTIONS: dict[str, Callable[[BenchmarkView], None]] = {
    "Unlimited queries": scores.render_unlimited_query_section,
    "100 queries": scores.render_limited_query_section,
    "Dimension": experiments.render_dimension_section,
    "Auxiliary trips": experiments.render_auxiliary_size_section,
    "Position": experiments.render_position_section,
    "Deletion": experiments.render_deletion_section,
    "Encoders": experiments.render_encoders_section,
    "Findings": experiments.render_findings_section,
    "Queries": queries.render_queries_section,
    "Our attacks": comparisons.render_gains_section,
    "Confidence": comparisons.render_confidence_section,
}

get_study_report = cache_with_lock(4)(Report.of)


def render_page(study: Study, explore_page: st.Page) -> None:
    """Render the data source and dimension selectors, and the open section."""
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        sources = (CURRENT_STUDY_LABEL, PORTO_LABEL)
        is_porto = render_segmented_control("Trips", sources, CURRENT_STUDY_LABEL) == PORTO_LABEL
        report = load_porto_report() if is_porto else get_study_report(study)
        dims = sorted(report.encoders["dim"].unique().tolist())
        dim = render_segmented_control(
            "dim", dims, select_default_dim(dims), format_option="d = {}".format, query_key="d"
        )
        view = BenchmarkView(report, None if is_porto else study, dim, explore_page)
        caption = load_macros("benchmark").sample_caption(
            trip_count=report.results["n"].iloc[0],
            is_simulated=view.is_simulated,
            porto_note=PORTO_NOTE if is_porto else "",
        )
        render_caption(caption)
    render_active_tab(_SECTIONS, "section", view)
