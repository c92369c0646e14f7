"""Simulate a defended release: the embeddings and the encoder that an attacker then has.

This is the only part of a frontier that depends on the kind of defence.
"""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from trajleak.core.attacks.base import AttackerKnowledge, AuxiliaryDataset
from trajleak.core.defences.embedding_transforms import EmbeddingDefence, GaussianNoise, fit_defence
from trajleak.core.defences.gaussian import compute_epsilon
from trajleak.core.defences.on_trips import TRIP_DEFENCES
from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.encoders.base import Encoder, EncoderOracle, embed_all
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.typing import Floats


@dataclass(frozen=True, eq=False)
class SimulatedRelease:
    """An attacker's knowledge and the targets, with defended embeddings and the true trips.

    Attributes
    ----------
    defence
        The fitted transform of embeddings. For a defence on trips, it is the identity.
    is_randomized
        Whether `defence` draws noise, so that applying it again gives new training examples.
    clip_norm, epsilon
        The clip norm and the guarantee of noise, or None.
    """

    knowledge: AttackerKnowledge
    targets: AuxiliaryDataset
    defence: EmbeddingDefence
    is_randomized: bool = False
    clip_norm: float | None = None
    epsilon: float | None = None


@dataclass(frozen=True, eq=False)
class _TripDefenceEncoder:
    """Applies the defence on trips of `setting`, and then `encoder`."""

    encoder: Encoder
    setting: DefenceSetting
    rng: np.random.Generator

    def defend_trips(self, trips: Trips) -> Trips:
        return TRIP_DEFENCES[self.setting.defence](trips, self.setting.strength, self.rng)

    def embed(self, trips: Trips) -> Floats:
        return self.encoder.embed(self.defend_trips(trips))


@dataclass(frozen=True, eq=False)
class _EmbeddingDefenceEncoder:
    """Applies `encoder`, and then `defence`."""

    encoder: Encoder
    defence: EmbeddingDefence
    rng: np.random.Generator

    def embed(self, trips: Trips) -> Floats:
        return self.defence.transform(self.encoder.embed(trips), self.rng.bytes)


def simulate_release(
    setting: DefenceSetting,
    knowledge: AttackerKnowledge,
    targets: AuxiliaryDataset,
    clip_norm: float,
    config: TrainingConfig,
) -> SimulatedRelease:
    """Apply `setting` to the attacker's pairs, the validation trips, the targets and the encoder.

    The defence is fitted on the attacker's pairs, and its noise is seeded by `config.seed`. A
    defence on trips needs `knowledge.encoder`.
    """
    rng = np.random.default_rng([config.seed, zlib.crc32(setting.defence.encode())])
    defence = fit_defence(setting, knowledge.pairs.vectors, clip_norm)
    datasets = [knowledge.pairs, knowledge.validation, targets]
    encoder: Encoder | None = None
    if setting.applies_to_embeddings:
        embeddings = [defence.transform(dataset.vectors, rng.bytes) for dataset in datasets]
        if knowledge.encoder is not None:
            encoder = _EmbeddingDefenceEncoder(knowledge.encoder, _remove_noise(defence), rng)
    else:
        assert knowledge.encoder is not None
        encoder = _TripDefenceEncoder(knowledge.encoder, setting, rng)
        embeddings = [embed_all(encoder, dataset.trips, config.progress) for dataset in datasets]

    pairs, validation, defended_targets = (
        replace(dataset, vectors=vectors)
        for dataset, vectors in zip(datasets, embeddings, strict=True)
    )
    oracle = None if encoder is None else EncoderOracle(encoder)
    defended_knowledge = AttackerKnowledge(knowledge.roads, pairs, validation, oracle)
    release = SimulatedRelease(defended_knowledge, defended_targets, defence)
    if isinstance(defence, GaussianNoise):
        epsilon = compute_epsilon(defence.multiplier)
        return replace(release, is_randomized=True, clip_norm=clip_norm, epsilon=epsilon)
    return release


def _remove_noise(defence: EmbeddingDefence) -> EmbeddingDefence:
    """Return the deterministic part of `defence`: an attacker adds no noise to its own queries."""
    if isinstance(defence, GaussianNoise):
        return replace(defence, multiplier=0.0)
    return defence
