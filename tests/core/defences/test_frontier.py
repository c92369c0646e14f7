import numpy as np
import pandas as pd
import pytest

from trajleak.core.defences.frontier import (
    describe_recommendation,
    format_recommendation,
    select_default_row_index,
    select_recommended_setting,
)
from trajleak.core.study.keys import Pair
from trajleak.core.study.study import Study, demo_folder


@pytest.fixture
def frontier():
    return pd.DataFrame(
        {
            "defence": ["none", "noise", "project"],
            "strength": [0, 0.5, 2],
            "validation_ends_high": [0.9, 0.04, 0.08],
            "validation_recall": [1, 0.1, 0.3],
            "recall": [1, 0.9, 0.25],
            "risk_upper_bound": 0.02,
            "start_within_200m": 0.01,
            "end_within_200m": 0.01,
            "blind_route_recovered": 0.05,
            "blind_start_within_200m": 0.03,
            "blind_end_within_200m": 0.02,
        }
    )


@pytest.mark.parametrize(("limit", "expected"), [(1, "none"), (0.1, "project"), (0.05, "noise")])
def test_recommendation_maximizes_validation_recall_within_the_limit(frontier, limit, expected):
    assert select_recommended_setting(frontier, limit)["defence"] == expected


def test_risk_on_the_targets_rules_a_setting_out(frontier):
    frontier["risk_upper_bound"] = [1, 0.02, 0.2]
    assert select_recommended_setting(frontier, 0.1)["defence"] == "noise"


def test_row_without_a_risk_bound_is_judged_by_its_endpoints(frontier):
    frontier["risk_upper_bound"] = [1, 0.02, np.nan]
    assert select_recommended_setting(frontier, 0.1)["defence"] == "project"
    assert "was not tested" in format_recommendation(frontier, 0.1)
    frontier["end_within_200m"] = [1, 0, 0.2]
    assert select_recommended_setting(frontier, 0.1)["defence"] == "noise"


def test_understated_frontier_recommends_nothing(frontier):
    frontier["understated"] = True
    assert select_recommended_setting(frontier, 1.0) is None
    assert "may understate the risk" in format_recommendation(frontier, 1.0)
    assert select_default_row_index(frontier, 1.0) == 1


def test_recommendation_text_gives_the_setting_or_the_best_bound(frontier):
    assert format_recommendation(frontier, 0.1).endswith(
        "keeping 2 dimensions. It keeps 25% of each trip's nearest neighbours."
    )
    assert format_recommendation(frontier, 0.01).endswith(
        "The best bound is 4.0%, and guessing with no embedding finds 5.0%."
    )


def test_recommendation_has_a_separate_headline_and_detail(frontier):
    text = describe_recommendation(frontier, 0.01)
    assert text.headline == "No setting tried keeps every risk figure at 1% or less."
    assert text.detail.startswith("The best bound is")
    frontier["understated"] = True
    text = describe_recommendation(frontier, 0.01)
    assert text.detail == ""
    assert format_recommendation(frontier, 0.01) == text.headline


def test_stored_frontier_of_the_demo_gives_a_recommendation():
    frontier = Study(demo_folder()).frontier(Pair("t2vec", 128))
    recommended = select_recommended_setting(frontier, 0.5)
    assert recommended["start_within_200m"] <= 0.5 < frontier.loc[0, "start_within_200m"]
    assert format_recommendation(frontier, 0.5).startswith("To keep ")
