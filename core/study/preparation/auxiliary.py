"""Build each attacker's knowledge from a study's auxiliary trips alone."""

from functools import cached_property

import numpy as np

from trajleak.core.attacks.augmentation import augment_with_simulated_trips
from trajleak.core.attacks.base import AttackerKnowledge, AuxiliaryDataset
from trajleak.core.attacks.datasets import make_recorded_dataset, make_validation_dataset
from trajleak.core.encoders.base import Encoder, EncoderOracle, embed_all
from trajleak.core.study.keys import AttackKey
from trajleak.core.study.study import Study
from trajleak.core.utils.progress import ProgressCallback, ignore_progress


class KnowledgeBuilder:
    """Embeds a study's auxiliary trips with `encoder`, within each attacker's query budget."""

    def __init__(
        self, study: Study, encoder: Encoder, progress: ProgressCallback = ignore_progress
    ) -> None:
        # No reference to `study` is kept, so the targets are unreachable.
        self._roads = study.roads
        self._training = study.training
        self._validation = study.validation
        self._auxiliary_trip_count = study.preset.auxiliary_trip_count
        self._seed = study.settings["seed"]
        self._encoder = encoder
        self._progress = progress

    def build_knowledge(self, attack_key: AttackKey) -> AttackerKnowledge:
        """Return the knowledge of `attack_key`. A limited budget is spent on recorded trips."""
        if attack_key.queries is None:
            return self._unlimited_knowledge
        rng = np.random.default_rng([self._seed, attack_key.draw])
        rows = rng.permutation(len(self._training.trips))[: attack_key.queries]
        trips = self._training.trips.take(rows)
        oracle = EncoderOracle(self._encoder, attack_key.queries)
        embeddings = embed_all(oracle, trips, self._progress)
        pairs = make_recorded_dataset(trips, self._training.routes.take(rows), embeddings)
        return AttackerKnowledge(self._roads, pairs, pairs.take_first(0), oracle)

    @cached_property
    def validation(self) -> AuxiliaryDataset:
        """The validation trips that have a route."""
        trips, routes = self._validation
        embeddings = embed_all(EncoderOracle(self._encoder), trips, self._progress)
        return make_validation_dataset(trips, routes, embeddings)

    @cached_property
    def _unlimited_knowledge(self) -> AttackerKnowledge:
        trips, routes = self._training
        oracle = EncoderOracle(self._encoder)
        pairs = make_recorded_dataset(trips, routes, embed_all(oracle, trips, self._progress))
        knowledge = AttackerKnowledge(self._roads, pairs, self.validation, oracle)
        return augment_with_simulated_trips(
            knowledge, self._auxiliary_trip_count, self._seed, self._progress
        )
