"""Kernel ridge regression from embeddings to the resampled points of trips."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from trajleak.core.utils.typing import Floats

#: RBF bandwidths to search, as multiples of the mean squared distance between embeddings.
_BANDWIDTH_MULTIPLIERS = (0.5, 1.0, 3.0, 10.0)
#: Penalties to search, as multiples of the kernel's variance.
_RIDGE_PENALTIES = np.logspace(-4, 0, 9)
#: Added in quadrature to each residual, so that smaller differences barely affect the ranking.
_RESIDUAL_FLOOR_M = 100.0


@dataclass(frozen=True, eq=False)
class KernelRidgeRegressor:
    """Predicts ``mean_xy + exp(-squared_distances / bandwidth) @ coefficients``.

    The squared distances are those from an embedding to `training_embeddings`.
    """

    training_embeddings: Floats
    bandwidth: float
    mean_xy: Floats
    coefficients: Floats

    @staticmethod
    def fit(embeddings: Floats, trips_xy: Floats) -> KernelRidgeRegressor:
        """Fit ``(n, dim)`` `embeddings` to ``(n, point_count, 2)`` `trips_xy`, in metres.

        The bandwidth and the penalty minimise the mean absolute leave-one-out residual.
        """
        mean_xy = trips_xy.mean(axis=0)
        targets = (trips_xy - mean_xy).reshape(len(trips_xy), -1)
        squared_distances = cdist(embeddings, embeddings, "sqeuclidean")
        models = []
        errors_m = []
        for bandwidth in np.multiply(_BANDWIDTH_MULTIPLIERS, squared_distances.mean() + 1e-12):
            kernel = np.exp(-squared_distances / bandwidth)
            eigenvalues, eigenvectors = np.linalg.eigh(kernel)
            for penalty in _RIDGE_PENALTIES * (1 - kernel.mean()) + 1e-9:
                scaled_eigenvectors = eigenvectors / (eigenvalues + penalty)
                coefficients = scaled_eigenvectors @ (eigenvectors.T @ targets)
                # Leave-one-out residuals are the coefficients over diag((K + penalty I)^-1).
                inverse_diagonal = (scaled_eigenvectors * eigenvectors).sum(axis=1, keepdims=True)
                errors_m.append(np.abs(coefficients / inverse_diagonal).mean())
                models.append(KernelRidgeRegressor(embeddings, bandwidth, mean_xy, coefficients))
        return models[np.argmin(errors_m)]

    def compute_squared_residuals(self, embeddings: Floats, candidates_xy: Floats) -> Floats:
        """Return the ``(n, k)`` mean squared distances, in m², from predictions to candidates.

        `candidates_xy` has shape ``(n, k, point_count, 2)``. Each result includes the 100 m floor.
        """
        squared_distances = cdist(embeddings, self.training_embeddings, "sqeuclidean")
        kernel = np.exp(-squared_distances / self.bandwidth)
        displacements = (kernel @ self.coefficients).reshape(-1, 1, *self.mean_xy.shape)
        residuals = candidates_xy - (self.mean_xy + displacements)
        # Twice the mean over x and y is the squared distance.
        return 2 * np.square(residuals).mean(axis=(2, 3)) + _RESIDUAL_FLOOR_M**2
