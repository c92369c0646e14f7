import numpy as np
import pytest

from trajleak.core.attacks.calibration import (
    Calibration,
    UncertaintyEstimates,
    compute_conformal_quantile,
)
from trajleak.core.geometry.polylines import Polylines


@pytest.mark.parametrize(("score_count", "expected"), [(8, np.inf), (9, 9), (100, 91)])
def test_conformal_quantile_applies_the_finite_sample_correction(score_count, expected):
    scores = np.arange(score_count, 0.0, -1)[:, None]
    assert compute_conformal_quantile(scores, 0.9).tolist() == [expected]


def make_predictions(seed):
    """Return uncertainty estimates that are three times too large, predictions and true lines."""
    rng = np.random.default_rng(seed)
    expected_errors_m = rng.lognormal(4, 1, (3000, 1)).repeat(2, axis=1)
    true_xy = np.tile([[0.0, 0], [2000, 0]], (3000, 1, 1))
    predicted_xy = true_xy + rng.normal(size=true_xy.shape) * expected_errors_m[..., None] / 3
    uncertainty = UncertaintyEstimates(expected_errors_m, np.empty((3000, 0)))
    return uncertainty, Polylines.from_arrays(predicted_xy), Polylines.from_arrays(true_xy)


def test_radii_have_90_percent_coverage_and_confidence_falls_with_error():
    calibration = Calibration.fit(*make_predictions(seed=0))
    uncertainty, predicted_lines, true_lines = make_predictions(seed=1)
    details = calibration.predict_confidence(uncertainty)
    errors_m = np.linalg.norm(predicted_lines.xy - true_lines.xy, axis=1).reshape(-1, 2)
    assert (errors_m <= details["radii_m"]).mean(axis=0) == pytest.approx(0.9, abs=0.025)
    assert details["confidence"][uncertainty.endpoint_errors_m[:, 0] < 30].min() > 0.9
    assert details["confidence"][uncertainty.endpoint_errors_m[:, 0] > 600].max() < 0.5
