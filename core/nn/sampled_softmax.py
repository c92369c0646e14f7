"""An output layer and its losses for vocabularies of thousands of locations."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx
from torch.nn import functional

from trajleak.core.nn.training import StoredModule
from trajleak.core.utils.typing import Floats

_MAX_FOURIER_SCALE_M = 4000.0
_GOLDEN_ANGLE_RAD = 2.399963
_MULTILABEL_NEGATIVE_COUNT = 800
#: Matrix kernels are compiled per shape, so token samples are padded to a multiple of this.
_SAMPLE_SIZE_MULTIPLE = 128
_BLOCK_ROW_COUNT = 256


def compute_fourier_features(xy: Floats, feature_count: int, min_scale_m: float = 80.0) -> Tensor:
    """Return ``(n, feature_count)`` sinusoidal features of ``(n, 2)`` positions in metres.

    Nearby positions get similar rows. Length scales are log-spaced from `min_scale_m` to 4 km, and
    each feature has unit variance.
    """
    frequency_count = feature_count // 2
    scales_m = torch.logspace(
        np.log10(min_scale_m), np.log10(_MAX_FOURIER_SCALE_M), frequency_count
    )
    # Golden-angle increments distribute the directions evenly at every scale.
    angles = _GOLDEN_ANGLE_RAD * torch.arange(frequency_count)
    frequencies = torch.stack([angles.cos(), angles.sin()]) / scales_m
    phases = torch.tensor(xy).float() @ frequencies
    return 2**0.5 * torch.cat([phases.cos(), phases.sin()], dim=1)


class _TokenSample(NamedTuple):
    """A batch's distinct labels, followed by uniformly sampled negative tokens.

    Attributes
    ----------
    label_indices
        Index into `tokens` of each label of the batch.
    log_weights
        Log importance weight of each token, which makes sums over `tokens` unbiased estimates of
        sums over the vocabulary.
    """

    tokens: Tensor
    label_indices: Tensor
    log_weights: Tensor


class SampledSoftmaxHead(StoredModule):
    """A linear output layer whose losses can be estimated from a sample of its tokens.

    `initial_weight` has shape ``(token_count, feature_count)``.
    """

    stored_names: ClassVar = {"weight": "vectors"}

    def __init__(self, initial_weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(initial_weight)
        self.bias = nn.Parameter(torch.zeros(len(initial_weight)))

    def forward(self, features: Tensor) -> Tensor:
        """Return the ``(..., token_count)`` logits."""
        return functional.linear(features, self.weight, self.bias)

    def _sample_tokens(self, labels: Tensor, negative_count: int) -> _TokenSample:
        unique_labels, label_indices = labels.unique(return_inverse=True)
        negative_indicator = torch.ones_like(self.bias).index_fill(0, unique_labels, 0.0)
        available_count = len(self.bias) - len(unique_labels)
        padding = -(len(unique_labels) + negative_count) % _SAMPLE_SIZE_MULTIPLE
        sampled_count = min(negative_count + padding, available_count)
        sort_keys = negative_indicator * torch.rand_like(negative_indicator)
        tokens = torch.cat([unique_labels, sort_keys.topk(sampled_count).indices])
        negative_log_weight = np.log(max(available_count, 1) / max(sampled_count, 1))
        return _TokenSample(tokens, label_indices, negative_indicator[tokens] * negative_log_weight)

    def compute_sampled_loss(
        self, features: Tensor, labels: Tensor, negative_count: int = 400
    ) -> Tensor:
        """Estimate the mean cross-entropy from `labels` and about `negative_count` other tokens."""
        sample = self._sample_tokens(labels, negative_count)
        bias = self.bias[sample.tokens] + sample.log_weights
        weight = functional.embedding(sample.tokens, self.weight)
        label_weights = bias.new_ones(len(labels), 1)
        return _compute_cross_entropy(
            features, weight, bias, sample.label_indices[:, None], label_weights
        )

    def compute_sampled_multilabel_loss(
        self, features: Tensor, row_indices: Tensor, labels: Tensor
    ) -> Tensor:
        """Estimate the binary cross-entropy, summed over tokens and averaged over rows.

        Token ``labels[i]`` is a positive of row ``row_indices[i]``.
        """
        sample = self._sample_tokens(labels, _MULTILABEL_NEGATIVE_COUNT)
        weight = functional.embedding(sample.tokens, self.weight)
        logits = functional.linear(features, weight, self.bias[sample.tokens])
        column_weights = sample.log_weights.exp().to(logits.dtype)
        return _MultilabelLoss.apply(logits, row_indices, sample.label_indices, column_weights)

    def compute_soft_label_loss(
        self, features: Tensor, labels: Tensor, label_weights: Tensor
    ) -> Tensor:
        """Return the exact mean cross-entropy against sparse target distributions.

        `labels` and `label_weights` have shape ``(n, k)``. The labels of a row must be distinct.
        """
        return _compute_cross_entropy(features, self.weight, self.bias, labels, label_weights)


def _compute_cross_entropy(
    features: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, label_weights: Tensor
) -> Tensor:
    augmented_weight = torch.cat([weight, bias[:, None]], dim=1)
    augmented_features = functional.pad(features, (0, 1), value=1.0)
    return _BlockwiseCrossEntropy.apply(augmented_features, augmented_weight, labels, label_weights)


class _MultilabelLoss(torch.autograd.Function):
    """Binary cross-entropy, summed over weighted columns and averaged over rows.

    A column that has a positive must have weight 1. PyTorch's implementation calls `log1p`, which
    on a CPU takes as long as the rest of a training step.
    """

    @staticmethod
    def forward(
        context: FunctionCtx,
        logits: Tensor,
        row_indices: Tensor,
        column_indices: Tensor,
        column_weights: Tensor,
    ) -> Tensor:
        """Return the loss, and save its gradient with respect to `logits`."""
        # Compute both as if every entry were a negative, then correct the positives.
        gradient = logits.sigmoid().mul_(column_weights)
        likelihoods = (-logits).sigmoid_()
        positives = (row_indices, column_indices)
        positive_likelihoods = gradient[positives]
        gradient[positives] = -likelihoods[positives]
        likelihoods[positives] = positive_likelihoods
        context.save_for_backward(gradient)
        log_likelihoods = likelihoods.clamp_(min=1e-30).log_()
        return -(log_likelihoods @ column_weights).float().mean()

    @staticmethod
    def backward(
        context: Any,  # noqa: ANN401
        output_gradient: Tensor,
    ) -> tuple[Tensor, None, None, None]:
        """Scale the saved gradient by `output_gradient` over the row count."""
        (gradient,) = context.saved_tensors
        return gradient * (output_gradient / len(gradient)), None, None, None


class _BlockwiseCrossEntropy(torch.autograd.Function):
    """Mean cross-entropy of ``features @ weight.T``, in row blocks that fit the CPU cache.

    Autograd would allocate several matrices the size of all the logits, which is much slower.
    """

    @staticmethod
    def forward(
        context: FunctionCtx,
        features: Tensor,
        weight: Tensor,
        labels: Tensor,
        label_weights: Tensor,
    ) -> Tensor:
        """Return the loss, and save its gradients with respect to `features` and `weight`."""
        weight = weight.to(features.dtype)
        transposed_weight = weight.T.contiguous()
        transposed_gradient = torch.zeros_like(transposed_weight, dtype=torch.float32)
        feature_gradients = []
        label_probabilities = []
        blocks = [tensor.split(_BLOCK_ROW_COUNT) for tensor in (features, labels, label_weights)]
        for block_features, block_labels, block_weights in zip(*blocks, strict=True):
            # The gradient at the logits is the softmax minus the target distribution.
            logit_gradient = (block_features @ transposed_weight).softmax(dim=1)
            row_indices = torch.arange(len(block_features), device=features.device)[:, None]
            probabilities = logit_gradient[row_indices, block_labels]
            residuals = (probabilities - block_weights).to(logit_gradient.dtype)
            logit_gradient[row_indices, block_labels] = residuals
            label_probabilities.append(probabilities)
            feature_gradients.append(logit_gradient @ weight)
            transposed_gradient += block_features.T @ logit_gradient
        context.save_for_backward(torch.cat(feature_gradients), transposed_gradient.T)
        log_probabilities = torch.cat(label_probabilities).float().clamp(min=1e-30).log()
        return -(label_weights * log_probabilities).sum(dim=1).mean()

    @staticmethod
    def backward(
        context: Any,  # noqa: ANN401
        output_gradient: Tensor,
    ) -> tuple[Tensor, Tensor, None, None]:
        """Scale the saved gradients by `output_gradient` over the row count."""
        feature_gradient, weight_gradient = context.saved_tensors
        scale = output_gradient / len(feature_gradient)
        return feature_gradient * scale, weight_gradient * scale, None, None
