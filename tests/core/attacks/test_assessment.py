import numpy as np
import pytest

from helpers.audits import TRUE_XY, FixedAttack, make_selector
from trajleak.core.attacks.assessment import has_material_leakage
from trajleak.core.evaluation.statistics import has_significant_leakage


@pytest.mark.parametrize(("weight", "is_material"), [(0.005, False), (0.1, True)])
def test_significant_leak_also_needs_a_minimum_effect_size(weight, is_material):
    predicted_xy = weight * TRUE_XY + (1 - weight) * np.array([95_000, 5000])
    selector = make_selector(blind_hd_m=1e6).with_attacks({"fixed": FixedAttack(predicted_xy)})
    entry = selector.attacks[0]
    assert has_significant_leakage(entry.scores, selector.blind_scores, entry.shuffled_scores)
    assert has_material_leakage(entry) == is_material
