"""The attack results of a study as one table of means and confidence intervals."""

import math
from collections.abc import Sequence
from typing import Final

import pandas as pd

from trajleak.core.attacks.divisions import PART_COUNTS
from trajleak.core.evaluation.metrics import METRICS
from trajleak.core.evaluation.statistics import estimate, flatten_intervals, has_significant_leakage
from trajleak.core.io import schema
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.study import Study
from trajleak.core.utils.imports import is_plugin_reference

#: One row of a DataFrame, by column name. The columns depend on the metrics that apply.
type ResultRow = dict[str, object]
_LABEL_COLUMNS = [
    "model",
    "dim",
    "method",
    "queries",
    "k",
    "draws",
    "n",
    "n_failed",
    "leak",
    "simulated",
]
_INTEGER_COLUMNS = ["dim", "queries", "k", "draws", "n_failed", "n_pairs", "n_simulated_pairs"]
HD_QUANTILES = {f"hd_m_p{percent}": percent / 100 for percent in (5, 25, 50, 75, 95)}
RETRIEVAL_METRICS: Final = ("mean_rank", "top_1", "hr_10")


def group_attack_draws(study: Study, encoder_key: Pair) -> dict[AttackKey, list[AttackKey]]:
    """Group the attack keys that differ only in `draw`, under the key of draw 0.

    Groups are ordered by descending query budget, and then by method.
    """

    def get_sort_key(attack_key: AttackKey) -> tuple[float, str, int]:
        budget = attack_key.queries or math.inf
        return -budget, attack_key.method, attack_key.draw

    groups: dict[AttackKey, list[AttackKey]] = {}
    for attack_key in sorted(study.list_attack_keys(encoder_key), key=get_sort_key):
        groups.setdefault(attack_key._replace(draw=0), []).append(attack_key)
    return groups


def compute_mean_scores(
    study: Study,
    encoder_key: Pair,
    attack_keys: Sequence[AttackKey],
    k: int,
    *,
    shuffled: bool = False,
) -> pd.DataFrame:
    """Return the per-target mean of `Study.scores` over `attack_keys`."""
    tables = [study.scores(encoder_key, key, k=k, shuffled=shuffled) for key in attack_keys]
    return pd.concat(tables).astype(float).groupby(level=0).mean()


def summarize_intervals(values: pd.DataFrame) -> ResultRow:
    """Return the row count ``n`` and, for each column ``x``, ``x``, ``x_low`` and ``x_high``."""
    return {"n": len(values), **flatten_intervals(estimate(values))}


def _summarize_scores(scores: pd.DataFrame) -> ResultRow:
    hausdorff_m = scores.get("hd_m", pd.Series())
    quantiles_m = hausdorff_m.quantile(list(HD_QUANTILES.values()))
    quantile_columns = dict(zip(HD_QUANTILES, quantiles_m, strict=True))
    return summarize_intervals(scores.filter(METRICS)) | quantile_columns


def build_results_table(study: Study) -> pd.DataFrame:
    """Return one row per attack and encoder, followed by the `blind` and `floor` references.

    Draws are averaged, and ARA-2 has one row per ``k``. An attack's row includes the retrieval
    metrics of its encoder. A missing ``queries`` means unlimited.
    """
    rows = []
    for encoder_key in study.encoder_keys:
        for attack_key, draw_keys in group_attack_draws(study, encoder_key).items():
            part_counts = PART_COUNTS if attack_key.method == "ara2" else [0]
            rows += [_build_attack_row(study, encoder_key, draw_keys, k) for k in part_counts]
    rows.append({"method": "blind", **_summarize_scores(study.blind_scores)})
    rows.append({"method": "floor", **_summarize_scores(study.floor_scores)})
    table = pd.DataFrame(rows).assign(simulated=study.is_simulated)
    table = table.reindex(columns=_list_result_columns())
    return table.astype(dict.fromkeys(_INTEGER_COLUMNS, "Int64") | {"leak": "boolean"})


def _list_result_columns() -> list[str]:
    metric_columns = [name + suffix for name in METRICS for suffix in ("", "_low", "_high")]
    return [
        *_LABEL_COLUMNS,
        *metric_columns,
        *HD_QUANTILES,
        "n_pairs",
        "n_simulated_pairs",
        *RETRIEVAL_METRICS,
        "may_have_trained_on_targets",
    ]


def _build_attack_row(
    study: Study, encoder_key: Pair, draw_keys: Sequence[AttackKey], k: int
) -> ResultRow:
    attack_key = draw_keys[0]
    scores = compute_mean_scores(study, encoder_key, draw_keys, k)
    shuffled_scores = compute_mean_scores(study, encoder_key, draw_keys, k, shuffled=True)
    record = study.get_record(encoder_key, attack_key)
    retrieval = study.get_record(encoder_key)["usefulness"]
    # The F1 of EIA is over grid cells, so it is not comparable with that of `blind`, over nodes.
    comparable_scores = scores.drop(columns="f1") if attack_key.method == "eia" else scores
    return {
        **schema.PAIR_SCHEMA.dump_record(encoder_key),
        "method": attack_key.method,
        "queries": attack_key.queries,
        "k": k or None,
        "draws": len(draw_keys),
        "n_failed": round(scores["failed"].sum()),
        "leak": has_significant_leakage(comparable_scores, study.blind_scores, shuffled_scores),
        "n_pairs": record["n_pairs"],
        "n_simulated_pairs": record["n_pairs"] if study.is_simulated else record["n_simulated"],
        **_summarize_scores(scores),
        "may_have_trained_on_targets": is_plugin_reference(encoder_key.model),
        **{name: retrieval[name]["mean"] for name in RETRIEVAL_METRICS},
    }
