"""The network that predicts a trip's road segments and endpoints in one forward pass."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trajleak.core.attacks.base import AuxiliaryDataset, sample_batch_indices
from trajleak.core.attacks.route_search.endpoint_candidates import EndpointCandidates
from trajleak.core.attacks.whitening import Whitening
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.nn.sampled_softmax import SampledSoftmaxHead, compute_fourier_features
from trajleak.core.nn.training import Int8Module, StoredModule, train_network
from trajleak.core.roads.network import Roads
from trajleak.core.utils.ragged import offsets_to_row_indices, take_rows
from trajleak.core.utils.typing import Floats

#: Step count in the `quick` preset.
TRAINING_STEPS = 1000
BATCH_SIZE = 512
_HIDDEN_DIM = 512
_BLOCK_COUNT = 2
_SEGMENT_FEATURE_DIM = 192
_ENDPOINT_FEATURE_DIM = 64
_ENDPOINT_LOSS_WEIGHT = 4.0
_LEARNING_RATE = 0.006
_WEIGHT_DECAY = 0.1
_MAX_EPOCHS = 40
_MIN_TRAINING_STEPS = 150

#: Maps a batch of embeddings and a generator to the embeddings that the network is given.
BatchTransform = Callable[[Floats, np.random.Generator], Floats]


class SegmentProbabilities(NamedTuple):
    """The output of `SegmentScorer` for `n` embeddings.

    Attributes
    ----------
    segment_probabilities
        ``(n, segment_count)`` probability that each segment is on the route.
    endpoint_probabilities
        ``(n, 2, candidate_count)`` distributions of the start and the end over
        `EndpointCandidates`.
    """

    segment_probabilities: Floats
    endpoint_probabilities: Floats


class _ResidualBlock(StoredModule):
    """A pre-norm SwiGLU block."""

    stored_names: ClassVar = {"up_projection": "up", "down_projection": "down"}

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_HIDDEN_DIM)
        self.up_projection = nn.Linear(_HIDDEN_DIM, 2 * _HIDDEN_DIM)
        self.down_projection = nn.Linear(_HIDDEN_DIM, _HIDDEN_DIM)

    def forward(self, state: Tensor) -> Tensor:
        gate, value = self.up_projection(self.norm(state)).chunk(2, dim=1)
        return state + self.down_projection(functional.silu(gate) * value)


class SegmentScorer(Int8Module):
    """A residual MLP with a sigmoid per segment, and a softmax over positions for each endpoint."""

    stored_names: ClassVar = {
        "whitening": "whiten",
        "backbone": "body",
        "segment_head": "streets",
        "endpoint_head": "ends",
    }

    def __init__(self, roads: Roads, dim: int) -> None:
        super().__init__()
        self.endpoint_candidates = EndpointCandidates.from_roads(roads)
        self.whitening = Whitening(dim)
        self.backbone = nn.Sequential(
            nn.Linear(dim, _HIDDEN_DIM),
            *(_ResidualBlock() for _ in range(_BLOCK_COUNT)),
            nn.LayerNorm(_HIDDEN_DIM),
            nn.Linear(_HIDDEN_DIM, _SEGMENT_FEATURE_DIM + 2 * _ENDPOINT_FEATURE_DIM),
        )
        segment_features = compute_fourier_features(roads.midpoint_xy, _SEGMENT_FEATURE_DIM)
        self.segment_head = SampledSoftmaxHead(0.1 * segment_features)
        endpoint_features = compute_fourier_features(
            self.endpoint_candidates.xy, _ENDPOINT_FEATURE_DIM, min_scale_m=50.0
        )
        self.endpoint_head = SampledSoftmaxHead(0.4 * endpoint_features)

    def forward(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Return the ``(n, 192)`` and ``(n, 2, 64)`` inputs of the segment and endpoint heads."""
        features = self.backbone(self.whitening(embeddings))
        split_sizes = [_SEGMENT_FEATURE_DIM, 2 * _ENDPOINT_FEATURE_DIM]
        segment_features, endpoint_features = features.split(split_sizes, dim=1)
        return segment_features, endpoint_features.reshape(-1, 2, _ENDPOINT_FEATURE_DIM)

    def fit(self, pairs: AuxiliaryDataset, config: TrainingConfig) -> None:
        """Fit the whitening, set each head's bias to the log label frequencies, and train."""
        self.whitening.fit(pairs.vectors)
        endpoint_labels = self.endpoint_candidates.find_endpoint_indices(pairs.routes)
        for head, labels in (
            (self.segment_head, pairs.routes.segments),
            (self.endpoint_head, endpoint_labels.ravel()),
        ):
            counts = np.bincount(labels, minlength=len(head.bias))
            head.bias.data = self.to_tensor(np.log((counts + 1) / len(pairs)))
        max_step_count = max(_MIN_TRAINING_STEPS, _MAX_EPOCHS * len(pairs) // BATCH_SIZE)
        step_count = min(config.scale_step_count(TRAINING_STEPS), max_step_count)
        self.fine_tune(pairs, config, step_count=step_count, learning_rate=_LEARNING_RATE)

    def fine_tune(
        self,
        pairs: AuxiliaryDataset,
        config: TrainingConfig,
        *,
        step_count: int,
        learning_rate: float,
        transform: BatchTransform | None = None,
    ) -> None:
        """Train the current weights on `pairs` for `step_count` steps at peak `learning_rate`.

        If given, ``transform(embeddings, rng)`` is applied to each batch.
        """
        endpoint_labels = self.endpoint_candidates.find_endpoint_indices(pairs.routes)

        def compute_loss(rng: np.random.Generator) -> Tensor:
            indices = sample_batch_indices(pairs.real, BATCH_SIZE, rng)
            embeddings = pairs.vectors[indices]
            if transform is not None:
                embeddings = transform(embeddings, rng)
            segment_features, endpoint_features = self(self.to_tensor(embeddings))
            endpoint_loss = self.endpoint_head.compute_sampled_loss(
                endpoint_features.flatten(0, 1), self.to_tensor(endpoint_labels[indices].ravel())
            )
            flat_indices, batch_offsets = take_rows(pairs.routes.offsets, indices)
            segment_loss = self.segment_head.compute_sampled_multilabel_loss(
                segment_features,
                row_indices=self.to_tensor(offsets_to_row_indices(batch_offsets)),
                labels=self.to_tensor(pairs.routes.segments[flat_indices]),
            )
            return segment_loss + _ENDPOINT_LOSS_WEIGHT * endpoint_loss

        train_network(
            self,
            compute_loss,
            config,
            step_count=step_count,
            learning_rate=learning_rate,
            weight_decay=_WEIGHT_DECAY,
            description="Training route-search",
        )

    @torch.no_grad()
    def compute_endpoint_cross_entropy(self, pairs: AuxiliaryDataset) -> float:
        """Return the mean cross-entropy of the true starts and ends of `pairs`, in nats."""
        _, endpoint_features = self(self.to_tensor(pairs.vectors))
        endpoint_labels = self.endpoint_candidates.find_endpoint_indices(pairs.routes)
        feature_batches = endpoint_features.flatten(0, 1).split(BATCH_SIZE)
        label_batches = self.to_tensor(endpoint_labels.ravel()).split(BATCH_SIZE)
        losses = [
            functional.cross_entropy(self.endpoint_head(features), labels, reduction="none")
            for features, labels in zip(feature_batches, label_batches, strict=True)
        ]
        return torch.cat(losses).mean().item()

    @torch.no_grad()
    def predict_proba(self, embeddings: Floats) -> SegmentProbabilities:
        """Return the segment and endpoint probabilities of ``(n, dim)`` `embeddings`."""
        segment_features, endpoint_features = self(self.to_tensor(embeddings))
        return SegmentProbabilities(
            segment_probabilities=self.segment_head(segment_features).sigmoid().numpy(),
            endpoint_probabilities=self.endpoint_head(endpoint_features).softmax(dim=2).numpy(),
        )
