"""START's first stage: graph attention over road segments, biased by turn probabilities."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trajleak.core.nn.training import StoredModule
from trajleak.core.roads.network import ROAD_CLASSES, Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.ragged import compute_indices_within_rows
from trajleak.core.utils.typing import Array, Floats, Ints

HIDDEN_SIZE = 32
_HEAD_COUNT = 2
_LAYER_COUNT = 2


def build_attention_edges(roads: Roads) -> tuple[Ints, Ints]:
    """Return the sorted source and target segments of every legal turn and every self-loop."""
    sources, targets = roads.list_turns()
    segments = np.arange(roads.n_segments)
    edge_keys = np.append(sources, segments) * roads.n_segments + np.append(targets, segments)
    return np.divmod(np.unique(edge_keys), roads.n_segments)


def compute_turn_probabilities(roads: Roads, routes: Routes) -> Floats:
    """Return P(target | source) in `routes` for each edge of `build_attention_edges`."""
    sources, targets = build_attention_edges(roads)
    target_indices = np.flatnonzero(compute_indices_within_rows(routes.offsets) > 0)
    turn_sources = routes.segments[target_indices - 1]
    turn_keys = turn_sources * roads.n_segments + routes.segments[target_indices]
    edge_indices = np.searchsorted(sources * roads.n_segments + targets, turn_keys)
    counts = np.bincount(edge_indices, minlength=len(sources))
    return counts / np.maximum(np.bincount(sources, counts)[sources], 1)


def _encode_one_hot(values: Array, category_count: int) -> Floats:
    """One-hot encode `values`, merging those beyond the last category into it."""
    return np.eye(category_count)[np.minimum(values, category_count - 1).astype(int)]


def _compute_segment_features(roads: Roads) -> Floats:
    """Return each segment's length, class, lanes, speed limit and degrees, but no position."""
    sources, targets = roads.list_turns()
    return np.column_stack(
        [
            np.log1p(roads.shapes.lengths_m) - 4,
            _encode_one_hot(roads.classes, len(ROAD_CLASSES)),
            _encode_one_hot(np.nan_to_num(roads.lanes), 5),
            _encode_one_hot(np.nan_to_num(roads.speed_limits_kmh) // 20, 6),
            _encode_one_hot(np.bincount(sources, minlength=roads.n_segments), 5),
            _encode_one_hot(np.bincount(targets, minlength=roads.n_segments), 5),
        ]
    )


class _GraphAttentionLayer(StoredModule):
    """A residual layer in which each source segment attends to the targets of its edges."""

    stored_names: ClassVar = {
        "projection": "project",
        "source_attention": "as_source",
        "target_attention": "as_target",
        "turn_weight": "by_share",
    }

    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE, bias=False)
        self.source_attention = nn.Linear(HIDDEN_SIZE, _HEAD_COUNT, bias=False)
        self.target_attention = nn.Linear(HIDDEN_SIZE, _HEAD_COUNT, bias=False)
        self.turn_weight = nn.Parameter(torch.ones(_HEAD_COUNT))

    def forward(
        self, states: Tensor, sources: Tensor, targets: Tensor, turn_probabilities: Tensor
    ) -> Tensor:
        projected = self.projection(states)
        source_logits = self.source_attention(projected).index_select(0, sources)
        turn_logits = turn_probabilities[:, None] * self.turn_weight
        target_logits = self.target_attention(projected).index_select(0, targets)
        logits = functional.leaky_relu(source_logits + turn_logits + target_logits, 0.2)
        # A softmax over the edges of each source. The clamp prevents overflow.
        weights = logits.clamp(max=30).exp()
        weight_sums = weights.new_zeros(len(states), _HEAD_COUNT).index_add(0, sources, weights)
        values = projected.index_select(0, targets).unflatten(1, (_HEAD_COUNT, -1))
        messages = (values * weights[..., None]).flatten(1)
        message_sums = torch.zeros_like(projected).index_add(0, sources, messages)
        context = message_sums.unflatten(1, (_HEAD_COUNT, -1)) / weight_sums[..., None]
        return functional.elu(states + context.flatten(1))


class RoadAttention(StoredModule):
    """A graph attention network that embeds every segment of `roads`."""

    stored_names: ClassVar = {"input_projection": "describe"}
    features: Tensor
    sources: Tensor
    targets: Tensor

    def __init__(self, roads: Roads) -> None:
        super().__init__()
        features = _compute_segment_features(roads)
        sources, targets = build_attention_edges(roads)
        self.register_buffer("features", torch.tensor(features).float(), persistent=False)
        self.register_buffer("sources", torch.tensor(sources), persistent=False)
        self.register_buffer("targets", torch.tensor(targets), persistent=False)
        self.input_projection = nn.Linear(features.shape[1], HIDDEN_SIZE)
        self.layers = nn.ModuleList(_GraphAttentionLayer() for _ in range(_LAYER_COUNT))

    def forward(self, turn_probabilities: Tensor) -> Tensor:
        """Return ``(segment_count, HIDDEN_SIZE)`` embeddings, computed in float32."""
        with torch.autocast(turn_probabilities.device.type, enabled=False):
            states = self.input_projection(self.features)
            for layer in self.layers:
                states = layer(states, self.sources, self.targets, turn_probabilities)
        return states
