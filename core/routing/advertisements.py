"""Position advertisements, and three predictors of a node's current position from one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trajleak.core.exposure.gp import Kernel, Posterior

GpsFix = tuple[int, complex]
"""A time in whole seconds, and the position at that time as ``x + iy`` metres."""

PositionPredictor = Callable[[tuple[GpsFix, ...], int], complex]
"""Predicts the position at a given second from one or more earlier fixes, oldest first."""

MAX_ADVERTISED_FIXES = 3
#: The GP predicts this many seconds at once.
_PREDICTION_BLOCK_S = 64


@dataclass(slots=True, eq=False)
class PositionAdvertisement:
    """A node's last `MAX_ADVERTISED_FIXES` released fixes. Repeating them adds no exposure.

    Attributes
    ----------
    fixes
        Oldest first. May be empty.
    issued_second
        The second in which the node created this advertisement.
    is_trusted
        Whether the prediction from `fixes` was then accurate enough for routing.
    """

    fixes: tuple[GpsFix, ...]
    issued_second: int
    predictor: PositionPredictor
    is_trusted: bool = False
    _cached_second: int = -1
    _cached_position: complex = 0j

    def predict_position(self, second: int) -> complex:
        """Predict the position at `second`. The result is cached, since all receivers share it."""
        if second != self._cached_second:
            latest_second, position = self.fixes[-1]
            self._cached_position = (
                position if second == latest_second else self.predictor(self.fixes, second)
            )
            self._cached_second = second
        return self._cached_position


def predict_last_position(fixes: tuple[GpsFix, ...], _second: int) -> complex:
    """Return the position of the latest fix."""
    return fixes[-1][1]


def extrapolate_linearly(fixes: tuple[GpsFix, ...], second: int) -> complex:
    """Extend the line through the last two fixes, at the same speed."""
    if len(fixes) == 1:
        return fixes[0][1]
    previous_second, previous_position = fixes[-2]
    latest_second, latest_position = fixes[-1]
    displacement = latest_position - previous_position
    interval_s = latest_second - previous_second
    return latest_position + displacement * (second - latest_second) / interval_s


@lru_cache(maxsize=4)
def make_gp_predictor(kernel: Kernel) -> PositionPredictor:
    """Return a predictor that evaluates the GP's posterior mean under `kernel`."""

    # The mean is a weighted sum of the fixes, and the weights depend on their ages alone.
    @lru_cache(maxsize=2000)
    def compute_block_weights(block: int, *times_s: int) -> list[list[float]]:
        posterior = Posterior.from_observations(
            np.zeros((len(times_s), 2)), np.array(times_s), kernel
        )
        query_times_s = _PREDICTION_BLOCK_S * block + np.arange(_PREDICTION_BLOCK_S, dtype=float)
        return posterior.compute_weights(query_times_s).T.tolist()

    def predict_position(fixes: tuple[GpsFix, ...], second: int) -> complex:
        latest_second = fixes[-1][0]
        block, index = divmod(second - latest_second, _PREDICTION_BLOCK_S)
        weights = compute_block_weights(block, *[time_s - latest_second for time_s, _ in fixes])[
            index
        ]
        return sum([weight * fix[1] for weight, fix in zip(weights, fixes, strict=True)])

    return predict_position
