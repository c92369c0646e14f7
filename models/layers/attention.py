"""The self-attention layers of the Transformer and of START."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from trajleak.core.nn.training import StoredModule

_HEAD_COUNT = 4
_LAYER_COUNT = 2


def compute_positional_encoding(length: int, dim: int, device: torch.device) -> Tensor:
    """Return the ``(length, dim)`` sinusoidal positional encoding."""
    frequencies = 1000.0 ** -torch.linspace(0, 1, dim // 2, device=device)
    angles = torch.arange(length, device=device)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def _split_heads(states: Tensor) -> Tensor:
    """Reshape ``(n, length, dim)`` to ``(n, head_count, length, dim // head_count)``."""
    return states.unflatten(2, (_HEAD_COUNT, -1)).transpose(1, 2)


class _EncoderLayer(StoredModule):
    """A post-norm layer with a learned attention bias shared by all heads, which PyTorch lacks."""

    stored_names: ClassVar = {
        "output_projection": "merge",
        "feed_forward": "feed",
        "attention_norm": "first_norm",
        "feed_forward_norm": "second_norm",
    }

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query = nn.Linear(dim, dim)
        self.key = nn.Linear(dim, dim)
        self.value = nn.Linear(dim, dim)
        self.output_projection = nn.Linear(dim, dim)
        self.feed_forward = nn.Sequential(
            nn.Linear(dim, 2 * dim), nn.GELU(), nn.Linear(2 * dim, dim)
        )
        self.attention_norm = nn.LayerNorm(dim)
        self.feed_forward_norm = nn.LayerNorm(dim)

    def forward(self, states: Tensor, bias: Tensor, output_positions: slice) -> Tensor:
        query = _split_heads(self.query(states[:, output_positions]))
        key = _split_heads(self.key(states))
        value = _split_heads(self.value(states))
        states = states[:, output_positions]
        bias = bias[:, :, output_positions]
        logits = (query * query.shape[-1] ** -0.5) @ key.mT
        context = functional.softmax(logits + bias.to(logits.dtype), dim=-1) @ value
        attention_output = self.output_projection(context.transpose(1, 2).flatten(2))
        states = self.attention_norm(states.to(logits.dtype) + attention_output)
        return self.feed_forward_norm(states + self.feed_forward(states))


class SelfAttention(nn.Module):
    """A stack of Transformer encoder layers, including the positional encoding."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_EncoderLayer(dim) for _ in range(_LAYER_COUNT))

    def forward(
        self,
        inputs: Tensor,
        valid_mask: Tensor,
        bias: Tensor | float = 0.0,
        output_positions: slice = slice(None),
    ) -> Tensor:
        """Encode ``(n, length, dim)`` `inputs`, and return the states at `output_positions`.

        Parameters
        ----------
        valid_mask
            ``(n, length)`` mask that is False at padding.
        bias
            A scalar or ``(n, length, length)`` term added to the attention logits of every head.
        """
        padding_bias = torch.where(valid_mask, 0.0, -torch.inf)[:, None]
        attention_bias = (bias + padding_bias)[:, None]
        _, length, dim = inputs.shape
        states = inputs + compute_positional_encoding(length, dim, inputs.device)
        *hidden_layers, last_layer = self.layers
        for layer in hidden_layers:
            states = layer(states, attention_bias, slice(None))
        return last_layer(states, attention_bias, output_positions)
