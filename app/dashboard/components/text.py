"""Sentences that describe results, shared by several pages."""

import pandas as pd
from markupsafe import Markup

from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.formatting import (
    format_capped_rate,
    format_count,
    format_distance,
    format_distance_bound,
    format_whole_percent,
)
from trajleak.core.attacks.registry import QUERY_BUDGETS
from trajleak.core.study.analysis.bundled_results import get_porto_result
from trajleak.core.study.case import Case
from trajleak.core.study.keys import AttackKey
from trajleak.core.study.storage.manifest import AttackRecord
from trajleak.core.study.strongest import rank_main_attacks
from trajleak.core.study.study import Study
from trajleak.core.utils.imports import is_plugin_reference
lazy from trajleak.core.exposure.attackers import AttackedTrip
lazy from trajleak.core.exposure.review import find_cap_violation
lazy from trajleak.core.exposure.strategies import ReleaseResult

CURRENT_STUDY_LABEL = "This study"
PORTO_LABEL = "Porto: real taxi trips"
PORTO_NOTE = (
    "Real taxi trips in Porto (Moreira-Matias et al., CC BY 4.0), on OpenStreetMap's streets."
)
_NO_ATTACK_FORMAT = (
    "This encoder has none of the attacks that this page draws. Run its {} again with {}."
)
_NO_ATTACK_CODE = ("trajleak build", "--methods route-search,few-shot")
NO_ATTACK_MARKDOWN = _NO_ATTACK_FORMAT.format(*(f"`{code}`" for code in _NO_ATTACK_CODE))
PLUGIN_ENCODER_NOTE = "This encoder is your own, and may have been trained on the target trips."
#: An endpoint error above this is described as a miss.
_MAX_PLACED_ERROR_M = 500


def describe_strongest_attack(case: Case) -> str:
    """Describe the result of the strongest attack on `case`, in one sentence."""
    method, reconstruction = next(iter(case.guesses.items()))
    if method == "blind":
        return Markup(_NO_ATTACK_FORMAT).format(*map(load_macros("common").code, _NO_ATTACK_CODE))
    return describe_reconstruction(reconstruction.scores, case.encoder_key.dim)


def describe_reconstruction(scores: pd.Series, dim: int) -> str:
    """Describe one reconstruction from an embedding of `dim` values, in one sentence."""
    opening = f"From {dim} numbers"
    if scores["failed"]:
        return f"{opening}, the attacker found no route, and is scored as a blind guess."
    error_m = scores["end_error_m"]
    if error_m > _MAX_PLACED_ERROR_M:
        endpoint_clause = f"missed its end by {format_distance(error_m)}"
    else:
        endpoint_clause = f"placed its end within {format_distance_bound(error_m)}"
    recovered = format_whole_percent(scores["route_recovered"])
    return f"{opening}, the attacker recovered {recovered} of this route and {endpoint_clause}."


def describe_exposure(trip: AttackedTrip, release: ReleaseResult, cap: float) -> str:
    """Describe a release's exposure rate against `cap`, in one sentence.

    `release.worst_rate` is compared with `cap`, and is stated if it alone exceeds `cap`.
    """
    points = f"this trip's {format_count(len(trip))} GPS points"
    if len(release.indices) == 0:
        return f"None of {points} is released, so nothing is exposed."
    exposure = f"{format_capped_rate(release.rate, cap)} of it"
    violation = find_cap_violation(trip, release, cap)
    if violation in ("moving_points", "partial_trip"):
        condition = "while moving" if violation == "moving_points" else "on the way"
        exposure += f", but {format_capped_rate(release.worst_rate, cap)} {condition}"
    relation = "within" if violation is None else "over"
    return (
        f"Releasing {format_count(len(release.indices))} of {points} exposes {exposure}: "
        f"{relation} the cap of {format_whole_percent(cap)}."
    )


def describe_porto_comparison(case: Case) -> str:
    """Compare a simulated study's strongest attack with its result on Porto.

    Returns `PLUGIN_ENCODER_NOTE` for a plugin encoder, and an empty string for a study of real
    trips or an encoder with no main attack.
    """
    encoder_key = case.encoder_key
    if is_plugin_reference(encoder_key.model):
        return PLUGIN_ENCODER_NOTE
    attack_keys = rank_main_attacks(case.study, encoder_key)
    if not (case.study.is_simulated and attack_keys):
        return ""
    study_mean = case.study.scores(encoder_key, attack_keys[0])["route_recovered"].mean()
    porto = get_porto_result(encoder_key, attack_keys[0])
    dim_clause = "" if porto["dim"] == encoder_key.dim else f", from {porto['dim']:.0f} numbers"
    return (
        f"On average it recovers {format_whole_percent(study_mean)} of a simulated trip here, and "
        f"{format_whole_percent(porto['route_recovered'])} of a real taxi trip in "
        f"Porto{dim_clause}."
    )


def describe_attacker_knowledge(case: Case, method: str) -> str:
    """Describe what the attacker that uses `method` was given."""
    if method == "blind":
        return "Saw no embedding, only where trips usually go"
    record = case.study.get_record(case.encoder_key, AttackKey(method, QUERY_BUDGETS[method]))
    return f"Knew the streets and {describe_auxiliary_trips(case.study, record)}"


def describe_auxiliary_trips(study: Study, record: AttackRecord) -> str:
    """State an attack's training pair count and, in a real study, how many were simulated."""
    description = f"{format_count(record['n_pairs'])} other embedded trips"
    if record["n_simulated"] and not study.is_simulated:
        return f"{description} ({format_count(record['n_simulated'])} simulated)"
    return description
