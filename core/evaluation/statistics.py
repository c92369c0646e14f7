"""Means with 95% confidence intervals, and the significance test for leakage."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from scipy.special import betaincinv

from trajleak.core.evaluation.metrics import METRICS, RISK_METRICS
from trajleak.core.utils.typing import Array, Floats

_RESAMPLE_COUNT = 1000
_LOW_QUANTILE = 0.025
_HIGH_QUANTILE = 0.975
#: The number of decimal places of the proportions in an audit's JSON file.
PROPORTION_DECIMALS = 6
#: A significant gain in any one of these metrics counts as leakage.
LEAK_METRICS = ("hd_m", "f1", *RISK_METRICS)


@lru_cache(maxsize=2)
def _get_bootstrap_weights(sample_size: int) -> Floats:
    """Return seeded ``(_RESAMPLE_COUNT, sample_size)`` bootstrap weights. Each row sums to 1."""
    rng = np.random.default_rng(0)
    counts = [
        np.bincount(rng.integers(sample_size, size=sample_size), minlength=sample_size)
        for _ in range(_RESAMPLE_COUNT)
    ]
    return np.array(counts) / sample_size


def estimate(values: pd.DataFrame) -> pd.DataFrame:
    """Return the ``mean`` and its 95% percentile bootstrap interval, ``low`` to ``high``.

    The result has one row per column of `values`.
    """
    samples = values.to_numpy(np.float64)
    resampled_means = _get_bootstrap_weights(len(samples)) @ samples
    low, high = np.quantile(resampled_means, [_LOW_QUANTILE, _HIGH_QUANTILE], axis=0)
    columns = {"mean": samples.mean(axis=0), "low": low, "high": high}
    return pd.DataFrame(columns, index=values.columns)


def compute_clopper_pearson_ci(
    success_counts: ArrayLike, trial_counts: ArrayLike
) -> tuple[Floats, Floats]:
    """Return the lower and upper bounds of the 95% Clopper-Pearson interval of a proportion."""
    successes = np.asarray(success_counts)
    failures = np.subtract(trial_counts, success_counts)
    low = np.where(successes > 0, betaincinv(successes, failures + 1, _LOW_QUANTILE), 0)
    high = np.where(failures > 0, betaincinv(successes + 1, failures, _HIGH_QUANTILE), 1)
    return low, high


def compute_conservative_ci(values: pd.DataFrame, person_ids: Array | None = None) -> pd.DataFrame:
    """Return `estimate` for `values` in [0, 1], with intervals wide enough for a decision.

    The bootstrap interval has zero width at a proportion of 0, and is too narrow if the trips come
    from few people. It is therefore widened to contain the Clopper-Pearson interval, for binary
    columns, and the cluster bootstrap interval over `person_ids`, shape ``(row_count,)``, if given.
    """
    estimates = estimate(values)
    is_binary = values.isin([0, 1]).all().to_numpy()
    exact_bounds = compute_clopper_pearson_ci(values.sum().to_numpy(), len(values))
    exact_low, exact_high = np.where(is_binary, exact_bounds, np.nan)
    lower_bounds = [estimates["low"], exact_low]
    upper_bounds = [estimates["high"], exact_high]
    if person_ids is not None:
        groups = values.groupby(person_ids)
        weights = _get_bootstrap_weights(groups.ngroups)
        resampled_means = weights @ groups.sum().to_numpy() / (weights @ groups.count().to_numpy())
        lower_bounds.append(np.quantile(resampled_means, _LOW_QUANTILE, axis=0))
        upper_bounds.append(np.quantile(resampled_means, _HIGH_QUANTILE, axis=0))
    low = np.nanmin(lower_bounds, axis=0)
    high = np.nanmax(upper_bounds, axis=0).clip(max=1)
    return estimates.assign(low=low, high=high)


def summarize_proportions(
    values: pd.DataFrame, person_ids: Array | None = None
) -> dict[str, dict[str, float]]:
    """Return `compute_conservative_ci` as a rounded ``mean``, ``low`` and ``high`` per column."""
    estimates = compute_conservative_ci(values, person_ids).round(PROPORTION_DECIMALS)
    return {name: estimates.loc[name].to_dict() for name in values.columns}


def flatten_intervals(estimates: pd.DataFrame) -> dict[str, float]:
    """Convert each row ``x`` of `estimate`'s output to the keys ``x``, ``x_low`` and ``x_high``."""
    return {
        name if statistic == "mean" else f"{name}_{statistic}": value
        for name, row in estimates.to_dict("index").items()
        for statistic, value in row.items()
    }


def is_significantly_greater(values: ArrayLike, reference_values: ArrayLike) -> bool:
    """Return whether the 95% interval of the mean of ``values - reference_values`` is above 0."""
    differences = pd.DataFrame({"difference": np.subtract(values, reference_values)})
    return bool(estimate(differences)["low"].item() > 0)


def has_significant_leakage(
    scores: pd.DataFrame, blind_scores: pd.DataFrame, shuffled_scores: pd.DataFrame
) -> bool:
    """Return whether `scores` significantly beat both references in one of `LEAK_METRICS`."""
    for name in LEAK_METRICS:
        if name not in scores:
            continue
        sign = 1 if METRICS[name].greater_is_riskier else -1
        if all(
            is_significantly_greater(sign * scores[name], sign * reference[name])
            for reference in (blind_scores, shuffled_scores)
        ):
            return True
    return False
