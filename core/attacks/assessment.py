"""Compute an attacker's risk figures, and test for a leak. Audits and frontiers both call this."""

import numpy as np
import pandas as pd

from trajleak.core.attacks import pooling
from trajleak.core.attacks.selection import AttackSelector, EvaluatedAttack
from trajleak.core.evaluation.metrics import RISK_METRICS
from trajleak.core.evaluation.risk import (
    PeopleSummary,
    PersonGroupSummary,
    RiskFigure,
    RiskFigures,
    RiskSummary,
    get_person_summaries,
    get_trip_figures,
)
from trajleak.core.evaluation.statistics import (
    has_significant_leakage,
    is_significantly_greater,
    summarize_proportions,
)
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.trips.people import compute_person_indices
from trajleak.core.utils.typing import Array, Floats

#: Several attacks are tested, so one may pass by chance, but then only with a small effect.
_MIN_LEAK_EFFECT_SIZE = 0.02


def assess_risk(
    selector: AttackSelector, person_ids: Array | None, known_lines: Polylines
) -> RiskSummary:
    """Score the best attacks of `selector` on its targets.

    Parameters
    ----------
    person_ids
        ``(target_count,)``: each target's person, blank if unknown. None if no person is known.
    known_lines
        The attacker's recorded trips. Their densest endpoint is the `blind` guess for a person.
    """
    best_attacks = selector.select_best_attacks()
    figures = summarize_risk_scores(selector.get_best_scores(), person_ids)
    for metric, figure in get_trip_figures(figures).items():
        figure["attack"] = best_attacks[metric].name

    people = None
    if person_ids is not None:
        people = _assess_people(selector, person_ids, known_lines)

    tested_attacks = [*best_attacks.values(), selector.select_closest_attack()]
    has_trip_leak = any(has_material_leakage(entry) for entry in tested_attacks)
    has_person_leak = any(summary["leak"] for summary in get_person_summaries(people).values())
    return {"leak": has_trip_leak or has_person_leak, **figures, "people": people}


def summarize_risk_scores(scores: pd.DataFrame, person_ids: Array | None) -> RiskFigures:
    """Return the mean and the conservative interval of each of `RISK_METRICS` in `scores`."""
    person_indices = None if person_ids is None else compute_person_indices(person_ids)
    figures = _estimate_figures(scores[list(RISK_METRICS)], person_indices)
    return RiskFigures(
        route_recovered=figures["route_recovered"],
        start_within_200m=figures["start_within_200m"],
        end_within_200m=figures["end_within_200m"],
    )


def has_material_leakage(entry: EvaluatedAttack) -> bool:
    """Return whether an attack leaks, and gains `_MIN_LEAK_EFFECT_SIZE` on shuffled embeddings."""
    scores = entry.scores
    shuffled_scores = entry.shuffled_scores
    relative_hd_gain = 1 - scores["hd_m"].mean() / shuffled_scores["hd_m"].mean()
    risk_gains = (scores[list(RISK_METRICS)] - shuffled_scores[list(RISK_METRICS)]).mean()
    if max(relative_hd_gain, risk_gains.max()) < _MIN_LEAK_EFFECT_SIZE:
        return False
    return has_significant_leakage(scores, entry.selector.blind_scores, shuffled_scores)


def predict_endpoints(selector: AttackSelector) -> Floats:
    """Return the targets' ``(target_count, 2, 2)`` starts and ends, each by its best attack."""
    best_attacks = selector.select_best_attacks()
    start_lines = best_attacks["start_within_200m"].reconstructions.lines
    end_lines = best_attacks["end_within_200m"].reconstructions.lines
    assert start_lines is not None
    assert end_lines is not None
    return pooling.stack_endpoints(start_lines, end_lines)


def _assess_people(
    selector: AttackSelector, person_ids: Array, known_lines: Polylines
) -> PeopleSummary:
    ground_truth = selector.targets.ground_truth
    true_xy = pooling.stack_endpoints(ground_truth.lines, ground_truth.lines)
    known_xy = pooling.stack_endpoints(known_lines, known_lines)
    blind_xy = pooling.find_densest_location(known_xy.reshape(-1, 2))
    predicted_xy = predict_endpoints(selector)
    predictions = {
        "found": predicted_xy,
        "shuffled": predicted_xy[ground_truth.permuted_indices],
        "blind": np.full_like(predicted_xy, np.nan),
    }
    person_indices = compute_person_indices(person_ids)
    outcomes = pd.DataFrame(
        {
            name: pooling.evaluate_top_location_inference(person_indices, true_xy, xy, blind_xy)
            for name, xy in predictions.items()
        }
    )

    # A blank person has one trip and nothing to pool, so many would dilute the fraction found.
    _, first_rows = np.unique(person_indices, return_index=True)
    is_named = person_ids[first_rows] != ""
    named = None
    if is_named.any() and not is_named.all():
        named = _summarize_person_group(outcomes[is_named])
    return {**_summarize_person_group(outcomes), "named": named}


def _summarize_person_group(outcomes: pd.DataFrame) -> PersonGroupSummary:
    beats_blind = is_significantly_greater(outcomes["found"], outcomes["blind"])
    beats_shuffled = is_significantly_greater(outcomes["found"], outcomes["shuffled"])
    figures = _estimate_figures(outcomes[["found", "blind"]])
    return PersonGroupSummary(
        n=len(outcomes),
        n_found=int(outcomes["found"].sum()),
        n_blind=int(outcomes["blind"].sum()),
        leak=beats_blind and beats_shuffled,
        found=figures["found"],
        blind=figures["blind"],
    )


def _estimate_figures(
    proportions: pd.DataFrame, person_indices: Array | None = None
) -> dict[str, RiskFigure]:
    return {
        name: RiskFigure(mean=interval["mean"], low=interval["low"], high=interval["high"])
        for name, interval in summarize_proportions(proportions, person_indices).items()
    }
