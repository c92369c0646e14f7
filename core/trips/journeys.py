"""Finding the journeys in one trip or log, and every point that may be a true start or end."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trajleak.core.trips.logs import mark_gaps_and_stops
from trajleak.core.trips.repairs import compute_haversine_m, mark_jumps
from trajleak.core.utils.typing import Array, Floats, Ints

#: A receiver can repeat a stale position until it has a fix. A step among the first or last
#: `_OUTLIER_STEP_COUNT` is taken for the move between such an outlier and the true endpoint if it
#: is over `_MIN_OUTLIER_STEP_M`, and `_OUTLIER_STEP_RATIO` times as long as the steps inside it.
_OUTLIER_STEP_COUNT = 8
_MIN_OUTLIER_STEP_M = 100.0
_OUTLIER_STEP_RATIO = 2.0
_REFERENCE_STEP_COUNT = 3


@dataclass(frozen=True, eq=False)
class Journeys:
    """The parts of one trip between its stops, gaps and changes of occupancy.

    Attributes
    ----------
    spans
        The points of each journey. The points inside a stop belong to none.
    endpoint_indices
        The ascending indices of the points that may be a true start or end: the ends of each
        journey, the points of each stop, and both sides of each jump or outlier.
    """

    spans: list[slice]
    endpoint_indices: Ints


def find_journeys(lonlat: Floats, times_s: Floats, occupancy: Array | None = None) -> Journeys:
    """Split one trip at its stops, its gaps and the changes of `occupancy`.

    Parameters
    ----------
    lonlat, times_s
        ``(n, 2)`` degrees and ``(n,)`` seconds in ascending order. The times may be NaN.
    occupancy
        ``(n,)`` codes of the occupancy column, if there is one.
    """
    point_count = len(lonlat)
    if point_count < 2:
        return Journeys([slice(0, point_count)], np.arange(point_count))
    follows_gap, is_stopped, _ = mark_gaps_and_stops(lonlat, times_s, np.array([0, point_count]))
    starts_journey = follows_gap | is_stopped
    if occupancy is not None:
        starts_journey[1:] |= occupancy[1:] != occupancy[:-1]
    split_indices = np.flatnonzero(starts_journey)
    bounds = pairwise([0, *split_indices.tolist(), point_count])
    spans = [slice(start, stop) for start, stop in bounds if stop - start > 1]

    steps_m = compute_haversine_m(lonlat, slice(None, -1), slice(1, None))
    jump_indices = 1 + np.flatnonzero(mark_jumps(steps_m, np.diff(times_s)))
    endpoints: list[Ints | list[int]] = [
        [0, point_count - 1],
        split_indices - 1,
        split_indices,
        jump_indices - 1,
        jump_indices,
    ]
    for span in spans:
        journey_steps_m = steps_m[span.start : span.stop - 1]
        endpoints.append([span.start + _count_leading_outliers(journey_steps_m)])
        endpoints.append([span.stop - 1 - _count_leading_outliers(journey_steps_m[::-1])])
    return Journeys(spans, np.unique(np.concatenate(endpoints)))


def _count_leading_outliers(steps_m: Floats) -> int:
    """Return the number of points before the first step that is too long for those after it."""
    for index in np.flatnonzero(steps_m[:_OUTLIER_STEP_COUNT] > _MIN_OUTLIER_STEP_M).tolist():
        next_steps_m = steps_m[index + 1 : index + 1 + _REFERENCE_STEP_COUNT]
        if len(next_steps_m) < _REFERENCE_STEP_COUNT:
            break
        if steps_m[index] > _OUTLIER_STEP_RATIO * next_steps_m.max():
            return index + 1
        if (next_steps_m > _MIN_OUTLIER_STEP_M).all():
            break
    return 0
