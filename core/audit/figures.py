"""Summarize an audit, and its frontier, as plain values that can be written as JSON."""

import json
from importlib.metadata import version

import pandas as pd

from trajleak.core.attacks.assessment import assess_risk, summarize_risk_scores
from trajleak.core.attacks.selection import AttackSelector
from trajleak.core.audit import verdicts
from trajleak.core.audit.auditing import AuditRun
from trajleak.core.audit.summary import (
    AuditSettings,
    AuditSummary,
    DefenceSummary,
    ExclusionSummary,
    GrowthSummary,
    RecipientSummary,
    RecommendedSetting,
    TestedRecipientSummary,
    ValidationScores,
)
from trajleak.core.audit.threat_models import FEW_PAIRS_KIND, MANY_PAIRS_KIND, QUERY_ACCESS_KIND
from trajleak.core.defences.frontier import (
    format_recommendation,
    get_row_setting,
    select_recommended_setting,
)
from trajleak.core.defences.registry import NO_DEFENCE
from trajleak.core.evaluation.metrics import ENDPOINT_METRICS, RISK_METRICS
from trajleak.core.evaluation.risk import find_highest_bound, get_trip_figures
from trajleak.core.evaluation.statistics import PROPORTION_DECIMALS, estimate

#: The decimal places of the figures that no decision uses.
_DISPLAY_DECIMALS = 4


def figures_of(audit: AuditRun) -> AuditSummary:
    """Return the summary of `audit`. ``docs/audit.md`` explains each key."""
    summary = _summarize_without_figures(audit)
    if not audit.threat_models:
        return summary

    tested = _summarize_threat_models(audit, summary["caveats"])
    recipients: list[RecipientSummary] = list(tested)
    if tested[-1]["kind"] != QUERY_ACCESS_KIND:
        recipients.append(_make_untested_recipient(QUERY_ACCESS_KIND, "not tested"))
    worst = verdicts.select_worst_recipient(tested)
    risk_figure, risk_upper_bound = find_highest_bound(*tested)
    endpoint_bounds = [
        get_trip_figures(recipient)[metric]["high"]
        for recipient in tested
        for metric in ENDPOINT_METRICS
    ]
    blind = summarize_risk_scores(audit.threat_models[0].selector.blind_scores, audit.person_ids)
    return {
        **summary,
        **verdicts.get_verdict_fields(worst["level"]),
        "inconclusive": worst["level"] in verdicts.INCONCLUSIVE_LEVELS,
        "risk_figure": risk_figure,
        "risk_upper_bound": risk_upper_bound,
        "route_recovered": worst["route_recovered"]["mean"],
        "start_within_200m": worst["start_within_200m"]["mean"],
        "end_within_200m": worst["end_within_200m"]["mean"],
        "blind_route_recovered": blind["route_recovered"]["mean"],
        "blind_start_within_200m": blind["start_within_200m"]["mean"],
        "blind_end_within_200m": blind["end_within_200m"]["mean"],
        "strongest": worst["kind"],
        "recipients": recipients,
        "blind": blind,
        "growth": _summarize_growth(audit),
        "people": worst["people"],
        "ends_upper_bound": max(endpoint_bounds),
    }


def summarize_frontier(frontier: pd.DataFrame, limit: float) -> DefenceSummary:
    """Return the rows of `frontier`, and the setting that it recommends under `limit`, if any."""
    row = select_recommended_setting(frontier, limit)
    recommended = None
    protect_flags = None
    if row is not None:
        setting = get_row_setting(row)
        recommended = RecommendedSetting(defence=setting.defence, strength=setting.strength)
        protect_flags = _format_protect_flags(row)
    rows_json = frontier.to_json(orient="records", double_precision=PROPORTION_DECIMALS)
    return DefenceSummary(
        limit=limit,
        advice=format_recommendation(frontier, limit),
        recommended=recommended,
        protect_flags=protect_flags,
        frontier=json.loads(rows_json),
    )


def _format_protect_flags(row: pd.Series) -> str | None:
    """Return the published ``protect_flags`` value for the setting of a frontier's `row`."""
    if row["defence"] == NO_DEFENCE:
        return None
    flags = f"--defence {row['defence']} --strength {row['strength']:g}"
    if pd.notna(row.get("clip")):
        flags += f" --clip {row['clip']:g}"
    return flags


