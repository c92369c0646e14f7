"""Encoder protocols, and the oracle through which an attacker queries an encoder."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trajleak.core.errors import InputError, QueryBudgetError
from trajleak.core.nn.config import LossHistory, TrainingConfig, Weights
from trajleak.core.roads.network import Roads
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.ragged import split_index_batches
from trajleak.core.utils.typing import Floats

_EMBED_BATCH_SIZE = 4000


class Encoder(Protocol):
    """Maps trips to embeddings."""

    def embed(self, trips: Trips) -> Floats:
        """Return a ``(trip_count, dim)`` array. A row must not depend on the other trips."""
        ...


class StorableEncoder(Encoder, Protocol):
    """An encoder that a study can store."""

    def export_weights(self) -> Weights:
        """Return the arrays from which `EncoderFactory.load` restores this encoder."""
        ...


@dataclass(frozen=True, eq=False)
class EncoderTrainingData:
    """The data that an encoder is trained on. It contains no target trip."""

    roads: Roads
    training: Trips
    validation: Trips


class EncoderFactory(Protocol):
    """Trains and loads encoders of one architecture, at any embedding dimension."""

    def fit(
        self, corpus: EncoderTrainingData, dim: int, config: TrainingConfig, /
    ) -> tuple[StorableEncoder, LossHistory]:
        """Train an encoder. If ``config.step_multiplier`` is 0, return it untrained."""
        ...

    def load(self, roads: Roads, weights: Weights, device: str = "cpu", /) -> StorableEncoder:
        """Restore an encoder from `weights` on `device`: ``auto``, ``cpu`` or ``cuda``."""
        ...


def embed_all(
    encoder: Encoder, trips: Trips, progress: ProgressCallback = ignore_progress
) -> Floats:
    """Embed `trips` in batches to bound memory, reporting `progress` for three batches or more."""
    batches = split_index_batches(len(trips), _EMBED_BATCH_SIZE)
    tracked_batches = progress(batches, "Embedding trips") if len(batches) > 2 else batches
    return np.concatenate([encoder.embed(trips.take(indices)) for indices in tracked_batches])


class EncoderOracle:
    """Black-box access to `encoder`, limited to `budget` queries. Each trip is one query."""

    def __init__(self, encoder: Encoder, budget: int | None = None) -> None:
        self._embed = encoder.embed
        self._budget = budget
        self._query_count = 0

    @property
    def is_unlimited(self) -> bool:
        """Whether there is no query budget."""
        return self._budget is None

    @property
    def query_count(self) -> int:
        """The number of trips embedded so far."""
        return self._query_count

    def embed(self, trips: Trips) -> Floats:
        """Return ``(trip_count, dim)`` float32 embeddings.

        Raises
        ------
        QueryBudgetError
            If `trips` would exceed the budget. No query is then counted.
        """
        if self._budget is not None and self._query_count + len(trips) > self._budget:
            raise QueryBudgetError(
                f"This attacker may make {self._budget} queries and has made {self._query_count}, "
                f"so {len(trips)} more would exceed the query budget."
            )
        self._query_count += len(trips)
        embeddings = np.asarray(self._embed(trips), dtype=np.float32)
        return validate_embeddings(embeddings, len(trips), "The encoder")


def validate_embeddings(embeddings: Floats, trip_count: int, source: str) -> Floats:
    """Return `embeddings` if they are finite and have shape ``(trip_count, dim)``.

    Otherwise raise an `InputError` that names `source`, the encoder that returned them.
    """
    if embeddings.ndim != 2 or len(embeddings) != trip_count:
        raise InputError(
            f"{source} returned shape {embeddings.shape}; expected ({trip_count}, dim), "
            "one row of finite numbers for each trip."
        )
    invalid_indices = np.flatnonzero(~np.isfinite(embeddings).all(axis=1))
    if len(invalid_indices):
        raise InputError(
            f"{source} returned NaN or infinite values in {len(invalid_indices)} of {trip_count} "
            f"rows (first at row {invalid_indices[0]})."
        )
    return embeddings
