"""No attack or encoder sees a target, and no attacker exceeds its query budget."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from trajleak.core.attacks import registry
from trajleak.core.encoders.base import EncoderOracle
from trajleak.core.errors import QueryBudgetError
from trajleak.core.evaluation.statistics import is_significantly_greater
from trajleak.core.study.building import Builder, expand_trials
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.preparation.auxiliary import KnowledgeBuilder
from trajleak.core.study.strongest import ARA1, ARA2, FEW_SHOT, ROUTE_SEARCH
from trajleak.core.study.study import Study
from trajleak.models.catalogue import MODEL_NAMES, family

START_POINT_ENCODER = SimpleNamespace(embed=lambda trips: trips.lines.start_xy)


def get_fingerprints(trips):
    """Return every trip's id, and the bytes of its points."""
    return set(trips.ids) | {trips.lines[row].tobytes() for row in range(len(trips))}


def test_nothing_is_fitted_on_a_target_or_a_copy_of_one(study, tmp_path, monkeypatch):
    fitted_trips = []
    factory = family("t2vec")
    get_attack_spec = registry.get_attack_spec

    def fit_encoder(training_data, dim, config):
        fitted_trips.extend([training_data.training, training_data.validation])
        return factory.fit(training_data, dim, config)

    def get_recording_spec(name):
        spec = get_attack_spec(name)

        def fit_attack(knowledge, config):
            fitted_trips.extend([knowledge.pairs.trips, knowledge.validation.trips])
            return spec.fit(knowledge, config)

        return replace(spec, fit=fit_attack)

    monkeypatch.setattr(registry, "get_attack_spec", get_recording_spec)
    recording_factory = SimpleNamespace(fit=fit_encoder, load=factory.load)
    study_copy = Study(shutil.copytree(study.store.directory, tmp_path / "copy"))
    attack_keys = expand_trials(["ara1", "ara2", "route-search", "few-shot"])
    Builder(study_copy, {"t2vec": recording_factory}).build({Pair("t2vec", 8): attack_keys})

    target_fingerprints = get_fingerprints(study.targets.trips)
    assert len(target_fingerprints) < 2 * len(study.targets.trips), "some targets are duplicates"
    assert len(fitted_trips) == 2 * (2 + 6), "two encoders and six attacks, with two splits each"
    for trips in fitted_trips:
        assert target_fingerprints.isdisjoint(get_fingerprints(trips))


@pytest.mark.parametrize("attack_key", [ARA2, FEW_SHOT])
def test_query_101_is_rejected(study, attack_key):
    knowledge = KnowledgeBuilder(study, START_POINT_ENCODER).build_knowledge(attack_key)
    assert (len(knowledge.pairs), len(knowledge.validation)) == (100, 0)
    assert knowledge.encoder.query_count == 100
    with pytest.raises(QueryBudgetError, match="100 queries"):
        knowledge.encoder.embed(study.training.trips.take([0]))


def test_batch_over_the_budget_is_rejected_and_not_counted(study):
    oracle = EncoderOracle(START_POINT_ENCODER, 3)
    with pytest.raises(QueryBudgetError):
        oracle.embed(study.training.trips.take(range(4)))
    assert oracle.embed(study.training.trips.take(range(3))).shape == (3, 2)


def test_attackers_with_one_budget_share_their_trips_and_draws_differ(study):
    knowledge_builder = KnowledgeBuilder(study, START_POINT_ENCODER)

    def get_trip_ids(attack_key):
        return set(knowledge_builder.build_knowledge(attack_key).pairs.trips.ids)

    assert get_trip_ids(ARA2) == get_trip_ids(AttackKey("nearest", 100))
    assert get_trip_ids(ARA2) != get_trip_ids(ARA2._replace(draw=1))


@pytest.mark.parametrize("model", MODEL_NAMES)
@pytest.mark.parametrize("attack_key", [ARA1, ARA2, ROUTE_SEARCH, FEW_SHOT, AttackKey("nearest")])
def test_shuffled_embeddings_score_no_better_than_blind(study, model, attack_key):
    hd_m = study.scores(Pair(model, 32), attack_key)["hd_m"]
    shuffled_hd_m = study.scores(Pair(model, 32), attack_key, shuffled=True)["hd_m"]
    assert not is_significantly_greater(study.blind_scores["hd_m"], shuffled_hd_m)
    assert is_significantly_greater(shuffled_hd_m, hd_m)
