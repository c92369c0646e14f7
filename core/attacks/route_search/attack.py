"""The `route-search` attack: score every segment, sample routes, and select the lowest risk.

With an encoder, it also embeds each candidate route and favours those nearest the target.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from trajleak.core.attacks.base import AttackerKnowledge, AuxiliaryDataset
from trajleak.core.attacks.calibration import Calibration
from trajleak.core.attacks.route_search.requery import RequeryMetric
from trajleak.core.attacks.route_search.route_decoder import RouteDecoder
from trajleak.core.attacks.route_search.scorer import SegmentScorer
from trajleak.core.attacks.whitening import get_embedding_dim
from trajleak.core.encoders.base import Encoder, EncoderOracle
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.io.schema import CALIBRATION_SCHEMA
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.roads.network import Roads
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Floats

#: Validation trips in the `quick` preset. A third tune the ranking, and the rest calibrate.
_VALIDATION_TRIP_COUNT = 900
_MIN_VALIDATION_SAMPLE_SIZE = 150
#: Fewer validation trips give an infinite radius, so training pairs are held out instead.
_MIN_CALIBRATION_TRIPS = 15
_REQUERY_PREFIX = "requery."
_RANKING_WEIGHTS_KEY = "hints"


@dataclass(frozen=True, eq=False)
class RouteSearchAttack:
    """The strongest attack for an unlimited query budget."""

    route_decoder: RouteDecoder
    calibration: Calibration
    stored_weights: Weights

    def reconstruct(
        self, embeddings: Floats, progress: ProgressCallback = ignore_progress
    ) -> Reconstructions:
        """Predict a legal route for each embedding.

        The details are ``confidence``, ``radii_m``, ``alternatives``, ``alternative_percents``,
        and the number of ``queries`` spent.
        """
        routes, uncertainty, details = self.route_decoder.predict_routes(embeddings, progress)
        details |= self.calibration.predict_confidence(uncertainty)
        details["queries"] = np.full(len(embeddings), self.route_decoder.queries_per_target)
        return Reconstructions.from_routes(routes, self.route_decoder.roads, details)

    def export_weights(self) -> Weights:
        """Return the networks, and the ranking and calibration of each fitted decoding mode."""
        return self.stored_weights

    def with_scorer(self, scorer: SegmentScorer) -> RouteSearchAttack:
        """Return a copy that decodes with `scorer`. Its confidence is not recalibrated."""
        return replace(self, route_decoder=replace(self.route_decoder, scorer=scorer))


def fit(knowledge: AttackerKnowledge, config: TrainingConfig) -> RouteSearchAttack:
    """Train the scorer, then tune and calibrate the decoder on disjoint held-out trips.

    The offline mode is always fitted, and the online mode if ``knowledge.encoder`` is unlimited.
    """
    roads = knowledge.roads
    rng = np.random.default_rng(config.seed)
    training, validation = _split_training_and_validation(knowledge, rng)
    dim = training.vectors.shape[1]
    torch.manual_seed(config.seed)
    scorer = SegmentScorer(roads, dim)
    scorer.fit(training, config)

    requery_metric = RequeryMetric(roads, dim)
    oracle = None
    mode_encoders: list[Encoder | None] = [None]
    if knowledge.encoder is not None and knowledge.encoder.is_unlimited:
        oracle = knowledge.encoder
        mode_encoders.append(oracle)
        requery_metric.fit(training, oracle, rng)
    weights = scorer.export_weights()
    weights |= _add_key_prefix(requery_metric.export_weights(), _REQUERY_PREFIX)

    sample_size = max(config.scale_step_count(_VALIDATION_TRIP_COUNT), _MIN_VALIDATION_SAMPLE_SIZE)
    sample_indices = rng.permutation(len(validation))[:sample_size]
    tuning_count = len(sample_indices) // 3
    tuning_pairs = validation.take(sample_indices[:tuning_count])
    calibration_pairs = validation.take(sample_indices[tuning_count:])
    for encoder in config.progress(mode_encoders, "Calibrating route-search"):
        decoder = RouteDecoder(scorer, requery_metric, encoder, ranking_weights=np.empty(0))
        decoder = decoder.with_fitted_ranking(tuning_pairs)
        routes, uncertainty, _ = decoder.predict_routes(calibration_pairs.vectors)
        calibration = Calibration.fit(
            uncertainty, routes.to_polylines(roads), calibration_pairs.trips.lines
        )
        mode_weights = CALIBRATION_SCHEMA.dump_record(calibration)
        mode_weights[_RANKING_WEIGHTS_KEY] = decoder.ranking_weights
        weights |= _add_key_prefix(mode_weights, _get_mode_prefix(encoder))
    return load(roads, weights, oracle)


def load(roads: Roads, weights: Weights, encoder: EncoderOracle | None = None) -> RouteSearchAttack:
    """Restore the attack. It queries `encoder` only if `weights` include the online mode."""
    dim = get_embedding_dim(weights)
    scorer = SegmentScorer(roads, dim)
    scorer.load_weights(weights)
    requery_metric = RequeryMetric(roads, dim)
    requery_metric.load_weights(_select_prefixed_weights(weights, _REQUERY_PREFIX))
    if _get_mode_prefix(encoder) + _RANKING_WEIGHTS_KEY not in weights:
        encoder = None
    mode_weights = _select_prefixed_weights(weights, _get_mode_prefix(encoder))
    decoder = RouteDecoder(scorer, requery_metric, encoder, mode_weights[_RANKING_WEIGHTS_KEY])
    calibration = CALIBRATION_SCHEMA.load_record(Calibration, mode_weights)
    return RouteSearchAttack(decoder, calibration, weights)


def _split_training_and_validation(
    knowledge: AttackerKnowledge, rng: np.random.Generator
) -> tuple[AuxiliaryDataset, AuxiliaryDataset]:
    """Return the attacker's own split, or hold out a tenth of the pairs if it is too small."""
    pairs = knowledge.pairs
    if len(knowledge.validation) >= _MIN_CALIBRATION_TRIPS:
        return pairs, knowledge.validation
    indices = rng.permutation(len(pairs))
    holdout_count = max(len(pairs) // 10, 3)
    return pairs.take(indices[holdout_count:]), pairs.take(indices[:holdout_count])


def _get_mode_prefix(encoder: Encoder | None) -> str:
    return "offline." if encoder is None else "online."


def _add_key_prefix(weights: Weights, prefix: str) -> Weights:
    return {prefix + key: value for key, value in weights.items()}


def _select_prefixed_weights(weights: Weights, prefix: str) -> Weights:
    """Return the entries whose keys start with `prefix`, with the prefix removed."""
    return {key.removeprefix(prefix): weights[key] for key in weights if key.startswith(prefix)}
