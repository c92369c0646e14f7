"""The names, descriptions and thresholds of the reconstruction metrics."""

from dataclasses import dataclass

#: The maximum spacing of the points at which two curves are compared.
DENSIFY_SPACING_M = 25.0
#: The maximum distance at which part of a route counts as recovered.
ROUTE_TOLERANCE_M = 50.0
#: The nominal fraction of true endpoints that lie within an attack's predicted radii.
TARGET_COVERAGE = 0.9
#: The radii of the ``start_within_*`` and ``end_within_*`` metrics.
HIT_RADII_M = (100, 200)
#: The maximum error at which an endpoint counts as located in `ENDPOINT_METRICS`.
ENDPOINT_RADIUS_M = 200.0
ENDPOINT_METRICS = ("start_within_200m", "end_within_200m")
#: The metrics on which audit verdicts and defence recommendations are based.
RISK_METRICS = ("route_recovered", *ENDPOINT_METRICS)


@dataclass(frozen=True)
class Metric:
    """One per-trip score.

    Attributes
    ----------
    label, description
        The display name, and a one-sentence explanation for end users.
    greater_is_riskier
        Whether a higher value means that more was recovered.
    """

    label: str
    description: str
    greater_is_riskier: bool = False


METRICS = {
    "precision": Metric(
        "Precision",
        "The share of guessed junctions that are on the route.",
        greater_is_riskier=True,
    ),
    "recall": Metric(
        "Recall", "The share of the route's junctions that were guessed.", greater_is_riskier=True
    ),
    "f1": Metric("F1", "The harmonic mean of precision and recall.", greater_is_riskier=True),
    "hd_m": Metric("HD", "Hausdorff distance: the widest gap between the trip and the guess."),
    "nhd": Metric("NHD", "The Hausdorff distance as a share of the trip's diameter."),
    "fd_m": Metric("FD", "Fréchet distance: the widest gap when both are followed in order."),
    "nfd": Metric("NFD", "The Fréchet distance as a share of the trip's diameter."),
    "pd_m": Metric("PD", "The mean distance from the guess's points to the trip."),
    "npd": Metric("NPD", "PD as a share of the trip's diameter."),
    "route_recovered": Metric(
        "Route recovered",
        f"The share of the trip within {ROUTE_TOLERANCE_M:.0f} m of the guess, or of the guess "
        f"within {ROUTE_TOLERANCE_M:.0f} m of the trip, whichever is smaller.",
        greater_is_riskier=True,
    ),
    "start_error_m": Metric("Start error", "How far the guessed start is from the true one."),
    "end_error_m": Metric("End error", "How far the guessed end is from the true one."),
    **{
        f"{endpoint}_within_{radius_m}m": Metric(
            f"{endpoint.title()} within {radius_m} m",
            f"The share of trips whose {endpoint} is placed within {radius_m} m.",
            greater_is_riskier=True,
        )
        for endpoint in ("start", "end")
        for radius_m in HIT_RADII_M
    },
}
