"""ARA-2: locate the division points of a trip from their estimated distances to landmarks.

100 pairs suffice, because every two of them form a training example for the distance networks.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from trajleak.core.attacks.base import AttackerKnowledge
from trajleak.core.attacks.divisions import MAX_PART_COUNT
from trajleak.core.attacks.whitening import Whitening, get_embedding_dim
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.geometry.distances import DistanceMetric, compute_distance_matrix
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.nn.training import Int8Module, train_network
from trajleak.core.roads.network import Roads
from trajleak.core.utils.ragged import (
    compute_indices_within_rows,
    counts_to_offsets,
    offsets_to_row_indices,
)
from trajleak.core.utils.typing import Floats, Ints

LANDMARK_COUNT = 4
CANDIDATE_COUNT = 10
_DIVISION_POINT_COUNT = MAX_PART_COUNT + 1
#: A window extends this fraction of a trip's points to each side, and at least this many points.
_WINDOW_FRACTION = 0.05
_MIN_WINDOW_RADIUS = 2
#: The preset does not scale this, because so few pairs support no more training.
_TRAINING_STEPS = 200
_BATCH_SIZE = 256
_INFERENCE_BATCH_SIZE = 2048
_LEARNING_RATE = 0.003
_WEIGHT_DECAY = 0.1
#: 100 embeddings determine a mean and a scale, but not a covariance matrix.
_WHITENING_SHRINKAGE = 10.0
#: Noise added to the whitened inputs to limit overfitting.
_INPUT_NOISE_STD = 0.6


def extract_windows(lines: Polylines, division_index: int) -> Polylines:
    """Return each line's points around division point `division_index`, from 0 to 4."""
    last_indices = lines.counts - 1
    centres = np.floor(last_indices * division_index / MAX_PART_COUNT + 0.5).astype(np.int64)
    radii = np.rint(_WINDOW_FRACTION * lines.counts).astype(np.int64).clip(_MIN_WINDOW_RADIUS)
    starts = np.maximum(centres - radii, 0)
    stops = np.minimum(centres + radii, last_indices) + 1
    offsets = counts_to_offsets(stops - starts)
    flat_starts = (lines.offsets[:-1] + starts)[offsets_to_row_indices(offsets)]
    return Polylines(lines.xy[flat_starts + compute_indices_within_rows(offsets)], offsets)


def sample_farthest_points(distances: Floats, sample_count: int) -> Ints:
    """Return `sample_count` row indices of a square distance matrix, by farthest-point sampling.

    The first is the row with the largest mean distance.
    """
    indices = [int(distances.mean(axis=1).argmax())]
    while len(indices) < sample_count:
        indices.append(int(distances[indices].min(axis=0).argmax()))
    return np.array(indices)


class _DistanceEstimators(Int8Module):
    """One network Ψ per division point, from two embeddings to a distance scaled to [0, 1].

    Attributes
    ----------
    landmark_embeddings
        ``(5, LANDMARK_COUNT, dim)`` embeddings of each division point's landmark trips.
    landmarks_xy
        ``(5, LANDMARK_COUNT, 2)`` positions of those trips at that division point, in metres.
    segment_distances
        ``(5, segment_count, LANDMARK_COUNT)`` scaled distances from segments to landmarks.
    """

    stored_names: ClassVar = {
        "whitening": "whiten",
        "landmark_embeddings": "landmarks",
        "segment_distances": "coordinates",
    }
    landmark_embeddings: Tensor
    landmarks_xy: Tensor
    segment_distances: Tensor

    def __init__(self, dim: int, segment_count: int) -> None:
        super().__init__()
        hidden_dim = 2 * dim
        self.whitening = Whitening(dim)
        self.networks = nn.ModuleList(
            nn.Sequential(
                nn.Linear(2 * dim, hidden_dim),
                nn.ReLU(),
                nn.Linear(hidden_dim, hidden_dim),
                nn.ReLU(),
                nn.Linear(hidden_dim, 1),
            )
            for _ in range(_DIVISION_POINT_COUNT)
        )
        landmark_shape = (_DIVISION_POINT_COUNT, LANDMARK_COUNT)
        distance_shape = (_DIVISION_POINT_COUNT, segment_count, LANDMARK_COUNT)
        self.register_buffer("landmark_embeddings", torch.zeros(*landmark_shape, dim))
        self.register_buffer("landmarks_xy", torch.zeros(*landmark_shape, 2))
        self.register_buffer("segment_distances", torch.zeros(distance_shape).half())

    def estimate_distances(self, division_index: int, first: Tensor, second: Tensor) -> Tensor:
        """Average Ψ over both orders of two ``(..., dim)`` arrays of whitened embeddings."""
        inputs = torch.stack([torch.cat([first, second], -1), torch.cat([second, first], -1)])
        logits = self.networks[division_index](inputs).float()
        return logits.sigmoid().mean(dim=0)[..., 0]


