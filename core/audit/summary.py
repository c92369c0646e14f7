"""The types of an audit's summary, which is the content of ``report.json``.

``docs/audit.md`` explains each key. No value holds a trip, a reconstruction, a location or an id.
"""

from typing import NotRequired, TypedDict, TypeIs

from trajleak.core.evaluation.risk import PeopleSummary, RiskFigures, RiskSummary


class VerdictFields(TypedDict):
    """A key of `VERDICTS`, with its label and its description."""

    level: str
    verdict: str
    meaning: str


class RecipientSummary(VerdictFields):
    """The verdict on one threat model. `is_tested` tells whether it also has figures."""

    kind: str


class ValidationScores(TypedDict):
    """One attack's means on the validation trips."""

    attack: str
    route_recovered: float
    start_within_200m: float
    end_within_200m: float


class TestedRecipientSummary(RecipientSummary, RiskSummary):
    """A threat model that was tested. `attacks` omits those that it inherits."""

    n_pairs: int
    attacks: list[ValidationScores]


class GrowthSummary(RiskFigures):
    """The paired gain in each figure from `from_pairs` known pairs to `to_pairs`."""

    from_pairs: int
    to_pairs: int
    still_growing: bool


class ExclusionSummary(TypedDict):
    """The fraction of the sampled trips that are unusable, and their number by reason."""

    share: float
    reasons: dict[str, int]


class AuditSettings(TypedDict):
    """What is needed to repeat an audit."""

    preset: str
    seed: int
    version: str


class RecommendedSetting(TypedDict):
    """A `DefenceSetting`."""

    defence: str
    strength: float


class DefenceSummary(TypedDict):
    """A frontier, and the setting that it recommends under `limit`, if any."""

    limit: float
    advice: str
    recommended: RecommendedSetting | None
    protect_flags: str | None
    frontier: list[dict[str, str | float | None]]


class AuditSummary(VerdictFields):
    """An audit's results. With too little data, every figure is None."""

    inconclusive: bool
    caveats: list[str]
    risk_figure: str | None
    risk_upper_bound: float | None
    route_recovered: float | None
    start_within_200m: float | None
    end_within_200m: float | None
    blind_route_recovered: float | None
    blind_start_within_200m: float | None
    blind_end_within_200m: float | None
    strongest: str
    recipients: list[RecipientSummary]
    blind: RiskFigures | None
    growth: GrowthSummary | None
    people: PeopleSummary | None
    counts: dict[str, int]
    excluded: ExclusionSummary
    settings: AuditSettings
    ends_upper_bound: float | None
    defences: NotRequired[DefenceSummary]


def is_tested(recipient: RecipientSummary) -> TypeIs[TestedRecipientSummary]:
    """Return whether `recipient` has figures."""
    return "leak" in recipient


def list_tested_recipients(summary: AuditSummary) -> list[TestedRecipientSummary]:
    """Return the recipients that have figures, from the weakest to the strongest."""
    return [recipient for recipient in summary["recipients"] if is_tested(recipient)]
