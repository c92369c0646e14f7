"""The adaptive attacker, who knows the defence and trains again on defended embeddings."""

from dataclasses import replace

import numpy as np

from trajleak.core.attacks.base import AttackerKnowledge
from trajleak.core.attacks.route_search.attack import RouteSearchAttack
from trajleak.core.attacks.route_search.fine_tuning import RouteSearchVariants, fine_tune_scorer
from trajleak.core.attacks.route_search.requery import RequeryMetric
from trajleak.core.attacks.suite import Attacker
from trajleak.core.defences.simulation import SimulatedRelease
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.utils.typing import Floats

#: The validation trips on which the weights of the candidate routes' features are fitted.
_RANKING_SAMPLE_SIZE = 100


def adapt_attacker(
    attacker: Attacker, release: SimulatedRelease, config: TrainingConfig
) -> Attacker:
    """Return `attacker` with the knowledge of `release`, and `route-search` fine-tuned on that.

    Starting from the undefended network is much faster than training from scratch.
    """
    undefended = attacker.route_search
    assert undefended is not None

    def apply_defence(embeddings: Floats, rng: np.random.Generator) -> Floats:
        return release.defence.transform(embeddings, rng.bytes)

    # New noise in every batch is worth many more pairs.
    training_pairs = attacker.knowledge.pairs if release.is_randomized else release.knowledge.pairs
    scorer, step_count = fine_tune_scorer(
        undefended.scorer,
        training_pairs,
        release.knowledge.validation,
        config,
        original_embeddings=attacker.knowledge.pairs.vectors,
        transform=apply_defence if release.is_randomized else None,
    )
    online = None
    if undefended.online is not None:
        online = _refit_requery(undefended.online.with_scorer(scorer), release.knowledge, config)
    variants = RouteSearchVariants(undefended.offline.with_scorer(scorer), online, step_count)
    return replace(attacker, knowledge=release.knowledge, config=config, route_search=variants)


def _refit_requery(
    attack: RouteSearchAttack, knowledge: AttackerKnowledge, config: TrainingConfig
) -> RouteSearchAttack:
    """Query the defended encoder, and refit the embedding distance and its ranking weight."""
    assert knowledge.encoder is not None
    metric = RequeryMetric(knowledge.roads, knowledge.pairs.vectors.shape[1])
    metric.fit(knowledge.pairs, knowledge.encoder, np.random.default_rng(config.seed))
    decoder = replace(attack.route_decoder, requery_metric=metric, encoder=knowledge.encoder)
    # Attacks are compared on the first validation trips, so this uses the last.
    rows = np.arange(len(knowledge.validation))[-_RANKING_SAMPLE_SIZE:]
    decoder = decoder.with_fitted_ranking(knowledge.validation.take(rows))
    return replace(attack, route_decoder=decoder)
