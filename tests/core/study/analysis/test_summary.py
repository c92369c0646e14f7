import pytest

from trajleak.core.study.analysis.summary import build_results_table
from trajleak.core.study.keys import Pair
from trajleak.core.study.study import Study, demo_folder


@pytest.fixture
def demo():
    """The demo study, restricted to one encoder."""
    study = Study(demo_folder())
    study.encoder_keys = [Pair("t2vec", 64)]
    return study


def test_rows_are_ordered_by_budget_and_method_and_end_with_the_references(demo):
    unlimited = ["ara1", "nearest", "route-search", "route-search-offline"]
    limited = ["ara2", "ara2", "ara2", "few-shot", "nearest"]
    assert build_results_table(demo)["method"].tolist() == [*unlimited, *limited, "blind", "floor"]


def test_leak_requires_a_gain_over_the_shuffled_control(demo, monkeypatch):
    assert build_results_table(demo).query("method == 'route-search'")["leak"].item()
    get_scores = demo.scores
    monkeypatch.setattr(demo, "scores", lambda *keys, k, **_: get_scores(*keys, k=k))
    assert not build_results_table(demo)["leak"].any()
