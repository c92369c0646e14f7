"""Read a frontier, a table with a row for each defence setting, and recommend a setting.

A row without ``risk_upper_bound`` was stored by version 0.1.0, whose attacker made no query about
a target. Its risk is the fraction of starts or ends found.
"""

from dataclasses import dataclass

import pandas as pd

from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.evaluation.metrics import ENDPOINT_METRICS, RISK_METRICS


@dataclass(frozen=True)
class RecommendationText:
    """A one-sentence `headline`, and the `detail` that follows it, which may be empty."""

    headline: str
    detail: str = ""


def get_row_setting(row: pd.Series) -> DefenceSetting:
    """Return the setting of a frontier's row."""
    return DefenceSetting(row["defence"], float(row["strength"]))


def compute_endpoint_risk(rows: pd.DataFrame, prefix: str = "", suffix: str = "") -> pd.Series:
    """Return each row's fraction of starts or of ends found, whichever is greater.

    `prefix` selects the attacker (``unaware_``, ``blind_``), and `suffix` a bound (``_high``).
    """
    return rows[[f"{prefix}{metric}{suffix}" for metric in ENDPOINT_METRICS]].max(axis=1)


def has_risk_bounds(frontier: pd.DataFrame) -> bool:
    """Return whether every row was measured with the attack suite, and not by version 0.1.0."""
    return "risk_upper_bound" in frontier and bool(frontier["risk_upper_bound"].notna().all())


def get_limited_metrics(frontier: pd.DataFrame) -> tuple[str, ...]:
    """Return the metrics to which a risk limit applies in every row of `frontier`."""
    return RISK_METRICS if has_risk_bounds(frontier) else ENDPOINT_METRICS


def select_recommended_setting(frontier: pd.DataFrame, limit: float) -> pd.Series | None:
    """Return the row with the highest ``validation_recall`` whose risk is within `limit`, if any.

    A frontier that may understate the risk, such as a trial run's, supports no recommendation.
    """
    if _is_understated(frontier):
        return None
    acceptable = frontier[_compute_risk_bounds(frontier) <= limit]
    if acceptable.empty:
        return None
    return acceptable.loc[acceptable["validation_recall"].idxmax()]


def select_default_row_index(frontier: pd.DataFrame, limit: float) -> int:
    """Return the index of the recommended row or, if there is none, of the lowest risk bound."""
    recommended = select_recommended_setting(frontier, limit)
    if recommended is None:
        return int(_compute_risk_bounds(frontier).idxmin())
    return int(recommended.name)


def describe_recommendation(frontier: pd.DataFrame, limit: float) -> RecommendationText:
    """Return the text that tells a user which setting meets `limit`, or that none does."""
    if _is_understated(frontier):
        return RecommendationText(
            "No setting can be recommended from these figures, since they may understate the risk."
        )
    if has_risk_bounds(frontier):
        subject = "every risk figure"
        caveat = ""
    else:
        subject = "starts and ends found"
        caveat = " An attacker who queries the model about each trip was not tested."
    goal = f"{subject} at {limit * 100:g}% or less"
    recommended = select_recommended_setting(frontier, limit)
    if recommended is None:
        blind_columns = [f"blind_{metric}" for metric in get_limited_metrics(frontier)]
        blind_risk = frontier[blind_columns].iloc[0].max()
        min_bound = _compute_risk_bounds(frontier).min()
        return RecommendationText(
            f"No setting tried keeps {goal}.",
            f"The best bound is {min_bound:.1%}, and guessing with no embedding finds "
            f"{blind_risk:.1%}.",
        )
    return RecommendationText(
        f"To keep {goal}, the most useful choice is {get_row_setting(recommended).phrase}.",
        f"It keeps {recommended['recall']:.0%} of each trip's nearest neighbours.{caveat}",
    )


def format_recommendation(frontier: pd.DataFrame, limit: float) -> str:
    """Return the headline and the detail of `describe_recommendation` as one paragraph."""
    text = describe_recommendation(frontier, limit)
    return f"{text.headline} {text.detail}".rstrip()


def _compute_risk_bounds(frontier: pd.DataFrame) -> pd.Series:
    """Return each row's risk on the targets, or its bound on validation trips if that is higher."""
    risks = frontier.filter(["risk_upper_bound", "validation_ends_high", *ENDPOINT_METRICS])
    return risks.max(axis=1)


def _is_understated(frontier: pd.DataFrame) -> bool:
    """Return whether any row may understate the risk. Older tables lack the column."""
    return "understated" in frontier and bool(frontier["understated"].any())
