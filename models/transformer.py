"""A Transformer over cell tokens, without coordinates, trained only by masked prediction."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trajleak.core.encoders.base import EncoderTrainingData
from trajleak.core.geometry.grid import GridVocabulary
from trajleak.core.nn.config import Weights
from trajleak.core.nn.sampled_softmax import SampledSoftmaxHead
from trajleak.core.nn.training import LossFunction
from trajleak.core.roads.network import Roads
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import subsample_rows
from trajleak.models.base import NeuralEncoder, SequenceBatch, make_length_bucket_sampler
from trajleak.models.layers.attention import SelfAttention

_MAX_TOKENS = 256
_BATCH_SIZE = 64
_MASKED_FRACTION = 0.15
_NEGATIVE_COUNT = 1000


class Transformer(NeuralEncoder):
    """The embedding is the mean of the last layer's outputs."""

    display_name = "Transformer"
    base_step_count = 1000
    learning_rate = 0.02
    muon_learning_rate = 0.004
    statistic_names = ("cell_coordinates",)
    stored_names: ClassVar = {
        "cell_coordinates": "fact_squares",
        "token_head": "tokens",
        "output_projection": "head",
    }

    def __init__(self, roads: Roads, dim: int, statistics: Weights) -> None:
        super().__init__(roads, dim, statistics)
        self.vocabulary = GridVocabulary(statistics["cell_coordinates"])
        self._mask_token = len(self.vocabulary)
        # The input embedding is tied to the weight of this head.
        self.token_head = SampledSoftmaxHead(0.3 * torch.randn(len(self.vocabulary) + 1, dim))
        self.attention = SelfAttention(dim)
        self.output_projection = nn.Linear(dim, dim)

    @staticmethod
    def compute_corpus_statistics(corpus: EncoderTrainingData) -> Weights:
        """Return the vocabulary of frequently visited cells."""
        vocabulary = GridVocabulary.from_polylines(corpus.training.lines)
        return {"cell_coordinates": vocabulary.cell_coordinates}

    def tokenize(self, trips: Trips) -> SequenceBatch:
        """Convert `trips` to cell tokens, subsampled evenly to at most 256 per trip."""
        tokens, offsets = self.vocabulary.tokenize(trips.lines)
        indices, offsets = subsample_rows(offsets, _MAX_TOKENS)
        return SequenceBatch((tokens[indices],), offsets)

    def _compute_hidden_states(self, tokens: Tensor, valid_mask: Tensor) -> Tensor:
        return self.attention(functional.embedding(tokens, self.token_head.weight), valid_mask)

    def encode_batch(self, batch: SequenceBatch) -> Tensor:
        """Average the hidden states over the valid tokens."""
        tokens, valid_mask = self.pad_batch(batch)
        states = self._compute_hidden_states(tokens, valid_mask)
        states = states.where(valid_mask[..., None], 0.0)
        return states.sum(dim=1) / valid_mask.sum(dim=1, keepdim=True)

    def make_loss_function(self, trips: Trips) -> LossFunction:
        """Predict 15% of the tokens, of which 80% are masked, 10% replaced and 10% unchanged."""
        sequences = self.tokenize(trips)
        sample_indices = make_length_bucket_sampler(sequences.lengths, _BATCH_SIZE)

        def compute_loss(rng: np.random.Generator) -> Tensor:
            tokens, valid_mask = self.pad_batch(sequences.take(sample_indices(rng)))
            # A draw of at most 1 selects its token, and is then uniform on [0, 1].
            draws = self.to_tensor(rng.random(tokens.shape)) / _MASKED_FRACTION
            random_tokens = self.to_tensor(rng.integers(len(self.vocabulary), size=tokens.shape))
            inputs = torch.where(draws < 0.9, random_tokens, tokens)
            inputs = torch.where(draws < 0.8, self._mask_token, inputs)
            # The threshold rises above 1 only if the batch would have no selected token.
            threshold = draws[valid_mask].min().clamp(min=1)
            is_selected = valid_mask & (draws <= threshold)
            states = self._compute_hidden_states(inputs, valid_mask)[is_selected]
            features = self.output_projection(states) / 4
            labels = tokens[is_selected]
            return self.token_head.compute_sampled_loss(features, labels, _NEGATIVE_COUNT)

        return compute_loss
