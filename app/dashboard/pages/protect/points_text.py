"""The headline and the subtitle of the Protect page's Points view."""

from trajleak.app.dashboard.components.text import describe_exposure
from trajleak.app.formatting import format_count, format_whole_percent
from trajleak.core.exposure.attackers import AttackedTrip
from trajleak.core.exposure.review import find_empty_release_cause
from trajleak.core.exposure.strategies import Policy, ReleaseResult, Strategy, mark_withheld_points
from trajleak.core.exposure.zones import DEFAULT_ENDPOINT_MARGIN_M

_STRATEGY_DESCRIPTIONS: dict[Strategy, str] = {
    "stretch": "One unbroken stretch leaves an attacker no gaps to fill in.",
    "paper": "The paper releases the least telling points, and checks the smooth curve alone.",
    "uniform": "Evenly spaced points leave gaps that are easy to fill in, so few fit.",
    "random": "Points go out in a random order, until the next would come too near the cap.",
    "causal": "Each point is decided as it happens, so the cap holds only at each release.",
}


def describe_release(
    trip: AttackedTrip, policy: Policy, release: ReleaseResult, *, is_manual: bool
) -> tuple[str, str]:
    """Return the headline and the subtitle. `is_manual` says that a visitor changed the points."""
    if len(release.indices) == 0 and not is_manual:
        return _describe_empty_release(trip, policy)
    headline = describe_exposure(trip, release, policy.max_rate)
    # With the zones switched off, a release is still checked against the default ones.
    margin_m = policy.endpoint_margin_m or DEFAULT_ENDPOINT_MARGIN_M
    if mark_withheld_points(trip, margin_m)[release.indices].any():
        return headline, (
            "A released point is in the zone of an end or a stop, where people live and work."
            if policy.endpoint_margin_m
            else "With no zones, points go out near the ends, where people live and work."
        )
    if is_manual:
        return headline, "These points are your own choice."
    return headline, _STRATEGY_DESCRIPTIONS[policy.strategy]


def _describe_empty_release(trip: AttackedTrip, policy: Policy) -> tuple[str, str]:
    points = f"this trip's {format_count(len(trip))} GPS points"
    cap = format_whole_percent(policy.max_rate)
    match find_empty_release_cause(trip, policy):
        case "zones":
            return (
                f"Nothing is released: all of {points} lie in the zones of its ends and stops.",
                "The trip never gets far enough from where people live and work. Try a longer one.",
            )
        case "cap":
            return (
                f"Nothing is released: even one point would come too near the cap of {cap}, "
                "or pass it.",
                "Room is left under the cap for better attackers than these. Try a higher cap.",
            )
        case "strategy":
            return (
                f"Nothing is released: this strategy finds none of {points} that fits.",
                f"A point that it passes over would keep the cap of {cap}. Try another strategy.",
            )
