"""NeuTraj (Yao et al., 2019): a GRU with spatial memory, trained to match Fréchet distances."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from trajleak.core.encoders.base import EncoderTrainingData
from trajleak.core.geometry.distances import compute_distance_matrix
from trajleak.core.geometry.grid import GridVocabulary, compute_cell_coordinates, encode_cell_ids
from trajleak.core.nn.config import Weights
from trajleak.core.nn.training import LossFunction
from trajleak.core.roads.network import Roads
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import filter_offsets, mark_run_starts
from trajleak.core.utils.typing import Floats, Ints
from trajleak.models.base import NeuralEncoder, SequenceBatch

#: The seed trips, whose pairwise distances supervise training.
_SEED_FRACTION = 0.2
_MIN_SEED_COUNT = 1000
_MAX_SEED_COUNT = 4000
#: Similarity is ``exp(-distance / scale)``, with the scale in coordinate standard deviations.
_SIMILARITY_SCALE = 0.4
_ANCHOR_COUNT = 10
_SAMPLES_PER_ANCHOR = 10
#: Offsets of the 5 x 5 memory cells that a step attends to.
_WINDOW_OFFSETS = np.stack(np.meshgrid(np.arange(-2, 3), np.arange(-2, 3)), axis=-1).reshape(-1, 2)
_WINDOW_CENTRE_INDEX = len(_WINDOW_OFFSETS) // 2


class NeuTraj(NeuralEncoder):
    """The embedding is the last hidden state."""

    display_name = "NeuTraj"
    base_step_count = 300
    learning_rate = 0.01
    muon_learning_rate = 0.006
    statistic_names = ("cell_coordinates", "mean_xy", "coordinate_std_m")
    stored_names: ClassVar = {
        "cell_coordinates": "fact_squares",
        "mean_xy": "fact_centre",
        "coordinate_std_m": "fact_spread_m",
        "input_projection": "from_input",
        "hidden_projection": "from_state",
        "memory_projection": "recall",
    }
    memory: Tensor

    def __init__(self, roads: Roads, dim: int, statistics: Weights) -> None:
        super().__init__(roads, dim, statistics)
        self.vocabulary = GridVocabulary(statistics["cell_coordinates"])
        self._mean_xy = statistics["mean_xy"]
        self._coordinate_std_m = float(statistics["coordinate_std_m"][0])
        # The outputs are the reset, update and spatial gates, and then the candidate state.
        self.input_projection = nn.Linear(2, 4 * dim)
        self.hidden_projection = nn.Linear(dim, 4 * dim)
        self.memory_projection = nn.Linear(2 * dim, dim)
        with torch.no_grad():
            # A range of update-gate time constants lets some units retain the start of a long trip.
            self.hidden_projection.bias[dim : 2 * dim] = torch.linspace(-1, 4, dim)
        # The last row is shared by all out-of-vocabulary cells, and stays zero.
        self.register_buffer("memory", torch.zeros(len(self.vocabulary) + 1, dim))

    @staticmethod
    def compute_corpus_statistics(corpus: EncoderTrainingData) -> Weights:
        """Return the visited cells, and the mean and standard deviation of the coordinates."""
        lines = corpus.training.lines
        return {
            "cell_coordinates": GridVocabulary.from_polylines(lines, min_points=1).cell_coordinates,
            "mean_xy": lines.xy.mean(axis=0),
            "coordinate_std_m": np.sqrt(lines.xy.var(axis=0).mean(keepdims=True)),
        }

    def export_weights(self) -> Weights:
        """Return the weights, with the `memory` buffer also in float16."""
        return super().export_weights() | {"memory": self.memory.half().numpy(force=True)}

    def tokenize(self, trips: Trips) -> SequenceBatch:
        """Return the standardised position and the cell of the first point in each cell entered."""
        lines = trips.lines
        cell_coordinates = compute_cell_coordinates(lines.xy)
        is_run_start = mark_run_starts(encode_cell_ids(cell_coordinates), lines.offsets)
        standardised_xy = (lines.xy[is_run_start] - self._mean_xy) / self._coordinate_std_m
        columns = (standardised_xy, cell_coordinates[is_run_start])
        return SequenceBatch(columns, filter_offsets(lines.offsets, is_run_start))

    def encode_batch(self, batch: SequenceBatch) -> Tensor:
        """Run the GRU over packed sequences: sorted by length, and dropped as they end."""
        order = np.argsort(-batch.lengths, kind="stable")
        batch = batch.take(order)
        steps = np.arange(batch.lengths[0])
        active_counts = (batch.lengths > steps[:, None]).sum(axis=1).tolist()
        packed_indices = np.concatenate(
            [batch.offsets[:count] + step for step, count in enumerate(active_counts)]
        )
        xy, cell_coordinates = (column[packed_indices] for column in batch.columns)
        window_tokens = self.vocabulary.lookup_tokens(cell_coordinates[:, None] + _WINDOW_OFFSETS)
        # The modulo maps the out-of-vocabulary token, -1, to the last row.
        windows = self.to_tensor(window_tokens % len(self.memory))
        with torch.autocast(windows.device.type, enabled=False):
            # Coordinates need more precision than bfloat16 has.
            inputs = self.input_projection(self.to_tensor(xy))
        state = inputs.new_zeros(len(order), self.dim)
        final_states = []
        for step_inputs, window in zip(
            inputs.split(active_counts), windows.split(active_counts), strict=True
        ):
            state, final_state = state.split([len(step_inputs), len(state) - len(step_inputs)])
            final_states.append(final_state)
            state = self._update_state(step_inputs, window, state)
        sorted_embeddings = torch.cat([state, *reversed(final_states)])
        return sorted_embeddings[self.to_tensor(np.argsort(order))]

    def _update_state(self, inputs: Tensor, window: Tensor, state: Tensor) -> Tensor:
        """Advance one step, reading the ``(n, 25)`` memory rows `window`. Training also writes."""
        split_sizes = [3 * self.dim, self.dim]
        input_gates, input_candidate = inputs.split(split_sizes, dim=1)
        hidden = self.hidden_projection(state).float()
        hidden_gates, hidden_candidate = hidden.split(split_sizes, dim=1)
        gates = (input_gates + hidden_gates).sigmoid()
        reset_gate, update_gate, spatial_gate = gates.chunk(3, dim=1)
        candidate = torch.addcmul(input_candidate, reset_gate, hidden_candidate).tanh()
        with torch.no_grad(), torch.autocast(state.device.type, enabled=False):
            window_memory = nn.functional.embedding(window, self.memory)
            is_unwritten = window_memory[:, None, :, 0] == 0
            logits = (candidate[:, None] @ window_memory.mT).masked_fill(is_unwritten, -1e9)
            context = (logits.softmax(dim=2) @ window_memory)[:, 0]
        readout = self.memory_projection(torch.cat([context, candidate], dim=1)).float().tanh()
        state = torch.lerp(torch.addcmul(candidate, spatial_gate, readout), state, update_gate)
        if self.training:
            new_memory = torch.lerp(state, window_memory[:, _WINDOW_CENTRE_INDEX], spatial_gate)
            self.memory[window[:, _WINDOW_CENTRE_INDEX]] = new_memory.detach()
        return state

    def make_loss_function(self, trips: Trips) -> LossFunction:
        """Regress ``exp(-embedding distance)`` on the similarity of seed trips, by rank weight."""
        seed_count = int(np.clip(_SEED_FRACTION * len(trips), _MIN_SEED_COUNT, _MAX_SEED_COUNT))
        seeds = trips.take(np.arange(min(seed_count, len(trips))))
        sequences = self.tokenize(seeds)
        distances_m = compute_distance_matrix(seeds.lines, metric="frechet")
        scale_m = _SIMILARITY_SCALE * self._coordinate_std_m
        similarities = np.exp(-distances_m / scale_m).astype(np.float32)

        def compute_loss(rng: np.random.Generator) -> Tensor:
            anchors = rng.integers(len(seeds), size=_ANCHOR_COUNT)
            neighbours = _sample_ranked_indices(similarities[anchors] ** 4, rng)
            indices = np.unique(np.append(anchors, neighbours))
            # Every embedded trip then serves as an anchor, with samples from the same batch.
            targets = similarities[np.ix_(indices, indices)]
            embeddings = self.encode_batch(sequences.take(indices))
            with torch.autocast(embeddings.device.type, enabled=False):
                errors = torch.exp(-torch.cdist(embeddings, embeddings)) - self.to_tensor(targets)
            similar_loss = self._compute_ranked_loss(errors, targets, rng)
            # A dissimilar pair is penalised only when it is embedded too close.
            dissimilar_loss = self._compute_ranked_loss(errors.relu(), 1 - targets, rng)
            return similar_loss + dissimilar_loss

        return compute_loss

    def _compute_ranked_loss(
        self, errors: Tensor, sampling_weights: Floats, rng: np.random.Generator
    ) -> Tensor:
        """Return the mean square of sampled off-diagonal `errors`, weighted by reciprocal rank."""
        sampling_weights = sampling_weights.copy()
        np.fill_diagonal(sampling_weights, 0)
        column_indices = _sample_ranked_indices(sampling_weights, rng)
        reciprocal_ranks = 1 / np.arange(1, column_indices.shape[1] + 1)
        rank_weights = self.to_tensor(reciprocal_ranks / reciprocal_ranks.sum())
        sampled_errors = errors.gather(1, self.to_tensor(column_indices))
        return (sampled_errors.square() * rank_weights).sum(dim=1).mean()


def _sample_ranked_indices(weights: Floats, rng: np.random.Generator) -> Ints:
    """Sample up to 10 distinct columns per row by `weights`, sorted by descending weight."""
    sort_keys = -weights / rng.exponential(size=weights.shape)
    indices = np.argsort(sort_keys, axis=1)[:, :_SAMPLES_PER_ANCHOR]
    order = np.argsort(-np.take_along_axis(weights, indices, axis=1), axis=1)
    return np.take_along_axis(indices, order, axis=1)
