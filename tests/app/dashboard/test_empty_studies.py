"""A page whose results are missing shows the command that computes them."""

import re
import shutil

import pytest

from helpers.dashboard import get_page_html, render_page
from trajleak.app.dashboard.pages.benchmark.page import _SECTIONS
from trajleak.core.study.storage.store import StudyStore
from trajleak.core.study.study import Study

RETAINED_RESULTS = {"no encoder": {"data"}, "no attack": {"data", "t2vec-32/encoder"}}
ENCODER_ONLY_SECTIONS = ("Deletion", "Encoders", "Findings")
VIEWS = [
    *((title, {}) for title in ("Story", "Explore", "Draw", "Compare", "City")),
    ("Protect", {"release": "Embeddings"}),
    *(("Benchmark", {"section": name}) for name in _SECTIONS if name not in ENCODER_ONLY_SECTIONS),
]


@pytest.fixture(scope="module", params=RETAINED_RESULTS)
def incomplete_study(request, study, tmp_path_factory):
    directory = shutil.copytree(study.store.directory, tmp_path_factory.mktemp("empty") / "study")
    with StudyStore(directory).update_results() as results:
        for key in set(results) - RETAINED_RESULTS[request.param]:
            del results[key]
    return Study(directory)


@pytest.mark.parametrize(("title", "query_params"), VIEWS, ids=str)
def test_view_without_results_shows_a_command(incomplete_study, title, query_params):
    app = render_page(incomplete_study, title, **query_params)
    content = " ".join([get_page_html(app), *(notice.value for notice in app.info)])
    assert re.search("(`|<code>)trajleak (build|defend|reproduce)", content)
