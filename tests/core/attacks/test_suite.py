from types import SimpleNamespace

import numpy as np
import pytest

from helpers.factories import make_grid_roads, make_simulated_trips
from trajleak.core.attacks import suite
from trajleak.core.attacks.base import AttackerKnowledge, AuxiliaryDataset
from trajleak.core.nn.config import TrainingConfig


@pytest.fixture(scope="module")
def make_attacker():
    roads = make_grid_roads()
    trips, routes = make_simulated_trips(roads, 1)

    def make(recorded_count, simulated_count=0):
        rows = np.zeros(recorded_count + simulated_count, dtype=np.int64)
        is_recorded = np.arange(len(rows)) < recorded_count
        pairs = AuxiliaryDataset(trips.take(rows), routes.take(rows), rows[:, None], is_recorded)
        knowledge = AttackerKnowledge(roads, pairs, pairs.take_first(0))
        return suite.Attacker(knowledge, TrainingConfig(), route_search=None, plugin_attacks={})

    return make


@pytest.mark.parametrize(
    ("counts", "weaker_count", "expected_pair_count"),
    [
        ((100, 0), None, 100),
        ((1999, 0), 100, 1999),
        ((500, 5000), None, 500),
        ((5000, 0), None, 1000),
        ((5000, 0), 1000, None),
        ((500, 5000), 500, None),
    ],
)
def test_few_shot_gets_recorded_pairs_and_is_not_fitted_twice_on_the_same(
    make_attacker, monkeypatch, counts, weaker_count, expected_pair_count
):
    few_shot = SimpleNamespace(fit=lambda knowledge, _config: len(knowledge.pairs))
    monkeypatch.setattr(suite, "few_shot", few_shot)
    weaker = None if weaker_count is None else make_attacker(weaker_count)
    assert suite.SUITE["few-shot"](make_attacker(*counts), weaker) == expected_pair_count
