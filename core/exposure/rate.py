"""The exposure rate: the mean score, from 0 to 1, of an attacker's predicted positions."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.utils.typing import Bools, Floats

ExposureFormula = Literal["distance", "relative"]
EXPOSURE_FORMULAS: tuple[ExposureFormula, ...] = get_args(ExposureFormula)

# The relative formula would divide by zero at a point on the trip's centre.
_MIN_SCALE_M = 1e-3
#: A point is moving if it was reached at this speed, measured over at least this window so that
#: the GPS noise of a densely sampled wait does not count as movement.
_MIN_MOVING_SPEED_MPS = 1.0
_SPEED_WINDOW_S = 15.0


@dataclass(frozen=True)
class Measure:
    """The score of a prediction: ``max(0, 1 - error / scale)`` for each point.

    Attributes
    ----------
    formula
        With ``"distance"`` the scale is `scale_m`. With ``"relative"`` it is the point's distance
        from the trip's centroid, which is eq. 11 of the exposure paper on trip-centred coordinates.
    scale_m
        The error at which the ``"distance"`` formula gives a score of 0.
    """

    formula: ExposureFormula = "distance"
    scale_m: float = 250.0

    def __post_init__(self) -> None:
        if self.formula not in EXPOSURE_FORMULAS:
            raise InputError(
                f"`formula` must be {' or '.join(EXPOSURE_FORMULAS)}, not {self.formula!r}."
            )
        if not 0 < self.scale_m < math.inf:
            raise InputError(f"`scale_m` must be positive and finite, not {self.scale_m}.")

    def compute_scales_m(self, xy: Floats) -> Floats:
        """Return the ``(n,)`` scale at each point of a whole trip."""
        if self.formula == "distance":
            return np.full(len(xy), self.scale_m)
        return np.hypot(*(xy - xy.mean(axis=0)).T).clip(min=_MIN_SCALE_M)


DEFAULT_MEASURE = Measure()


def mark_moving_points(xy: Floats, times_s: Floats) -> Bools:
    """Return a mask of the points reached while moving. The first point copies the second's."""
    previous_indices = np.searchsorted(times_s, times_s - _SPEED_WINDOW_S, side="right") - 1
    previous_indices = previous_indices.clip(min=0)
    distances_m = np.hypot(*(xy - xy[previous_indices]).T)
    is_moving = distances_m > _MIN_MOVING_SPEED_MPS * (times_s - times_s[previous_indices])
    if len(is_moving) > 1:
        is_moving[0] = is_moving[1]
    return is_moving


def score_errors(errors_m: Floats, scales_m: Floats) -> Floats:
    """Score ``(..., n)`` errors, from 1 for an error of 0 down to 0. A NaN error scores 0."""
    return np.fmax(0, 1 - errors_m / scales_m)


def score_predictions(xy: Floats, predicted_xy: Floats, scales_m: Floats) -> Floats:
    """Score ``(..., n, 2)`` predictions of the ``(n, 2)`` points `xy`. NaN scores 0."""
    residuals_m = predicted_xy - xy
    return score_errors(np.sqrt(residuals_m[..., 0] ** 2 + residuals_m[..., 1] ** 2), scales_m)


def compute_exposure_rate(
    xy: Floats, predicted_xy: Floats, measure: Measure = DEFAULT_MEASURE
) -> float:
    """Return the mean score of `predicted_xy`, for all the ``(n, 2)`` points of one trip."""
    if len(xy) == 0:
        return 0.0
    return float(score_predictions(xy, predicted_xy, measure.compute_scales_m(xy)).mean())
