"""The risk figures of one attacker, and the upper bounds that decisions use.

The types are those of ``report.json``. This module imports no attack.
"""

from typing import NotRequired, TypedDict


class RiskFigure(TypedDict):
    """A mean and its 95% interval. `attack` names the attack that achieved it."""

    mean: float
    low: float
    high: float
    attack: NotRequired[str]


class RiskFigures(TypedDict):
    """A figure for each of `RISK_METRICS`."""

    route_recovered: RiskFigure
    start_within_200m: RiskFigure
    end_within_200m: RiskFigure


class PersonGroupSummary(TypedDict):
    """How many of `n` people have their most frequent endpoint found, by pooling and by `blind`."""

    n: int
    n_found: int
    n_blind: int
    leak: bool
    found: RiskFigure
    blind: RiskFigure


class PeopleSummary(PersonGroupSummary):
    """The summary of all people and, if only some trips name a person, of the `named` ones."""

    named: PersonGroupSummary | None


class RiskSummary(RiskFigures):
    """An attacker's figures on the targets. `people` is None if the trips' people are unknown."""

    leak: bool
    people: PeopleSummary | None


def get_trip_figures(figures: RiskFigures) -> dict[str, RiskFigure]:
    """Return the figure of each of `RISK_METRICS`, by name."""
    return {
        "route_recovered": figures["route_recovered"],
        "start_within_200m": figures["start_within_200m"],
        "end_within_200m": figures["end_within_200m"],
    }


def get_person_summaries(people: PeopleSummary | None) -> dict[str, PersonGroupSummary]:
    """Return the summaries in `people`, under the keys ``people`` and ``named_people``."""
    if people is None:
        return {}
    if people["named"] is None:
        return {"people": people}
    return {"people": people, "named_people": people["named"]}


def get_upper_bounds(risk: RiskSummary) -> dict[str, float]:
    """Return the upper bound of each figure that verdicts, the gate and recommendations use.

    A fraction of people counts only if pooling finds more of them than `blind` does: among few
    people, the upper bound is high even if none is found.
    """
    bounds = {name: figure["high"] for name, figure in get_trip_figures(risk).items()}
    for name, summary in get_person_summaries(risk["people"]).items():
        if summary["n_found"] > summary["n_blind"]:
            bounds[name] = summary["found"]["high"]
    return bounds


def find_highest_bound(*risks: RiskSummary) -> tuple[str, float]:
    """Return the name and the value of the highest upper bound in any of `risks`."""
    bounds = [item for risk in risks for item in get_upper_bounds(risk).items()]
    return max(bounds, key=lambda item: item[1])
