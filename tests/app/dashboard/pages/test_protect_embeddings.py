"""The Protect page's Embeddings view, for frontiers with and without `risk_upper_bound`."""

import json

import pytest

from helpers.dashboard import extract_text, get_page_html, render_page
from trajleak.core.evaluation.metrics import ENDPOINT_METRICS, RISK_METRICS
from trajleak.core.study.keys import Pair


@pytest.mark.parametrize(
    ("study_fixture", "label", "axis_title", "metrics"),
    [
        ("demo_study", "starts and ends found", "starts or ends found", ENDPOINT_METRICS),
        ("bounded_study", "routes, starts and ends", "route, starts or ends", RISK_METRICS),
    ],
)
def test_slider_and_chart_cover_the_bounded_metrics(
    request, study_fixture, label, axis_title, metrics
):
    study = request.getfixturevalue(study_fixture)
    app = render_page(study, "Protect", release="Embeddings")
    assert app.slider(key="limit").label == f"Limit on {label}"
    figure = json.loads(app.get("plotly_chart")[0].proto.spec)
    assert figure["layout"]["yaxis"]["title"]["text"] == f"Risk: {axis_title}"
    expected_risks = study.frontier(Pair("t2vec", 128))[list(metrics)].max(axis=1)
    for trace in figure["data"]:
        assert trace["y"] == expected_risks[trace["customdata"]].tolist()


@pytest.mark.parametrize(
    ("limit", "headline", "label"),
    [
        ("50", "the most useful choice is", "The best for your limit"),
        ("1", "No setting tried keeps", "The lowest risk tried"),
    ],
)
def test_setting_is_called_best_only_if_it_meets_the_limit(demo_study, limit, headline, label):
    app = render_page(demo_study, "Protect", release="Embeddings", limit=limit)
    assert headline in extract_text(get_page_html(app))
    assert app.selectbox(key="defence").value == label
