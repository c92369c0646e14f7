import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from trajleak.core.evaluation.statistics import compute_conservative_ci, estimate


@pytest.mark.parametrize("hit_count", [0, 2, 50])
def test_interval_of_a_proportion_agrees_with_scipy(hit_count):
    hits = pd.DataFrame({"found": np.arange(50) < hit_count}, dtype=float)
    interval = compute_conservative_ci(hits).loc["found"]
    expected = binomtest(hit_count, 50).proportion_ci()
    assert (interval["low"], interval["high"]) == pytest.approx(expected, abs=0.006)


def test_interval_is_wide_for_many_trips_of_few_people():
    person_indices = np.arange(400) // 100
    fractions = pd.DataFrame({"fraction": np.where(person_indices < 2, 0.1, 0.9)})
    assert estimate(fractions)["high"].item() < 0.56
    assert compute_conservative_ci(fractions, person_indices)["high"].item() == pytest.approx(0.9)