def _summarize_without_figures(audit: AuditRun) -> AuditSummary:
    """Return the summary of an audit with too little data."""
    excluded_fraction = 1 - audit.counts["usable"] / audit.counts["sampled"]
    caveats = []
    if audit.preset.is_smoke_test:
        caveats.append("trial")
    if excluded_fraction > verdicts.MAX_EXCLUDED_FRACTION:
        caveats.append("mostly excluded")
    verdict_fields = verdicts.get_verdict_fields("too little data")
    return {
        "level": verdict_fields["level"],
        "verdict": verdict_fields["verdict"],
        "meaning": verdict_fields["meaning"],
        "inconclusive": True,
        "caveats": caveats,
        "risk_figure": None,
        "risk_upper_bound": None,
        "route_recovered": None,
        "start_within_200m": None,
        "end_within_200m": None,
        "blind_route_recovered": None,
        "blind_start_within_200m": None,
        "blind_end_within_200m": None,
        "strongest": MANY_PAIRS_KIND,
        "recipients": [
            _make_untested_recipient(FEW_PAIRS_KIND, "too little data"),
            _make_untested_recipient(MANY_PAIRS_KIND, "too little data"),
            _make_untested_recipient(QUERY_ACCESS_KIND, "not tested"),
        ],
        "blind": None,
        "growth": None,
        "people": None,
        "counts": audit.counts,
        "excluded": ExclusionSummary(share=excluded_fraction, reasons=audit.exclusion_counts),
        "settings": AuditSettings(
            preset=audit.preset.name, seed=audit.training_config.seed, version=version("trajleak")
        ),
        "ends_upper_bound": None,
    }


def _make_untested_recipient(kind: str, level: str) -> RecipientSummary:
    return {"kind": kind, **verdicts.get_verdict_fields(level)}


def _summarize_threat_models(audit: AuditRun, caveats: list[str]) -> list[TestedRecipientSummary]:
    known_lines = audit.threat_models[-1].attacker.recorded_lines
    risks = [
        assess_risk(threat_model.selector, audit.person_ids, known_lines)
        for threat_model in audit.threat_models
    ]
    any_leak = any(risk["leak"] for risk in risks)
    inconclusive_reason = caveats[0] if caveats else None
    recipients: list[TestedRecipientSummary] = []
    for threat_model, risk in zip(audit.threat_models, risks, strict=True):
        level = verdicts.classify_risk(
            risk, any_leak=any_leak, inconclusive_reason=inconclusive_reason
        )
        recipients.append(
            {
                "kind": threat_model.kind,
                "n_pairs": threat_model.pair_count,
                **risk,
                "attacks": _summarize_validation_scores(threat_model.selector),
                **verdicts.get_verdict_fields(level),
            }
        )
    return recipients


def _summarize_validation_scores(selector: AttackSelector) -> list[ValidationScores]:
    """Return the validation means of the attacks that `selector` did not inherit."""
    rows = []
    for entry in selector.attacks:
        if entry.selector is selector:
            means = entry.validation_scores[list(RISK_METRICS)].mean().round(_DISPLAY_DECIMALS)
            row = ValidationScores(
                attack=entry.name,
                route_recovered=float(means["route_recovered"]),
                start_within_200m=float(means["start_within_200m"]),
                end_within_200m=float(means["end_within_200m"]),
            )
            rows.append(row)
    return rows


def _summarize_growth(audit: AuditRun) -> GrowthSummary:
    """Compare, target by target, the two threat models with the most pairs and no encoder."""
    offline_models = [model for model in audit.threat_models if model.kind != QUERY_ACCESS_KIND]
    weaker, stronger = offline_models[-2:]
    gains = estimate(stronger.selector.get_best_scores() - weaker.selector.get_best_scores())
    intervals = gains.round(_DISPLAY_DECIMALS).to_dict("index")
    return GrowthSummary(
        from_pairs=weaker.pair_count,
        to_pairs=stronger.pair_count,
        still_growing=bool((gains["low"] > 0).any()),
        route_recovered=intervals["route_recovered"],
        start_within_200m=intervals["start_within_200m"],
        end_within_200m=intervals["end_within_200m"],
    )
