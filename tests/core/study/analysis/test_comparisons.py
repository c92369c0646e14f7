"""Paired gains, calibration and ranking of `route-search` and `few-shot` in a study."""

import copy

import numpy as np
import pytest

from helpers.factories import are_routes_connected
from trajleak.core.attacks.route_search import attack as route_search
from trajleak.core.encoders.base import EncoderOracle
from trajleak.core.study.analysis import comparisons
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import ARA1, ARA2, FEW_SHOT, ROUTE_SEARCH, rank_main_attacks
from trajleak.models.catalogue import MODEL_NAMES, family

ENCODER_KEY = Pair("t2vec", 16)
OFFLINE_ROUTE_SEARCH = AttackKey("route-search-offline")


@pytest.mark.parametrize("model", MODEL_NAMES)
@pytest.mark.parametrize("attack_key", [ROUTE_SEARCH, OFFLINE_ROUTE_SEARCH, FEW_SHOT])
def test_every_reconstruction_is_a_connected_route(study, model, attack_key):
    assert are_routes_connected(
        study.reconstructions(Pair(model, 32), attack_key).routes, study.roads
    )


def test_route_search_reports_its_query_count(study):
    oracle = EncoderOracle(family("t2vec").load(study.roads, study.weights(ENCODER_KEY)))
    attack = route_search.load(study.roads, study.weights(ENCODER_KEY, ROUTE_SEARCH), oracle)
    reconstructions = attack.reconstruct(study.get_embeddings(ENCODER_KEY)[[7, 3]])
    assert reconstructions.details["queries"].sum() == oracle.query_count > 0
    assert not study.reconstructions(ENCODER_KEY, OFFLINE_ROUTE_SEARCH).details["queries"].any()
    stored = study.reconstructions(ENCODER_KEY, ROUTE_SEARCH, [7, 3])
    assert np.array_equal(reconstructions.routes.segments, stored.routes.segments)


def test_attacks_are_ranked_by_validation_hausdorff_distance(study):
    study = copy.copy(study)
    study.results = copy.deepcopy(study.results)
    for attack_key, hd_m in {ARA1: 300, ROUTE_SEARCH: 400, ARA2: 200, FEW_SHOT: 100}.items():
        study.get_record(ENCODER_KEY, attack_key)["validation_hd_m"] = hd_m
    assert rank_main_attacks(study, ENCODER_KEY) == [ARA1, ROUTE_SEARCH, FEW_SHOT, ARA2]


def test_gains_are_paired_differences(study):
    rows = {
        (row["method"], row["rival"]): row
        for row in comparisons.iter_paired_gain_rows(study, ENCODER_KEY)
    }
    gain = study.scores(ENCODER_KEY, FEW_SHOT)["hd_m"] - study.scores(ENCODER_KEY, ARA2)["hd_m"]
    row = rows["few-shot", "ara2"]
    assert row["hd_m_low"] < row["hd_m"] == pytest.approx(gain.mean(), rel=1e-4)
    assert len(rows) == 5
    assert "f1" not in row


def test_top_decile_and_coverage_match_the_stored_details(study):
    all_targets_row, top_decile_row, *_ = comparisons.iter_calibration_rows(study, ENCODER_KEY)
    scores = study.scores(ENCODER_KEY, ROUTE_SEARCH)
    details = study.reconstructions(ENCODER_KEY, ROUTE_SEARCH).details
    rows = np.argsort(-details["confidence"])[: len(scores) // 10]
    assert top_decile_row["hd_m"] == pytest.approx(scores["hd_m"][rows].mean(), rel=1e-4)
    is_covered = scores["end_error_m"] <= details["radii_m"][:, 1]
    assert all_targets_row["end_covered"] == pytest.approx(is_covered.mean())
