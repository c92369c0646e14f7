"""Selection of representative example trips: typical ones, never the attacker's best."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trajleak.core.errors import NotBuiltError
from trajleak.core.study.analysis.experiments import select_default_dim
from trajleak.core.study.case import Case
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import rank_main_attacks
from trajleak.core.study.study import DEFENCE_EXAMPLE_COUNT, Study
from trajleak.core.utils.typing import Ints

QUIZ_CHOICE_COUNT = 4
_OUTLINE_POINT_COUNT = 8
#: The preferred distance between quiz choices, as a fraction of the quiz trip's length.
_DISTRACTOR_DISTANCE_RATIO = 0.45


@dataclass(frozen=True, eq=False)
class Story:
    """The trips and attacks of the guided introduction.

    Attributes
    ----------
    example_case
        The trip that is displayed with its embedding.
    quiz_case
        The trip that is identified from its embedding, first by the user and then by the attacks.
    unlimited_query_attack, limited_query_attack
        The strongest attack under each query budget. A study may have no limited one.
    choice_indices
        The target indices of the quiz choices, including the quiz trip, in random order.
    """

    example_case: Case
    quiz_case: Case
    unlimited_query_attack: AttackKey
    limited_query_attack: AttackKey | None
    choice_indices: Ints

    @staticmethod
    def from_study(study: Study) -> Story:
        """Select an encoder, preferring one with a frontier, and its two most typical targets."""
        encoder_key = _select_encoder(study)
        attack_keys = rank_main_attacks(study, encoder_key)
        limited_keys = [attack_key for attack_key in attack_keys if attack_key.queries]
        displayed_keys = attack_keys[:1] + limited_keys[:1]
        quiz_index, example_index = _rank_typical_targets(study, encoder_key, displayed_keys)[:2]
        return Story(
            example_case=Case(study, encoder_key, example_index),
            quiz_case=Case(study, encoder_key, quiz_index),
            unlimited_query_attack=attack_keys[0],
            limited_query_attack=limited_keys[0] if limited_keys else None,
            choice_indices=_select_quiz_choices(study, quiz_index, example_index),
        )


def _select_encoder(study: Study) -> Pair:
    encoder_keys = [
        encoder_key
        for encoder_key in study.encoder_keys
        if any(attack_key.queries is None for attack_key in rank_main_attacks(study, encoder_key))
    ]
    if not encoder_keys:
        raise NotBuiltError(
            "The story needs an attack with unlimited queries. Add one by running this study's "
            '`build_study` again with `methods=["route-search", "few-shot"]`.'
        )
    default_dim = select_default_dim([key.dim for key in encoder_keys])
    return max(encoder_keys, key=lambda key: (len(study.frontier(key)), key.dim == default_dim))


def _rank_typical_targets(
    study: Study, encoder_key: Pair, attack_keys: list[AttackKey]
) -> list[int]:
    """Order the first `DEFENCE_EXAMPLE_COUNT` targets by closeness to the median.

    The cost is the sum of squared deviations from 0.5 of the percentile ranks of the trip length
    and of each attack's ``route_recovered`` and ``end_error_m``.
    """
    features = []
    for attack_key in attack_keys:
        scores = study.scores(encoder_key, attack_key)
        features += [scores["route_recovered"], scores["end_error_m"]]
    features.append(pd.Series(study.targets.trips.lines.lengths_m))
    costs = sum((feature.rank(pct=True) - 0.5) ** 2 for feature in features)
    return np.argsort(np.asarray(costs)[:DEFENCE_EXAMPLE_COUNT]).tolist()


def _select_quiz_choices(study: Study, quiz_index: int, example_index: int) -> Ints:
    """Return `quiz_index` and distractors of similar length, nearby but not overlapping."""
    lines = study.targets.trips.lines
    outline_xy = lines.resample_evenly(_OUTLINE_POINT_COUNT).xy.reshape(len(lines), -1, 2)
    preferred_distance_m = _DISTRACTOR_DISTANCE_RATIO * lines.lengths_m[quiz_index]
    length_costs = np.abs(np.log(lines.lengths_m / lines.lengths_m[quiz_index]))
    choice_indices = [quiz_index]
    while len(choice_indices) < QUIZ_CHOICE_COUNT:
        selected_xy = outline_xy[choice_indices].reshape(-1, 2)
        point_distances_m = np.linalg.norm(outline_xy[:, :, None] - selected_xy, axis=3)
        distances_m = point_distances_m.min(axis=2).mean(axis=1)
        costs = length_costs + np.abs(distances_m / preferred_distance_m - 1)
        costs[[*choice_indices, example_index]] = np.inf
        choice_indices.append(int(costs.argmin()))
    return np.random.default_rng(quiz_index).permutation(choice_indices)
