"""The recurrent decoder from an embedding to a sequence of tokens: road nodes or grid cells."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trajleak.core.attacks.base import AuxiliaryDataset, sample_batch_indices
from trajleak.core.attacks.whitening import Whitening
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.nn.sampled_softmax import SampledSoftmaxHead, compute_fourier_features
from trajleak.core.nn.training import Int8Module, train_network
from trajleak.core.utils.ragged import filter_offsets, pad_rows, subsample_rows
from trajleak.core.utils.typing import Floats, Ints

OUTPUT_SEQUENCE_LENGTH = 20
#: Step count in the `quick` preset.
TRAINING_STEPS = 2000
BATCH_SIZE = 96
_INFERENCE_BATCH_SIZE = 128
_INPUT_HIDDEN_DIM = 512
_TOKEN_EMBEDDING_DIM = 64
_POSITION_LOSS_WEIGHT = 1.0
_LEARNING_RATE = 0.006
_WEIGHT_DECAY = 0.1
#: More epochs than this overfit a small dataset.
_MAX_EPOCHS = 25
_MIN_TRAINING_STEPS = 300


def compute_training_steps(pairs: AuxiliaryDataset, config: TrainingConfig) -> int:
    """Return the step count that ARA-1 and its baselines share."""
    max_step_count = max(_MIN_TRAINING_STEPS, _MAX_EPOCHS * len(pairs) // BATCH_SIZE)
    return min(config.scale_step_count(TRAINING_STEPS), max_step_count)


class SequenceDecoder(Int8Module):
    """A GRU with ``2 * dim`` hidden units that takes the same embedding as input at every step.

    Token ``i`` is the location ``token_xy[i]``, in metres. Token ``len(token_xy)`` is the stop
    token.
    """

    stored_names: ClassVar = {
        "whitening": "whiten",
        "input_network": "read",
        "hidden_projection": "recur",
        "output_projection": "narrow",
        "position_head": "locate",
        "token_head": "places",
    }

    def __init__(self, token_xy: Floats, dim: int) -> None:
        super().__init__()
        self._token_xy_km = (token_xy - token_xy.mean(axis=0)) / 1000
        self._stop_token = len(token_xy)
        hidden_dim = 2 * dim
        self.whitening = Whitening(dim)
        # Outputs the input terms of the two gates and the candidate state, and the initial state.
        self.input_network = nn.Sequential(
            nn.Linear(dim, _INPUT_HIDDEN_DIM),
            nn.GELU(),
            nn.Linear(_INPUT_HIDDEN_DIM, 4 * hidden_dim),
        )
        self.hidden_projection = nn.Linear(hidden_dim, 3 * hidden_dim)
        self.output_projection = nn.Linear(hidden_dim, _TOKEN_EMBEDDING_DIM)
        self.position_head = nn.Linear(hidden_dim, 2)
        location_features = compute_fourier_features(token_xy, _TOKEN_EMBEDDING_DIM)
        stop_features = torch.randn(1, _TOKEN_EMBEDDING_DIM)
        self.token_head = SampledSoftmaxHead(0.5 * torch.cat([location_features, stop_features]))

    def compute_hidden_states(self, embeddings: Tensor) -> Tensor:
        """Return the ``(n, OUTPUT_SEQUENCE_LENGTH, 2 * dim)`` hidden states."""
        hidden_dim = self.hidden_projection.in_features
        split_sizes = [2 * hidden_dim, hidden_dim]
        inputs = self.input_network(self.whitening(embeddings))
        input_gates, input_candidate, state = inputs.split([*split_sizes, hidden_dim], dim=1)
        state = state.tanh()
        states = []
        for _ in range(OUTPUT_SEQUENCE_LENGTH):
            hidden_gates, hidden_candidate = self.hidden_projection(state).split(split_sizes, dim=1)
            reset_gate, update_gate = (input_gates + hidden_gates).sigmoid().chunk(2, dim=1)
            candidate = torch.addcmul(input_candidate, reset_gate, hidden_candidate).tanh()
            state = torch.lerp(candidate, state, update_gate)
            states.append(state)
        return torch.stack(states, dim=1)

    def fit(
        self,
        pairs: AuxiliaryDataset,
        tokens: Ints,
        offsets: Ints,
        config: TrainingConfig,
        *,
        description: str,
    ) -> None:
        """Train to predict at most `OUTPUT_SEQUENCE_LENGTH` evenly spaced tokens of each trip.

        `tokens` and `offsets` form a ragged array with one row for each of `pairs`.
        """
        label_indices, label_offsets = subsample_rows(offsets, OUTPUT_SEQUENCE_LENGTH)
        labels = pad_rows(
            tokens[label_indices], label_offsets, self._stop_token, min_width=OUTPUT_SEQUENCE_LENGTH
        )
        self.whitening.fit(pairs.vectors)
        counts = np.bincount(labels.ravel(), minlength=self._stop_token + 1)
        self.token_head.bias.data = self.to_tensor(np.log((counts + 1) / counts.mean()))

        def compute_loss(rng: np.random.Generator) -> Tensor:
            indices = sample_batch_indices(pairs.real, BATCH_SIZE, rng)
            states = self.compute_hidden_states(self.to_tensor(pairs.vectors[indices]))
            states = states.flatten(0, 1)
            batch_labels = labels[indices].ravel()
            token_loss = self.token_head.compute_sampled_loss(
                self.output_projection(states), self.to_tensor(batch_labels)
            )
            position_loss = self._compute_position_loss(states, batch_labels)
            return token_loss + _POSITION_LOSS_WEIGHT * position_loss

        train_network(
            self,
            compute_loss,
            config,
            step_count=compute_training_steps(pairs, config),
            learning_rate=_LEARNING_RATE,
            weight_decay=_WEIGHT_DECAY,
            description=description,
        )

    def _compute_position_loss(self, states: Tensor, labels: Ints) -> Tensor:
        """Return the mean smooth L1 error of the predicted positions in km, 0 at stop tokens."""
        true_xy_km = self.to_tensor(self._token_xy_km[labels % self._stop_token])
        predicted_xy_km = self.position_head(states).float()
        errors = functional.smooth_l1_loss(predicted_xy_km, true_xy_km, beta=0.1, reduction="none")
        is_location = self.to_tensor(labels < self._stop_token)
        return errors.sum(dim=1).where(is_location, 0.0).mean()

    @torch.no_grad()
    def decode(self, embeddings: Floats) -> tuple[Ints, Ints]:
        """Decode greedily up to the first stop token. Return the flat tokens and row offsets."""
        token_batches = []
        for batch in self.to_tensor(embeddings).split(_INFERENCE_BATCH_SIZE):
            logits = self.token_head(self.output_projection(self.compute_hidden_states(batch)))
            # Every sequence needs a start and an end.
            logits[:, :2, self._stop_token] = -torch.inf
            token_batches.append(logits.numpy().argmax(axis=2))
        tokens = np.concatenate(token_batches)
        is_before_stop = np.logical_and.accumulate(tokens != self._stop_token, axis=1)
        padded_offsets = OUTPUT_SEQUENCE_LENGTH * np.arange(len(tokens) + 1)
        return tokens[is_before_stop], filter_offsets(padded_offsets, is_before_stop.ravel())
