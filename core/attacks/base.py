"""The attack interface. None of its inputs can hold a target trip."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trajleak.core.encoders.base import EncoderOracle
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.plugin_sources import PluginSource
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Bools, Floats, Ints

_MIN_REAL_FRACTION = 0.25


@dataclass(frozen=True, eq=False)
class AuxiliaryDataset:
    """An attacker's `n` (trip, embedding) pairs.

    Attributes
    ----------
    routes
        The map-matched route of each trip. None is empty.
    vectors
        ``(n, dim)`` embeddings.
    real
        ``(n,)`` mask that is True for recorded trips and False for simulated ones.
    """

    trips: Trips
    routes: Routes
    vectors: Floats
    real: Bools

    def __len__(self) -> int:
        return len(self.trips)

    def take(self, indices: Ints) -> AuxiliaryDataset:
        """Return the pairs at `indices`."""
        return AuxiliaryDataset(
            trips=self.trips.take(indices),
            routes=self.routes.take(indices),
            vectors=self.vectors[indices],
            real=self.real[indices],
        )

    def take_first(self, max_count: int) -> AuxiliaryDataset:
        """Return the first `max_count` pairs, or all if there are fewer."""
        return self.take(np.arange(min(max_count, len(self))))


@dataclass(frozen=True, eq=False)
class AttackerKnowledge:
    """Everything that a threat model grants an attacker.

    Attributes
    ----------
    pairs
        The training set.
    validation
        Held-out pairs for tuning and calibration. It may be empty.
    encoder
        An oracle with the attacker's remaining query budget, or None without encoder access.
    """

    roads: Roads
    pairs: AuxiliaryDataset
    validation: AuxiliaryDataset
    encoder: EncoderOracle | None = None


class Attack(Protocol):
    """Maps embeddings to reconstructions."""

    def reconstruct(
        self, embeddings: Floats, progress: ProgressCallback = ignore_progress, /
    ) -> Reconstructions:
        """Reconstruct a trip from each row of ``(n, dim)`` `embeddings`.

        Only slow attacks report `progress`.
        """
        ...

    def export_weights(self) -> Weights:
        """Return the arrays from which `AttackSpec.load` restores this attack."""
        ...


@dataclass(frozen=True)
class AttackSpec:
    """The constructors and the query budget of one attack method.

    Attributes
    ----------
    fit
        Fits the attack. It may query ``knowledge.encoder``.
    load
        Restores the attack from its weights, with an oracle that it may query. If None, nothing is
        stored and the attack is refitted on each use.
    query_budget
        The attacker's maximum number of queries, or None if unlimited.
    plugin_source
        The source of a plugin attack, or None for a built-in one.
    """

    fit: Callable[[AttackerKnowledge, TrainingConfig], Attack]
    load: Callable[[Roads, Weights, EncoderOracle | None], Attack] | None = None
    query_budget: int | None = None
    plugin_source: PluginSource | None = None


def sample_batch_indices(is_real: Bools, batch_size: int, rng: np.random.Generator) -> Ints:
    """Sample row indices with replacement, oversampling real trips to 25% if they are rarer."""
    indices = rng.integers(len(is_real), size=batch_size)
    real_fraction = is_real.mean()
    if 0 < real_fraction < _MIN_REAL_FRACTION:
        extra_count = round(batch_size * (_MIN_REAL_FRACTION - real_fraction) / (1 - real_fraction))
        indices[:extra_count] = rng.choice(np.flatnonzero(is_real), extra_count)
    return indices
