"""A trip's exposure rate as a function of the number of points released."""

from dataclasses import dataclass

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.exposure.critical import argsort_by_critical_value
from trajleak.core.exposure.gp import Kernel, PathPrediction, Posterior
from trajleak.core.exposure.interpolation import interpolate_positions
from trajleak.core.exposure.rate import DEFAULT_MEASURE, Measure, score_predictions
from trajleak.core.exposure.validation import validate_max_rate, validate_trip
from trajleak.core.utils.typing import Floats, Ints
lazy from trajleak.core.exposure.driving import RoadAttacker

_PREDICTIONS_PER_BLOCK = 100_000


@dataclass(frozen=True, eq=False)
class CappedRelease:
    """The points of one trip that are released under a cap.

    Attributes
    ----------
    indices
        The ascending indices of the released points.
    rate
        The resulting exposure rate.
    """

    indices: Ints
    rate: float


@dataclass(frozen=True, eq=False)
class ExposureCurve:
    """A trip's exposure rate after each release.

    Attributes
    ----------
    order
        ``(n,)`` the points' indices, in the order of release.
    rates
        ``(n + 1,)``: ``rates[k]`` is the rate once ``order[:k]`` are released. It starts at 0 and
        ends at 1, but is not monotonic, since a further point can worsen other predictions.
    gp_rates
        ``(n + 1,)`` the rates of the GP alone, as in the paper. Never above `rates`.
    """

    order: Ints
    rates: Floats
    gp_rates: Floats

    def select_under_cap(self, max_rate: float) -> CappedRelease:
        """Return the longest prefix of `order` along which the rate never exceeds `max_rate`."""
        validate_max_rate(max_rate)
        released_count = count_releases_under_cap(self.rates, max_rate)
        return CappedRelease(
            np.sort(self.order[:released_count]), float(self.rates[released_count])
        )


def count_releases_under_cap(rates: Floats, max_rate: float) -> int:
    """Count the releases before the first at which `rates` exceeds `max_rate`."""
    return int(np.count_nonzero(np.maximum.accumulate(rates[1:]) <= max_rate))


def exposure_curve(
    xy: Floats,
    times_s: Floats,
    kernel: Kernel,
    *,
    order: Ints | None = None,
    measure: Measure = DEFAULT_MEASURE,
    roads: RoadAttacker | None = None,
) -> ExposureCurve:
    """Measure a trip's exposure after each of its points is released.

    The rate is the maximum over the attackers: the GP, linear interpolation and `roads`. Each is
    the strongest on some trips, so any one alone would understate the risk. A released point scores
    1, because the attacker has its exact position and not only the GP's smoothed estimate.

    Parameters
    ----------
    xy, times_s
        ``(n, 2)`` metres and ``(n,)`` seconds, in time order. The times may be NaN.
    kernel
        The attacker's kernel, fitted without this trip.
    order
        Every point's index, in the order of release. By default it is the paper's: ascending
        critical value.
    measure
        Converts prediction errors to an exposure rate.
    roads
        The road attacker, if there is a road network.
    """
    xy, times_s = validate_trip(xy, times_s)
    point_count = len(xy)
    if order is None:
        order = argsort_by_critical_value(xy, times_s)
    order = np.asarray(order, dtype=np.int64)
    if not np.array_equal(np.sort(order), np.arange(point_count)):
        raise InputError(f"`order` must be a permutation of the {point_count} point indices.")
    gp_scores = np.zeros(point_count + 1)
    if point_count == 0:
        return ExposureCurve(order, gp_scores, gp_scores)
    line_scores = np.zeros(point_count + 1)
    posterior = Posterior.from_observations(xy[order], times_s[order], kernel)
    scales_m = measure.compute_scales_m(xy)
    release_ranks = np.argsort(order)
    # On a long trip, all n² predictions at once would need gigabytes.
    block_size = _PREDICTIONS_PER_BLOCK // point_count
    for start in range(0, point_count, block_size):
        block = slice(start, start + block_size)
        indices = order[block]
        gp_xy = posterior.predict_prefixes(block)
        gp_scores[1:] += score_predictions(xy[indices], gp_xy, scales_m[indices]).sum(axis=1)
        is_released = release_ranks <= np.arange(point_count)[block, None]
        interpolated_xy = interpolate_positions(xy, times_s, is_released)
        line_scores[1:][block] = score_predictions(xy, interpolated_xy, scales_m).sum(axis=1)
    scores = np.maximum(gp_scores, line_scores)
    if roads is not None:
        road_xy = np.empty((point_count, 2))
        for rank, index in enumerate(order):
            indices = np.flatnonzero(release_ranks <= rank)
            new_rank = int(np.searchsorted(indices, index))
            roads.update_predictions(road_xy, xy[indices], indices, times_s, new_rank)
            road_score = score_predictions(xy, road_xy, scales_m).sum()
            scores[rank + 1] = max(scores[rank + 1], road_score)
    return ExposureCurve(order, rates=scores / point_count, gp_rates=gp_scores / point_count)


def predict_gp_path(
    xy: Floats, times_s: Floats, indices: Ints, kernel: Kernel, *, n_steps: int = 200
) -> PathPrediction:
    """Predict the GP's path over a trip's whole duration from the points at `indices`.

    The path is evaluated at `n_steps` evenly spaced times and at those of the released points, so
    that it cuts no corner at one of them. It is empty if `indices` is.
    """
    xy, times_s = validate_trip(xy, times_s)
    indices = np.asarray(indices, dtype=np.int64)
    grid_s = times_s[indices]
    if len(indices):
        grid_s = np.union1d(grid_s, np.linspace(times_s[0], times_s[-1], n_steps))
    return Posterior.from_observations(xy[indices], times_s[indices], kernel).predict(grid_s)
