"""Causal release: decide on each point as it arrives, without access to later points.

A point is released if the trip so far, with that point released, satisfies the cap against both the
GP and linear interpolation. No causal rule can guarantee more: the trip may then stop at the
released point, or continue as predicted, and exceed the cap without any further release.
"""

import math
from collections.abc import Callable

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.exposure.gp import IncrementalPosterior, Kernel
from trajleak.core.exposure.interpolation import interpolate_positions
from trajleak.core.exposure.rate import DEFAULT_MEASURE, Measure, compute_exposure_rate
from trajleak.core.exposure.validation import validate_max_rate, validate_point_count
from trajleak.core.utils.typing import Floats, Ints

ReleasePredicate = Callable[[Ints], bool]
"""An additional condition on a release, evaluated only if the cap is satisfied.

Its argument is the ascending indices of the released points, followed by that of the candidate,
which is the trip's latest point.
"""


class CausalReleaser:
    """The release state of a trip in progress. Append every point, offered or not.

    Examples
    --------
    >>> from trajleak.core.exposure.gp import DEFAULT_KERNEL
    >>> releaser = CausalReleaser(0.5, DEFAULT_KERNEL)
    >>> releaser.append_points(np.array([[0.0, 0.0], [300.0, 0.0]]), np.array([0.0, 30.0]))
    >>> releaser.try_release_latest(), releaser.compute_rate()
    (True, 0.5)
    """

    def __init__(
        self,
        max_rate: float,
        kernel: Kernel,
        *,
        measure: Measure = DEFAULT_MEASURE,
        release_predicate: ReleasePredicate | None = None,
    ) -> None:
        validate_max_rate(max_rate)
        self._max_rate = max_rate
        self._measure = measure
        self._release_predicate = release_predicate
        self._posterior = IncrementalPosterior(kernel)
        self._xy: Floats = np.zeros((0, 2))
        self._times_s: Floats = np.zeros(0)
        # The linear interpolation up to the last released point, which no later release changes.
        self._final_interpolated_xy: Floats = np.zeros((0, 2))

    def __len__(self) -> int:
        return len(self._times_s)

    @property
    def released_indices(self) -> Ints:
        """The indices of the points released so far, ascending."""
        return self._posterior.released_indices

    def append_points(self, xy: Floats, times_s: Floats) -> None:
        """Append the trip's next ``(m, 2)`` positions and ``(m,)`` times, without releasing any."""
        validate_point_count(len(self) + len(times_s))
        if len(xy) != len(times_s):
            raise InputError(f"`xy` has {len(xy)} rows but `times_s` has {len(times_s)} values.")
        xy = np.concatenate([self._xy, xy])
        times_s = np.concatenate([self._times_s, times_s])
        if not math.isfinite(xy.sum() + times_s.sum()):
            raise InputError("`xy` and `times_s` must be finite, but contain NaN or infinity.")
        if (times_s[1:] < times_s[:-1]).any():
            raise InputError("Points must be appended in time order, but `times_s` decreases.")
        self._xy = xy
        self._times_s = times_s

    def try_release_latest(self) -> bool:
        """Release the latest point if the cap allows, and return whether it is now released."""
        point_count = len(self)
        if point_count == 0:
            return False
        is_already_released = len(self._final_interpolated_xy) == point_count
        if is_already_released:
            return True
        # Each released point scores 1, which bounds the rate from below.
        if (len(self.released_indices) + 1) / point_count > self._max_rate:
            return False
        interpolated_xy = self._interpolate_positions(include_latest=True)
        if not self._satisfies_cap(interpolated_xy):
            return False
        if not self._posterior.release_last_if(self._xy, self._times_s, self._is_release_allowed):
            return False
        self._final_interpolated_xy = interpolated_xy
        return True

    def compute_rate(self) -> float:
        """Return the exposure rate of the trip so far."""
        if len(self.released_indices) == 0:
            return 0.0
        predictions = (
            self._posterior.predict_positions(self._xy, self._times_s),
            self._interpolate_positions(include_latest=False),
        )
        return max(compute_exposure_rate(self._xy, xy, self._measure) for xy in predictions)

    def _interpolate_positions(self, *, include_latest: bool) -> Floats:
        start = max(len(self._final_interpolated_xy) - 1, 0)
        is_released = np.zeros((1, len(self) - start), dtype=bool)
        is_released[0, 0] = len(self._final_interpolated_xy) > 0
        is_released[0, -1] |= include_latest
        tail_xy = interpolate_positions(self._xy[start:], self._times_s[start:], is_released)[0]
        return np.concatenate([self._final_interpolated_xy[:start], tail_xy])

    def _satisfies_cap(self, predicted_xy: Floats) -> bool:
        return compute_exposure_rate(self._xy, predicted_xy, self._measure) <= self._max_rate

    def _is_release_allowed(self, gp_xy: Floats) -> bool:
        return self._satisfies_cap(gp_xy) and (
            self._release_predicate is None
            or self._release_predicate(np.append(self.released_indices, len(self) - 1))
        )
