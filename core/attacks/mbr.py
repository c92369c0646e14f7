"""Minimum-Bayes-risk selection: expected scores of routes under a weighted set of candidates."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from trajleak.core.geometry.distances import compute_hausdorff
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.jit import compiled
from trajleak.core.utils.ragged import offsets_to_row_indices
from trajleak.core.utils.typing import Array, Floats, Ints

#: References with less weight are excluded from the expected Hausdorff distance.
_MIN_WEIGHT = 0.002
_MAX_ALTERNATIVE_SEGMENTS = 96
_L2_PENALTY = 0.05
#: Coefficients that minimise the risk give a softmax too peaked to serve as a posterior.
_WEIGHT_SHRINKAGE = 0.6


def resample_to_array(lines: Polylines, point_count: int) -> Floats:
    """Return ``(n, point_count, 2)`` points, evenly spaced by arc length along each line."""
    return lines.resample_evenly(point_count).xy.reshape(-1, point_count, 2)


def fit_ranking_weights(features: Floats, losses: Floats) -> Floats:
    """Fit coefficients so that ``softmax(features @ coefficients)`` favours low-loss candidates.

    Parameters
    ----------
    features
        Shape ``(n, candidate_count, feature_count)``.
    losses
        Shape ``(n, candidate_count)``.
    """

    def compute_risk_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        weights = softmax(features @ coefficients, axis=1)
        expected_losses = (weights * losses).sum(axis=1, keepdims=True)
        risk = expected_losses.sum() + _L2_PENALTY * coefficients @ coefficients
        gradient = np.tensordot(weights * (losses - expected_losses), features)
        return risk, gradient + 2 * _L2_PENALTY * coefficients

    initial_coefficients = np.zeros(features.shape[2])
    result = minimize(compute_risk_and_gradient, initial_coefficients, jac=True, method="L-BFGS-B")
    return _WEIGHT_SHRINKAGE * result.x


@compiled
def compute_expected_hausdorff_m(
    hypotheses_xy: Floats, references_xy: Floats, weights: Floats
) -> Floats:
    """Return each hypothesis's weighted mean Hausdorff distance to the references of its trip.

    Parameters
    ----------
    hypotheses_xy
        Shape ``(n, hypothesis_count, point_count, 2)``, in metres.
    references_xy
        Shape ``(n, reference_count, point_count, 2)``, in metres.
    weights
        Shape ``(n, reference_count)``.
    """
    expected_m = np.zeros(hypotheses_xy.shape[:2])
    for row in range(len(hypotheses_xy)):
        references = np.flatnonzero(weights[row] >= min(_MIN_WEIGHT, weights[row].max()))
        for hypothesis in range(hypotheses_xy.shape[1]):
            for reference in references:
                distance_m = compute_hausdorff(
                    hypotheses_xy[row, hypothesis], references_xy[row, reference]
                )
                expected_m[row, hypothesis] += weights[row, reference] * distance_m
        expected_m[row] /= weights[row][references].sum()
    return expected_m


def compute_expected_f1(routes: Routes, roads: Roads, weights: Floats) -> Floats:
    """Approximate each candidate's expected node F1 against the candidates of the same trip.

    `weights` and the result have shape ``(n, candidate_count)``, and `routes` is in row-major
    order. The expectation of the ratio is approximated by the ratio of expectations.
    """
    nodes, offsets = routes.to_nodes(roads)
    route_node_keys = np.unique(offsets_to_row_indices(offsets) * roads.n_nodes + nodes)
    route_indices, nodes = np.divmod(route_node_keys, roads.n_nodes)
    trip_indices = route_indices // weights.shape[1]
    trip_node_ids: Ints = np.unique(trip_indices * roads.n_nodes + nodes, return_inverse=True)[1]
    node_probabilities = np.bincount(trip_node_ids, weights.ravel()[route_indices])[trip_node_ids]
    expected_overlaps = np.bincount(route_indices, node_probabilities).reshape(weights.shape)
    node_counts = np.bincount(route_indices).reshape(weights.shape)
    expected_node_counts = (node_counts * weights).sum(axis=1, keepdims=True)
    return 2 * expected_overlaps / (node_counts + expected_node_counts)


def rank_alternative_segments(
    routes: Routes, weights: Floats, selected_routes: Routes, roads: Roads
) -> dict[str, Array]:
    """Return each trip's most probable segments outside its selected route.

    `routes` and `weights` are as in `compute_expected_f1`. The result holds two entries of
    `Reconstructions.details`: segment indices in ``alternatives``, and their total weights, rounded
    up to whole percents, in ``alternative_percents``. Both are padded with 0.
    """
    trip_count, candidate_count = weights.shape
    route_indices = offsets_to_row_indices(routes.offsets)
    trip_indices = route_indices // candidate_count
    segment_weights = np.zeros((trip_count, roads.n_segments))
    np.add.at(segment_weights, (trip_indices, routes.segments), weights.ravel()[route_indices])
    segment_weights[offsets_to_row_indices(selected_routes.offsets), selected_routes.segments] = 0
    segments = np.argsort(-segment_weights, axis=1, kind="stable")[:, :_MAX_ALTERNATIVE_SEGMENTS]
    percents = np.ceil(100 * np.take_along_axis(segment_weights, segments, axis=1).clip(0, 1))
    return {
        "alternatives": np.where(percents > 0, segments, 0).astype(np.int32),
        "alternative_percents": percents.astype(np.uint8),
    }
