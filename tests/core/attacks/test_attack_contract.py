"""Every attack inverts the toy city's encoder, and gives the same scores after a round trip."""

import pytest

from helpers.toy_city import KNOWLEDGE, ROADS, TARGETS
from trajleak.core.attacks.registry import get_attack_spec
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.nn.config import TrainingConfig

GROUND_TRUTH = GroundTruth(ROADS, TARGETS.trips.lines, TARGETS.routes)


@pytest.mark.parametrize(
    ("name", "min_f1", "max_fd_m"),
    [
        ("ara1", 1, 20),
        ("nearest", 1, 20),
        ("ridge", None, 20),
        ("mlc", 1, None),
        ("eia", 0.95, 110),
        ("ara2", None, 250),
        ("route-search", 1, 50),
        ("few-shot", 0.9, 110),
    ],
)
def test_attack_recovers_routes_before_and_after_storage(name, min_f1, max_fd_m):
    spec = get_attack_spec(name)
    attack = spec.fit(KNOWLEDGE, TrainingConfig(step_multiplier=0.15))
    scores = score(GROUND_TRUTH, attack.reconstruct(TARGETS.vectors))
    assert not scores["failed"].any()
    if min_f1 is not None:
        assert scores["f1"].mean() >= min_f1
    if max_fd_m is not None:
        assert scores["fd_m"].mean() < max_fd_m
    if spec.load is not None:
        restored = spec.load(ROADS, attack.export_weights(), None)
        assert score(GROUND_TRUTH, restored.reconstruct(TARGETS.vectors)).equals(scores)
