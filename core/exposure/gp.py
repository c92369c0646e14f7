"""The Gaussian process (GP) that predicts a trip's position at any time from released points."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
lazy from scipy.linalg import cholesky, solve_triangular
lazy from scipy.linalg.lapack import dtrtrs

from trajleak.core.errors import InputError
from trajleak.core.utils.typing import Floats, Ints

KernelFamily = Literal["matern", "rbf"]
KERNEL_FAMILIES: tuple[KernelFamily, ...] = get_args(KernelFamily)

# With less noise than this, points that share a time make the covariance singular in float64.
_MIN_NOISE_PER_AMPLITUDE = 1e-5


@dataclass(frozen=True)
class Kernel:
    """The covariance of a trip's positions at two times, shared by both axes.

    With ``r = |t - t'| / length_s``, the covariance is ``amplitude_m**2`` times
    ``(1 + √3 r) exp(-√3 r)`` for ``"matern"`` (Matérn 3/2) and ``exp(-r² / 2)`` for ``"rbf"``.

    Attributes
    ----------
    family
        The covariance function.
    length_s
        The length scale, in seconds.
    amplitude_m
        The standard deviation of a trip about its centre, on each axis.
    noise_m
        The standard deviation of a GPS point about the trip's path, on each axis.
    """

    family: KernelFamily
    length_s: float
    amplitude_m: float
    noise_m: float

    def __post_init__(self) -> None:
        validate_kernel_family(self.family)
        for name in ("length_s", "amplitude_m", "noise_m"):
            value = getattr(self, name)
            if not 0 < value < math.inf:
                raise InputError(f"The kernel's {name} must be positive and finite, not {value}.")
        min_noise_m = _MIN_NOISE_PER_AMPLITUDE * self.amplitude_m
        if self.noise_m < min_noise_m:
            raise InputError(
                f"The kernel's noise_m must be at least {min_noise_m:g} for an amplitude_m of "
                f"{self.amplitude_m:g}, not {self.noise_m:g}: the covariance would be singular."
            )

    def compute_covariance(self, times_s: Floats, other_times_s: Floats) -> Floats:
        """Return the ``(n, m)`` covariances between two sets of times, without the noise."""
        scaled_lags = (
            np.abs(np.subtract.outer(times_s, other_times_s, dtype=np.float64)) / self.length_s
        )
        if self.family == "rbf":
            return self.amplitude_m**2 * np.exp(-0.5 * scaled_lags**2)
        scaled_lags *= math.sqrt(3)
        return self.amplitude_m**2 * np.exp(-scaled_lags) * (1 + scaled_lags)

    def compute_cholesky_pivot(self, loadings: Floats) -> float:
        """Return the diagonal entry that completes a new point's row of the Cholesky factor."""
        return math.sqrt(self.amplitude_m**2 + self.noise_m**2 - loadings @ loadings)


def validate_kernel_family(family: str) -> None:
    """Raise `InputError` unless `family` is one of `KERNEL_FAMILIES`."""
    if family not in KERNEL_FAMILIES:
        raise InputError(
            f"The kernel family must be {' or '.join(KERNEL_FAMILIES)}, not {family!r}."
        )


DEFAULT_KERNELS: dict[KernelFamily, Kernel] = {
    "matern": Kernel("matern", length_s=267.0, amplitude_m=1110.0, noise_m=23.6),
    "rbf": Kernel("rbf", length_s=77.2, amplitude_m=758.0, noise_m=44.4),
}
"""The result of `fit_kernel` on Porto's training trips, used when there are no auxiliary trips."""

DEFAULT_KERNEL = DEFAULT_KERNELS["matern"]


@dataclass(frozen=True, eq=False)
class PathPrediction:
    """The GP's posterior distribution of a trip's path.

    Attributes
    ----------
    times_s
        ``(m,)`` the query times.
    xy
        ``(m, 2)`` the posterior mean, in metres.
    sd_m
        ``(m,)`` the path's posterior standard deviation on each axis, without GPS noise.
    """

    times_s: Floats
    xy: Floats
    sd_m: Floats

    def compute_radii_m(self) -> Floats:
        """Return the radius of the 95% credible circle around each position, shape ``(m,)``."""
        return self.sd_m * math.sqrt(-2 * math.log(0.05))


