"""Coarsening of journeys' start times, so that a booking log cannot reverse their pseudonyms."""

import numpy as np

from trajleak.core.utils.typing import Floats

MIN_JOURNEYS_PER_PERIOD = 100
"""The minimum number of journeys per period. Their durations still identify a few of them."""

_HOUR_S = 3_600.0
_DAY_S = 86_400.0


def find_period_starts_s(
    start_times_s: Floats, min_journey_count: int = MIN_JOURNEYS_PER_PERIOD
) -> Floats:
    """Return the epoch seconds at which each journey's period starts.

    A period is a run of whole hours in which at least `min_journey_count` of the ``(n,)``
    `start_times_s` fall. With fewer journeys than that in all, the one period starts at midnight
    UTC before the first.

    Examples
    --------
    >>> find_period_starts_s(np.array([100.0, 4000, 7300, 7400, 11000]), 2)
    array([   0.,    0., 7200., 7200., 7200.])
    """
    if len(start_times_s) < min_journey_count:
        midnights_s = np.floor(start_times_s / _DAY_S) * _DAY_S
        return np.full(len(start_times_s), midnights_s.min(initial=np.inf))
    hours_s = np.floor(start_times_s / _HOUR_S) * _HOUR_S
    sorted_hours_s = np.sort(hours_s)
    period_starts_s = []
    first_index = 0
    while first_index + min_journey_count <= len(sorted_hours_s):
        period_starts_s.append(sorted_hours_s[first_index])
        last_hour_s = sorted_hours_s[first_index + min_journey_count - 1]
        first_index = int(np.searchsorted(sorted_hours_s, last_hour_s, side="right"))
    period_indices = np.searchsorted(period_starts_s, hours_s, side="right") - 1
    return np.array(period_starts_s)[period_indices]
