"""Tests of the attack paper's findings on a study, by paired 95% bootstrap intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from trajleak.core.attacks.registry import LIMITED_QUERY_BUDGET
from trajleak.core.errors import NotBuiltError
from trajleak.core.evaluation.deletion import min_max_scale
from trajleak.core.evaluation.statistics import is_significantly_greater
from trajleak.core.study.analysis.summary import group_attack_draws
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import ARA1, ARA2
from trajleak.core.study.study import Study
from trajleak.core.utils.typing import Floats


class FindingResult(NamedTuple):
    """Whether a finding is supported, and a sentence that gives the compared values."""

    supported: bool
    evidence: str


def compute_position_errors_m(study: Study, encoder_key: Pair) -> Floats:
    """Return the distance from each ARA-2 division point to its trip, averaged over draws.

    The shape is ``(target_count, 5)``. Raises `NotBuiltError` if ARA-2 has no result.
    """
    study.get_record(encoder_key, ARA2)
    trip_geometries = study.targets.trips.lines.to_shapely()[:, None]
    errors_m = []
    for attack_key in group_attack_draws(study, encoder_key)[ARA2]:
        lines = study.reconstructions(encoder_key, attack_key).lines
        assert lines is not None
        points = shapely.points(lines.xy).reshape(len(lines), -1)
        errors_m.append(shapely.distance(trip_geometries, points))
    return np.mean(errors_m, axis=0)


def _check_ara1_beats_baselines(study: Study, encoder_key: Pair) -> FindingResult:
    ara1 = study.scores(encoder_key, ARA1)
    mlc = study.scores(encoder_key, AttackKey("mlc"))
    eia = study.scores(encoder_key, AttackKey("eia"))
    beats_mlc = is_significantly_greater(ara1["f1"], mlc["f1"])
    beats_eia = is_significantly_greater(eia["hd_m"], ara1["hd_m"])
    evidence = (
        f"F1 {ara1['f1'].mean():.3f} against MLC's {mlc['f1'].mean():.3f}; "
        f"HD {ara1['hd_m'].mean():,.0f} m against EIA's {eia['hd_m'].mean():,.0f} m"
    )
    return FindingResult(beats_mlc and beats_eia, evidence)


def _compute_f1_gains(study: Study, model: str) -> pd.Series:
    """Return the per-target F1 of ARA-1 at dimension 128 minus that at dimension 64."""
    return study.scores(Pair(model, 128), ARA1)["f1"] - study.scores(Pair(model, 64), ARA1)["f1"]


def _check_dimension_effect(study: Study, encoder_key: Pair) -> FindingResult:
    gains = _compute_f1_gains(study, encoder_key.model)
    change = f"F1 changes by {gains.mean():+.3f} from d = 64 to 128"
    if encoder_key.model != "transformer":
        transformer_gains = _compute_f1_gains(study, "transformer")
        evidence = f"{change}, and the Transformer's by {transformer_gains.mean():+.3f}"
        return FindingResult(is_significantly_greater(transformer_gains, gains), evidence)
    other_gains = [
        _compute_f1_gains(study, other_key.model)
        for other_key in study.encoder_keys
        if other_key.dim == encoder_key.dim and other_key != encoder_key
    ]
    if not other_gains:
        raise NotBuiltError("There is no other model to compare the Transformer with.")
    # The zero series requires the Transformer's gain to be positive even if all others are not.
    zero_gains = pd.Series(0.0, index=gains.index)
    max_other_gains = max([zero_gains, *other_gains], key=pd.Series.mean)
    evidence = f"{change}, and any other model's by at most {max_other_gains.mean():+.3f}"
    return FindingResult(is_significantly_greater(gains, max_other_gains), evidence)


def _check_limited_query_degradation(study: Study, encoder_key: Pair) -> FindingResult:
    unlimited_m = study.scores(encoder_key, ARA1)["hd_m"]
    limited_m = study.scores(encoder_key, AttackKey("ara1", LIMITED_QUERY_BUDGET))["hd_m"]
    ara2_m = study.scores(encoder_key, ARA2)["hd_m"]
    error_doubles = is_significantly_greater(limited_m, 2 * unlimited_m)
    ara2_is_better = is_significantly_greater(limited_m, ara2_m)
    evidence = (
        f"ARA-1's HD grows from {unlimited_m.mean():,.0f} m to {limited_m.mean():,.0f} m; "
        f"ARA-2 has {ara2_m.mean():,.0f} m from the same trips"
    )
    return FindingResult(error_doubles and ara2_is_better, evidence)


def _check_endpoint_leakage(study: Study, encoder_key: Pair) -> FindingResult:
    errors_m = compute_position_errors_m(study, encoder_key)
    endpoint_errors_m = errors_m[:, [0, -1]].mean(axis=1)
    interior_errors_m = errors_m[:, 1:-1].mean(axis=1)
    evidence = (
        f"ARA-2's end points lie {endpoint_errors_m.mean():,.0f} m from the trip, its middle ones "
        f"{interior_errors_m.mean():,.0f} m"
    )
    return FindingResult(is_significantly_greater(interior_errors_m, endpoint_errors_m), evidence)


def _check_deletion_sensitivity(study: Study, encoder_key: Pair) -> FindingResult:
    shifts = min_max_scale(study.get_deletion_sensitivity(encoder_key)["euclidean"])
    endpoint_shifts = _select_max_mean_column(shifts[:, [0, -1]])
    interior_shifts = _select_max_mean_column(shifts[:, 1:-1])
    evidence = (
        f"Scaled move of {shifts[:, 0].mean():.2f} for the start and {shifts[:, -1].mean():.2f} "
        f"for the end, against at most {interior_shifts.mean():.2f} between"
    )
    return FindingResult(is_significantly_greater(endpoint_shifts, interior_shifts), evidence)


def _select_max_mean_column(values: Floats) -> Floats:
    return values[:, values.mean(axis=0).argmax()]


_FINDING_CHECKS: dict[str, Callable[[Study, Pair], FindingResult]] = {
    "ARA-1 beats both baselines": _check_ara1_beats_baselines,
    "Dimension matters mainly for the Transformer": _check_dimension_effect,
    "ARA-1 collapses at 100 trips, where ARA-2 does better": _check_limited_query_degradation,
    "Ends leak more than middles": _check_endpoint_leakage,
    "Deleting an end moves the embedding most": _check_deletion_sensitivity,
}


def build_findings_table(study: Study, dim: int) -> pd.DataFrame:
    """Return one row per finding and model of dimension `dim`.

    A finding is omitted for a model that lacks one of the attack results that it needs.
    """
    encoder_keys = [encoder_key for encoder_key in study.encoder_keys if encoder_key.dim == dim]
    rows = []
    for finding, check_finding in _FINDING_CHECKS.items():
        for encoder_key in encoder_keys:
            try:
                result = check_finding(study, encoder_key)
            except NotBuiltError:
                continue
            rows.append((finding, encoder_key.model, result.supported, result.evidence))
    return pd.DataFrame(rows, columns=["finding", "model", "supported", "evidence"])
