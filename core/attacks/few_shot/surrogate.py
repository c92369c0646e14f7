"""A surrogate encoder learned from few pairs: a GP from resampled trips to embeddings."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trajleak.core.utils.typing import Floats, Ints

_TRAINING_STEPS = 50
_LEARNING_RATE = 0.12
_MAX_TRAINING_PAIRS = 150
#: Gram matrices are computed in square tiles of this size, which fit the CPU cache.
_TILE_SIZE = 50
#: 100 residuals do not determine a covariance, so this multiple of their mean variance is added.
_WHITENING_SHRINKAGE = 1.5
#: Which of the three scales (position, heading, arc length) applies to each point feature.
_FEATURE_SCALE_INDICES = [0, 0, 1, 1, 2]


class _KernelComponent(nn.Module):
    """The kernel ``k(a, b) = sum_ij w_i w_j / (1 + |s * (a_i - b_j)|^2)^2`` between two trips.

    ``a_i`` is the position, heading and relative arc length of point ``i``. The feature scales
    ``s`` and the point weights ``w`` are learned, and the arguments set their initial values.
    """

    def __init__(
        self, point_count: int, *, length_scale_km: float, arc_scale: float, endpoint_weight: float
    ) -> None:
        super().__init__()
        self.log_scales = nn.Parameter(torch.tensor([1 / length_scale_km, 0.3, arc_scale]).log())
        self.log_weights = nn.Parameter(torch.full((point_count,), 1 / point_count).log())
        self.log_weights.data[[0, -1]] += np.log(endpoint_weight)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Return the ``(n, m)`` kernel of ``(n, point_count, 5)`` and ``(m, point_count, 5)``."""
        scales = self.log_scales[_FEATURE_SCALE_INDICES].exp()
        weights = self.log_weights.exp()
        left = (first * scales).flatten(-3, -2)
        right = (second * scales).flatten(-3, -2)
        # [-2 p, 1 + |p|^2, 1] @ [q, 1, |q|^2] = 1 + |p - q|^2, in one matrix product.
        left = torch.cat([-2 * left, 1 + left.square().sum(-1, keepdim=True)], dim=-1)
        left = functional.pad(left, (0, 1), value=1.0)
        padded_right = functional.pad(right, (0, 1), value=1.0)
        right = torch.cat([padded_right, right.square().sum(-1, keepdim=True)], dim=-1)
        point_kernel = (left @ right.mT).pow(-2).unflatten(-2, first.shape[-3:-1])
        return (weights @ point_kernel).unflatten(-1, second.shape[-3:-1]) @ weights


class ShapeKernel(nn.Module):
    """The covariance of two trips' embeddings: the sum of a coarse and a fine component."""

    def __init__(self, point_count: int) -> None:
        super().__init__()
        coarse = _KernelComponent(point_count, length_scale_km=2.5, arc_scale=1, endpoint_weight=2)
        fine = _KernelComponent(point_count, length_scale_km=0.5, arc_scale=0.3, endpoint_weight=1)
        self.components = nn.ModuleList([coarse, fine])
        self.log_noise = nn.Parameter(torch.tensor(-2.0))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Return the kernel matrix between two outputs of `_build_point_features`."""
        return torch.stack([component(first, second) for component in self.components]).sum(dim=0)

    def compute_noise_variance(self) -> Tensor:
        """Return the GP's observation noise variance, which is at least 0.001."""
        return self.log_noise.exp() + 1e-3

    def fit(self, trips_xy: Floats, embeddings: Floats) -> None:
        """Maximise the marginal likelihood of the first 150 `embeddings`, standardised."""
        features = _build_point_features(trips_xy[:_MAX_TRAINING_PAIRS])
        embeddings = embeddings[:_MAX_TRAINING_PAIRS]
        centred = embeddings - embeddings.mean(axis=0, dtype=np.float64)
        targets = torch.tensor(centred / (centred.std() + 1e-12))
        optimiser = torch.optim.Adam(self.parameters(), _LEARNING_RATE, betas=(0.8, 0.95))
        for _ in range(_TRAINING_STEPS):
            noise = self.compute_noise_variance() * torch.eye(len(features))
            covariance = (self(features, features) + noise).double()
            cholesky_factor, error_code = torch.linalg.cholesky_ex(covariance)
            if error_code:
                break
            whitened = torch.linalg.solve_triangular(cholesky_factor, targets, upper=False)
            data_fit = whitened.square().mean() / 2
            loss = cholesky_factor.diagonal().log().mean() + data_fit
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    @torch.no_grad()
    def compute_gram_matrix(self, first_xy: Floats, second_xy: Floats) -> Floats:
        """Return the ``(n, m)`` kernel of ``(n, point_count, 2)`` and ``(m, point_count, 2)``."""
        first = _build_point_features(first_xy)
        second = _build_point_features(second_xy)
        gram = torch.empty(len(first), len(second))
        row_starts = range(0, len(first), _TILE_SIZE)
        column_starts = range(0, len(second), _TILE_SIZE)
        for row_start, column_start in product(row_starts, column_starts):
            rows = slice(row_start, row_start + _TILE_SIZE)
            columns = slice(column_start, column_start + _TILE_SIZE)
            gram[rows, columns] = self(first[rows], second[columns])
        return gram.numpy()


