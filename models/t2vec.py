"""t2vec (Li et al., 2018): a denoising sequence autoencoder over grid cells."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from trajleak.core.encoders.base import EncoderTrainingData
from trajleak.core.geometry.grid import CELL_SIZE_M, GridVocabulary
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.config import Weights
from trajleak.core.nn.sampled_softmax import SampledSoftmaxHead, compute_fourier_features
from trajleak.core.nn.training import LossFunction
from trajleak.core.roads.network import Roads
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import offsets_to_row_indices
from trajleak.models.base import NeuralEncoder, SequenceBatch, make_length_bucket_sampler

_BATCH_SIZE = 64
_CELL_EMBEDDING_DIM = 64
#: Each trip draws one rate at which its points are dropped, and one at which they are displaced.
_DROP_RATES = (0, 0.2, 0.4, 0.5, 0.6)
_DISPLACEMENT_RATES = (0, 0.2, 0.4, 0.6)
_DISPLACEMENT_M = 50.0
#: The target distribution covers this many cells, and its logits fall by this much per cell width.
_NEIGHBOUR_COUNT = 10
_NEIGHBOUR_LOGIT_DECAY = 0.8
#: With full teacher forcing, the decoder learns the road network and ignores the embedding.
_DECODER_INPUT_DROPOUT = 0.9
#: A sample of a batch's steps estimates the same loss at a fraction of the cost.
_MAX_SCORED_STEPS = 1024


class T2vec(NeuralEncoder):
    """The embedding concatenates the final states of a forward and a backward GRU."""

    display_name = "t2vec"
    base_step_count = 700
    learning_rate = 0.006
    muon_learning_rate = 0.006
    statistic_names = ("cell_coordinates",)
    stored_names: ClassVar = {
        "cell_coordinates": "fact_squares",
        "cell_embedding": "inputs",
        "forward_gru": "onward",
        "backward_gru": "backward",
        "output_projection": "narrow",
        "cell_head": "outputs",
    }

    def __init__(self, roads: Roads, dim: int, statistics: Weights) -> None:
        super().__init__(roads, dim, statistics)
        self.vocabulary = GridVocabulary(statistics["cell_coordinates"])
        cell_features = compute_fourier_features(self.vocabulary.centre_xy, _CELL_EMBEDDING_DIM)
        self.cell_embedding = nn.Embedding.from_pretrained(cell_features.clone(), freeze=False)
        self.forward_gru = nn.GRU(_CELL_EMBEDDING_DIM, dim // 2, batch_first=True)
        self.backward_gru = nn.GRU(_CELL_EMBEDDING_DIM, dim // 2, batch_first=True)
        self.decoder = nn.GRU(_CELL_EMBEDDING_DIM + dim, dim, batch_first=True)
        self.output_projection = nn.Linear(dim, _CELL_EMBEDDING_DIM)
        self.cell_head = SampledSoftmaxHead(0.3 * cell_features)

    @staticmethod
    def compute_corpus_statistics(corpus: EncoderTrainingData) -> Weights:
        """Return the vocabulary of frequently visited cells."""
        vocabulary = GridVocabulary.from_polylines(corpus.training.lines)
        return {"cell_coordinates": vocabulary.cell_coordinates}

    def tokenize(self, trips: Trips) -> SequenceBatch:
        """Convert `trips` to cell tokens."""
        tokens, offsets = self.vocabulary.tokenize(trips.lines)
        return SequenceBatch((tokens,), offsets)

    def encode_batch(self, batch: SequenceBatch) -> Tensor:
        """Run one GRU in each direction, and concatenate their last valid states."""
        tokens, valid_mask = self.pad_batch(batch)
        last_steps = valid_mask.sum(dim=1) - 1
        rows = torch.arange(tokens.shape[0], device=tokens.device)
        steps = torch.arange(tokens.shape[1], device=tokens.device)
        # This keeps the padding at the end, and is much faster than packed sequences.
        reversed_tokens = tokens.gather(1, (last_steps[:, None] - steps).clamp(min=0))
        forward_states, _ = self.forward_gru(self.cell_embedding(tokens))
        backward_states, _ = self.backward_gru(self.cell_embedding(reversed_tokens))
        return torch.cat([forward_states[rows, last_steps], backward_states[rows, last_steps]], 1)

    def _decode_states(
        self, embeddings: Tensor, tokens: Tensor, rng: np.random.Generator
    ) -> Tensor:
        """Return ``(n, length, dim)`` decoder states, with partial teacher forcing by `tokens`."""
        is_dropped = rng.random(tokens.shape) <= _DECODER_INPUT_DROPOUT
        is_dropped[:, 0] = True
        previous_cells = self.cell_embedding(tokens.roll(1, dims=1))
        previous_cells = previous_cells.masked_fill(self.to_tensor(is_dropped)[..., None], 0.0)
        repeated_embeddings = embeddings[:, None].expand(-1, tokens.shape[1], -1)
        inputs = torch.cat([previous_cells, repeated_embeddings], dim=2)
        return self.decoder(inputs, embeddings[None])[0]

    def make_loss_function(self, trips: Trips) -> LossFunction:
        """Return the KL divergence from a distance-weighted distribution around each true cell."""
        sequences = self.tokenize(trips)
        sample_indices = make_length_bucket_sampler(sequences.lengths, _BATCH_SIZE)
        ranks = range(1, min(_NEIGHBOUR_COUNT, len(self.vocabulary)) + 1)
        distances_m, neighbours = self.vocabulary.tree.query(self.vocabulary.centre_xy, ranks)
        neighbour_logits = -_NEIGHBOUR_LOGIT_DECAY * distances_m / CELL_SIZE_M

        def compute_loss(rng: np.random.Generator) -> Tensor:
            indices = sample_indices(rng)
            augmented_trips = _augment_trips(trips.take(indices), rng)
            embeddings = self.encode_batch(self.tokenize(augmented_trips))
            tokens, valid_mask = self.pad_batch(sequences.take(indices))
            states = self._decode_states(embeddings, tokens, rng).flatten(0, 1).float()
            scored_steps = rng.permutation(np.flatnonzero(valid_mask.cpu()))[:_MAX_SCORED_STEPS]
            labels = tokens.flatten().numpy(force=True)[scored_steps]
            features = self.output_projection(states[self.to_tensor(scored_steps)])
            label_weights = self.to_tensor(neighbour_logits[labels]).softmax(dim=1)
            cross_entropy = self.cell_head.compute_soft_label_loss(
                features, self.to_tensor(neighbours[labels]), label_weights
            )
            entropy = -torch.xlogy(label_weights, label_weights).sum(dim=1).mean()
            return cross_entropy - entropy

        return compute_loss


def _augment_trips(trips: Trips, rng: np.random.Generator) -> Trips:
    """Displace random points by 50 m and drop random interior points, at per-trip rates."""
    offsets = trips.lines.offsets
    point_count = len(trips.times_s)
    trip_indices = offsets_to_row_indices(offsets)
    is_displaced = (
        rng.random(point_count) < rng.choice(_DISPLACEMENT_RATES, len(trips))[trip_indices]
    )
    angles = rng.uniform(0, 2 * np.pi, point_count)
    displacements = _DISPLACEMENT_M * np.column_stack([np.cos(angles), np.sin(angles)])
    displacements[~is_displaced] = 0
    is_kept = rng.random(point_count) >= rng.choice(_DROP_RATES, len(trips))[trip_indices]
    is_kept[offsets[:-1]] = True
    is_kept[offsets[1:] - 1] = True
    lines = Polylines(trips.lines.xy + displacements, offsets)
    return Trips(trips.ids, lines, trips.times_s).filter_points(is_kept)
