"""Selection of the points to release from one trip or log, journey by journey."""

import math
from dataclasses import dataclass, replace

import numpy as np

from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.strategies import Policy, ReleaseResult, assess, choose
from trajleak.core.exposure.utility import compute_usefulness
from trajleak.core.exposure.validation import MAX_POINTS
from trajleak.core.exposure.zones import mark_zone_points
from trajleak.core.geometry.projection import Projection, get_local_projection
from trajleak.core.trips.journeys import Journeys, find_journeys
from trajleak.core.trips.timestamps import impute_timestamps_s
from trajleak.core.utils.typing import Array, Bools, Floats, Ints

#: A journey avoids the zones of the log's other endpoints within this time. Those of a taxi's
#: whole month would cover its city.
_ZONE_DURATION_S = 86_400.0
#: The fractions of the cap tried on each journey, until the journeys jointly satisfy the cap.
_CAP_FRACTIONS = (1.0, 0.8, 0.6, 0.3, 0.0)
#: The road network's projection is used for a journey within this distance of its origin.
_MAX_ROADS_DISTANCE_M = 100_000.0
#: Replaces a coordinate on the far side of the Earth, which has no finite projection.
_MAX_COORDINATE_M = 2e7


@dataclass(frozen=True, eq=False)
class GpsLog:
    """One trip of a file, which may hold many journeys.

    Attributes
    ----------
    lonlat, times_s
        ``(n, 2)`` degrees and ``(n,)`` seconds in ascending order. The times may be NaN.
    occupancy
        ``(n,)`` codes of the occupancy column, if there is one.
    """

    lonlat: Floats
    times_s: Floats
    occupancy: Array | None = None

    def take(self, span: slice) -> GpsLog:
        """Return the points of `span`."""
        occupancy = None if self.occupancy is None else self.occupancy[span]
        return GpsLog(self.lonlat[span], self.times_s[span], occupancy)


@dataclass(frozen=True, eq=False)
class PointSelection:
    """The points released from one journey, or from a whole log.

    Attributes
    ----------
    span
        The range of the journey's points in the log.
    indices
        The ascending indices, in the log, of the released points.
    rate
        The exposure rate by the strategy's own rule: the GP's for ``"paper"``, the best attacker's
        at the end of the journey for ``"causal"``, and otherwise `worst_rate`.
    worst_rate, usefulness
        As in `ReleaseResult`.
    needs_roads
        Whether no road network covered the journey, so that the path attacker was used.
    """

    span: slice
    indices: Ints
    rate: float
    worst_rate: float
    usefulness: float
    needs_roads: bool


def select_log_points(
    log: GpsLog,
    policy: Policy,
    attackers: Attackers,
    rng: np.random.Generator,
    *,
    is_linkable: bool,
) -> list[PointSelection]:
    """Return the points to release from each journey of `log`. There is at least one selection.

    With `is_linkable`, the recipient can tell that the journeys belong together and can interpolate
    between them, so the cap must also hold on the log as a whole. `worst_rate` then covers both.
    """
    journeys = find_journeys(log.lonlat, log.times_s, log.occupancy)
    whole_span = slice(0, len(log.lonlat))
    if not journeys.spans or len(log.lonlat) == 0:
        empty_selection = PointSelection(
            span=whole_span,
            indices=np.zeros(0, dtype=np.int64),
            rate=0.0,
            worst_rate=0.0,
            usefulness=0.0,
            needs_roads=False,
        )
        return [empty_selection]
    has_joint_cap = journeys.spans != [whole_span] and (is_linkable or len(journeys.spans) == 1)
    for cap_fraction in _CAP_FRACTIONS:
        journey_policy = replace(policy, max_rate=cap_fraction * policy.max_rate)
        selections = [
            _select_journey_points(log, journeys, span, journey_policy, attackers, rng)
            for span in journeys.spans
        ]
        if not has_joint_cap:
            return selections
        joint_rate = _compute_joint_rate(log, selections, attackers)
        if joint_rate <= policy.max_rate or not policy.guarantees_cap:
            break
    return [_apply_joint_rate(selection, joint_rate, policy) for selection in selections]


