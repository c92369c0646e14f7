"""START (Jiang et al., 2023): a time-aware Transformer over matched road segments."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trajleak.core.encoders.base import EncoderTrainingData
from trajleak.core.nn.config import Weights
from trajleak.core.nn.sampled_softmax import SampledSoftmaxHead
from trajleak.core.nn.training import LossFunction
from trajleak.core.roads.matching import Matcher
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import (
    compute_indices_within_rows,
    counts_to_offsets,
    filter_offsets,
    offsets_to_row_indices,
    subsample_rows,
)
from trajleak.core.utils.typing import Bools, Floats, Ints
from trajleak.models.base import NeuralEncoder, SequenceBatch, make_length_bucket_sampler
from trajleak.models.layers import road_attention
from trajleak.models.layers.attention import SelfAttention

_MAX_SEGMENTS = 128
_BATCH_SIZE = 64
_NEGATIVE_COUNT = 1000
_MASK_LOSS_WEIGHT = 0.6
_TEMPERATURE = 0.05
_MASKED_FRACTION = 0.15
_MEAN_SPAN_LENGTH = 2.0
_PERTURBED_FRACTION = 0.15
_MINUTES_PER_DAY = 1440
_DAYS_PER_WEEK = 7
#: Longer intervals between two steps get the same attention bias as this one.
_MAX_INTERVAL_S = 7200
#: The departure time of a trip without timestamps: noon on a Monday, in Unix time.
_DEFAULT_START_S = 4.5 * 86_400


class Start(NeuralEncoder):
    """The embedding is the output at a leading summary token.

    The two columns of a sequence are the segments and their entry times in seconds.
    """

    display_name = "START"
    base_step_count = 400
    learning_rate = 0.02
    muon_learning_rate = 0.003
    statistic_names = ("turn_probabilities",)
    stored_names: ClassVar = {
        "turn_probabilities": "fact_turn_shares",
        "graph_attention": "graph",
        "graph_projection": "widen",
        "token_head": "tokens",
        "minute_embedding": "minutes",
        "weekday_embedding": "weekdays",
        "interval_network": "interval",
    }
    turn_probabilities: Tensor

    def __init__(self, roads: Roads, dim: int, statistics: Weights) -> None:
        super().__init__(roads, dim, statistics)
        self._summary_token = roads.n_segments
        self._mask_token = roads.n_segments + 1
        self.graph_attention = road_attention.RoadAttention(roads)
        self.graph_projection = nn.Linear(road_attention.HIDDEN_SIZE, dim)
        # The graph attention is too narrow to identify a segment, so the weight of this head also
        # serves as a per-segment input embedding.
        self.token_head = SampledSoftmaxHead(0.3 * torch.randn(roads.n_segments + 2, dim))
        self.minute_embedding = _make_time_embedding(_MINUTES_PER_DAY, dim)
        self.weekday_embedding = _make_time_embedding(_DAYS_PER_WEEK, dim)
        self.interval_network = nn.Sequential(nn.Linear(1, 4), nn.LeakyReLU(0.2), nn.Linear(4, 1))
        self.attention = SelfAttention(dim)
        self.mask_head = nn.Linear(dim, dim)
        self.contrast_head = nn.Linear(dim, dim)

    @staticmethod
    def compute_corpus_statistics(corpus: EncoderTrainingData) -> Weights:
        """Return the turn probabilities of the map-matched training trips."""
        routes = Matcher(corpus.roads).match(corpus.training.lines)
        probabilities = road_attention.compute_turn_probabilities(corpus.roads, routes)
        return {"turn_probabilities": probabilities.astype(np.float32)}

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.roads)

    @cached_property
    def _frozen_segment_embeddings(self) -> Tensor:
        return self.graph_attention(self.turn_probabilities).detach()

    def tokenize(self, trips: Trips) -> SequenceBatch:
        """Map-match `trips`, subsample each to 128 segments, and prepend the summary token."""
        routes = self._matcher.match(trips.lines)
        indices, offsets = subsample_rows(routes.offsets, _MAX_SEGMENTS)
        departures_s = np.nan_to_num(trips.times_s[trips.lines.offsets[:-1]], nan=_DEFAULT_START_S)
        elapsed_s = _compute_entry_times_s(self.roads, trips, routes)[indices]
        times_s = elapsed_s + departures_s[offsets_to_row_indices(offsets)]
        columns = (
            np.insert(routes.segments[indices], offsets[:-1], self._summary_token),
            np.insert(times_s, offsets[:-1], departures_s),
        )
        return SequenceBatch(columns, counts_to_offsets(np.diff(offsets) + 1))

    def _add_time_features(self, batch: SequenceBatch) -> SequenceBatch:
        """Return columns of the token, minute of day, weekday, and seconds since departure."""
        tokens, times_s = batch.columns
        minutes = (times_s // 60).astype(np.int64)
        is_masked = tokens == self._mask_token
        departures_s = times_s[batch.offsets[:-1]]
        columns = (
            tokens,
            np.where(is_masked, _MINUTES_PER_DAY, minutes % _MINUTES_PER_DAY),
            np.where(is_masked, _DAYS_PER_WEEK, minutes // _MINUTES_PER_DAY % _DAYS_PER_WEEK),
            times_s - departures_s[offsets_to_row_indices(batch.offsets)],
        )
        return SequenceBatch(columns, batch.offsets)

    def _compute_interval_bias(self, elapsed_s: Tensor) -> Tensor:
        """Return the ``(n, length, length)`` attention bias of the time between each two steps."""
        intervals_s = (elapsed_s[:, :, None] - elapsed_s[:, None]).abs()
        intervals_s = intervals_s.clamp(max=_MAX_INTERVAL_S).long()
        # The network is evaluated once per whole second, not once per pair of steps.
        seconds = torch.arange(_MAX_INTERVAL_S + 1, device=elapsed_s.device)
        bias_table = self.interval_network(1 / torch.log(np.e + seconds)[:, None]).float()[:, 0]
        return bias_table.gather(0, intervals_s.flatten()).view(intervals_s.shape)

    def _compute_hidden_states(
        self, batch: SequenceBatch, segment_embeddings: Tensor, output_positions: slice = slice(1)
    ) -> Tensor:
        """Return the last layer's states at `output_positions`, by default the summary token."""
        features = self.pad_batch(self._add_time_features(batch))
        tokens, minutes, weekdays, elapsed_s, valid_mask = features
        # The summary and mask tokens have zero graph embeddings.
        graph_embeddings = functional.pad(segment_embeddings, (0, 0, 0, 2))
        inputs = self.graph_projection(functional.embedding(tokens, graph_embeddings))
        inputs = inputs + functional.embedding(tokens, self.token_head.weight)
        inputs = inputs + 0.1 * (self.minute_embedding(minutes) + self.weekday_embedding(weekdays))
        bias = self._compute_interval_bias(elapsed_s)
        return self.attention(inputs, valid_mask, bias, output_positions)

    def encode_batch(self, batch: SequenceBatch) -> Tensor:
        """Return the state at the summary token. Inference only: segment embeddings are cached."""
        return self._compute_hidden_states(batch, self._frozen_segment_embeddings)[:, 0]

    def make_loss_function(self, trips: Trips) -> LossFunction:
        """Combine masked-span prediction with a contrastive loss between two views of each trip."""
        sequences = self.tokenize(trips)
        sample_indices = make_length_bucket_sampler(sequences.lengths, _BATCH_SIZE)
        tokens = sequences.columns[0]
        visit_counts = np.bincount(tokens, minlength=self._mask_token)
        total_durations_s = np.bincount(tokens, _compute_durations_s(sequences), self._mask_token)
        mean_durations_s = total_durations_s / np.maximum(visit_counts, 1)

        def compute_loss(rng: np.random.Generator) -> Tensor:
            batch = sequences.take(sample_indices(rng))
            segment_embeddings = self.graph_attention(self.turn_probabilities)
            trimmed = _trim_random_end(batch, rng)
            labels, times_s = trimmed.columns
            is_masked = _sample_span_mask(trimmed, rng)
            masked_tokens = np.where(is_masked, self._mask_token, labels)
            masked_view = SequenceBatch((masked_tokens, times_s), trimmed.offsets)
            perturbed_view = _perturb_travel_times(batch, mean_durations_s, rng)
            states = self._compute_hidden_states(masked_view, segment_embeddings, slice(None))
            perturbed_states = self._compute_hidden_states(perturbed_view, segment_embeddings)

            rows = offsets_to_row_indices(trimmed.offsets)[is_masked]
            steps = compute_indices_within_rows(trimmed.offsets)[is_masked]
            flat_indices = self.to_tensor(rows * states.shape[1] + steps)
            features = self.mask_head(states.flatten(0, 1).index_select(0, flat_indices)) / 4
            mask_loss = self.token_head.compute_sampled_loss(
                features, self.to_tensor(labels[is_masked]), _NEGATIVE_COUNT
            )
            projections = self.contrast_head(torch.cat([states[:, 0], perturbed_states[:, 0]]))
            contrastive_loss = _compute_nt_xent_loss(projections.float())
            return _MASK_LOSS_WEIGHT * mask_loss + (1 - _MASK_LOSS_WEIGHT) * contrastive_loss

        return compute_loss


