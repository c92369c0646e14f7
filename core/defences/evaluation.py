"""Measure a frontier: the risk and the utility that remain under each defence setting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trajleak.core.attacks.assessment import assess_risk, summarize_risk_scores
from trajleak.core.attacks.base import Attack, AuxiliaryDataset
from trajleak.core.attacks.selection import SELECTION_SAMPLE_SIZE, AttackSelector, EvaluationSet
from trajleak.core.attacks.suite import Attacker, fit_suite
from trajleak.core.defences.embedding_transforms import EmbeddingDefence
from trajleak.core.defences.registry import DEFAULT_CLIP_NORM, DefenceSetting
from trajleak.core.defences.retraining import adapt_attacker
from trajleak.core.defences.simulation import SimulatedRelease, simulate_release
from trajleak.core.defences.utility import compute_length_errors_m, compute_neighbour_recall
from trajleak.core.evaluation.metrics import ENDPOINT_METRICS
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.risk import RiskFigures, find_highest_bound, get_trip_figures
from trajleak.core.evaluation.statistics import compute_conservative_ci, estimate, flatten_intervals
from trajleak.core.io import schema
from trajleak.core.nn.config import Weights
from trajleak.core.utils.progress import ProgressCallback, add_progress_prefix, ignore_progress
from trajleak.core.utils.typing import Array, Floats

#: A row of a frontier. ``docs/defences.md`` lists the columns.
type FrontierRow = dict[str, str | float | None]

#: The validation trips behind ``validation_ends_high``.
VALIDATION_BOUND_SAMPLE_SIZE = 900
#: The non-adaptive attacker's probabilities are diffuse, which makes its search slow.
_NON_ADAPTIVE_TARGET_COUNT = 400


class DefenceResult(NamedTuple):
    """A row of a frontier, and the two attackers behind it."""

    setting: DefenceSetting
    frontier_row: FrontierRow
    adaptive: AttackSelector
    non_adaptive: AttackSelector


@dataclass(frozen=True, eq=False)
class _NonAdaptiveAttack:
    """An `attack` fitted on undefended embeddings, applied to the output of `defence`."""

    attack: Attack
    defence: EmbeddingDefence

    def reconstruct(
        self, vectors: Floats, progress: ProgressCallback = ignore_progress, /
    ) -> Reconstructions:
        return self.attack.reconstruct(self.defence.inverse_transform(vectors), progress)

    def export_weights(self) -> Weights:
        return self.attack.export_weights()


@dataclass(frozen=True, eq=False)
class DefenceEvaluator:
    """The frontier loop of audits and studies.

    Attributes
    ----------
    attacker
        The strongest attacker on undefended embeddings. It must have `route_search`.
    baseline
        The attacks on undefended embeddings. They give the row for no defence, and the best of
        them also compete under every defence, so that none is scored against a weaker attacker.
    targets, person_ids
        The targets of `baseline` and, if known, each one's person.
    """

    attacker: Attacker
    baseline: AttackSelector
    targets: AuxiliaryDataset
    person_ids: Array | None = None
    clip_norm: float = DEFAULT_CLIP_NORM

    def evaluate_settings(self, settings: Sequence[DefenceSetting]) -> Iterator[DefenceResult]:
        """Yield the result of each of `settings` as soon as it is measured."""
        for number, setting in enumerate(settings, start=1):
            prefix = f"Defence {number}/{len(settings)} "
            progress = add_progress_prefix(self.attacker.config.progress, prefix)
            yield self._evaluate_setting(setting, progress)

    def _evaluate_setting(
        self, setting: DefenceSetting, progress: ProgressCallback
    ) -> DefenceResult:
        knowledge = self.attacker.knowledge
        if setting == DefenceSetting():
            release = SimulatedRelease(knowledge, self.targets, EmbeddingDefence())
            return self._build_result(setting, release, self.baseline, self.baseline, step_count=0)

        config = replace(self.attacker.config, progress=progress)
        release = simulate_release(setting, knowledge, self.targets, self.clip_norm, config)
        attacker = adapt_attacker(self.attacker, release, config)
        assert attacker.route_search is not None
        non_adaptive = self._build_non_adaptive_selector(release)
        selector = AttackSelector.from_datasets(
            knowledge.roads,
            release.knowledge.validation,
            release.targets,
            self.baseline.blind_scores,
        )
        adaptive = fit_suite(attacker, selector)
        adaptive = adaptive.with_attacks(
            {entry.name: entry.attack for entry in non_adaptive.attacks}
        )
        return self._build_result(
            setting, release, adaptive, non_adaptive, attacker.route_search.step_count
        )

    def _build_non_adaptive_selector(self, release: SimulatedRelease) -> AttackSelector:
        """Apply the best attacks of `baseline`, unchanged, to the first defended targets.

        `route-search` runs offline here: its queries would cost four times as much, and the
        adaptive attacker already makes them, starting from the same network.
        """
        variants = self.attacker.route_search
        assert variants is not None
        targets = release.targets.take_first(_NON_ADAPTIVE_TARGET_COUNT)
        selector = AttackSelector.from_datasets(
            release.knowledge.roads,
            release.knowledge.validation,
            targets,
            self.baseline.blind_scores[: len(targets)],
        )
        for entry in dict.fromkeys(self.baseline.select_best_attacks().values()):
            name = entry.name
            attack = entry.attack
            if attack is variants.online:
                name = "route-search-offline"
                attack = variants.offline
            selector = selector.with_attacks({name: _NonAdaptiveAttack(attack, release.defence)})
        return selector

    def _build_result(
        self,
        setting: DefenceSetting,
        release: SimulatedRelease,
        adaptive: AttackSelector,
        non_adaptive: AttackSelector,
        step_count: int,
    ) -> DefenceResult:
        risk = assess_risk(adaptive, self.person_ids, self.attacker.recorded_lines)
        risk_figure, risk_upper_bound = find_highest_bound(risk)
        non_adaptive_scores = non_adaptive.get_best_scores()[:_NON_ADAPTIVE_TARGET_COUNT]
        row: FrontierRow = {
            **schema.SETTING_SCHEMA.dump_record(setting),
            "clip": release.clip_norm,
            "epsilon": release.epsilon,
            "n": len(self.targets),
            "steps": step_count,
            "unaware_n": len(non_adaptive_scores),
            **_flatten_figures(risk),
            **_flatten_figures(self._summarize_scores(non_adaptive_scores), "unaware_"),
            **_flatten_figures(self._summarize_scores(self.baseline.blind_scores), "blind_"),
            "validation_ends_high": _compute_validation_bound(adaptive, release),
            **self._compute_utility(release),
            "understated": self.attacker.config.step_multiplier < 1,
            "risk_upper_bound": risk_upper_bound,
            "risk_figure": risk_figure,
            "leak": risk["leak"],
            "attacks": " ".join(dict.fromkeys(entry.name for entry in adaptive.attacks)),
        }
        return DefenceResult(setting, row, adaptive, non_adaptive)

    def _summarize_scores(self, scores: pd.DataFrame) -> RiskFigures:
        """Summarize the scores of the first ``len(scores)`` targets."""
        person_ids = None if self.person_ids is None else self.person_ids[: len(scores)]
        return summarize_risk_scores(scores, person_ids)

    def _compute_utility(self, release: SimulatedRelease) -> dict[str, float]:
        embeddings = release.targets.vectors
        lengths_m = self.targets.trips.lines.lengths_m
        recalls = compute_neighbour_recall(self.targets.vectors, embeddings)
        length_errors_m = compute_length_errors_m(release.knowledge.pairs, embeddings, lengths_m)
        estimates = estimate(pd.DataFrame({"recall": recalls, "length_error_m": length_errors_m}))
        validation_recalls = compute_neighbour_recall(
            self.attacker.knowledge.validation.vectors, release.knowledge.validation.vectors
        )
        validation_recall = float(validation_recalls.mean())
        return flatten_intervals(estimates) | {"validation_recall": validation_recall}


def _flatten_figures(figures: RiskFigures, prefix: str = "") -> dict[str, float]:
    columns = {}
    for metric, figure in get_trip_figures(figures).items():
        columns[f"{prefix}{metric}"] = figure["mean"]
        columns[f"{prefix}{metric}_low"] = figure["low"]
        columns[f"{prefix}{metric}_high"] = figure["high"]
    return columns


def _compute_validation_bound(selector: AttackSelector, release: SimulatedRelease) -> float:
    """Return the upper bound on the fraction of validation starts, or ends, that are found."""
    validation = release.knowledge.validation
    extra_rows = np.arange(len(validation))[SELECTION_SAMPLE_SIZE:VALIDATION_BOUND_SAMPLE_SIZE]
    best_attacks = selector.select_best_attacks()
    upper_bounds = []
    for entry in dict.fromkeys(best_attacks[metric] for metric in ENDPOINT_METRICS):
        scores = entry.validation_scores
        if len(extra_rows) > 0:
            extra = EvaluationSet.from_pairs(release.knowledge.roads, validation.take(extra_rows))
            scores = pd.concat([scores, extra.score_attack(entry.attack)])
        upper_bounds.append(compute_conservative_ci(scores[list(ENDPOINT_METRICS)])["high"].max())
    return float(max(upper_bounds))