@dataclass(frozen=True, eq=False)
class Posterior:
    """A GP conditioned on observed points, which are kept in the order of their release.

    The prior mean is an unknown constant, estimated from those points alone by generalised least
    squares (ordinary kriging). So predictions do not depend on the origin of the coordinates, and
    their uncertainty includes that of the mean.

    Attributes
    ----------
    kernel
        The covariance ``K`` and the noise ``σ``.
    times_s, xy
        ``(k,)`` and ``(k, 2)``: the observed points.
    cholesky_factor
        ``(k, k)`` lower triangular ``L``, with ``L Lᵀ = K + σ² I``.
    whitened_targets
        ``(k, 3)``: ``L⁻¹ [x, y, 1]``, with x and y measured from the first observed point.

    Examples
    --------
    >>> xy = np.array([[0.0, 0], [400, 0]])
    >>> posterior = Posterior.from_observations(xy, np.array([0.0, 60]), DEFAULT_KERNEL)
    >>> posterior.predict(np.array([30.0])).xy.round()
    array([[200.,   0.]])
    """

    kernel: Kernel
    times_s: Floats
    xy: Floats
    cholesky_factor: Floats
    whitened_targets: Floats

    @staticmethod
    def from_observations(xy: Floats, times_s: Floats, kernel: Kernel) -> Posterior:
        """Condition on ``(k, 2)`` positions at ``(k,)`` times. `k` may be 0."""
        xy = np.asarray(xy, dtype=np.float64)
        times_s = np.asarray(times_s, dtype=np.float64)
        covariance = kernel.compute_covariance(times_s, times_s)
        covariance[np.diag_indices(len(xy))] += kernel.noise_m**2
        factor = cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)
        return Posterior(
            kernel=kernel,
            times_s=times_s,
            xy=xy,
            cholesky_factor=factor,
            whitened_targets=_whiten_columns(factor, _build_observation_matrix(xy)),
        )

    def __len__(self) -> int:
        return len(self.times_s)

    def predict(self, times_s: Floats) -> PathPrediction:
        """Predict the path at ``(m,)`` times. With no observations, it is NaN with infinite SD."""
        if len(self) == 0:
            nan_xy = np.full((len(times_s), 2), np.nan)
            return PathPrediction(times_s, nan_xy, np.full(len(times_s), np.inf))
        loadings = self._compute_loadings(times_s)
        projected_targets = loadings @ self.whitened_targets
        totals = self.whitened_targets[:, 2] @ self.whitened_targets
        variance = self.kernel.amplitude_m**2 - (loadings**2).sum(axis=1)
        variance += (1 - projected_targets[:, 2]) ** 2 / totals[2]
        mean = _compute_posterior_mean(self.xy[0], projected_targets, totals)
        return PathPrediction(times_s, mean, np.sqrt(variance.clip(min=0)))

    def compute_weights(self, times_s: Floats) -> Floats:
        """Return the ``(k, m)`` weights ``W`` for which ``Wᵀ xy`` is the mean at `times_s`."""
        loadings = self._compute_loadings(times_s)
        ones = self.whitened_targets[:, 2]
        whitened = loadings.T + np.outer(ones, 1 - loadings @ ones) / (ones @ ones)
        return solve_triangular(
            self.cholesky_factor, whitened, trans=1, lower=True, check_finite=False
        )

    def predict_prefixes(self, points: slice) -> Floats:
        """Predict the observed `points` from every prefix of the observations.

        Entry ``[i, j]`` of the ``(k, m, 2)`` result is the prediction for the ``j``-th of `points`
        from the first ``i + 1`` observations. A point within the prefix is returned exactly.

        No system is solved: the Cholesky factor of a prefix is the top-left block of the whole
        factor, and each later point's row already holds its loadings on that prefix.
        """
        projected_targets = np.cumsum(
            self.cholesky_factor[points].T[:, :, None] * self.whitened_targets[:, None], axis=0
        )
        totals = np.cumsum(self.whitened_targets[:, 2:] * self.whitened_targets, axis=0)
        ranks = np.arange(len(self))
        is_released = ranks[points] <= ranks[:, None]
        mean = _compute_posterior_mean(self.xy[0], projected_targets, totals[:, None])
        return np.where(is_released[..., None], self.xy[points], mean)

    def _compute_loadings(self, times_s: Floats) -> Floats:
        """Return ``(L⁻¹ K*)ᵀ``, ``(m, k)``."""
        return _whiten_columns(
            self.cholesky_factor, self.kernel.compute_covariance(self.times_s, times_s)
        ).T


