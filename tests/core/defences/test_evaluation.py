"""The frontier loop, for a weak attacker on embeddings that are the trips' endpoints."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from helpers.factories import make_grid_roads, make_simulated_trips
from trajleak.core.attacks import suite
from trajleak.core.attacks.base import AttackerKnowledge
from trajleak.core.attacks.baselines import nearest
from trajleak.core.attacks.datasets import make_recorded_dataset
from trajleak.core.attacks.route_search import attack as route_search
from trajleak.core.attacks.route_search import fine_tuning
from trajleak.core.attacks.selection import AttackSelector, EvaluationSet
from trajleak.core.defences import evaluation
from trajleak.core.defences.evaluation import DefenceEvaluator
from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.defences.simulation import simulate_release
from trajleak.core.encoders.base import EncoderOracle
from trajleak.core.nn.config import TrainingConfig

CONFIG = TrainingConfig(0.01)


def embed_endpoints(trips):
    return np.hstack([trips.lines.start_xy, trips.lines.end_xy]).astype(np.float32) / 1000


@pytest.fixture(autouse=True)
def limit_training(monkeypatch):
    monkeypatch.setattr(fine_tuning, "_MAX_ROUNDS", 1)
    monkeypatch.setattr(fine_tuning, "_MIN_STEPS_PER_ROUND", 8)
    monkeypatch.delitem(suite.SUITE, "few-shot")


@pytest.fixture(scope="module")
def knowledge():
    roads = make_grid_roads(10, 250.0)
    trips, routes = make_simulated_trips(roads, 70)
    pairs = make_recorded_dataset(trips, routes, embed_endpoints(trips))
    return AttackerKnowledge(roads, pairs.take_first(40), pairs.take(np.arange(40, 70)))


@pytest.fixture(scope="module")
def search(knowledge):
    return route_search.fit(knowledge, CONFIG)


@pytest.fixture(scope="module")
def evaluator(knowledge, search):
    """The validation trips are also the targets, so the baseline's lookup table is perfect."""
    targets = knowledge.validation
    blind_attack = nearest.fit(replace(knowledge, pairs=knowledge.pairs.take_first(1)), CONFIG)
    blind_scores = EvaluationSet.from_pairs(knowledge.roads, targets).score_attack(blind_attack)
    baseline = AttackSelector.from_datasets(knowledge.roads, targets, targets, blind_scores)
    lookup = nearest.fit(replace(knowledge, pairs=targets), CONFIG)
    variants = fine_tuning.RouteSearchVariants(offline=search, online=None)
    attacker = suite.Attacker(knowledge, CONFIG, variants, plugin_attacks={})
    return DefenceEvaluator(attacker, baseline.with_attacks({"lookup": lookup}), targets, None, 100)


def test_no_defence_is_scored_against_a_weaker_attacker_than_the_baseline(evaluator):
    expected = evaluator.baseline.get_best_scores()["route_recovered"].mean()
    for result in evaluator.evaluate_settings([DefenceSetting(), DefenceSetting("noise", 1e-6)]):
        assert result.frontier_row["route_recovered"] == pytest.approx(expected, abs=0.03)


def test_risk_bound_counts_people(evaluator):
    # Only three trips are recovered, and they are the only trips of the three named people.
    knowledge = evaluator.attacker.knowledge
    lookup = nearest.fit(replace(knowledge, pairs=evaluator.targets.take_first(3)), CONFIG)
    baseline = replace(evaluator.baseline, attacks=[]).with_attacks({"lookup": lookup})
    person_ids = np.array(["a", "b", "c", *[""] * 27], dtype=object)
    evaluator = replace(evaluator, baseline=baseline, person_ids=person_ids)
    (result,) = evaluator.evaluate_settings([DefenceSetting()])
    row = result.frontier_row
    assert (row["risk_figure"], row["risk_upper_bound"]) == ("named_people", 1)
    assert row["route_recovered_high"] < 0.7


def test_validation_bound_uses_the_trips_beyond_the_selection_sample(evaluator, monkeypatch):
    knowledge = evaluator.attacker.knowledge
    sample = knowledge.validation.take_first(10)
    lookup = nearest.fit(replace(knowledge, pairs=sample), CONFIG)
    baseline = AttackSelector.from_datasets(
        knowledge.roads, sample, evaluator.targets, evaluator.baseline.blind_scores
    )
    monkeypatch.setattr(evaluation, "SELECTION_SAMPLE_SIZE", 10)
    evaluator = replace(evaluator, baseline=baseline.with_attacks({"lookup": lookup}))
    (result,) = evaluator.evaluate_settings([DefenceSetting()])
    row = result.frontier_row
    expected = max(row["start_within_200m_high"], row["end_within_200m_high"])
    assert row["validation_ends_high"] == pytest.approx(expected, abs=1e-5)
    assert expected < 1


def test_attackers_own_queries_are_clipped_but_have_no_noise(knowledge):
    oracle = EncoderOracle(SimpleNamespace(embed=embed_endpoints))
    targets = knowledge.validation
    knowledge = replace(knowledge, encoder=oracle)
    release = simulate_release(DefenceSetting("noise", 0.5), knowledge, targets, 0.1, CONFIG)
    clipped = 0.1 * targets.vectors / np.linalg.norm(targets.vectors, axis=1, keepdims=True)
    np.testing.assert_allclose(release.knowledge.encoder.embed(targets.trips), clipped, atol=1e-6)
    assert np.std(release.targets.vectors - clipped) == pytest.approx(0.05, rel=0.2)


def test_undefended_attacker_also_trains_to_convergence(knowledge, search, monkeypatch):
    monkeypatch.setattr(route_search, "fit", lambda *_args: search)
    pairs = knowledge.pairs.take(np.arange(120) % 40)
    attacker = suite.Attacker.from_knowledge(
        replace(knowledge, pairs=pairs, validation=pairs), CONFIG, {}
    )
    initial_loss = search.route_decoder.scorer.compute_endpoint_cross_entropy(pairs)
    assert attacker.route_search.scorer.compute_endpoint_cross_entropy(pairs) < 0.99 * initial_loss
