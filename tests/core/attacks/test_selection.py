from dataclasses import replace

import numpy as np

from helpers.audits import (
    TRUE_XY,
    WRONG_XY,
    FixedAttack,
    make_dataset,
    make_selector,
    predict_exactly,
    predict_middles,
)
from trajleak.core.attacks.selection import EvaluationSet


def get_best_names(selector):
    return [entry.name for entry in selector.select_best_attacks().values()]


def test_each_metric_has_its_own_best_attack_and_ties_go_to_the_first():
    attacks = {
        "quarter": FixedAttack(predict_exactly(4)),
        "middles": FixedAttack(predict_middles()),
        "copy": FixedAttack(predict_exactly(4)),
    }
    assert get_best_names(make_selector().with_attacks(attacks)) == [
        "middles",
        "quarter",
        "quarter",
    ]


def test_selection_ignores_the_targets():
    selector = make_selector()
    roads = selector.targets.ground_truth.roads
    selector = replace(selector, targets=EvaluationSet.from_pairs(roads, make_dataset(WRONG_XY)))
    attacks = {"targets": FixedAttack(WRONG_XY), "validation": FixedAttack(TRUE_XY)}
    selector = selector.with_attacks(attacks)
    assert get_best_names(selector) == ["validation"] * 3
    assert selector.get_best_scores().to_numpy().max() == 0


def test_failed_reconstruction_counts_as_zero_in_validation():
    mostly_failed_xy = [TRUE_XY[0], *[np.empty((0, 2))] * (len(TRUE_XY) - 1)]
    attacks = {"failing": FixedAttack(mostly_failed_xy), "half": FixedAttack(predict_exactly(2))}
    assert get_best_names(make_selector().with_attacks(attacks)) == ["half"] * 3
