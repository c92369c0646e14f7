import pytest

from trajleak.core.evaluation.metrics import RISK_METRICS
from trajleak.core.study.study import Study, demo_folder


@pytest.fixture(scope="session")
def demo_study():
    return Study(demo_folder())


@pytest.fixture
def bounded_study(demo_study, monkeypatch):
    """The demo study, whose frontiers have the `risk_upper_bound` column of current studies."""
    load_frontier = demo_study.frontier

    def load_bounded_frontier(encoder_key):
        frontier = load_frontier(encoder_key)
        upper_bounds = frontier.filter([f"{metric}_high" for metric in RISK_METRICS])
        return frontier.assign(risk_upper_bound=upper_bounds.max(axis=1))

    monkeypatch.setattr(demo_study, "frontier", load_bounded_frontier)
    return demo_study