def _make_time_embedding(period: int, dim: int) -> nn.Embedding:
    """Return an embedding of `period` time values, plus a last row for masked steps."""
    return nn.Embedding.from_pretrained(0.02 * torch.randn(period + 1, dim), freeze=False)


def _compute_entry_times_s(roads: Roads, trips: Trips, routes: Routes) -> Floats:
    """Return the entry time of each segment of `routes`, in whole seconds since departure.

    A segment is entered when the trip has covered the same fraction of its length as the route. A
    trip without timestamps moves at free-flow speeds.
    """
    span_starts_m, span_ends_m = routes.compute_segment_spans_m(roads)
    span_lengths_m = span_ends_m - span_starts_m
    segment_rows = offsets_to_row_indices(routes.offsets)
    route_lengths_m = np.maximum(np.bincount(segment_rows, span_lengths_m, len(trips)), 1e-9)
    entry_distances_m = _exclusive_cumsum_by_row(span_lengths_m, routes.offsets)
    entry_fractions = entry_distances_m / route_lengths_m[segment_rows]

    lines = trips.lines
    point_rows = offsets_to_row_indices(lines.offsets)
    point_fractions = lines.arc_lengths_m / np.maximum(lines.lengths_m, 1e-9)[point_rows]
    elapsed_s = trips.times_s - trips.times_s[lines.offsets[point_rows]]

    # Fractions lie in [0, 1], so adding twice the row index lets one interpolation serve all trips.
    point_keys = 2 * point_rows + point_fractions
    last_point_keys = point_keys[lines.offsets[1:] - 1][segment_rows]
    entry_keys = np.minimum(2 * segment_rows + entry_fractions + 1e-9, last_point_keys)
    recorded_s = np.interp(entry_keys, point_keys, np.nan_to_num(elapsed_s))
    free_flow_durations_s = span_lengths_m / roads.free_flow_mps[routes.segments]
    free_flow_s = _exclusive_cumsum_by_row(free_flow_durations_s, routes.offsets)
    is_untimed = np.isnan(elapsed_s[lines.offsets[segment_rows]])
    # Rounding removes the floating-point error of the sums, which depends on the batch.
    return np.where(is_untimed, free_flow_s, recorded_s).round()


