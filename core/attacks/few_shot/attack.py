"""The `few-shot` attack: weight simulated routes by their fit to an embedding, from 100 pairs.

Two models supply ranking features: a surrogate of the encoder, and a regression from embeddings to
resampled trips. Cross-validation within the pairs fits their coefficients and the calibration.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from trajleak.core.attacks.base import AttackerKnowledge
from trajleak.core.attacks.calibration import MIN_UNCERTAINTY_M, Calibration, UncertaintyEstimates
from trajleak.core.attacks.few_shot.candidates import RESAMPLED_POINT_COUNT, CandidateRouteSet
from trajleak.core.attacks.few_shot.regression import KernelRidgeRegressor
from trajleak.core.attacks.few_shot.surrogate import EncoderSurrogate, KernelMatrices
from trajleak.core.attacks.mbr import (
    compute_expected_hausdorff_m,
    fit_ranking_weights,
    resample_to_array,
)
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.roads.network import Roads
from trajleak.core.roads.paths import route_through_nodes
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.ragged import split_index_batches
from trajleak.core.utils.typing import Bools, Floats, Ints

_MAX_SIMULATED_ROUTES = 30_000
_FOLD_COUNT = 10
_MAX_VALIDATION_TRIPS = 100
_BATCH_SIZE = 64
#: The candidates that are ranked, the best of those that form the posterior, and the best of those
#: that may be returned.
_SHORTLIST_SIZE = 1000
_REFERENCE_COUNT = 96
_HYPOTHESIS_COUNT = 12
#: Each further hypothesis is the route through these points of the posterior mean polyline.
_WAYPOINT_INDEX_SETS = ([0, 11], [1, 10], [0, 4, 7, 11], [1, 4, 7, 10], [0, 2, 4, 7, 9, 11])
#: Added to the residuals of unusable candidates, so that they rank last.
_UNUSABLE_PENALTY = np.float32(1e6)


class _Shortlist(NamedTuple):
    """``(n, k)`` indices into a `CandidateRouteSet`, and their ``(n, k, 2)`` ranking features."""

    candidate_indices: Ints
    features: Floats


class _CandidateRanker(NamedTuple):
    """The two models fitted on a subset of the pairs, and the candidates drawn from that subset."""

    candidate_set: CandidateRouteSet
    usable_mask: Bools
    surrogate: EncoderSurrogate
    regression: KernelRidgeRegressor

    def build_shortlist(self, embeddings: Floats) -> _Shortlist:
        """Return the candidates whose predicted embeddings are nearest to each of `embeddings`."""
        residuals = self.surrogate.compute_squared_residuals(embeddings)
        residuals += np.where(self.usable_mask, 0, _UNUSABLE_PENALTY)
        # The copy releases the full (n, candidate_count) index array.
        indices = np.argpartition(residuals, _SHORTLIST_SIZE, axis=1)[:, :_SHORTLIST_SIZE].copy()
        embedding_residuals = np.take_along_axis(residuals, indices, axis=1)
        position_residuals = self.regression.compute_squared_residuals(
            embeddings, self.candidate_set.resampled_xy[indices]
        )
        features = 10 * np.log(np.stack([embedding_residuals, position_residuals], axis=2))
        return _Shortlist(indices, features)


def _select_routes(
    candidate_set: CandidateRouteSet, shortlist: _Shortlist, ranking_weights: Floats
) -> tuple[Routes, UncertaintyEstimates]:
    """Return each trip's route of lowest expected Hausdorff distance, and its expected errors."""
    roads = candidate_set.roads
    logits = shortlist.features @ ranking_weights
    trip_count = len(logits)
    top_columns = np.argsort(-logits, axis=1)[:, :_REFERENCE_COUNT]
    reference_indices = np.take_along_axis(shortlist.candidate_indices, top_columns, axis=1)
    weights = softmax(np.take_along_axis(logits, top_columns, axis=1), axis=1)
    references_xy = candidate_set.resampled_xy[reference_indices]
    mean_xy = np.einsum("nk,nkpx->npx", weights, references_xy)

    hypotheses = [
        candidate_set.extract_routes(indices) for indices in reference_indices.T[:_HYPOTHESIS_COUNT]
    ]
    hypotheses += [
        _route_through_waypoints(roads, mean_xy[:, indices], fallback=hypotheses[0])
        for indices in _WAYPOINT_INDEX_SETS
    ]
    routes = Routes.concatenate(hypotheses)
    hypotheses_xy = resample_to_array(routes.to_polylines(roads), 2 * RESAMPLED_POINT_COUNT - 1)
    hypotheses_xy = hypotheses_xy.reshape(len(hypotheses), trip_count, -1, 2).swapaxes(0, 1).copy()
    expected_hd_m = compute_expected_hausdorff_m(hypotheses_xy, references_xy, weights)
    best_indices = expected_hd_m.argmin(axis=1)

    trip_indices = np.arange(trip_count)
    selected_xy = hypotheses_xy[trip_indices, best_indices]
    endpoint_residuals = references_xy[:, :, [0, -1]] - selected_xy[:, None, [0, -1]]
    endpoint_errors_m = np.einsum("nk,nke->ne", weights, np.linalg.norm(endpoint_residuals, axis=3))
    route_errors_m = expected_hd_m[trip_indices, best_indices, None]
    # The weights are approximate, so each endpoint's error is averaged with the whole route's.
    uncertainty = UncertaintyEstimates(
        endpoint_errors_m=(endpoint_errors_m + route_errors_m) / 2,
        extra_features=np.log(route_errors_m + MIN_UNCERTAINTY_M),
    )
    return routes.take(best_indices * trip_count + trip_indices), uncertainty


