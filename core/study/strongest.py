"""The four attacks behind a study's headline figures, and their ranking on validation trips."""

import math

from trajleak.core.attacks.registry import QUERY_BUDGETS
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.study import Study

ROUTE_SEARCH = AttackKey("route-search", QUERY_BUDGETS["route-search"])
ARA1 = AttackKey("ara1", QUERY_BUDGETS["ara1"])
FEW_SHOT = AttackKey("few-shot", QUERY_BUDGETS["few-shot"])
ARA2 = AttackKey("ara2", QUERY_BUDGETS["ara2"])
MAIN_ATTACKS = [ROUTE_SEARCH, ARA1, FEW_SHOT, ARA2]


def rank_main_attacks(study: Study, encoder_key: Pair) -> list[AttackKey]:
    """Return the `MAIN_ATTACKS` that `study` has run on an encoder, strongest first.

    Those with unlimited queries come first. Within a query budget, they are sorted by their mean
    Hausdorff distance on validation trips.
    """

    def get_sort_key(attack_key: AttackKey) -> tuple[int, float]:
        hausdorff_m = study.get_record(encoder_key, attack_key)["validation_hd_m"]
        return attack_key.queries or 0, math.inf if hausdorff_m is None else hausdorff_m

    stored_keys = study.list_attack_keys(encoder_key)
    return sorted((key for key in MAIN_ATTACKS if key in stored_keys), key=get_sort_key)