def _exclusive_cumsum_by_row(values: Floats, offsets: Ints) -> Floats:
    """Return, for each value of a ragged array, the sum of the earlier values in its row."""
    totals = np.cumsum(values) - values
    return totals - totals[offsets[offsets_to_row_indices(offsets)]]


def _compute_durations_s(batch: SequenceBatch) -> Floats:
    """Return the time from each step to the next, or 0 for the last step of a sequence."""
    durations_s = np.diff(batch.columns[1], append=0.0)
    durations_s[batch.offsets[1:] - 1] = 0.0
    return durations_s


def _trim_random_end(batch: SequenceBatch, rng: np.random.Generator) -> SequenceBatch:
    """Remove 5–15% of the steps from one end of each sequence, keeping the summary token."""
    lengths = batch.lengths
    rows = offsets_to_row_indices(batch.offsets)
    steps = compute_indices_within_rows(batch.offsets)
    trim_counts = (rng.uniform(0.05, 0.15, len(lengths)) * lengths).astype(int)[rows]
    trims_start = (rng.random(len(lengths)) < 0.5)[rows]
    is_kept = np.where(
        trims_start, (steps == 0) | (steps > trim_counts), steps < lengths[rows] - trim_counts
    )
    columns = tuple(column[is_kept] for column in batch.columns)
    return SequenceBatch(columns, filter_offsets(batch.offsets, is_kept))


def _perturb_travel_times(
    batch: SequenceBatch, mean_durations_s: Floats, rng: np.random.Generator
) -> SequenceBatch:
    """Move 15% of the travel times 15–30% of the way to their segments' `mean_durations_s`."""
    tokens, times_s = batch.columns
    fractions = rng.uniform(0.15, 0.3, len(tokens))
    fractions[rng.random(len(tokens)) >= _PERTURBED_FRACTION] = 0
    changes_s = fractions * (mean_durations_s[tokens] - _compute_durations_s(batch))
    perturbed_times_s = times_s + _exclusive_cumsum_by_row(changes_s, batch.offsets)
    return SequenceBatch((tokens, perturbed_times_s), batch.offsets)


def _sample_span_mask(batch: SequenceBatch, rng: np.random.Generator) -> Bools:
    """Mask spans of geometric length, excluding the summary tokens. At least one step is masked."""
    step_count = batch.offsets[-1]
    span_lengths = rng.geometric(1 / _MEAN_SPAN_LENGTH, step_count)
    is_span_start = rng.random(step_count) < _MASKED_FRACTION / _MEAN_SPAN_LENGTH
    steps = np.arange(step_count)
    span_ends = np.where(is_span_start, steps + span_lengths, steps)
    is_masked = np.maximum.accumulate(span_ends) > steps
    is_masked[batch.offsets[:-1]] = False
    if not is_masked.any():
        is_masked[-1] = True
    return is_masked


def _compute_nt_xent_loss(projections: Tensor) -> Tensor:
    """Return the NT-Xent loss of ``(2 * n, dim)`` rows, where rows ``i`` and ``n + i`` match."""
    with torch.autocast(projections.device.type, enabled=False):
        normalised = functional.normalize(projections, dim=1)
        logits = (normalised @ normalised.T / _TEMPERATURE).fill_diagonal_(-torch.inf)
        row_count = len(projections)
        labels = torch.arange(row_count, device=projections.device).roll(row_count // 2)
        return functional.cross_entropy(logits, labels)
