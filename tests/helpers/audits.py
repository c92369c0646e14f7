"""Audits whose attacks have a chosen accuracy, so that nothing is trained."""

from dataclasses import dataclass

import numpy as np

from helpers.factories import make_grid_roads, make_trips
from trajleak.core.attacks.base import AttackerKnowledge
from trajleak.core.attacks.datasets import make_recorded_dataset
from trajleak.core.attacks.selection import AttackSelector, EvaluationSet
from trajleak.core.attacks.suite import Attacker
from trajleak.core.audit.auditing import AuditRun
from trajleak.core.audit.threat_models import FittedThreatModel
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.nn.presets import PRESETS

TRIP_COUNT = 200
_ROWS = np.arange(TRIP_COUNT)
#: Twenty people with ten trips each.
PERSON_IDS = np.array([f"p{row // 10:02}" for row in _ROWS], dtype=object)
HOMES_XY = np.column_stack([10_000.0 * (_ROWS // 10), np.zeros(TRIP_COUNT)])
_ANGLES = 2 * np.pi * _ROWS / 10
#: Each trip runs 3 km from its person's home, in a different direction.
TRUE_XY = np.stack(
    [HOMES_XY, HOMES_XY + 3000 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])], axis=1
)
#: Predictions that are 500 m from each other, and far from every trip.
WRONG_XY = np.stack(
    [np.column_stack([500.0 * _ROWS, np.full(TRIP_COUNT, y)]) for y in (8e3, 9e3)], axis=1
)


@dataclass
class FixedAttack:
    """Returns `predicted_xy`, whatever the embeddings."""

    predicted_xy: np.ndarray

    def reconstruct(self, _embeddings):
        return Reconstructions(Polylines.from_arrays(list(self.predicted_xy)))


def predict_exactly(step):
    """Recover every `step`-th trip."""
    predicted_xy = WRONG_XY.copy()
    predicted_xy[::step] = TRUE_XY[::step]
    return predicted_xy


def predict_middles():
    """Recover most of every route, but no start or end."""
    margin_xy = 0.1 * (TRUE_XY[:, 1] - TRUE_XY[:, 0])
    return np.stack([TRUE_XY[:, 0] + margin_xy, TRUE_XY[:, 1] - margin_xy], axis=1)


def predict_homes_as_ends():
    """Predict each person's home as the end of two trips, so that only pooling finds it."""
    predicted_xy = WRONG_XY.copy()
    is_hit = _ROWS % 10 < 2
    predicted_xy[is_hit, 1] = HOMES_XY[is_hit] + [-100, 100]
    return predicted_xy


def make_dataset(xy):
    return make_recorded_dataset(make_trips(*xy), None, np.zeros((len(xy), 2)))


def make_selector(blind_hd_m=None):
    """Return a selector with no attacks, whose validation trips and targets are `TRUE_XY`."""
    evaluation_set = EvaluationSet.from_pairs(make_grid_roads(2), make_dataset(TRUE_XY))
    blind_scores = evaluation_set.score_attack(FixedAttack(WRONG_XY))
    if blind_hd_m is not None:
        blind_scores["hd_m"] = blind_hd_m
    return AttackSelector(evaluation_set, evaluation_set, blind_scores)


def build_audit(
    few_pairs_xy, many_pairs_xy, person_ids=None, preset="quick", excluded_count=0, blind_hd_m=None
):
    """Return an audit whose two threat models predict `few_pairs_xy` and `many_pairs_xy`."""
    selector = make_selector(blind_hd_m)
    pairs = make_dataset(WRONG_XY)
    knowledge = AttackerKnowledge(make_grid_roads(2), pairs, pairs)
    attacker = Attacker(knowledge, TrainingConfig(), route_search=None, plugin_attacks={})
    threat_models = [
        FittedThreatModel(kind, count, selector.with_attacks({"fixed": FixedAttack(xy)}), attacker)
        for kind, count, xy in [("100", 100, few_pairs_xy), ("many", 900, many_pairs_xy)]
    ]
    counts = dict.fromkeys(["trips", "embedded", "sampled"], 1200 + excluded_count)
    counts |= {"usable": 1200, "targets": TRIP_COUNT, "pairs": 900, "dim": 2}
    return AuditRun(
        preset=PRESETS[preset],
        training_config=TrainingConfig(),
        counts=counts,
        exclusion_counts={},
        targets=make_dataset(TRUE_XY),
        person_ids=person_ids,
        threat_models=threat_models,
    )
