"""Point release for a collection of trips, under an exposure cap."""

from dataclasses import dataclass

import numpy as np

from trajleak.core.exposure.attackers import Attackers
from trajleak.core.exposure.log_release import GpsLog, merge_selections, select_log_points
from trajleak.core.exposure.strategies import Policy
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Floats


@dataclass(frozen=True, eq=False)
class ReleasedTrips:
    """The released points of some trips, with their exposure rates.

    Attributes
    ----------
    trips
        Every trip, in the order given, with only its released points: possibly none.
    rates
        ``(n,)`` the exposure rate by the strategy's own rule: the GP's for ``"paper"``, and
        otherwise the best attacker's.
    worst_rates, usefulness
        ``(n,)`` as in `ReleaseResult`. Only ``"paper"`` and ``"causal"`` can exceed the cap.
    """

    trips: Trips
    rates: Floats
    worst_rates: Floats
    usefulness: Floats


def release_trips(
    trips: Trips,
    policy: Policy,
    attackers: Attackers,
    *,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> ReleasedTrips:
    """Choose each trip's points, with the cap held on each journey and on each trip as a whole.

    The result keeps ids and exact times. `defences.point_release` builds a release to publish.
    `seed` fixes the random strategy's points.
    """
    rng = np.random.default_rng(seed)
    lonlat = attackers.projection.to_degrees(trips.lines.xy)
    is_released = np.zeros(len(lonlat), dtype=bool)
    selections = []
    for row in progress(range(len(trips)), "Choosing points to release"):
        start, stop = trips.lines.offsets[row : row + 2]
        log = GpsLog(lonlat[start:stop], trips.times_s[start:stop])
        journey_selections = select_log_points(log, policy, attackers, rng, is_linkable=True)
        selections.append(merge_selections(log, journey_selections))
        is_released[start + selections[-1].indices] = True
    return ReleasedTrips(
        trips=trips.filter_points(is_released),
        rates=np.array([selection.rate for selection in selections]),
        worst_rates=np.array([selection.worst_rate for selection in selections]),
        usefulness=np.array([selection.usefulness for selection in selections]),
    )