def _build_point_features(trips_xy: Floats) -> Tensor:
    """Return ``(n, point_count, 5)``: position in km, unit heading, and relative arc length."""
    xy_km = torch.tensor(trips_xy / 1000, dtype=torch.float32)
    headings = functional.normalize(torch.gradient(xy_km, dim=1)[0], dim=2)
    arc_fractions = torch.linspace(0, 1, xy_km.shape[1]).expand(len(xy_km), -1)
    return torch.cat([xy_km, headings, arc_fractions[..., None]], dim=2)


class KernelMatrices(NamedTuple):
    """The kernel matrices of `n` training trips and the candidate routes.

    Attributes
    ----------
    training_covariance
        Shape ``(n, n)``, including the observation noise.
    cross_covariance
        Shape ``(candidate_count, n)``.
    """

    training_covariance: Floats
    cross_covariance: Floats

    @staticmethod
    def fit(trips_xy: Floats, embeddings: Floats, candidates_xy: Floats) -> KernelMatrices:
        """Fit a `ShapeKernel` on ``(n, point_count, 2)`` `trips_xy` and their `embeddings`."""
        kernel = ShapeKernel(trips_xy.shape[1])
        kernel.fit(trips_xy, embeddings)
        noise_variance = kernel.compute_noise_variance().item()
        gram = kernel.compute_gram_matrix(trips_xy, trips_xy).astype(np.float64)
        # For nearly identical trips, float32 rounding makes some eigenvalues negative.
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        jitter = -2 * eigenvalues.min(initial=0)
        eigenvalues = eigenvalues.clip(0) + noise_variance + jitter
        return KernelMatrices(
            training_covariance=eigenvectors * eigenvalues @ eigenvectors.T,
            cross_covariance=kernel.compute_gram_matrix(candidates_xy, trips_xy),
        )


@dataclass(frozen=True, eq=False)
class EncoderSurrogate:
    """The GP posterior mean of each candidate route's embedding.

    `predicted_embeddings` are in the space ``(embeddings - embedding_mean) @ whitening_matrix``,
    which downweights the directions in which the GP's leave-one-out error is largest.
    """

    embedding_mean: Floats
    whitening_matrix: Floats
    predicted_embeddings: Floats

    @staticmethod
    def from_kernel_matrices(
        kernels: KernelMatrices, indices: Ints, embeddings: Floats
    ) -> EncoderSurrogate:
        """Condition on `embeddings`, which belong to the training trips at `indices`."""
        precision = np.linalg.inv(kernels.training_covariance[np.ix_(indices, indices)])
        mean = embeddings.mean(axis=0)
        coefficients = precision @ (embeddings - mean)
        # The standardised leave-one-out residuals, in closed form.
        residuals = coefficients / np.sqrt(precision.diagonal())[:, None]
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        variances = variances + _WHITENING_SHRINKAGE * variances.mean() + 1e-12
        whitening_matrix = axes / np.sqrt(variances * len(variances))
        whitened_coefficients = (coefficients @ whitening_matrix).astype(np.float32)
        predictions = kernels.cross_covariance.take(indices, axis=1) @ whitened_coefficients
        return EncoderSurrogate(mean, whitening_matrix, predictions)

    def compute_squared_residuals(self, embeddings: Floats) -> Floats:
        """Return the ``(n, candidate_count)`` squared distances to the predicted embeddings."""
        whitened = ((embeddings - self.embedding_mean) @ self.whitening_matrix).astype(np.float32)
        predictions = self.predicted_embeddings
        prediction_norms = np.einsum("rd,rd->r", predictions, predictions)
        embedding_norms = np.square(whitened).sum(axis=1, keepdims=True)
        squared_distances = prediction_norms - 2 * whitened @ predictions.T + embedding_norms
        return np.maximum(squared_distances, 1e-4)