class IncrementalPosterior:
    """The GP's predictions for every point of a trip in progress.

    It caches each point's loadings on the released points. Evaluating one more release then costs
    one matrix-vector product, whereas `Posterior.predict` would solve a system for every point.

    Each method takes the whole trip so far, as ``(n, 2)`` positions and ``(n,)`` times, which must
    begin with the points of every earlier call.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._point_count = 0
        self.released_indices: Ints = np.zeros(0, dtype=np.int64)
        self._loadings: Floats = np.zeros((0, 0))
        self._cholesky_factor: Floats = np.zeros((0, 0))
        self._whitened_targets: Floats = np.zeros((0, 3))
        self._projected_targets: Floats = np.zeros((0, 3))

    def predict_positions(self, xy: Floats, times_s: Floats) -> Floats:
        """Return ``(n, 2)`` predictions: exact at released points, and NaN if there are none."""
        if len(self.released_indices) == 0:
            return np.full(xy.shape, np.nan)
        self._update_cross_covariance(times_s)
        return _predict_positions(
            xy, self.released_indices, self._projected_targets, self._whitened_targets
        )

    def release_last_if(
        self, xy: Floats, times_s: Floats, predicate: Callable[[Floats], bool]
    ) -> bool:
        """Release the latest point if `predicate` accepts the resulting ``(n, 2)`` predictions."""
        self._update_cross_covariance(times_s)
        point_count = len(xy)
        released_count = len(self.released_indices)
        loadings = self._loadings[:point_count, :released_count]
        new_row = loadings[-1]
        pivot = self._kernel.compute_cholesky_pivot(new_row)
        covariance = self._kernel.compute_covariance(times_s, times_s[-1:])[:, 0]
        new_loadings = (covariance - loadings @ new_row) / pivot
        new_target = (np.array([*(xy[-1] - xy[0]), 1.0]) - self._projected_targets[-1]) / pivot
        released_indices = np.concatenate([self.released_indices, [point_count - 1]])
        whitened_targets = np.concatenate([self._whitened_targets, new_target[None]])
        projected_targets = self._projected_targets + new_loadings[:, None] * new_target
        if not predicate(
            _predict_positions(xy, released_indices, projected_targets, whitened_targets)
        ):
            return False

        self.released_indices = released_indices
        self._whitened_targets = whitened_targets
        self._projected_targets = projected_targets
        new_count = released_count + 1
        self._loadings = _ensure_capacity(self._loadings, point_count, new_count)
        self._loadings[:point_count, released_count] = new_loadings
        self._cholesky_factor = _ensure_capacity(self._cholesky_factor, new_count, new_count)
        self._cholesky_factor[released_count, :released_count] = new_row
        self._cholesky_factor[released_count, released_count] = pivot
        return True

    def _update_cross_covariance(self, times_s: Floats) -> None:
        """Compute the loadings of the points appended since the last call."""
        start = self._point_count
        point_count = len(times_s)
        released_count = len(self.released_indices)
        if start == point_count:
            return
        self._loadings = _ensure_capacity(self._loadings, point_count, released_count)
        new_loadings = self._loadings[start:point_count, :released_count]
        if released_count:
            covariance = self._kernel.compute_covariance(
                times_s[self.released_indices], times_s[start:]
            )
            # LAPACK reads the used block of the buffer in place; SciPy's wrapper would copy it.
            new_loadings[:] = dtrtrs(self._cholesky_factor[:released_count].T, covariance, trans=1)[
                0
            ].T
        self._projected_targets = np.concatenate(
            [self._projected_targets, new_loadings @ self._whitened_targets]
        )
        self._point_count = point_count


def _predict_positions(
    xy: Floats, released_indices: Ints, projected_targets: Floats, whitened: Floats
) -> Floats:
    predicted_xy = _compute_posterior_mean(xy[0], projected_targets, whitened[:, 2] @ whitened)
    predicted_xy[released_indices] = xy[released_indices]
    return predicted_xy


def _ensure_capacity(buffer: Floats, row_count: int, column_count: int) -> Floats:
    """Return `buffer`, or an over-allocated copy if it is smaller than the given shape."""
    row_capacity, column_capacity = buffer.shape
    if row_capacity >= row_count and column_capacity >= column_count:
        return buffer
    shape = [
        capacity if capacity >= required else required + required // 4 + 16
        for capacity, required in [(row_capacity, row_count), (column_capacity, column_count)]
    ]
    enlarged = np.zeros(shape)
    enlarged[:row_capacity, :column_capacity] = buffer
    return enlarged


def _compute_posterior_mean(origin: Floats, projected_targets: Floats, totals: Floats) -> Floats:
    """Combine ``K*ᵀ A [x, y, 1]`` and ``1ᵀ A [x, y, 1]``, where ``A = (K + σ² I)⁻¹``."""
    constant_mean = totals[..., :2] / totals[..., 2:]
    return origin + projected_targets[..., :2] + (1 - projected_targets[..., 2:]) * constant_mean


def _build_observation_matrix(xy: Floats) -> Floats:
    # Subtracting the first point avoids a loss of precision with large coordinates.
    return np.column_stack([xy - xy[:1], np.ones(len(xy))])


def _whiten_columns(factor: Floats, columns: Floats) -> Floats:
    return solve_triangular(factor, columns, lower=True, check_finite=False)
