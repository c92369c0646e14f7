import numpy as np
import pandas as pd
import pytest

from trajleak.app.dashboard.components import text
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.strategies import ReleaseResult


@pytest.mark.parametrize(
    ("error_m", "expected"), [(41, "placed its end within 50 m"), (640, "missed its end by 640 m")]
)
def test_reconstruction_sentence_bounds_a_small_error_and_states_a_large_one(error_m, expected):
    scores = pd.Series({"failed": False, "route_recovered": 0.8, "end_error_m": error_m})
    assert text.describe_reconstruction(scores, 64) == (
        f"From 64 numbers, the attacker recovered 80% of this route and {expected}."
    )


@pytest.mark.parametrize(
    ("rate", "worst_rate", "expected"),
    [
        (0.5, 0.5, "50% of it: within"),
        (0.501, 0.6, "51% of it: over"),
        (0.4, 0.99, "40% of it, but 99% on the way: over"),
    ],
)
def test_exposure_sentence_compares_the_worst_rate_with_the_cap(rate, worst_rate, expected):
    xy = np.column_stack([300.0 * np.arange(9), np.zeros(9)])
    trip = AttackedTrip(xy, 15.0 * np.arange(9), Attackers(knows_path=False))
    rates = {"lines": 0.1, "gp": rate}
    release = ReleaseResult(np.arange(3), rates, usefulness=0, worst_rate=worst_rate)
    assert text.describe_exposure(trip, release, 0.5) == (
        f"Releasing 3 of this trip's 9 GPS points exposes {expected} the cap of 50%."
    )
