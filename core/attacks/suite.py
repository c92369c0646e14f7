"""The attack suite: which attacks an attacker's knowledge allows, and how each is fitted.

Every threat model of an audit, and the attacker under every defence of an audit's or a study's
frontier, is fitted by `fit_suite`. To add an attack to all of them, add an entry to `SUITE`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from trajleak.core.attacks.base import Attack, AttackerKnowledge, AttackSpec
from trajleak.core.attacks.baselines import nearest, ridge
from trajleak.core.attacks.few_shot import attack as few_shot
from trajleak.core.attacks.registry import LIMITED_QUERY_BUDGET
from trajleak.core.attacks.route_search import attack as route_search
from trajleak.core.attacks.route_search.endpoint_attack import EndpointAttack
from trajleak.core.attacks.route_search.fine_tuning import RouteSearchVariants, train_to_convergence
from trajleak.core.attacks.selection import AttackSelector
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.config import TrainingConfig

#: Fitting `few-shot` is slow for many pairs. From twice this many, it uses only this many.
FEW_SHOT_SAMPLE_SIZE = 1000


@dataclass(frozen=True, eq=False)
class Attacker:
    """All that the suite's attacks are fitted on. It holds no target.

    Attributes
    ----------
    route_search
        `route-search`, fitted on `knowledge`. None if there are too few pairs to train it.
    plugin_attacks
        The user's own attacks, by name.
    """

    knowledge: AttackerKnowledge
    config: TrainingConfig
    route_search: RouteSearchVariants | None
    plugin_attacks: Mapping[str, AttackSpec]

    @staticmethod
    def from_knowledge(
        knowledge: AttackerKnowledge,
        config: TrainingConfig,
        plugin_attacks: Mapping[str, AttackSpec],
    ) -> Attacker:
        """Train `route-search` from scratch, if there are over `LIMITED_QUERY_BUDGET` pairs."""
        variants = None
        if len(knowledge.pairs) > LIMITED_QUERY_BUDGET:
            attack = route_search.fit(knowledge, config)
            variants = train_to_convergence(attack, knowledge, config)
        return Attacker(knowledge, config, variants, plugin_attacks)

    @property
    def recorded_lines(self) -> Polylines:
        """The polylines of the pairs that the attacker did not simulate."""
        pairs = self.knowledge.pairs
        return pairs.trips.lines.take(pairs.real)


#: Fits an attack, or returns None if the attacker cannot mount it. The second argument is a weaker
#: attacker whose attacks are inherited, if any, so that an identical fit can be skipped.
type AttackFitter = Callable[[Attacker, Attacker | None], Attack | None]


def _fit_ridge(attacker: Attacker, _weaker: Attacker | None) -> Attack:
    return ridge.fit(attacker.knowledge, attacker.config)


def _fit_nearest(attacker: Attacker, _weaker: Attacker | None) -> Attack:
    return nearest.fit(attacker.knowledge, attacker.config)


def _count_few_shot_pairs(attacker: Attacker) -> int:
    recorded_count = int(attacker.knowledge.pairs.real.sum())
    return recorded_count if recorded_count < 2 * FEW_SHOT_SAMPLE_SIZE else FEW_SHOT_SAMPLE_SIZE


def _fit_few_shot(attacker: Attacker, weaker: Attacker | None) -> Attack | None:
    pair_count = _count_few_shot_pairs(attacker)
    if weaker is not None and _count_few_shot_pairs(weaker) == pair_count:
        return None
    pairs = attacker.knowledge.pairs
    sample = pairs.take(np.flatnonzero(pairs.real)[:pair_count])
    return few_shot.fit(replace(attacker.knowledge, pairs=sample), attacker.config)


def _get_offline_search(attacker: Attacker, _weaker: Attacker | None) -> Attack | None:
    return None if attacker.route_search is None else attacker.route_search.offline


def _get_online_search(attacker: Attacker, _weaker: Attacker | None) -> Attack | None:
    return None if attacker.route_search is None else attacker.route_search.online


def _build_end_finder(attacker: Attacker, _weaker: Attacker | None) -> Attack | None:
    return None if attacker.route_search is None else EndpointAttack(attacker.route_search.scorer)


#: A tie on the validation trips goes to the earlier entry, so the faster attacks come first.
SUITE: dict[str, AttackFitter] = {
    "ridge": _fit_ridge,
    "nearest": _fit_nearest,
    "end-finder": _build_end_finder,
    "few-shot": _fit_few_shot,
    "route-search-offline": _get_offline_search,
    "route-search": _get_online_search,
}


def fit_suite(
    attacker: Attacker, selector: AttackSelector, *, weaker: Attacker | None = None
) -> AttackSelector:
    """Return a copy of `selector` with each attack that `attacker` can mount, scored on validation.

    Parameters
    ----------
    weaker
        The attacker whose attacks `selector` already has, if any. Its pairs must be the first
        pairs of `attacker`.
    """
    attacks = {}
    for name, fit_attack in SUITE.items():
        attack = fit_attack(attacker, weaker)
        if attack is not None:
            attacks[name] = attack
    for name, spec in attacker.plugin_attacks.items():
        attacks[name] = spec.fit(attacker.knowledge, attacker.config)
    selector = selector.with_attacks(attacks)
    for entry in attacker.config.progress(selector.attacks, "Comparing the attacks"):
        _ = entry.validation_scores
    return selector