@dataclass(frozen=True, eq=False)
class Ara2Attack:
    """The attack of Han et al. (2024) for a limited query budget, with k = 4."""

    roads: Roads
    estimators: _DistanceEstimators

    def reconstruct(self, embeddings: Floats, _progress: object = None) -> Reconstructions:
        """Predict each of five division points as the mean midpoint of its candidate segments."""
        candidates = self._find_candidate_segments(embeddings)
        points_xy = self.roads.midpoint_xy[candidates].mean(axis=2)
        landmarks_xy = self.estimators.landmarks_xy.numpy()
        details = {
            "candidates": candidates,
            "landmarks_xy": np.broadcast_to(landmarks_xy, (len(embeddings), *landmarks_xy.shape)),
        }
        return Reconstructions(Polylines.from_arrays(list(points_xy)), details=details)

    @torch.no_grad()
    def _find_candidate_segments(self, embeddings: Floats) -> Ints:
        """Return the ``(n, 5, CANDIDATE_COUNT)`` segments that best fit the estimated distances."""
        estimators = self.estimators
        whitened = estimators.whitening(estimators.to_tensor(embeddings))
        batches = whitened[:, None].split(_INFERENCE_BATCH_SIZE)
        whitened_landmarks = estimators.whitening(estimators.landmark_embeddings)
        ranks = range(1, min(CANDIDATE_COUNT, self.roads.n_segments) + 1)
        candidates = []
        for division_index, landmarks in enumerate(whitened_landmarks):
            inputs = (torch.broadcast_tensors(batch, landmarks) for batch in batches)
            estimates = [estimators.estimate_distances(division_index, *pair) for pair in inputs]
            tree = KDTree(estimators.segment_distances[division_index].numpy())
            _, segments = tree.query(torch.cat(estimates).numpy(), ranks)
            candidates.append(segments)
        return np.stack(candidates, axis=1)

    def export_weights(self) -> Weights:
        """Return the networks, the landmarks and the segment-to-landmark distances."""
        return self.estimators.export_weights()


def _fit_landmarks(
    estimators: _DistanceEstimators,
    knowledge: AttackerKnowledge,
    division_index: int,
    metric: DistanceMetric,
) -> tuple[Floats, Ints]:
    """Select the landmarks of one division point, and write them to the buffers of `estimators`.

    Returns the pairwise distances of the auxiliary trips' windows, scaled to [0, 1], and the
    indices of the landmark trips.
    """
    pairs = knowledge.pairs
    windows = extract_windows(pairs.trips.lines, division_index)
    distances = compute_distance_matrix(windows, metric=metric)
    max_distance = distances.max(initial=1e-9)
    indices = sample_farthest_points(distances, LANDMARK_COUNT)
    landmarks = windows.take(indices)
    midpoints_xy = landmarks.interpolate(np.arange(LANDMARK_COUNT), landmarks.lengths_m / 2)
    segment_distances = compute_distance_matrix(knowledge.roads.shapes, landmarks, metric=metric)
    segment_distances = segment_distances / max_distance
    estimators.segment_distances[division_index] = estimators.to_tensor(segment_distances)
    estimators.landmark_embeddings[division_index] = estimators.to_tensor(pairs.vectors[indices])
    estimators.landmarks_xy[division_index] = estimators.to_tensor(midpoints_xy)
    return distances / max_distance, indices


def fit(
    knowledge: AttackerKnowledge, config: TrainingConfig, *, metric: DistanceMetric = "hausdorff"
) -> Ara2Attack:
    """Select landmarks, and train the networks to predict the `metric` distance of two windows."""
    pairs = knowledge.pairs
    torch.manual_seed(config.seed)
    estimators = _DistanceEstimators(pairs.vectors.shape[1], knowledge.roads.n_segments)
    estimators.whitening.fit(pairs.vectors, shrinkage=_WHITENING_SHRINKAGE)
    divisions = [
        _fit_landmarks(estimators, knowledge, division_index, metric)
        for division_index in range(_DIVISION_POINT_COUNT)
    ]

    def compute_loss(rng: np.random.Generator) -> Tensor:
        whitened = estimators.whitening(estimators.to_tensor(pairs.vectors))
        residuals = []
        for division_index, (distances, landmark_indices) in enumerate(divisions):
            first, second = rng.integers(len(pairs), size=(2, _BATCH_SIZE))
            # Inference only needs distances to landmarks, so half of the examples include one.
            second[::2] = rng.choice(landmark_indices, _BATCH_SIZE // 2)
            noisy = whitened[first] + _INPUT_NOISE_STD * torch.randn_like(whitened[first])
            estimates = estimators.estimate_distances(division_index, noisy, whitened[second])
            residuals.append(estimates - estimators.to_tensor(distances[first, second]))
        return torch.stack(residuals).square().mean()

    train_network(
        estimators,
        compute_loss,
        config,
        step_count=_TRAINING_STEPS,
        learning_rate=_LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY,
        description="Training ARA-2",
    )
    return Ara2Attack(knowledge.roads, estimators)


def load(roads: Roads, weights: Weights, _encoder: object = None) -> Ara2Attack:
    """Restore the attack from the output of `Ara2Attack.export_weights`."""
    estimators = _DistanceEstimators(get_embedding_dim(weights), roads.n_segments)
    estimators.load_weights(weights)
    return Ara2Attack(roads, estimators)
