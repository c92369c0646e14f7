import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from trajleak.core.attacks.few_shot.surrogate import EncoderSurrogate, KernelMatrices, ShapeKernel


def test_kernel_sums_over_pairs_of_points():
    kernel = ShapeKernel(2)
    with torch.no_grad():
        for component in kernel.components:
            component.log_scales.zero_()
            component.log_weights.zero_()
    eastbound = np.array([[[0.0, 0], [1000, 0]]])
    westbound = eastbound[:, ::-1].copy()
    # Each point pairs with itself, and with one at 1 km and a relative arc length of 1.
    same_direction = kernel.compute_gram_matrix(eastbound, eastbound).item()
    assert same_direction == pytest.approx(2 * (2 + 2 / 3**2))
    # Opposite headings add 2² to every squared distance.
    opposite_direction = kernel.compute_gram_matrix(eastbound, westbound).item()
    assert opposite_direction == pytest.approx(2 * 4 / 6**2)


def test_surrogate_equals_the_gp_mean_and_identifies_held_out_trips():
    rng = np.random.default_rng(0)
    # Straight six-point trips, whose embeddings depend only on their endpoints.
    trips_xy = np.linspace(*rng.uniform(0, 3000, (2, 140, 2)), 6, axis=1)
    embeddings = np.sin(trips_xy[:, [0, -1]].reshape(-1, 4) @ rng.normal(0, 4e-4, (4, 16)))
    kernels = KernelMatrices.fit(trips_xy[:80], embeddings[:80], trips_xy[80:])
    surrogate = EncoderSurrogate.from_kernel_matrices(kernels, np.arange(80), embeddings[:80])
    reference = KernelRidge(alpha=1e-9, kernel="precomputed")
    reference.fit(kernels.training_covariance, embeddings[:80] - surrogate.embedding_mean)
    expected = reference.predict(kernels.cross_covariance) @ surrogate.whitening_matrix
    np.testing.assert_allclose(surrogate.predicted_embeddings, expected, atol=0.005)
    residuals = surrogate.compute_squared_residuals(embeddings[80:])
    assert np.mean(residuals.argmin(axis=1) == np.arange(60)) > 0.9


def test_near_duplicate_trips_give_a_positive_definite_covariance():
    rng = np.random.default_rng(0)
    routes_xy = 40_000 + rng.normal(0, 800, (3, 12, 2))
    trips_xy = routes_xy[rng.integers(3, size=300)] + rng.normal(0, 3, (300, 12, 2))
    embeddings = trips_xy.reshape(300, -1) / 1000
    kernels = KernelMatrices.fit(trips_xy, embeddings, routes_xy)
    assert np.linalg.eigvalsh(kernels.training_covariance).min() > 0
    surrogate = EncoderSurrogate.from_kernel_matrices(kernels, np.arange(300), embeddings)
    assert np.isfinite(surrogate.predicted_embeddings).all()