def _route_through_waypoints(roads: Roads, waypoints_xy: Floats, fallback: Routes) -> Routes:
    """Route through the nodes nearest ``(n, k, 2)`` waypoints, using `fallback` for empty rows."""
    trip_count, waypoint_count = waypoints_xy.shape[:2]
    connected_nodes = np.flatnonzero(roads.largest_component_mask)
    _, nearest_indices = KDTree(roads.node_xy[connected_nodes]).query(waypoints_xy)
    offsets = waypoint_count * np.arange(trip_count + 1)
    routes = route_through_nodes(roads, connected_nodes[nearest_indices].ravel(), offsets)
    trip_indices = np.arange(trip_count)
    indices = np.where(routes.is_nonempty, trip_indices, trip_indices + trip_count)
    return Routes.concatenate([routes, fallback]).take(indices)


@dataclass(frozen=True, eq=False)
class FewShotAttack:
    """The strongest attack for a limited query budget."""

    ranker: _CandidateRanker
    ranking_weights: Floats
    calibration: Calibration

    def reconstruct(
        self, embeddings: Floats, progress: ProgressCallback = ignore_progress
    ) -> Reconstructions:
        """Predict a legal route for each embedding, with its ``confidence`` and ``radii_m``."""
        candidate_set = self.ranker.candidate_set
        batches = split_index_batches(len(embeddings), _BATCH_SIZE)
        predictions = []
        for indices in progress(batches, "Searching for routes"):
            shortlist = self.ranker.build_shortlist(embeddings[indices])
            predictions.append(_select_routes(candidate_set, shortlist, self.ranking_weights))
        route_batches, uncertainty_batches = zip(*predictions, strict=True)
        routes = Routes.concatenate(route_batches)
        uncertainty = UncertaintyEstimates.concatenate(uncertainty_batches)
        details = self.calibration.predict_confidence(uncertainty)
        return Reconstructions.from_routes(routes, candidate_set.roads, details)

    def export_weights(self) -> Weights:
        """Return no weights: the candidate set is large, and fast to regenerate."""
        return {}


def fit(knowledge: AttackerKnowledge, config: TrainingConfig) -> FewShotAttack:
    """Fit both models on all pairs, and the ranking and calibration on out-of-fold predictions."""
    roads = knowledge.roads
    pairs = knowledge.pairs
    scaled_route_count = config.scale_step_count(_MAX_SIMULATED_ROUTES)
    route_count = min(max(scaled_route_count, _SHORTLIST_SIZE), _MAX_SIMULATED_ROUTES)
    rng = np.random.default_rng(config.seed)
    candidate_set = CandidateRouteSet.from_simulation(roads, pairs, route_count, rng)
    training_xy = resample_to_array(pairs.trips.lines, RESAMPLED_POINT_COUNT)
    kernels = KernelMatrices.fit(training_xy, pairs.vectors, candidate_set.resampled_xy)

    def fit_ranker(indices: Ints) -> _CandidateRanker:
        embeddings = pairs.vectors[indices]
        return _CandidateRanker(
            candidate_set=candidate_set,
            usable_mask=candidate_set.mask_by_source_trips(indices),
            surrogate=EncoderSurrogate.from_kernel_matrices(kernels, indices, embeddings),
            regression=KernelRidgeRegressor.fit(embeddings, training_xy[indices]),
        )

    all_indices = np.arange(len(pairs))
    validation_indices = all_indices[:_MAX_VALIDATION_TRIPS]
    folds = np.array_split(validation_indices, min(_FOLD_COUNT, len(validation_indices)))
    fold_shortlists = [
        fit_ranker(np.setdiff1d(all_indices, fold)).build_shortlist(pairs.vectors[fold])
        for fold in config.progress(folds, "Fitting few-shot")
    ]
    shortlist = _Shortlist(*map(np.concatenate, zip(*fold_shortlists, strict=True)))
    # The true trip is the only reference, so this expectation is the exact distance.
    errors_m = compute_expected_hausdorff_m(
        hypotheses_xy=candidate_set.resampled_xy[shortlist.candidate_indices],
        references_xy=training_xy[validation_indices, None],
        weights=np.ones((len(validation_indices), 1)),
    )
    ranking_weights = fit_ranking_weights(shortlist.features, errors_m / 1000)
    routes, uncertainty = _select_routes(candidate_set, shortlist, ranking_weights)
    true_lines = pairs.trips.lines.take(validation_indices)
    calibration = Calibration.fit(uncertainty, routes.to_polylines(roads), true_lines)
    return FewShotAttack(fit_ranker(all_indices), ranking_weights, calibration)
