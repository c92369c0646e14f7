"""The causal strategy applied to a recorded trip, against every attacker."""

import numpy as np

from trajleak.core.exposure.attackers import AttackedTrip
from trajleak.core.exposure.causal import CausalReleaser
from trajleak.core.exposure.path_attacker import compute_path_errors_m
from trajleak.core.exposure.rate import compute_exposure_rate, score_errors
from trajleak.core.utils.typing import Bools, Floats, Ints


def select_points_online(
    trip: AttackedTrip, is_allowed: Bools, max_rate: float
) -> tuple[Ints, Floats]:
    """Offer each point that `is_allowed` marks, and release it if `max_rate` is then satisfied.

    Returns the released indices, and the ``(n,)`` highest attacker's rate on the trip so far after
    each decision. That rate can exceed `max_rate` between releases.
    """
    attackers = trip.attackers
    # The road attacker's predictions from the points released so far, updated incrementally.
    road_xy = np.empty((len(trip), 2))

    def compute_road_rate(indices: Ints, predicted_xy: Floats) -> float:
        if attackers.roads is None or len(indices) == 0:
            return 0.0
        point_count = len(predicted_xy)
        new_rank = len(indices) - 1
        attackers.roads.update_predictions(
            predicted_xy, trip.xy[indices], indices, trip.times_s[:point_count], new_rank
        )
        return compute_exposure_rate(trip.xy[:point_count], predicted_xy, attackers.measure)

    def compute_path_rate(indices: Ints, point_count: int) -> float:
        if "path" not in trip.attacker_names or len(indices) == 0:
            return 0.0
        xy = trip.xy[:point_count]
        errors_m = compute_path_errors_m(xy, trip.times_s[:point_count], indices)
        scores = score_errors(errors_m, attackers.measure.compute_scales_m(xy))
        return float(scores.mean(axis=1).max())

    def is_release_allowed(indices: Ints) -> bool:
        point_count = indices[-1] + 1
        if compute_path_rate(indices, point_count) > max_rate:
            return False
        return compute_road_rate(indices, road_xy[:point_count].copy()) <= max_rate

    releaser = CausalReleaser(
        max_rate, attackers.kernel, measure=attackers.measure, release_predicate=is_release_allowed
    )
    rates = np.zeros(len(trip))
    for index in range(len(trip)):
        releaser.append_points(trip.xy[index : index + 1], trip.times_s[index : index + 1])
        if is_allowed[index]:
            releaser.try_release_latest()
        rates[index] = max(
            releaser.compute_rate(),
            compute_road_rate(releaser.released_indices, road_xy[: index + 1]),
            compute_path_rate(releaser.released_indices, index + 1),
        )
    return releaser.released_indices, rates
