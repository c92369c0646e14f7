"""Decode routes from embeddings: sample candidates, weight them, and select the lowest risk."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from trajleak.core.attacks.base import AuxiliaryDataset
from trajleak.core.attacks.calibration import MIN_UNCERTAINTY_M, UncertaintyEstimates
from trajleak.core.attacks.mbr import (
    compute_expected_f1,
    compute_expected_hausdorff_m,
    fit_ranking_weights,
    rank_alternative_segments,
    resample_to_array,
)
from trajleak.core.attacks.route_search.proposals import RouteSampler
from trajleak.core.attacks.route_search.requery import RequeryMetric
from trajleak.core.attacks.route_search.scorer import SegmentProbabilities, SegmentScorer
from trajleak.core.encoders.base import Encoder
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.ragged import split_index_batches
from trajleak.core.utils.typing import Array, Floats

#: Candidate routes per target, without and with an encoder. With one, each costs a query.
_OFFLINE_CANDIDATE_COUNT = 8
_ONLINE_CANDIDATE_COUNT = 32
#: The Hausdorff distance that adds as much to the loss as an F1 of 0.
_HD_SCALE_M = 1000.0
_BATCH_SIZE = 64
_RESAMPLED_POINT_COUNT = 32


class _CandidateBatch(NamedTuple):
    """Candidate routes in row-major order, with ``(n, candidate_count, feature_count)`` inputs."""

    probabilities: SegmentProbabilities
    routes: Routes
    features: Floats


class RoutePredictions(NamedTuple):
    """One route per embedding, with `details` from `rank_alternative_segments`."""

    routes: Routes
    uncertainty: UncertaintyEstimates
    details: dict[str, Array]

    @staticmethod
    def concatenate(batches: list[RoutePredictions]) -> RoutePredictions:
        """Concatenate the rows of `batches`."""
        return RoutePredictions(
            routes=Routes.concatenate([batch.routes for batch in batches]),
            uncertainty=UncertaintyEstimates.concatenate([batch.uncertainty for batch in batches]),
            details={
                name: np.concatenate([batch.details[name] for batch in batches])
                for name in batches[0].details
            },
        )


@dataclass(frozen=True, eq=False)
class RouteDecoder:
    """Minimum-Bayes-risk decoder over routes sampled from the probabilities of `scorer`.

    Attributes
    ----------
    encoder
        Embeds each candidate for `requery_metric`. None selects offline decoding.
    ranking_weights
        Coefficients that map a candidate's features to its log weight.
    """

    scorer: SegmentScorer
    requery_metric: RequeryMetric
    encoder: Encoder | None
    ranking_weights: Floats

    @property
    def roads(self) -> Roads:
        """The road network that the routes follow."""
        return self.scorer.endpoint_candidates.roads

    @property
    def queries_per_target(self) -> int:
        """The number of encoder queries spent on each embedding."""
        return 0 if self.encoder is None else _ONLINE_CANDIDATE_COUNT

    @cached_property
    def _route_sampler(self) -> RouteSampler:
        count = _OFFLINE_CANDIDATE_COUNT if self.encoder is None else _ONLINE_CANDIDATE_COUNT
        return RouteSampler(self.scorer.endpoint_candidates, count)

    def _sample_candidates(self, embeddings: Floats) -> _CandidateBatch:
        probabilities = self.scorer.predict_proba(embeddings)
        proposals = self._route_sampler.sample_routes(probabilities)
        endpoint_probabilities = np.take_along_axis(
            probabilities.endpoint_probabilities,
            proposals.endpoint_indices.transpose(0, 2, 1),
            axis=2,
        )
        # Stored ranking weights depend on the order and the scale of these features.
        features = [
            10 * proposals.expected_f1,
            _compute_log_f1_error(proposals.expected_f1),
            np.log(endpoint_probabilities + 1e-9).sum(axis=1),
        ]
        if self.encoder is not None:
            distances = self.requery_metric.compute_embedding_distances(
                embeddings, proposals.routes, self.encoder
            )
            features.append(10 * np.log(distances))
        return _CandidateBatch(probabilities, proposals.routes, np.stack(features, axis=2))

    def predict_routes(
        self, embeddings: Floats, progress: ProgressCallback = ignore_progress
    ) -> RoutePredictions:
        """Return the candidate with the lowest expected loss for each row of `embeddings`."""
        batches = split_index_batches(len(embeddings), _BATCH_SIZE)
        predictions = [
            self._predict_batch(embeddings[indices])
            for indices in progress(batches, "Searching for routes")
        ]
        return RoutePredictions.concatenate(predictions)

    def _predict_batch(self, embeddings: Floats) -> RoutePredictions:
        probabilities, routes, features = self._sample_candidates(embeddings)
        weights = softmax(features @ self.ranking_weights, axis=1)
        trip_count, candidate_count = weights.shape
        routes_xy = resample_to_array(routes.to_polylines(self.roads), _RESAMPLED_POINT_COUNT)
        routes_xy = routes_xy.reshape(trip_count, candidate_count, -1, 2)
        expected_hd_m = compute_expected_hausdorff_m(routes_xy, routes_xy, weights)
        expected_f1 = compute_expected_f1(routes, self.roads, weights)
        best_indices = _compute_route_loss(expected_f1, expected_hd_m).argmin(axis=1)
        trip_indices = np.arange(trip_count)
        selected_routes = routes.take(trip_indices * candidate_count + best_indices)

        endpoints_xy = routes_xy[trip_indices, best_indices][:, [0, -1]]
        endpoint_errors_m = self.scorer.endpoint_candidates.compute_expected_distances_m(
            endpoints_xy.reshape(-1, 2),
            probabilities.endpoint_probabilities.reshape(2 * trip_count, -1),
        )
        quality_features = np.dstack(
            [
                np.log(expected_hd_m + MIN_UNCERTAINTY_M),
                _compute_log_f1_error(expected_f1),
                features,
            ]
        )
        uncertainty = UncertaintyEstimates(
            endpoint_errors_m.reshape(-1, 2), quality_features[trip_indices, best_indices]
        )
        details = rank_alternative_segments(routes, weights, selected_routes, self.roads)
        return RoutePredictions(selected_routes, uncertainty, details)

    def with_fitted_ranking(self, pairs: AuxiliaryDataset) -> RouteDecoder:
        """Return a copy whose `ranking_weights` are fitted to the true losses on `pairs`."""
        ground_truth = GroundTruth(self.roads, pairs.trips.lines, pairs.routes)
        features = []
        losses = []
        for indices in split_index_batches(len(pairs), _BATCH_SIZE):
            candidates = self._sample_candidates(pairs.vectors[indices])
            candidate_count = candidates.features.shape[1]
            scores = score(
                ground_truth.take(indices.repeat(candidate_count)),
                Reconstructions.from_routes(candidates.routes, self.roads),
            )
            route_losses = _compute_route_loss(scores["f1"].to_numpy(), scores["hd_m"].to_numpy())
            losses.append(route_losses.reshape(-1, candidate_count))
            features.append(candidates.features)
        ranking_weights = fit_ranking_weights(np.concatenate(features), np.concatenate(losses))
        return replace(self, ranking_weights=ranking_weights)


def _compute_route_loss(f1: Floats, hd_m: Floats) -> Floats:
    return 1 - f1 + hd_m / _HD_SCALE_M


def _compute_log_f1_error(f1: Floats) -> Floats:
    """Return ``log(1 - f1)``, offset by 0.02 so that it is finite at an F1 of 1."""
    return np.log(1.02 - f1)
