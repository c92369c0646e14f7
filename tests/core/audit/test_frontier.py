"""An audit and its frontier use the same attacks, the same leak test and the same bounds."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from helpers.factories import make_grid_roads
from trajleak.core.attacks import assessment, suite
from trajleak.core.attacks.base import AttackSpec
from trajleak.core.attacks.baselines import nearest
from trajleak.core.attacks.route_search import fine_tuning
from trajleak.core.audit import frontier as audit_frontier
from trajleak.core.audit.auditing import audit
from trajleak.core.audit.figures import figures_of
from trajleak.core.audit.pairing import read_paired
from trajleak.core.defences.evaluation import DefenceEvaluator
from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.errors import InputError
from trajleak.core.evaluation.metrics import RISK_METRICS
from trajleak.core.nn.presets import Preset
from trajleak.core.trips.options import ReadOptions, SamplingOptions

pytestmark = pytest.mark.usefixtures("short_few_shot_training")

PRESET = Preset("test", 0.01, 0.005, auxiliary_trip_count=400, max_target_count=200)
SETTINGS = [DefenceSetting(), DefenceSetting("quantise", 8), DefenceSetting("trim", 300)]


def embed_outlines(trips):
    return trips.lines.resample_evenly(4).xy.reshape(len(trips), -1).astype(np.float32) / 1000


ENCODER = SimpleNamespace(embed=embed_outlines)


@pytest.fixture(scope="module")
def roads():
    return make_grid_roads(10, 250.0)


@pytest.fixture(scope="module")
def dataset(files):
    table = pd.read_csv(files.trips)
    table["person"] = table["trip_id"].factorize()[0] // 8
    return read_paired(table, None, SamplingOptions(400), ReadOptions(person="person"))


@pytest.fixture(scope="module")
def measured(dataset, roads):
    """An audit with an encoder, people, a plugin attack and a new suite entry, and its frontier."""
    results = []
    evaluate_settings = DefenceEvaluator.evaluate_settings

    def record_results(evaluator, settings):
        results.extend(evaluate_settings(evaluator, settings))
        return results

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fine_tuning, "_MAX_ROUNDS", 1)
        patch.setattr(fine_tuning, "_MIN_STEPS_PER_ROUND", 2)
        patch.setitem(suite.SUITE, "added", suite.SUITE["nearest"])
        patch.setattr(audit_frontier, "list_frontier_settings", lambda _dim: SETTINGS)
        patch.setattr(DefenceEvaluator, "evaluate_settings", record_results)
        methods = {"mine:attack": AttackSpec(nearest.fit)}
        run = audit(dataset, roads, encoder=ENCODER, methods=methods, preset=PRESET)
        summary = figures_of(run)
        table = audit_frontier.measure_audit_frontier(run, summary, clip=1.0)
    return SimpleNamespace(run=run, summary=summary, table=table, results=results)


def test_every_attack_of_the_audit_is_fitted_again_under_a_defence(measured):
    audit_names = {
        row["attack"]
        for recipient in measured.summary["recipients"]
        for row in recipient["attacks"]
    }
    assert audit_names == {*suite.SUITE, "added", "mine:attack"}
    result = measured.results[1]
    unchanged_attacks = [entry.attack for entry in result.non_adaptive.attacks]
    refitted_names = {
        entry.name
        for entry in result.adaptive.attacks
        if not any(entry.attack is attack for attack in unchanged_attacks)
    }
    assert refitted_names == audit_names


def test_only_the_last_threat_model_has_the_encoder(measured):
    has_encoder = {
        model.kind: model.attacker.knowledge.encoder is not None
        for model in measured.run.threat_models
    }
    assert has_encoder == {"100": False, "many": False, "query": True}


def test_attacker_under_a_defence_queries_the_defended_encoder(measured):
    selector = measured.results[1].adaptive
    search = next(entry for entry in selector.attacks if entry.name == "route-search")
    answers = search.attack.route_decoder.encoder.embed(measured.run.targets.trips)
    np.testing.assert_array_equal(answers, selector.targets.embeddings)
    assert not np.array_equal(answers, measured.run.targets.vectors)


def test_first_row_repeats_the_audit_and_defences_on_trips_are_skipped(measured):
    assert measured.table["defence"].tolist() == ["none", "quantise"]
    for column in (*RISK_METRICS, "risk_upper_bound"):
        assert measured.table.loc[0, column] == pytest.approx(measured.summary[column])


def test_bound_under_a_defence_is_the_audits_bound_and_counts_people(measured):
    run = measured.run
    known_lines = run.threat_models[-1].attacker.recorded_lines
    risk = assessment.assess_risk(measured.results[1].adaptive, run.person_ids, known_lines)
    row = measured.table.iloc[1]
    assert risk["people"]["n_found"] > risk["people"]["n_blind"]
    bounds = [risk["people"]["found"]["high"], *(risk[metric]["high"] for metric in RISK_METRICS)]
    assert row["risk_upper_bound"] == max(bounds)


def test_audit_and_frontier_share_one_leak_test(measured, monkeypatch):
    assert measured.summary["recipients"][-1]["leak"]
    assert measured.table["leak"].all()
    monkeypatch.setattr(assessment, "has_significant_leakage", lambda *_args: False)
    monkeypatch.setattr(assessment, "is_significantly_greater", lambda *_args: False)
    monkeypatch.setattr(audit_frontier, "list_frontier_settings", lambda _dim: SETTINGS[:1])
    assert figures_of(measured.run)["level"] == "no relation"
    table = audit_frontier.measure_audit_frontier(measured.run, measured.summary, clip=1.0)
    assert not table["leak"].any()


@pytest.mark.parametrize(
    ("dim", "encoder", "message"),
    [
        (None, None, "needs `embeddings`, or an `encoder`"),
        (5, ENCODER, "gives 8 numbers for a trip, and `embeddings` has 5"),
        (8, ENCODER, "does not match `embeddings`"),
    ],
)
def test_missing_or_mismatched_encoder_is_rejected(dataset, roads, dim, encoder, message):
    if dim is not None:
        noise = np.random.default_rng(0).normal(size=(len(dataset.trip_file), dim))
        dataset = dataset._replace(embeddings=noise)
    with pytest.raises(InputError, match=message):
        audit(dataset, roads, encoder=encoder, preset=PRESET)
