"""The threat models of an audit, which the report calls recipients, and what each one knows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from trajleak.core.attacks.augmentation import augment_with_simulated_trips
from trajleak.core.attacks.base import AttackerKnowledge, AttackSpec
from trajleak.core.attacks.registry import LIMITED_QUERY_BUDGET
from trajleak.core.attacks.selection import AttackSelector
from trajleak.core.attacks.suite import Attacker, fit_suite
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.utils.progress import add_progress_prefix

FEW_PAIRS_KIND = "100"
SOME_PAIRS_KIND = "1000"
MANY_PAIRS_KIND = "many"
QUERY_ACCESS_KIND = "query"
_SOME_PAIRS_COUNT = 1000


class FittedThreatModel(NamedTuple):
    """One kind of recipient, and its fitted attacks.

    Attributes
    ----------
    pair_count
        The number of its recorded pairs. `attacker` also holds those that it simulated.
    selector
        Its attacks, after those of every weaker threat model.
    """

    kind: str
    pair_count: int
    selector: AttackSelector
    attacker: Attacker


def fit_threat_models(
    full_knowledge: AttackerKnowledge,
    selector: AttackSelector,
    config: TrainingConfig,
    *,
    plugin_attacks: Mapping[str, AttackSpec],
    augmented_pair_count: int,
) -> list[FittedThreatModel]:
    """Fit the attack suite for each threat model, from the weakest to the strongest.

    Parameters
    ----------
    full_knowledge
        Every pair, in random order, and the encoder if there is one.
    selector
        The validation trips and the targets, with no attacks yet.
    augmented_pair_count
        The threat model with the encoder simulates trips until it has this many pairs.
    """
    knowledge_by_kind = _restrict_knowledge(full_knowledge)
    threat_models = []
    weaker = None
    for number, (kind, knowledge) in enumerate(knowledge_by_kind.items(), start=1):
        progress = add_progress_prefix(config.progress, f"{number}/{len(knowledge_by_kind)} ")
        augmented = augment_with_simulated_trips(
            knowledge, augmented_pair_count, config.seed, progress
        )
        attacker = Attacker.from_knowledge(
            augmented, replace(config, progress=progress), plugin_attacks
        )
        selector = fit_suite(attacker, selector, weaker=weaker)
        threat_models.append(FittedThreatModel(kind, len(knowledge.pairs), selector, attacker))
        weaker = attacker
    return threat_models


def _restrict_knowledge(full_knowledge: AttackerKnowledge) -> dict[str, AttackerKnowledge]:
    """Return each kind's knowledge. Only `QUERY_ACCESS_KIND` has the encoder."""
    pairs = full_knowledge.pairs
    pair_counts = {FEW_PAIRS_KIND: LIMITED_QUERY_BUDGET}
    if len(pairs) >= 2 * _SOME_PAIRS_COUNT:
        pair_counts[SOME_PAIRS_KIND] = _SOME_PAIRS_COUNT
    no_validation = pairs.take_first(0)
    knowledge_by_kind = {
        kind: AttackerKnowledge(full_knowledge.roads, pairs.take_first(count), no_validation)
        for kind, count in pair_counts.items()
    }
    knowledge_by_kind[MANY_PAIRS_KIND] = replace(full_knowledge, encoder=None)
    if full_knowledge.encoder is not None:
        knowledge_by_kind[QUERY_ACCESS_KIND] = full_knowledge
    return knowledge_by_kind
