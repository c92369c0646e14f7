"""Compare attacks on validation trips, and score only the best ones on the targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from trajleak.core.attacks.base import Attack, AuxiliaryDataset
from trajleak.core.evaluation.metrics import RISK_METRICS
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.scoring import GroundTruth, score, take_reconstructions
from trajleak.core.roads.network import Roads
from trajleak.core.utils.typing import Floats

#: The number of validation trips on which studies, audits and frontiers compare attacks.
SELECTION_SAMPLE_SIZE = 300


class EvaluationSet(NamedTuple):
    """Trips, and the ``(trip_count, dim)`` embeddings of them that an attack is given."""

    ground_truth: GroundTruth
    embeddings: Floats

    @staticmethod
    def from_pairs(roads: Roads, pairs: AuxiliaryDataset) -> EvaluationSet:
        """Use every trip of `pairs`."""
        return EvaluationSet(GroundTruth(roads, pairs.trips.lines, pairs.routes), pairs.vectors)

    @staticmethod
    def for_selection(roads: Roads, validation: AuxiliaryDataset) -> EvaluationSet:
        """Use the first `SELECTION_SAMPLE_SIZE` trips of `validation`, whose order is random."""
        return EvaluationSet.from_pairs(roads, validation.take_first(SELECTION_SAMPLE_SIZE))

    def score_attack(self, attack: Attack) -> pd.DataFrame:
        """Return a row of scores for each trip. A failure is 0 in `RISK_METRICS`, otherwise NaN."""
        scores = score(self.ground_truth, attack.reconstruct(self.embeddings))
        return scores.fillna(dict.fromkeys(RISK_METRICS, 0.0))


@dataclass(frozen=True, eq=False)
class EvaluatedAttack:
    """A fitted attack on the data of `selector`. Each result is computed on first access."""

    name: str
    attack: Attack
    selector: AttackSelector

    @cached_property
    def validation_scores(self) -> pd.DataFrame:
        """The scores on the validation trips."""
        return self.selector.validation.score_attack(self.attack)

    @cached_property
    def reconstructions(self) -> Reconstructions:
        """The reconstructions of the targets."""
        return self.attack.reconstruct(self.selector.targets.embeddings)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The scores on the targets."""
        ground_truth = self.selector.targets.ground_truth
        return score(ground_truth, self.reconstructions, self.selector.blind_scores)

    @cached_property
    def shuffled_scores(self) -> pd.DataFrame:
        """The scores on the targets when each is given another target's embedding."""
        ground_truth = self.selector.targets.ground_truth
        shuffled = take_reconstructions(self.reconstructions, ground_truth.permuted_indices)
        return score(ground_truth, shuffled, self.selector.blind_scores)


@dataclass(frozen=True, eq=False)
class AttackSelector:
    """The attacks available to one attacker.

    Attributes
    ----------
    blind_scores
        The `blind` baseline's scores on the targets.
    attacks
        In order of preference: a tie goes to the earlier attack.
    """

    validation: EvaluationSet
    targets: EvaluationSet
    blind_scores: pd.DataFrame
    attacks: list[EvaluatedAttack] = field(default_factory=list)

    @staticmethod
    def from_datasets(
        roads: Roads,
        validation: AuxiliaryDataset,
        targets: AuxiliaryDataset,
        blind_scores: pd.DataFrame,
    ) -> AttackSelector:
        """Return a selector with no attacks."""
        return AttackSelector(
            validation=EvaluationSet.for_selection(roads, validation),
            targets=EvaluationSet.from_pairs(roads, targets),
            blind_scores=blind_scores,
        )

    def with_attacks(self, attacks: Mapping[str, Attack]) -> AttackSelector:
        """Return a copy that also has `attacks`, which must draw lines. Cached results are kept."""
        selector = replace(self, attacks=list(self.attacks))
        for name, attack in attacks.items():
            selector.attacks.append(EvaluatedAttack(name, attack, selector))
        return selector

    def select_best_attacks(self) -> dict[str, EvaluatedAttack]:
        """Return, for each of `RISK_METRICS`, the attack with the highest validation mean."""
        return {
            metric: max(self.attacks, key=lambda entry: entry.validation_scores[metric].mean())
            for metric in RISK_METRICS
        }

    def select_closest_attack(self) -> EvaluatedAttack:
        """Return the attack with the lowest mean Hausdorff distance on the validation trips."""
        return min(self.attacks, key=lambda entry: entry.validation_scores["hd_m"].mean())

    def get_best_scores(self) -> pd.DataFrame:
        """Return a column for each of `RISK_METRICS`: its best attack's scores on the targets."""
        best_attacks = self.select_best_attacks()
        return pd.DataFrame({name: entry.scores[name] for name, entry in best_attacks.items()})
