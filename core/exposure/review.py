"""Explain one trip's release of points, and find a trip whose release is worth showing."""

from typing import Literal

import numpy as np

from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.strategies import (
    Policy,
    ReleaseResult,
    assess,
    choose,
    mark_withheld_points,
)
from trajleak.core.trips.collection import Trips

EmptyReleaseCause = Literal["zones", "cap", "strategy"]
CapViolation = Literal["whole_trip", "moving_points", "partial_trip"]

MIN_EXAMPLE_USEFULNESS = 1 / 3
_MAX_EXAMPLE_CANDIDATES = 40


def find_empty_release_cause(trip: AttackedTrip, policy: Policy) -> EmptyReleaseCause:
    """Return why `policy`, which releases no point of `trip`, does so.

    Returns
    -------
    EmptyReleaseCause
        ``"zones"`` if every point is in an endpoint zone. ``"cap"`` if every other point, released
        alone, fails `AttackedTrip.satisfies_cap`. Otherwise ``"strategy"``: some point would
        satisfy the cap, but the strategy does not select it.
    """
    allowed_indices = np.flatnonzero(~mark_withheld_points(trip, policy.endpoint_margin_m))
    if len(allowed_indices) == 0:
        return "zones"
    if any(trip.satisfies_cap(np.array([index]), policy.max_rate) for index in allowed_indices):
        return "strategy"
    return "cap"


def find_cap_violation(
    trip: AttackedTrip, release: ReleaseResult, max_rate: float
) -> CapViolation | None:
    """Return where `release` exceeds `max_rate`, or None if its `worst_rate` does not.

    Returns
    -------
    CapViolation or None
        ``"whole_trip"`` if `release.rate` exceeds it. Otherwise the source of `worst_rate`:
        ``"moving_points"``, or ``"partial_trip"`` for the causal strategy's rate before the end.
    """
    if release.worst_rate <= max_rate:
        return None
    if release.rate > max_rate:
        return "whole_trip"
    final_worst_rate = assess(trip, release.indices).worst_rate
    return "partial_trip" if release.worst_rate > final_worst_rate else "moving_points"


def select_example_trip(trips: Trips, attackers: Attackers) -> int:
    """Return the index of a trip of which the default `Policy` releases a useful stretch.

    Up to 40 trips are tried, in ascending point count from the median. The result is the first
    whose usefulness reaches `MIN_EXAMPLE_USEFULNESS` or, failing that, the most useful.
    """
    order = np.argsort(trips.lines.counts, kind="stable")
    candidates = order[len(order) // 2 :][:_MAX_EXAMPLE_CANDIDATES]
    usefulness = []
    for index in candidates.tolist():
        trip = AttackedTrip(trips.lines[index], trips.times_of(index), attackers)
        usefulness.append(choose(trip, Policy(), np.random.default_rng(0)).usefulness)
        if usefulness[-1] >= MIN_EXAMPLE_USEFULNESS:
            break
    return int(candidates[np.argmax(usefulness)])
