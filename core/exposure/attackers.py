"""The attackers against which a cap is enforced, and their exposure rates on one trip."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from trajleak.core.exposure.gp import DEFAULT_KERNEL, Kernel, Posterior
from trajleak.core.exposure.interpolation import interpolate_positions
from trajleak.core.exposure.path_attacker import compute_path_errors_m
from trajleak.core.exposure.rate import DEFAULT_MEASURE, Measure, mark_moving_points, score_errors
from trajleak.core.exposure.validation import validate_trip
from trajleak.core.geometry.projection import Projection
from trajleak.core.utils.typing import Floats, Ints
lazy from trajleak.core.exposure.driving import RoadAttacker

AttackerName = Literal["path", "roads", "lines", "gp"]

SAFETY_FACTOR = 1.4
"""The factor by which an unknown attacker's errors are assumed to be smaller than those here."""

_PATH_STEP_COUNT = 300
#: The projection assumed for coordinates in metres when there is no road network.
_DEFAULT_PROJECTION = Projection(0.0, 0.0)


@dataclass(frozen=True)
class Attackers:
    """The set of attackers, and the measure that scores their predictions.

    Attributes
    ----------
    kernel
        The GP's kernel, fitted without the trips under attack.
    roads
        The road attacker, if there is a road network.
    measure
        Converts prediction errors to an exposure rate.
    knows_path
        Whether the path attacker also attacks the trips that `roads` does not cover. Without it,
        an attacker with any road map exceeds the cap on most such trips.
    """

    kernel: Kernel = DEFAULT_KERNEL
    # A dataclass looks up the first name in an annotation, which here would import numba.
    roads: "None | RoadAttacker" = None  # noqa: RUF036, UP037
    measure: Measure = DEFAULT_MEASURE
    knows_path: bool = True

    @property
    def projection(self) -> Projection:
        """The road network's projection or, without one, a projection centred on (0, 0)."""
        return _DEFAULT_PROJECTION if self.roads is None else self.roads.projection

    @property
    def names(self) -> tuple[AttackerName, ...]:
        """The attackers that see only the release. The GP is last, as it is the slowest."""
        return ("lines", "gp") if self.roads is None else ("roads", "lines", "gp")

    def predict_positions(
        self, name: AttackerName, observed_xy: Floats, indices: Ints, times_s: Floats
    ) -> Floats:
        """Predict the ``(n, 2)`` positions at `times_s` from `observed_xy`, those at `indices`.

        `times_s` and `indices` must be ascending. If `indices` is empty, the result is NaN.
        """
        predicted_xy = np.full((len(times_s), 2), np.nan)
        predicted_xy[indices] = observed_xy
        is_released = np.zeros(len(times_s), dtype=bool)
        is_released[indices] = True
        if len(indices) in (0, len(times_s)):
            return predicted_xy
        if name == "roads":
            assert self.roads is not None
            return self.roads.predict_positions(observed_xy, indices, times_s)
        if name == "lines":
            return interpolate_positions(predicted_xy, times_s, is_released[None])[0]
        posterior = Posterior.from_observations(observed_xy, times_s[indices], self.kernel)
        predicted_xy[~is_released] = posterior.predict(times_s[~is_released]).xy
        return predicted_xy


class AttackedTrip:
    """One trip, with methods that score the attackers on any subset of its points.

    Every method takes the ascending `indices` of the released points.

    Parameters
    ----------
    xy, times_s
        ``(n, 2)`` metres, and ``(n,)`` seconds in ascending order or NaN.
    attackers
        The default is the attackers that need no road network.

    Attributes
    ----------
    attacker_names
        `Attackers.names`, preceded by ``"path"`` unless a road network covers the whole trip.
    projection
        The projection of `xy`, used to locate the endpoint zones.

    Examples
    --------
    >>> trip = AttackedTrip(np.array([[0.0, 0], [100, 0], [200, 0]]), np.array([0.0, 15, 30]))
    >>> round(trip.compute_attacker_rates(np.array([0]))["lines"], 2)
    0.6
    """

    def __init__(self, xy: Floats, times_s: Floats, attackers: Attackers | None = None) -> None:
        self.xy, self.times_s = validate_trip(xy, times_s)
        self.attackers = attackers or Attackers()
        self.projection = self.attackers.projection
        self.attacker_names = self.attackers.names
        roads = self.attackers.roads
        if self.attackers.knows_path and (roads is None or not roads.covers_points(self.xy)):
            self.attacker_names = ("path", *self.attacker_names)
        self._scales_m: Floats = np.zeros(0)
        if len(self):
            self._scales_m = self.attackers.measure.compute_scales_m(self.xy)
        self._point_weights = _compute_point_weights(self.xy, self.times_s)

    def __len__(self) -> int:
        return len(self.xy)

    def compute_rate(self, name: AttackerName, indices: Ints) -> float:
        """Return one attacker's exposure rate: its mean score over all points."""
        return self.compute_overall_and_moving_rates(name, indices)[0]

    def compute_attacker_rates(self, indices: Ints) -> dict[AttackerName, float]:
        """Return every attacker's exposure rate."""
        return {name: self.compute_rate(name, indices) for name in self.attacker_names}

    def compute_overall_and_moving_rates(
        self, name: AttackerName, indices: Ints, scale_factor: float = 1.0
    ) -> tuple[float, float]:
        """Return one attacker's mean score over all points, and over the moving points.

        `scale_factor` multiplies the error at which a point scores 0.
        """
        if len(indices) == 0:
            return 0.0, 0.0
        if name == "path":
            errors_m = compute_path_errors_m(self.xy, self.times_s, indices)
        else:
            predicted_xy = self.attackers.predict_positions(
                name, self.xy[indices], indices, self.times_s
            )
            errors_m = np.hypot(*(predicted_xy - self.xy).T)[None]
        scores = score_errors(errors_m, scale_factor * self._scales_m)
        totals = (scores @ self._point_weights).max(axis=0)
        overall_rate, moving_rate = (totals / self._point_weights.sum(axis=0)).tolist()
        return overall_rate, moving_rate

    def satisfies_cap(self, indices: Ints, max_rate: float) -> bool:
        """Return whether releasing `indices` satisfies `max_rate`, with a safety margin.

        Every attacker's rate must be at most `max_rate`, over all points and over the moving
        points, after its errors are divided by `SAFETY_FACTOR`.
        """
        return all(
            max(self.compute_overall_and_moving_rates(name, indices, SAFETY_FACTOR)) <= max_rate
            for name in self.attacker_names
        )

    def predict_path(self, name: AttackerName, indices: Ints) -> Floats:
        """Return an attacker's predicted polyline for the whole trip; empty if `indices` is."""
        if len(indices) == 0:
            return self.xy[:0]
        grid_s = np.linspace(self.times_s[0], self.times_s[-1], _PATH_STEP_COUNT)
        times_s = np.concatenate([self.times_s[indices], grid_s])
        order = np.argsort(times_s, kind="stable")
        observed_indices = np.flatnonzero(order < len(indices))
        return self.attackers.predict_positions(
            name, self.xy[indices], observed_indices, times_s[order]
        )


def _compute_point_weights(xy: Floats, times_s: Floats) -> Floats:
    """Return ``(n, 2)`` weights: 1 for every point, and 1 for every moving point.

    A trip that never moves has every point in both columns.
    """
    is_moving = mark_moving_points(xy, times_s)
    weights = np.ones((len(xy), 2))
    if is_moving.any():
        weights[:, 1] = is_moving
    return weights
