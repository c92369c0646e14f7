"""An audit's verdicts, their thresholds, and the gate. No verdict is "safe"."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from trajleak.core.audit.summary import (
    AuditSummary,
    TestedRecipientSummary,
    VerdictFields,
    list_tested_recipients,
)
from trajleak.core.evaluation.risk import RiskSummary, find_highest_bound


class Verdict(NamedTuple):
    """A verdict's heading, and the sentence that explains it to a user."""

    label: str
    description: str


#: The highest upper bound from which each level applies, inclusive.
RISK_THRESHOLDS = {"high": 0.5, "substantial": 0.2, "limited": 0.0}
MIN_TARGET_COUNT = 30
MIN_PAIR_COUNT = 120
MIN_PERSON_COUNT = 6
MAX_EXCLUDED_FRACTION = 0.5
VERDICTS = {
    "high": Verdict("High risk", "Treat these embeddings as you would the trips themselves."),
    "substantial": Verdict("Substantial risk", "Many routes, ends or addresses may be read back."),
    "limited": Verdict(
        "Leaks a little", "These attacks get little back. A better one may get more."
    ),
    "none found": Verdict(
        "No leak found; may be worse",
        "These attacks did no better than guessing, but another recipient's did.",
    ),
    "not tested": Verdict(
        "Not tested; may be worse",
        "Someone who can query the model can make as many pairs as they like. To test that, give "
        "the audit the model as its encoder.",
    ),
    "no relation": Verdict(
        "Inconclusive: check the pairing",
        "No attack beat both a blind guess and itself on shuffled embeddings. A file in the wrong "
        "order looks just like that, and so do trips that all follow the same few routes.",
    ),
    "too little data": Verdict(
        "Inconclusive: too little data",
        f"An audit needs {MIN_TARGET_COUNT} usable trips to attack and {MIN_PAIR_COUNT} to learn "
        f"from, which takes {10 * MIN_TARGET_COUNT} usable ones. Split by person, it also needs "
        f"{MIN_PERSON_COUNT} people.",
    ),
    "mostly excluded": Verdict(
        "Inconclusive: most trips were excluded",
        "Little came back from the trips that could be used, but they are the minority.",
    ),
    "trial": Verdict(
        "Inconclusive: only a trial run", "The tiny preset barely trains. Run it again without."
    ),
}
INCONCLUSIVE_LEVELS = ("no relation", "too little data", "mostly excluded", "trial")
#: Why an audit may understate the risk. Each key is also the level if little was recovered.
CAVEATS = {
    "trial": "This was a trial run, which understates the risk.",
    "mostly excluded": "Most trips were excluded, and their risk was not measured.",
}
#: The words that follow each figure's percentage, as in "up to 5% of ends are found".
METRIC_PHRASES = {
    "route_recovered": "of a route is recovered",
    "start_within_200m": "of starts are found",
    "end_within_200m": "of ends are found",
    "people": "of people are found",
    "named_people": "of named people are found",
}
_SERIOUS_LEVELS = ("high", "substantial")


def get_verdict_fields(level: str) -> VerdictFields:
    """Return the entry `level` of `VERDICTS`, as a summary holds it."""
    verdict = VERDICTS[level]
    return VerdictFields(level=level, verdict=verdict.label, meaning=verdict.description)


def classify_risk(risk: RiskSummary, *, any_leak: bool, inconclusive_reason: str | None) -> str:
    """Return a recipient's level, a key of `VERDICTS`.

    Parameters
    ----------
    any_leak
        Whether any recipient of the audit found a leak.
    inconclusive_reason
        A key of `CAVEATS`, which replaces any level below ``substantial``.
    """
    if not any_leak:
        return "no relation"
    _, bound = find_highest_bound(risk)
    level = next(level for level, threshold in RISK_THRESHOLDS.items() if bound >= threshold)
    if level in _SERIOUS_LEVELS:
        return level
    if inconclusive_reason is not None:
        return inconclusive_reason
    return level if risk["leak"] else "none found"


def select_worst_recipient(recipients: Sequence[TestedRecipientSummary]) -> TestedRecipientSummary:
    """Return the recipient with the worst verdict, then the highest bound, then the last."""

    def get_sort_key(recipient: TestedRecipientSummary) -> tuple[bool, float]:
        has_risk = recipient["leak"] or recipient["level"] in _SERIOUS_LEVELS
        _, bound = find_highest_bound(recipient)
        return has_risk, bound

    return max(reversed(recipients), key=get_sort_key)


def describe_bound(name: str, bound: float) -> str:
    """Return the `bound` of the figure `name` in words, truncated so as to reach no threshold.

    Examples
    --------
    >>> describe_bound("end_within_200m", 0.499996)
    '49.99% of ends are found'
    """
    basis_points = math.floor(round(10_000 * bound, 6))
    return f"{basis_points / 100:g}% {METRIC_PHRASES[name]}"


def get_gate_failure_reason(summary: AuditSummary, limit: float) -> str | None:
    """Return why an audit fails `limit`, a fraction from 0 to 1, or None if it passes."""
    unproven = f"The audit cannot show that the risk is within the limit of {limit:.1%}."
    if summary["inconclusive"]:
        return f"{summary['verdict']}. {unproven}"
    name, bound = find_highest_bound(*list_tested_recipients(summary))
    # A level applies from its threshold inclusive, so a limit at that threshold must fail it.
    reaches_level = bound == limit and limit in RISK_THRESHOLDS.values()
    if bound > limit or reaches_level:
        return f"Up to {describe_bound(name, bound)}, against a limit of {limit:.1%}."
    if summary["caveats"]:
        return f"{CAVEATS[summary['caveats'][0]]} {unproven}"
    return None
