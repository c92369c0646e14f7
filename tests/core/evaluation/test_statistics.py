import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, bootstrap

from trajleak.core.evaluation.statistics import (
    compute_conservative_ci,
    estimate,
    has_significant_leakage,
)

ERRORS = pd.DataFrame({"hd_m": np.random.default_rng(0).exponential(1000, 300)})


def test_intervals_agree_with_scipy():
    expected = bootstrap([ERRORS["hd_m"]], np.mean, method="percentile", rng=0).confidence_interval
    actual = estimate(ERRORS).loc["hd_m"]
    assert actual["mean"] == pytest.approx(ERRORS["hd_m"].mean())
    assert (actual["low"], actual["high"]) == pytest.approx(tuple(expected), rel=0.015)


@pytest.mark.parametrize(
    ("blind_m", "shuffled_m", "expected"), [(5, 5, True), (5, 0, False), (-5, 5, False)]
)
def test_leakage_needs_a_paired_gain_over_both_references(blind_m, shuffled_m, expected):
    assert has_significant_leakage(ERRORS, ERRORS + blind_m, ERRORS + shuffled_m) is expected


def test_insignificant_gain_is_not_leakage():
    permuted_errors = ERRORS[::-1].reset_index(drop=True) + 5
    assert not has_significant_leakage(ERRORS, permuted_errors, permuted_errors)


def test_higher_route_recovered_is_leakage():
    low, high = (pd.DataFrame({"route_recovered": [fraction] * 9}) for fraction in (0.1, 0.5))
    assert has_significant_leakage(high, low, low)
    assert not has_significant_leakage(low, high, high)


def test_conservative_interval_of_zero_successes_is_clopper_pearson():
    actual = compute_conservative_ci(pd.DataFrame({"hit": np.zeros(50)})).loc["hit"]
    assert [actual["low"], actual["high"]] == pytest.approx(binomtest(0, 50).proportion_ci())


def test_conservative_interval_widens_when_trips_come_from_few_people():
    person_ids = np.arange(400) // 100
    hits = pd.DataFrame({"hit": (person_ids < 2).astype(float)})
    by_trip = compute_conservative_ci(hits).loc["hit"]
    by_person = compute_conservative_ci(hits, person_ids).loc["hit"]
    assert 0.44 < by_trip["low"] < by_trip["high"] < 0.56
    assert (by_person["low"], by_person["high"]) == (0, 1)
