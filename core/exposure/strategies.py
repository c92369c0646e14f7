"""The named release strategies, and the evaluation of a release's exposure and usefulness."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.exposure.attackers import AttackedTrip, AttackerName
from trajleak.core.exposure.critical import argsort_by_critical_value
from trajleak.core.exposure.offline import (
    select_contiguous_run,
    select_evenly_spaced,
    select_prefix,
)
from trajleak.core.exposure.online import select_points_online
from trajleak.core.exposure.utility import compute_usefulness
from trajleak.core.exposure.validation import validate_max_rate
from trajleak.core.exposure.zones import (
    DEFAULT_ENDPOINT_MARGIN_M,
    mark_zone_points,
    validate_margin,
)
from trajleak.core.trips.journeys import find_journeys
from trajleak.core.utils.typing import Bools, Floats, Ints

Strategy = Literal["stretch", "paper", "uniform", "random", "causal"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)


@dataclass(frozen=True)
class Policy:
    """How to choose the points to release.

    Attributes
    ----------
    max_rate
        The cap on the exposure rate.
    strategy
        ``"stretch"``: the most useful contiguous run. ``"paper"``: the least critical points
        first, with the cap held against the GP alone. ``"uniform"``: evenly spaced points.
        ``"random"``: points in a random order. ``"causal"``: each point as it arrives.
    endpoint_margin_m
        The margin of the endpoint zones. No point nearer than this to a start or end is released.
    """

    max_rate: float = 0.5
    strategy: Strategy = "stretch"
    endpoint_margin_m: float = DEFAULT_ENDPOINT_MARGIN_M

    def __post_init__(self) -> None:
        validate_max_rate(self.max_rate)
        validate_margin(self.endpoint_margin_m)
        if self.strategy not in STRATEGIES:
            raise InputError(
                f"`strategy` must be one of {', '.join(STRATEGIES)}, not {self.strategy!r}."
            )

    @property
    def guarantees_cap(self) -> bool:
        """Whether the strategy keeps every attacker under the cap on the whole trip."""
        return self.strategy not in ("paper", "causal")


@dataclass(frozen=True, eq=False)
class ReleaseResult:
    """The exposure and usefulness of releasing some of a trip's points.

    Attributes
    ----------
    indices
        The ascending indices of the released points.
    rates
        Each attacker's exposure rate on the whole trip.
    usefulness
        The fraction of the trip's duration in which the latest released point is fresh.
    worst_rate
        The highest of `rates`, of the rates over the moving points alone and, for the causal
        strategy, of the rate on every prefix of the trip.
    """

    indices: Ints
    rates: dict[AttackerName, float]
    usefulness: float
    worst_rate: float

    @property
    def rate(self) -> float:
        """The best attacker's exposure rate on the whole trip."""
        return max(self.rates.values())


def assess(trip: AttackedTrip, indices: Ints) -> ReleaseResult:
    """Evaluate the release of the points of `trip` at `indices`, which may be in any order."""
    indices = np.unique(np.asarray(indices, dtype=np.int64))
    rate_pairs = {
        name: trip.compute_overall_and_moving_rates(name, indices) for name in trip.attacker_names
    }
    rates = {name: overall_rate for name, (overall_rate, _) in rate_pairs.items()}
    worst_rate = max(map(max, rate_pairs.values()))
    return ReleaseResult(indices, rates, compute_usefulness(trip.times_s, indices), worst_rate)


def find_endpoints_lonlat(trip: AttackedTrip) -> Floats:
    """Return the ``(m, 2)`` degrees of the trip's start and end, and of its stops and jumps."""
    lonlat = trip.projection.to_degrees(trip.xy)
    return lonlat[find_journeys(lonlat, trip.times_s).endpoint_indices]


def mark_withheld_points(trip: AttackedTrip, margin_m: float = DEFAULT_ENDPOINT_MARGIN_M) -> Bools:
    """Mark the points in the trip's endpoint zones, whose margin is `margin_m`."""
    lonlat = trip.projection.to_degrees(trip.xy)
    return mark_zone_points(lonlat, find_endpoints_lonlat(trip), margin_m)


def choose(
    trip: AttackedTrip, policy: Policy, rng: np.random.Generator, is_withheld: Bools | None = None
) -> ReleaseResult:
    """Choose the points of a trip to release.

    Parameters
    ----------
    rng
        Used only by the random strategy.
    is_withheld
        ``(n,)`` mask of the points that must not be released. By default, those in the trip's
        endpoint zones.
    """
    if is_withheld is None:
        is_withheld = mark_withheld_points(trip, policy.endpoint_margin_m)
    is_allowed = ~is_withheld
    max_rate = policy.max_rate
    allowed_indices = np.flatnonzero(is_allowed)
    match policy.strategy:
        case "stretch":
            return assess(trip, select_contiguous_run(trip, allowed_indices, max_rate))
        case "uniform":
            return assess(trip, select_evenly_spaced(trip, allowed_indices, max_rate))
        case "random":
            return assess(trip, select_prefix(trip, rng.permutation(allowed_indices), max_rate))
        case "paper":
            order = argsort_by_critical_value(trip.xy, trip.times_s)
            return assess(
                trip, select_prefix(trip, order[is_allowed[order]], max_rate, gp_only=True)
            )
        case "causal":
            indices, rates = select_points_online(trip, is_allowed, max_rate)
            result = assess(trip, indices)
            return replace(result, worst_rate=float(rates.max(initial=result.worst_rate)))


def compare_strategies(
    trip: AttackedTrip,
    max_rate: float,
    rng: np.random.Generator,
    *,
    endpoint_margin_m: float = DEFAULT_ENDPOINT_MARGIN_M,
) -> dict[Strategy, ReleaseResult]:
    """Run every strategy on one trip."""
    return {
        name: choose(trip, Policy(max_rate, name, endpoint_margin_m), rng) for name in STRATEGIES
    }
