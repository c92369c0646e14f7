"""Calibrate an attack's uncertainty estimates on held-out trips.

Logistic regression gives ``confidence``, and split conformal prediction gives ``radii_m`` with
coverage `TARGET_COVERAGE`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from trajleak.core.evaluation.geometry import compute_polyline_metrics
from trajleak.core.evaluation.metrics import TARGET_COVERAGE
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.typing import Array, Floats

#: Added to every expected error, because GPS points deviate this much from the road network.
MIN_UNCERTAINTY_M = 30.0


class UncertaintyEstimates(NamedTuple):
    """An attack's uncalibrated estimates of the error of `n` reconstructions.

    Attributes
    ----------
    endpoint_errors_m
        ``(n, 2)`` expected errors of the start and the end.
    extra_features
        ``(n, feature_count)`` other predictors of reconstruction quality.
    """

    endpoint_errors_m: Floats
    extra_features: Floats

    @staticmethod
    def concatenate(batches: Sequence[UncertaintyEstimates]) -> UncertaintyEstimates:
        """Concatenate the rows of `batches`."""
        return UncertaintyEstimates(*map(np.concatenate, zip(*batches, strict=True)))

    def build_feature_matrix(self) -> Floats:
        """Return the ``(n, 2 + feature_count)`` inputs of the logistic regression."""
        log_errors = np.log(self.endpoint_errors_m + MIN_UNCERTAINTY_M)
        return np.column_stack([log_errors, self.extra_features])


def compute_conformal_quantile(scores: Floats, coverage: float) -> Floats:
    """Return, per column, a bound on a new score that holds with probability `coverage`.

    The bound is the ``ceil((n + 1) * coverage)``-th smallest of the `n` scores, or infinity if
    that rank exceeds `n`.
    """
    rank = math.ceil((len(scores) + 1) * coverage)
    padded_scores = np.vstack([scores, np.full(scores.shape[1], np.inf)])
    return np.sort(padded_scores, axis=0)[rank - 1]


class Calibration(NamedTuple):
    """Maps `UncertaintyEstimates` to a confidence and two endpoint radii.

    Attributes
    ----------
    coefficients
        Logistic regression coefficients for ``route_recovered``, with the intercept last.
    conformal_scale
        ``(2,)`` conformal factors from the expected error to the radius, for the start and the end.
    """

    coefficients: Floats
    conformal_scale: Floats

    @staticmethod
    def fit(
        uncertainty: UncertaintyEstimates, predicted_lines: Polylines, true_lines: Polylines
    ) -> Calibration:
        """Fit on predictions for trips that the attack was not trained on."""
        metrics = compute_polyline_metrics(true_lines, predicted_lines)
        features = uncertainty.build_feature_matrix()
        recovered = metrics["route_recovered"].clip(0.001, 0.999)
        # A fractional target p is a positive of weight p and a negative of weight 1 - p.
        model = LogisticRegression(alpha=1 / 3, max_iter=1000).fit(
            np.vstack([features, features]),
            np.repeat([1, 0], len(features)),
            sample_weight=np.concatenate([recovered, 1 - recovered]),
        )
        errors_m = np.column_stack([metrics["start_error_m"], metrics["end_error_m"]])
        error_ratios = errors_m / (uncertainty.endpoint_errors_m + MIN_UNCERTAINTY_M)
        coefficients = np.append(model.coef_[0], model.intercept_)
        return Calibration(coefficients, compute_conformal_quantile(error_ratios, TARGET_COVERAGE))

    def predict_confidence(self, uncertainty: UncertaintyEstimates) -> dict[str, Array]:
        """Return the entries of `Reconstructions.details` that describe uncertainty.

        ``confidence`` is the ``(n,)`` expected ``route_recovered``, and ``radii_m`` is ``(n, 2)``.
        """
        logits = uncertainty.build_feature_matrix() @ self.coefficients[:-1] + self.coefficients[-1]
        radii_m = self.conformal_scale * (uncertainty.endpoint_errors_m + MIN_UNCERTAINTY_M)
        return {"confidence": expit(logits), "radii_m": radii_m}
