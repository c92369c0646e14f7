"""Fit the GP's kernel to auxiliary trips. Nothing else in this subpackage imports torch."""

import gpytorch
import numpy as np
import torch
from gpytorch.constraints import Interval
from scipy.optimize import minimize
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from trajleak.core.exposure.gp import DEFAULT_KERNELS, Kernel, KernelFamily, validate_kernel_family
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.timestamps import impute_timestamps_s
from trajleak.core.utils.ragged import counts_to_offsets, pad_rows
from trajleak.core.utils.typing import Floats

_MAX_TRIPS = 500
_MAX_POINTS_PER_TRIP = 40
_MAX_EVALUATIONS = 30

# The bounds keep the covariance well conditioned even on trips with no noise and no turns.
_LENGTH_BOUNDS_S = (1.0, 1e5)
_AMPLITUDE_BOUNDS_M = (1.0, 5e4)
_NOISE_BOUNDS_M = (1.0, 1e4)

# A constant kernel with this standard deviation approximates the predictor's unknown mean.
_MEAN_PRIOR_SD_M = 1e5


def fit_kernel(
    trips: Trips, *, family: KernelFamily = "matern", rng: np.random.Generator
) -> Kernel:
    """Fit a kernel by maximising the marginal likelihood of a sample of `trips`.

    Each trip and axis is an independent draw with its own unknown mean, as the predictor assumes.
    The sample has a fixed size, so the cost does not grow with the number or length of the trips.

    Parameters
    ----------
    trips
        Auxiliary trips. Never pass those whose exposure is to be measured: no attacker has their
        hidden points.
    family
        The covariance function.
    rng
        Samples the trips and their points.

    Returns
    -------
    Kernel
        The fit, or the family's default if no trip moves and has three distinct times.
    """
    validate_kernel_family(family)
    sample = _sample_trips(trips, rng)
    if not sample:
        return DEFAULT_KERNELS[family]
    # Trips of unequal length share one batch, where NaN marks the padding.
    offsets = counts_to_offsets([len(rows) for rows in sample])
    batch = torch.from_numpy(pad_rows(np.concatenate(sample), offsets, np.nan))
    model = _MarginalLikelihood(DEFAULT_KERNELS[family])
    parameters = list(model.parameters())

    def compute_loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        vector_to_parameters(torch.tensor(values), parameters)
        loss = -model(batch) / int(offsets[-1])
        gradients = torch.autograd.grad(loss, parameters)
        return loss.item(), parameters_to_vector(gradients).numpy()

    # torch's own optimisers take longer to import than this whole fit takes to run.
    initial_values = parameters_to_vector(parameters).detach().numpy()
    options = {"maxfun": _MAX_EVALUATIONS, "ftol": 1e-7}
    optimum = minimize(
        compute_loss_and_gradient, initial_values, jac=True, method="L-BFGS-B", options=options
    ).x
    vector_to_parameters(torch.tensor(optimum), parameters)
    return model.to_kernel()


def _sample_trips(trips: Trips, rng: np.random.Generator) -> list[Floats]:
    """Sample moving trips, each as a centred array with columns time, x and y."""
    sample: list[Floats] = []
    for index in rng.permutation(len(trips)):
        xy = trips.lines[index]
        rows = np.column_stack([impute_timestamps_s(xy, trips.times_of(index)), xy])
        # Sampling the whole trip covers short and long time lags; a window covers only short ones.
        rows = rows[rng.permutation(len(rows))[:_MAX_POINTS_PER_TRIP]]
        if len(np.unique(rows[:, 0])) >= 3 and np.ptp(rows[:, 1:], axis=0).any():
            sample.append(rows - rows.mean(axis=0))
        if len(sample) == _MAX_TRIPS:
            break
    return sample


class _MarginalLikelihood(torch.nn.Module):
    """The marginal likelihood of a batch of trips, with a `Kernel` as GPyTorch parameters."""

    def __init__(self, initial_kernel: Kernel) -> None:
        super().__init__()
        self.family = initial_kernel.family
        length_bounds = Interval(*_LENGTH_BOUNDS_S)
        base_kernel = (
            gpytorch.kernels.MaternKernel(nu=1.5, lengthscale_constraint=length_bounds)
            if initial_kernel.family == "matern"
            else gpytorch.kernels.RBFKernel(lengthscale_constraint=length_bounds)
        )
        self.path_kernel = gpytorch.kernels.ScaleKernel(
            base_kernel, outputscale_constraint=Interval(*np.square(_AMPLITUDE_BOUNDS_M))
        )
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood(
            noise_constraint=Interval(*np.square(_NOISE_BOUNDS_M))
        )
        self.double()
        base_kernel.lengthscale = initial_kernel.length_s
        self.path_kernel.outputscale = initial_kernel.amplitude_m**2
        self.likelihood.noise = initial_kernel.noise_m**2

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        """Return the log-likelihood, up to a constant, of ``(n, max_length, 3)`` padded trips."""
        is_point = ~batch[..., 0].isnan()
        batch = batch.nan_to_num()
        covariance = self.path_kernel(batch[..., :1]).to_dense() + _MEAN_PRIOR_SD_M**2
        # Padding becomes independent unit noise at zero, whose likelihood is constant.
        covariance = covariance * (is_point[:, :, None] & is_point[:, None, :])
        covariance = covariance + torch.diag_embed(
            torch.where(is_point, self.likelihood.noise, 1.0)
        )
        factor = torch.linalg.cholesky(covariance)
        whitened = torch.linalg.solve_triangular(factor, batch[..., 1:], upper=False)
        # Both axes share the factor, so its log-determinant counts twice.
        return -0.5 * whitened.square().sum() - 2 * factor.diagonal(dim1=1, dim2=2).log().sum()

    def to_kernel(self) -> Kernel:
        """Return the current hyperparameters."""
        return Kernel(
            self.family,
            length_s=self.path_kernel.base_kernel.lengthscale.item(),
            amplitude_m=self.path_kernel.outputscale.sqrt().item(),
            noise_m=self.likelihood.noise.sqrt().item(),
        )
