"""Offline strategies, which select the points to release from a complete trip.

Each takes the indices of the releasable points, and returns the ascending indices of those
that it selects. A selection is returned only after the attackers have been run on exactly that one.
"""

from collections.abc import Callable

import numpy as np

from trajleak.core.exposure.attackers import AttackedTrip
from trajleak.core.exposure.curve import count_releases_under_cap, exposure_curve
from trajleak.core.exposure.utility import compute_fresh_durations_s
from trajleak.core.utils.ragged import counts_to_offsets
from trajleak.core.utils.typing import Ints

#: The target for start indices tried times points in the trip, since cost grows with both.
_START_SEARCH_BUDGET = 6000
_MIN_START_COUNT = 3
_MAX_START_COUNT = 24
_MILLISECONDS_PER_SECOND = 1000
#: This fraction of the allowed path, times ``1 - max_rate``, is excluded at each end of a run.
_CLEARANCE_FRACTION = 0.3


def select_contiguous_run(trip: AttackedTrip, allowed_indices: Ints, max_rate: float) -> Ints:
    """Search for the most useful run of `allowed_indices` that satisfies `max_rate`.

    An attacker interpolates every gap between released points, which raises the exposure rate
    without adding usefulness. A contiguous run has no gaps. The search starts from the middle.
    """
    candidates = _trim_allowed_points(trip, allowed_indices, _CLEARANCE_FRACTION * (1 - max_rate))
    fresh_durations_s = compute_fresh_durations_s(trip.times_s, candidates)
    # Adding 1 gives a positive utility to a point whose fresh duration is 0.
    utilities = np.rint(_MILLISECONDS_PER_SECOND * fresh_durations_s).astype(int) + 1
    cumulative_utility = counts_to_offsets(utilities)
    max_count = _compute_max_release_count(trip, candidates, max_rate)
    best_indices = candidates[:0]
    best_utility = 0

    def update_best_run(start: int) -> None:
        nonlocal best_indices, best_utility
        # A run with fewer points than `min_count` cannot improve on the best.
        min_stop = np.searchsorted(
            cumulative_utility, cumulative_utility[start] + best_utility, side="right"
        )
        min_count = int(min_stop) - start
        run = candidates[start : start + max_count]
        count = _bisect_max_feasible(
            lambda length: trip.satisfies_cap(run[:length], max_rate), min_count, len(run)
        )
        if count:
            best_indices = run[:count]
            best_utility = cumulative_utility[start + count] - cumulative_utility[start]

    middle = (len(candidates) - max_count) // 2
    update_best_run(middle)
    start_count = _START_SEARCH_BUDGET // max(len(trip), 1)
    start_count = min(max(start_count, _MIN_START_COUNT), _MAX_START_COUNT)
    last_start = max(len(candidates) - len(best_indices) - 1, 0)
    starts = set(np.linspace(0, last_start, start_count).astype(int).tolist()) - {middle}
    for start in sorted(starts, key=lambda index: (abs(index - middle), index)):
        update_best_run(start)
    return best_indices


def _trim_allowed_points(trip: AttackedTrip, allowed_indices: Ints, fraction: float) -> Ints:
    """Drop the points in the first and last `fraction` of the path through `allowed_indices`.

    Runs that started at the edge of an endpoint zone would reveal its outline. The clearance varies
    with each trip's length, so pooling trips does not reveal it either.
    """
    if len(allowed_indices) == 0:
        return allowed_indices
    along_m = np.zeros(len(allowed_indices))
    along_m[1:] = np.hypot(*np.diff(trip.xy[allowed_indices], axis=0).T).cumsum()
    clearance_m = fraction * along_m[-1]
    return allowed_indices[(along_m >= clearance_m) & (along_m <= along_m[-1] - clearance_m)]


def select_evenly_spaced(trip: AttackedTrip, allowed_indices: Ints, max_rate: float) -> Ints:
    """Select as many evenly spaced `allowed_indices` as bisection finds to satisfy `max_rate`."""

    def get_spaced_indices(count: int) -> Ints:
        return allowed_indices[
            (2 * np.arange(count) + 1) * len(allowed_indices) // max(2 * count, 1)
        ]

    max_count = _compute_max_release_count(trip, allowed_indices, max_rate)
    count = _bisect_max_feasible(
        lambda size: trip.satisfies_cap(get_spaced_indices(size), max_rate), 1, max_count
    )
    return get_spaced_indices(count)


def select_prefix(
    trip: AttackedTrip, order: Ints, max_rate: float, *, gp_only: bool = False
) -> Ints:
    """Select a prefix of `order` that satisfies `max_rate`, against the GP alone if `gp_only`."""
    attackers = trip.attackers
    other_indices = np.setdiff1d(np.arange(len(trip)), order)
    curve = exposure_curve(
        trip.xy,
        trip.times_s,
        attackers.kernel,
        order=np.concatenate([order, other_indices]),
        measure=attackers.measure,
        roads=None if gp_only else attackers.roads,
    )
    rates = curve.gp_rates if gp_only else curve.rates
    count = min(count_releases_under_cap(rates, max_rate), len(order))

    def satisfies_cap(prefix_length: int) -> bool:
        indices = np.sort(order[:prefix_length])
        if gp_only:
            return trip.compute_rate("gp", indices) <= max_rate
        return trip.satisfies_cap(indices, max_rate)

    # The curve is only an upper bound: it has no safety factor, and rounds differently.
    if not satisfies_cap(count):
        count = _bisect_max_feasible(satisfies_cap, 1, count - 1)
    return np.sort(order[:count])


def _compute_max_release_count(trip: AttackedTrip, allowed_indices: Ints, max_rate: float) -> int:
    """Return an upper bound on the number of released points, each of which scores 1."""
    return min(len(allowed_indices), int(max_rate * len(trip) + 1e-9))


def _bisect_max_feasible(is_feasible: Callable[[int], bool], low: int, high: int) -> int:
    """Bisect for a feasible count in ``[low, high]``. Return 0 if `low` is infeasible.

    The result is the maximum unless releasing a further point lowers the rate, which is rare.
    """
    if low > high or not is_feasible(low):
        return 0
    while low < high:
        middle = (low + high + 1) // 2
        if is_feasible(middle):
            low = middle
        else:
            high = middle - 1
    return low
