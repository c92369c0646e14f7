"""Train `route-search` to convergence, on its own embeddings or on defended ones."""

import copy
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from trajleak.core.attacks.base import AttackerKnowledge, AuxiliaryDataset
from trajleak.core.attacks.route_search import attack as route_search
from trajleak.core.attacks.route_search.attack import RouteSearchAttack
from trajleak.core.attacks.route_search.scorer import BATCH_SIZE, BatchTransform, SegmentScorer
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.utils.typing import Floats

_STEPS_PER_ROUND = 300
_MIN_STEPS_PER_ROUND = 30
_MAX_EPOCHS_PER_ROUND = 10
_LEARNING_RATE = 0.003
#: Training has converged once a round lowers the validation loss by less than this fraction.
_MIN_RELATIVE_IMPROVEMENT = 0.01
_MAX_ROUNDS = 12
_MAX_ADAPTER_ROWS = 30_000


class RouteSearchVariants(NamedTuple):
    """`route-search` without queries and, for an attacker with the encoder, with them.

    Attributes
    ----------
    step_count
        The steps of fine-tuning that their shared network has had.
    """

    offline: RouteSearchAttack
    online: RouteSearchAttack | None
    step_count: int = 0

    @property
    def scorer(self) -> SegmentScorer:
        """The network that both variants use."""
        return self.offline.route_decoder.scorer


def train_to_convergence(
    attack: RouteSearchAttack, knowledge: AttackerKnowledge, config: TrainingConfig
) -> RouteSearchVariants:
    """Fine-tune `attack`, which was fitted on `knowledge`, if that has validation trips.

    The attacker under a defence gets the same training, so without it a verdict would use a weaker
    attacker than the frontier does.
    """
    scorer = attack.route_decoder.scorer
    step_count = 0
    if len(knowledge.validation) > 0:
        scorer, step_count = fine_tune_scorer(
            scorer,
            knowledge.pairs,
            knowledge.validation,
            config,
            original_embeddings=knowledge.pairs.vectors,
        )
    offline = route_search.load(knowledge.roads, attack.export_weights()).with_scorer(scorer)
    online = None if knowledge.encoder is None else attack.with_scorer(scorer)
    return RouteSearchVariants(offline, online, step_count)


def fine_tune_scorer(
    original: SegmentScorer,
    pairs: AuxiliaryDataset,
    validation: AuxiliaryDataset,
    config: TrainingConfig,
    *,
    original_embeddings: Floats,
    transform: BatchTransform | None = None,
) -> tuple[SegmentScorer, int]:
    """Train a copy of `original` until its loss on `validation` converges.

    Parameters
    ----------
    pairs, transform
        The training pairs. If given, ``transform(embeddings, rng)`` is applied to each batch.
    validation
        Pairs whose embeddings are already transformed.
    original_embeddings
        ``(len(pairs), dim)``: the embeddings of `pairs` that `original` was trained on.

    Returns
    -------
    The network with the lowest validation loss, and the number of steps taken.
    """
    torch.manual_seed(config.seed)
    best_scorer = _copy_scorer(original)
    rows = slice(None, None, math.ceil(len(pairs) / _MAX_ADAPTER_ROWS))
    inputs = pairs.vectors[rows]
    if transform is not None:
        inputs = transform(inputs, np.random.default_rng(config.seed))
    _fit_input_adapter(best_scorer, inputs, original_embeddings[rows])

    steps_per_round = round(_STEPS_PER_ROUND * min(config.step_multiplier, 1))
    steps_per_round = min(steps_per_round, _MAX_EPOCHS_PER_ROUND * len(pairs) // BATCH_SIZE)
    steps_per_round = max(steps_per_round, _MIN_STEPS_PER_ROUND)
    best_loss = best_scorer.compute_endpoint_cross_entropy(validation)
    for round_number in range(1, _MAX_ROUNDS + 1):
        scorer = _copy_scorer(best_scorer)
        scorer.fine_tune(
            pairs,
            replace(config, seed=config.seed + round_number),
            step_count=steps_per_round,
            learning_rate=_LEARNING_RATE,
            transform=transform,
        )
        loss = scorer.compute_endpoint_cross_entropy(validation)
        if loss < best_loss:
            best_scorer = scorer
        if loss > (1 - _MIN_RELATIVE_IMPROVEMENT) * best_loss:
            break
        best_loss = loss
    return best_scorer, round_number * steps_per_round


def _copy_scorer(scorer: SegmentScorer) -> SegmentScorer:
    """Copy the weights, but share the endpoint candidates, which hold the road network."""
    return copy.deepcopy(scorer, {id(scorer.endpoint_candidates): scorer.endpoint_candidates})


def _fit_input_adapter(scorer: SegmentScorer, inputs: Floats, original_embeddings: Floats) -> None:
    """Replace the whitening by the least-squares map from `inputs` to the whitened originals."""
    whitened = scorer.whitening(torch.tensor(original_embeddings)).numpy()
    mean = inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
    matrix, *_ = np.linalg.lstsq((inputs - mean).astype(np.float64), whitened, rcond=1e-5)
    scorer.whitening.mean = torch.tensor(mean)
    scorer.whitening.matrix = torch.tensor(matrix).float()
