"""The build plan that reproduces §5 of the attack paper, plus `route-search` and `few-shot`."""

from collections.abc import Sequence

from trajleak.core.attacks.registry import LIMITED_QUERY_BUDGET
from trajleak.core.study.keys import AttackKey, Pair

DEFAULT_EMBEDDING_DIM = 128
DRAW_COUNT = 5
#: The limited query budgets on the x-axis of Figure 6.
SWEEP_QUERY_BUDGETS = (10, 100, 1000, 10_000)
#: ARA-2 and `few-shot` are quadratic in the number of auxiliary trips, which limits their budget.
_MAX_PAIRWISE_BUDGET = 1000


def select_default_dim(dims: list[int]) -> int:
    """Return the element of `dims` nearest `DEFAULT_EMBEDDING_DIM`, or that value if empty."""
    return min(
        dims, key=lambda dim: abs(dim - DEFAULT_EMBEDDING_DIM), default=DEFAULT_EMBEDDING_DIM
    )


def build_paper_plan(encoder_keys: Sequence[Pair]) -> dict[Pair, list[AttackKey]]:
    """Return the attacks to run on each encoder, in build order.

    Encoders of `DEFAULT_EMBEDDING_DIM` come first and get every attack. The others serve only
    Figure 5, and get ARA-1 and `nearest`.
    """
    unlimited_attacks = [AttackKey("ara1"), AttackKey("nearest")]
    limited_attacks = [
        AttackKey(method, LIMITED_QUERY_BUDGET) for method in ("ara2", "few-shot", "nearest")
    ]
    attacks = unlimited_attacks + limited_attacks
    attacks += map(AttackKey, ("mlc", "eia", "route-search", "route-search-offline"))
    for draw in range(1, DRAW_COUNT):
        attacks += [attack._replace(draw=draw) for attack in limited_attacks]
    for method in ("ara1", "nearest", "route-search", "eia", "mlc"):
        attacks += [AttackKey(method, budget) for budget in SWEEP_QUERY_BUDGETS]
    pairwise_budgets = [budget for budget in SWEEP_QUERY_BUDGETS if budget <= _MAX_PAIRWISE_BUDGET]
    for attack in limited_attacks:
        attacks += [attack._replace(queries=budget) for budget in pairwise_budgets]
    unique_attacks = list(dict.fromkeys(attacks))

    plan = {key: unique_attacks for key in encoder_keys if key.dim == DEFAULT_EMBEDDING_DIM}
    return plan | {key: unlimited_attacks for key in encoder_keys if key not in plan}