def merge_selections(log: GpsLog, selections: list[PointSelection]) -> PointSelection:
    """Combine the journeys of `log` into one selection, with the highest of their rates."""
    whole_span = slice(0, len(log.lonlat))
    if selections[0].span == whole_span:
        return selections[0]
    indices = np.concatenate([selection.indices for selection in selections])
    xy = get_local_projection(log.lonlat).to_metres(log.lonlat)
    return PointSelection(
        span=whole_span,
        indices=indices,
        rate=max(selection.rate for selection in selections),
        worst_rate=max(selection.worst_rate for selection in selections),
        usefulness=compute_usefulness(impute_timestamps_s(xy, log.times_s), indices),
        needs_roads=any(selection.needs_roads for selection in selections),
    )


def build_attacked_trip(lonlat: Floats, times_s: Floats, attackers: Attackers) -> AttackedTrip:
    """Project `lonlat` with the road network's projection if it is near, or else a local one."""
    projection: Projection = attackers.projection
    xy = projection.to_metres(lonlat)
    is_near_origin = np.hypot(*xy.T) < _MAX_ROADS_DISTANCE_M
    if not is_near_origin.all() and (attackers.roads is None or not is_near_origin.any()):
        attackers = replace(attackers, roads=None)
        xy = get_local_projection(lonlat).to_metres(lonlat)
    xy = np.nan_to_num(xy, nan=_MAX_COORDINATE_M).clip(-_MAX_COORDINATE_M, _MAX_COORDINATE_M)
    return AttackedTrip(xy, times_s, attackers)


def _select_journey_points(
    log: GpsLog,
    journeys: Journeys,
    span: slice,
    policy: Policy,
    attackers: Attackers,
    rng: np.random.Generator,
) -> PointSelection:
    # A journey with more points than can be scored is subsampled evenly.
    stride = math.ceil((span.stop - span.start) / MAX_POINTS)
    point_indices = np.arange(span.start, span.stop, stride)
    lonlat = log.lonlat[point_indices]
    trip = build_attacked_trip(lonlat, log.times_s[point_indices], attackers)
    is_recent = _mark_recent_endpoints(log.times_s[journeys.endpoint_indices], log.times_s[span])
    endpoints_lonlat = log.lonlat[journeys.endpoint_indices[is_recent]]
    is_withheld = mark_zone_points(lonlat, endpoints_lonlat, policy.endpoint_margin_m)
    result = choose(trip, policy, rng, is_withheld)
    return PointSelection(
        span=span,
        indices=point_indices[result.indices],
        rate=_get_strategy_rate(result, policy),
        worst_rate=result.worst_rate,
        usefulness=result.usefulness,
        needs_roads="path" in trip.attacker_names,
    )


def _mark_recent_endpoints(endpoint_times_s: Floats, journey_times_s: Floats) -> Bools:
    """Mark the endpoints within `_ZONE_DURATION_S` of a journey. Without times, that is all."""
    is_earlier = endpoint_times_s < journey_times_s[0] - _ZONE_DURATION_S
    is_later = endpoint_times_s > journey_times_s[-1] + _ZONE_DURATION_S
    return ~(is_earlier | is_later)


def _get_strategy_rate(result: ReleaseResult, policy: Policy) -> float:
    if policy.guarantees_cap:
        return result.worst_rate
    return result.rates["gp"] if policy.strategy == "paper" else result.rate


def _compute_joint_rate(
    log: GpsLog, selections: list[PointSelection], attackers: Attackers
) -> float:
    """Return the worst rate from all released points, over each `MAX_POINTS` points of `log`."""
    point_count = len(log.lonlat)
    is_released = np.zeros(point_count, dtype=bool)
    for selection in selections:
        is_released[selection.indices] = True
    worst_rate = 0.0
    for chunk_indices in np.array_split(
        np.arange(point_count), math.ceil(point_count / MAX_POINTS)
    ):
        trip = build_attacked_trip(log.lonlat[chunk_indices], log.times_s[chunk_indices], attackers)
        worst_rate = max(
            worst_rate, assess(trip, np.flatnonzero(is_released[chunk_indices])).worst_rate
        )
    return worst_rate


def _apply_joint_rate(
    selection: PointSelection, joint_rate: float, policy: Policy
) -> PointSelection:
    """Return `selection` with rates that are at least `joint_rate`, if it releases any point."""
    if len(selection.indices) == 0:
        return selection
    worst_rate = max(selection.worst_rate, joint_rate)
    rate = worst_rate if policy.guarantees_cap else selection.rate
    return replace(selection, rate=rate, worst_rate=worst_rate)
