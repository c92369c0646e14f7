import math

import gpytorch
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern

from trajleak.core.errors import InputError
from trajleak.core.exposure.curve import exposure_curve
from trajleak.core.exposure.gp import (
    DEFAULT_KERNEL,
    DEFAULT_KERNELS,
    Kernel,
    PathPrediction,
    Posterior,
)

XY = np.array([(900.0, 300), (0, 0), (400, -50), (1000, 900), (410, -40)])
TIMES_S = np.array([130.0, 0, 45, 300, 45])
QUERY_TIMES_S = np.linspace(-60, 400, 12)
RNG = np.random.default_rng(0)
WALK_XY = 5000 + RNG.normal(30, 80, (60, 2)).cumsum(axis=0)
WALK_TIMES_S = RNG.choice([0.0, 15, 15, 40], 60).cumsum()

each_kernel = pytest.mark.parametrize("kernel", DEFAULT_KERNELS.values(), ids=list(DEFAULT_KERNELS))


class ReferenceGp(gpytorch.models.ExactGP):
    """One axis of the same GP, with a very wide constant for the unknown mean."""

    def __init__(self, times_s, values_m, kernel):
        likelihood = gpytorch.likelihoods.GaussianLikelihood()
        super().__init__(torch.tensor(times_s), torch.tensor(values_m), likelihood)
        base_kernels = {
            "matern": gpytorch.kernels.MaternKernel(1.5),
            "rbf": gpytorch.kernels.RBFKernel(),
        }
        self.path_kernel = gpytorch.kernels.ScaleKernel(base_kernels[kernel.family])
        self.double().eval()
        self.path_kernel.base_kernel.lengthscale = kernel.length_s
        self.path_kernel.outputscale = kernel.amplitude_m**2
        likelihood.noise = kernel.noise_m**2

    def forward(self, times_s):
        covariance = self.path_kernel(times_s) + torch.full(
            (len(times_s),) * 2, 1e12, dtype=torch.float64
        )
        return gpytorch.distributions.MultivariateNormal(0 * times_s[:, 0], covariance)


@pytest.mark.parametrize(
    ("family", "correlation"),
    [("rbf", math.exp(-0.5)), ("matern", (1 + math.sqrt(3)) * math.exp(-math.sqrt(3)))],
)
def test_covariance_follows_its_formula(family, correlation):
    covariance = Kernel(family, 60, 10, 1).compute_covariance(
        np.array([100]), np.array([40, 100, 160])
    )
    assert_allclose(covariance, [[100 * correlation, 100, 100 * correlation]])


@each_kernel
@pytest.mark.parametrize("axis", [0, 1])
def test_mean_and_sd_match_gpytorch(kernel, axis):
    with torch.no_grad():
        expected = ReferenceGp(TIMES_S, XY[:, axis], kernel)(torch.tensor(QUERY_TIMES_S))
        mean_m = expected.mean.numpy()
        sd_m = expected.stddev.numpy()
    prediction = Posterior.from_observations(XY, TIMES_S, kernel).predict(QUERY_TIMES_S)
    assert_allclose(prediction.xy[:, axis], mean_m, atol=0.01)
    assert_allclose(prediction.sd_m, sd_m, atol=0.01)


def test_one_observation_gives_a_constant_prediction():
    prediction = Posterior.from_observations(
        XY[:1], np.zeros(1), Kernel("rbf", 60, 100, 10)
    ).predict(np.array([0, 1e6]))
    assert_allclose(prediction.xy, [XY[0], XY[0]])
    # Far from the observation, the variances of the path there and here add to that of the noise.
    assert_allclose(prediction.sd_m, [10, math.sqrt(100**2 + 100**2 + 10**2)])


def test_no_observations_give_nan():
    prediction = Posterior.from_observations(XY[:0], TIMES_S[:0], DEFAULT_KERNEL).predict(
        QUERY_TIMES_S
    )
    assert np.isnan(prediction.xy).all()
    assert np.isinf(prediction.sd_m).all()


@each_kernel
def test_predictions_are_equivariant_to_shifts_in_space_and_time(kernel):
    shift_m = np.array([5e5, -4e6])
    shift_s = 1.7e9
    original = Posterior.from_observations(XY, TIMES_S, kernel).predict(QUERY_TIMES_S)
    shifted = Posterior.from_observations(XY + shift_m, TIMES_S + shift_s, kernel).predict(
        QUERY_TIMES_S + shift_s
    )
    assert_allclose(shifted.xy - shift_m, original.xy, atol=1e-4)
    assert_allclose(shifted.sd_m, original.sd_m, atol=1e-4)


def test_radius_is_the_95_percent_quantile_of_a_2d_normal():
    prediction = PathPrediction(np.zeros(1), np.zeros((1, 2)), np.array([100.0]))
    assert prediction.compute_radii_m() == pytest.approx([100 * math.sqrt(5.991)], rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("linear", 60, 100, 10), "matern or rbf"),
        (("rbf", 0, 100, 10), "length_s"),
        (("rbf", 60, math.inf, 10), "amplitude_m must"),
        (("rbf", 60, 100, math.nan), "noise_m must"),
        (("rbf", 60, 1000, 1e-6), "at least 0.01"),
    ],
)
def test_invalid_kernel_is_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        Kernel(*arguments)


def predict_with_sklearn(xy, times_s, query_times_s, kernel):
    """Return the mean and SD. scikit-learn has no unknown mean, so a fit to ones estimates it."""
    base_kernel = (
        RBF(kernel.length_s) if kernel.family == "rbf" else Matern(kernel.length_s, nu=1.5)
    )
    model = GaussianProcessRegressor(
        kernel.amplitude_m**2 * base_kernel, alpha=kernel.noise_m**2, optimizer=None
    )
    weight = model.fit(times_s[:, None], np.ones(len(xy))).alpha_.sum()
    centre = model.alpha_ @ xy / weight
    predicted_ones = model.predict(query_times_s[:, None])
    mean, sd = model.fit(times_s[:, None], xy - centre).predict(
        query_times_s[:, None], return_std=True
    )
    return centre + mean, np.sqrt(sd[:, 0] ** 2 + (1 - predicted_ones) ** 2 / weight)


@each_kernel
@pytest.mark.parametrize("step", [1, 7, 60])
def test_mean_and_sd_match_scikit_learn(kernel, step):
    query_times_s = np.linspace(-100, WALK_TIMES_S[-1] + 100, 50)
    mean, sd_m = predict_with_sklearn(WALK_XY[::step], WALK_TIMES_S[::step], query_times_s, kernel)
    prediction = Posterior.from_observations(WALK_XY[::step], WALK_TIMES_S[::step], kernel).predict(
        query_times_s
    )
    assert_allclose(prediction.xy, mean, rtol=1e-9)
    assert_allclose(prediction.sd_m, sd_m, rtol=1e-6)


@each_kernel
def test_gp_rates_match_a_refit_after_every_release(kernel):
    curve = exposure_curve(WALK_XY, WALK_TIMES_S, kernel)
    expected = [0]
    for count in range(1, len(WALK_XY) + 1):
        indices = curve.order[:count]
        errors_m = np.hypot(
            *(
                predict_with_sklearn(WALK_XY[indices], WALK_TIMES_S[indices], WALK_TIMES_S, kernel)[
                    0
                ]
                - WALK_XY
            ).T
        )
        errors_m[indices] = 0
        expected.append((1 - errors_m / 250).clip(0).mean())
    assert_allclose(curve.gp_rates, expected, rtol=1e-6)
