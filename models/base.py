"""The base class of the built-in encoders: batching, inference, training and storage."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from trajleak.core.encoders.base import EncoderTrainingData
from trajleak.core.nn.config import LossHistory, TrainingConfig, Weights
from trajleak.core.nn.training import Float16Module, LossFunction, resolve_device, train_network
from trajleak.core.roads.network import Roads
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import pad_rows, take_rows
from trajleak.core.utils.typing import Array, Floats, Ints

#: The maximum size of an inference batch, including padding, by device type.
_MAX_TOKENS_PER_BATCH = {"cpu": 4096, "cuda": 262_144}
#: Matrix kernels are compiled per shape, so sequences are padded to a multiple of this length.
_PADDING_MULTIPLE = 4
_LENGTH_BUCKET_COUNT = 12
_DIM_KEY = "fact_dim"


@dataclass(frozen=True, eq=False)
class SequenceBatch:
    """Tokenised trips, as ragged arrays that share `offsets`. A column has one value per step."""

    columns: tuple[Array, ...]
    offsets: Ints

    @property
    def lengths(self) -> Ints:
        """The number of steps in each sequence."""
        return np.diff(self.offsets)

    def take(self, indices: Ints) -> SequenceBatch:
        """Return the sequences at `indices`."""
        flat_indices, offsets = take_rows(self.offsets, indices)
        return SequenceBatch(tuple(column[flat_indices] for column in self.columns), offsets)


def make_length_bucket_sampler(
    lengths: Ints, batch_size: int
) -> Callable[[np.random.Generator], Ints]:
    """Return a sampler of up to `batch_size` distinct indices of similar length, to cut padding."""
    order = np.argsort(lengths, kind="stable")
    sequence_count = len(order)
    batch_size = min(batch_size, sequence_count)
    window_size = max(batch_size, sequence_count // _LENGTH_BUCKET_COUNT)

    def sample_indices(rng: np.random.Generator) -> Ints:
        centre = rng.integers(sequence_count)
        start = np.clip(centre - window_size // 2, 0, sequence_count - window_size)
        return order[start + rng.choice(window_size, batch_size, replace=False)]

    return sample_indices


class NeuralEncoder(Float16Module, ABC):
    """An encoder network with a self-supervised loss.

    Attributes
    ----------
    base_step_count
        The number of training steps in the `quick` preset.
    learning_rate, muon_learning_rate
        The peak learning rates of AdamW and Muon.
    statistic_names
        The keys that `compute_corpus_statistics` returns. Each becomes a stored buffer.
    """

    display_name: ClassVar[str]
    base_step_count: ClassVar[int]
    learning_rate: ClassVar[float]
    muon_learning_rate: ClassVar[float]
    statistic_names: ClassVar[tuple[str, ...]]

    def __init__(self, roads: Roads, dim: int, statistics: Weights) -> None:
        super().__init__()
        self.roads = roads
        self.dim = dim
        for name in self.statistic_names:
            self.register_buffer(name, torch.tensor(statistics[name]))

    @staticmethod
    @abstractmethod
    def compute_corpus_statistics(corpus: EncoderTrainingData) -> Weights:
        """Return the statistics that the constructor needs, such as the vocabulary."""

    @abstractmethod
    def tokenize(self, trips: Trips) -> SequenceBatch:
        """Convert `trips` to the network's input sequences."""

    @abstractmethod
    def encode_batch(self, batch: SequenceBatch) -> Tensor:
        """Return ``(n, dim)`` embeddings."""

    @abstractmethod
    def make_loss_function(self, trips: Trips) -> LossFunction:
        """Return the model's training loss on batches sampled from `trips`."""

    def export_weights(self) -> Weights:
        """Return the parameters, the buffers and `dim`, by stored key."""
        return super().export_weights() | {_DIM_KEY: np.array([self.dim])}

    def pad_batch(self, batch: SequenceBatch) -> tuple[Tensor, ...]:
        """Return each column as ``(n, padded_length, ...)``, followed by the valid-step mask."""
        columns = (*batch.columns, np.ones(batch.offsets[-1], dtype=bool))
        padded_length = math.ceil(batch.lengths.max() / _PADDING_MULTIPLE) * _PADDING_MULTIPLE
        return tuple(
            self.to_tensor(pad_rows(column, batch.offsets, min_width=padded_length))
            for column in columns
        )

    @torch.no_grad()
    def embed(self, trips: Trips) -> Floats:
        """Return an ``(n, dim)`` array. Every trip needs at least one point."""
        sequences = self.tokenize(trips)
        remaining_indices = np.argsort(-sequences.lengths, kind="stable")
        embeddings = np.empty((len(trips), self.dim), dtype=np.float32)
        while len(remaining_indices):
            max_length = max(sequences.lengths[remaining_indices[0]], 1)
            batch_size = max(1, _MAX_TOKENS_PER_BATCH[self.device.type] // max_length)
            indices, remaining_indices = np.split(remaining_indices, [batch_size])
            embeddings[indices] = self.encode_batch(sequences.take(indices)).numpy(force=True)
        return embeddings


@dataclass(frozen=True)
class NeuralEncoderFactory:
    """The `EncoderFactory` of one `NeuralEncoder` subclass."""

    encoder_class: type[NeuralEncoder]

    def fit(
        self, corpus: EncoderTrainingData, dim: int, config: TrainingConfig
    ) -> tuple[NeuralEncoder, LossHistory]:
        """Train a network on `corpus`. If ``config.step_multiplier`` is 0, return it untrained."""
        torch.manual_seed(config.seed)
        statistics = self.encoder_class.compute_corpus_statistics(corpus)
        network = self.encoder_class(corpus.roads, dim, statistics)
        if config.step_multiplier == 0:
            return network.eval(), LossHistory(steps=[], losses=[])
        history = train_network(
            network,
            network.make_loss_function(corpus.training),
            config,
            step_count=config.scale_step_count(network.base_step_count),
            learning_rate=network.learning_rate,
            muon_learning_rate=network.muon_learning_rate,
            description=f"Training {network.display_name}, d = {dim}",
            validation_loss_function=network.make_loss_function(corpus.validation),
        )
        return network, history

    def load(self, roads: Roads, weights: Weights, device: str = "cpu") -> NeuralEncoder:
        """Restore a network from the output of `NeuralEncoder.export_weights`, on `device`."""
        statistics = {
            name: weights[self.encoder_class.stored_names.get(name, name)]
            for name in self.encoder_class.statistic_names
        }
        network = self.encoder_class(roads, int(weights[_DIM_KEY][0]), statistics)
        network.load_weights(weights)
        return network.to(resolve_device(device))
