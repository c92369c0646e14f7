"""Paired gains of `route-search` and `few-shot` over their baselines, and their calibration."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from trajleak.core.attacks.divisions import MAX_PART_COUNT
from trajleak.core.attacks.registry import LIMITED_QUERY_BUDGET
from trajleak.core.study.analysis.summary import (
    ResultRow,
    compute_mean_scores,
    group_attack_draws,
    summarize_intervals,
)
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import ARA1, ARA2, FEW_SHOT, ROUTE_SEARCH
from trajleak.core.study.study import Study

_OFFLINE_ROUTE_SEARCH = AttackKey("route-search-offline")
_BASELINES_BY_ATTACK = {
    ROUTE_SEARCH: (ARA1, AttackKey("nearest"), _OFFLINE_ROUTE_SEARCH),
    FEW_SHOT: (ARA2, AttackKey("nearest", LIMITED_QUERY_BUDGET)),
}
_METRICS = ["f1", "hd_m", "route_recovered", "start_error_m", "end_error_m"]


def iter_paired_gain_rows(study: Study, encoder_key: Pair) -> Iterator[ResultRow]:
    """Yield the mean per-target score difference, attack minus baseline, for each stored pair.

    Only the draws that both have are compared. The ``rival`` column names the baseline.
    """
    groups = group_attack_draws(study, encoder_key)
    for attack_key, baseline_keys in _BASELINES_BY_ATTACK.items():
        for baseline_key in baseline_keys:
            if attack_key not in groups or baseline_key not in groups:
                continue
            draws = {key.draw for key in groups[attack_key]}
            draws &= {key.draw for key in groups[baseline_key]}
            attack_runs = [key for key in groups[attack_key] if key.draw in draws]
            baseline_runs = [key for key in groups[baseline_key] if key.draw in draws]
            attack_scores = compute_mean_scores(study, encoder_key, attack_runs, MAX_PART_COUNT)
            baseline_scores = compute_mean_scores(study, encoder_key, baseline_runs, MAX_PART_COUNT)
            gains = (attack_scores - baseline_scores).filter(_METRICS).dropna(axis=1)
            labels = {"method": attack_key.method, "rival": baseline_key.method}
            yield labels | summarize_intervals(gains)


def iter_calibration_rows(study: Study, encoder_key: Pair) -> Iterator[ResultRow]:
    """Yield scores and radius coverage, for all targets and for the top decile by confidence."""
    groups = group_attack_draws(study, encoder_key)
    for attack_key in (ROUTE_SEARCH, _OFFLINE_ROUTE_SEARCH, FEW_SHOT):
        if attack_key not in groups:
            continue
        tables = [_build_calibration_table(study, encoder_key, key) for key in groups[attack_key]]
        # The top decile holds other trips in each draw, so its draws are averaged by rank.
        subsets = {"all": tables, "surest tenth": list(map(_select_top_decile, tables))}
        for label, subset_tables in subsets.items():
            means = pd.concat(subset_tables).groupby(level=0).mean()
            yield {"method": attack_key.method, "trips": label} | summarize_intervals(means)


def _select_top_decile(table: pd.DataFrame) -> pd.DataFrame:
    """Return the tenth of the rows with the highest ``confidence``, indexed by rank."""
    return table.nlargest(max(len(table) // 10, 1), "confidence").reset_index(drop=True)


def _build_calibration_table(
    study: Study, encoder_key: Pair, attack_key: AttackKey
) -> pd.DataFrame:
    scores = study.scores(encoder_key, attack_key)
    details = study.reconstructions(encoder_key, attack_key).details
    table = scores[_METRICS].assign(confidence=details["confidence"])
    for endpoint, radii_m in zip(("start", "end"), details["radii_m"].T, strict=True):
        table[f"{endpoint}_radius_m"] = radii_m
        table[f"{endpoint}_covered"] = (scores[f"{endpoint}_error_m"] <= radii_m).astype(np.float64)
    return table
