import pytest

from trajleak.core.study.analysis.story import Story
from trajleak.core.study.study import Study, demo_folder


@pytest.fixture(scope="module")
def demo():
    return Study(demo_folder())


def test_quiz_trip_is_near_the_median(demo):
    story = Story.from_study(demo)
    for attack_key in (story.unlimited_query_attack, story.limited_query_attack):
        ranks = demo.scores(story.quiz_case.encoder_key, attack_key)["route_recovered"].rank(
            pct=True
        )
        assert 0.25 < ranks[story.quiz_case.target_index] < 0.75
    assert len(set(story.choice_indices) - {story.example_case.target_index}) == 4
    assert story.quiz_case.target_index in story.choice_indices
