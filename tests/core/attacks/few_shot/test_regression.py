import numpy as np

from trajleak.core.attacks.few_shot.regression import KernelRidgeRegressor


def test_residuals_identify_held_out_trips():
    rng = np.random.default_rng(0)
    trips_xy = np.linspace(*rng.uniform(0, 3000, (2, 140, 2)), 6, axis=1)
    embeddings = np.sin(trips_xy[:, [0, -1]].reshape(-1, 4) @ rng.normal(0, 4e-4, (4, 16)))
    regressor = KernelRidgeRegressor.fit(embeddings[:80], trips_xy[:80])
    residuals = regressor.compute_squared_residuals(embeddings[80:], trips_xy[None, 80:])
    assert np.mean(residuals.argmin(axis=1) == np.arange(60)) > 0.9


def test_residual_is_the_squared_distance_plus_the_floor():
    regressor = KernelRidgeRegressor.fit(np.eye(3), np.zeros((3, 6, 2)))
    candidates_xy = np.tile([30.0, 40.0], (1, 1, 6, 1))
    residuals = regressor.compute_squared_residuals(np.ones((1, 3)), candidates_xy)
    np.testing.assert_allclose(residuals, [[50**2 + 100**2]])
