import numpy as np
import pytest

from helpers.factories import make_trips
from trajleak.core.errors import InputError
from trajleak.core.exposure.curve import exposure_curve
from trajleak.core.exposure.fitting import fit_kernel
from trajleak.core.exposure.gp import DEFAULT_KERNELS, KERNEL_FAMILIES, Kernel


def sample_trips(kernel, trip_count):
    """Sample trips of unequal length, with random centres, from the GP prior of `kernel`."""
    rng = np.random.default_rng(0)
    lines = []
    for point_count in rng.integers(10, 60, trip_count):
        times_s = 15.0 * np.arange(point_count)
        covariance = kernel.compute_covariance(times_s, times_s) + kernel.noise_m**2 * np.eye(
            point_count
        )
        lines.append(
            np.linalg.cholesky(covariance) @ rng.normal(size=(point_count, 2))
            + rng.normal(0, 1e4, 2)
        )
    return make_trips(*lines)


def fit_with_seed(trips, family="matern", seed=0):
    return fit_kernel(trips, family=family, rng=np.random.default_rng(seed))


@pytest.mark.parametrize("family", KERNEL_FAMILIES)
def test_fit_recovers_the_generating_kernel(family):
    true_kernel = Kernel(family, length_s=140, amplitude_m=300, noise_m=8)
    kernel = fit_with_seed(sample_trips(true_kernel, 100), family)
    assert kernel.family == family
    assert (kernel.length_s, kernel.amplitude_m, kernel.noise_m) == pytest.approx(
        (140, 300, 8), rel=0.1
    )


def test_fit_is_deterministic_for_a_seed():
    trips = sample_trips(DEFAULT_KERNELS["matern"], 8)
    assert (
        fit_with_seed(trips, seed=1) == fit_with_seed(trips, seed=1) != fit_with_seed(trips, seed=2)
    )


@pytest.mark.parametrize("family", KERNEL_FAMILIES)
@pytest.mark.parametrize("interval_s", [15, np.nan])
def test_kernel_fitted_on_noiseless_lines_predicts_a_line(family, interval_s):
    trips = make_trips(
        *[np.linspace((0, 0), (2000, y), 20) for y in (0, 900)], interval_s=interval_s
    )
    curve = exposure_curve(trips.lines[0], trips.times_of(0), fit_with_seed(trips, family))
    assert curve.gp_rates[10] > 0.95


@pytest.mark.parametrize("family", KERNEL_FAMILIES)
def test_trips_without_movement_give_the_default_kernel(family):
    trips = make_trips([], [(0, 0), (100, 0)], [(5, 5)] * 10)
    assert fit_with_seed(trips, family) == DEFAULT_KERNELS[family]


def test_unknown_family_is_rejected():
    with pytest.raises(InputError, match="matern or rbf"):
        fit_with_seed(make_trips([(0, 0)]), "linear")
