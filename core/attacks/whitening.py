"""PCA whitening, the first layer of every attack network."""

import numpy as np
import torch
from torch import Tensor, nn

from trajleak.core.nn.config import Weights
from trajleak.core.utils.typing import Floats

_SCALE_SAMPLE_SIZE = 5000


class Whitening(nn.Module):
    """Centres embeddings and approximately equalises the variances of their principal axes."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("matrix", torch.eye(dim))

    def fit(self, embeddings: Floats, *, shrinkage: float = 1e-4) -> None:
        """Fit on ``(n, dim)`` embeddings, adding `shrinkage` times the mean variance to each axis.

        `shrinkage` is raised to ``(dim / n) ** 2`` if that is larger, because the low-variance axes
        of a small sample are sampling noise.
        """
        row_count, dim = embeddings.shape
        shrinkage = max(shrinkage, (dim / row_count) ** 2)
        mean = embeddings.mean(axis=0, dtype=np.float64)
        centred = embeddings - mean
        variances, axes = np.linalg.eigh(centred.T @ centred / row_count)
        matrix = axes / np.sqrt(variances.clip(0) + shrinkage * variances.mean() + 1e-20)
        matrix /= max(np.std(centred[:_SCALE_SAMPLE_SIZE] @ matrix), 1e-9)
        self.mean = torch.tensor(mean).float()
        self.matrix = torch.tensor(matrix).float()

    def forward(self, embeddings: Tensor) -> Tensor:
        """Whiten in float32, because bfloat16 rounding would erase the low-variance axes."""
        with torch.autocast(embeddings.device.type, enabled=False):
            return (embeddings - self.mean) @ self.matrix


def get_embedding_dim(weights: Weights) -> int:
    """Return the input dimension of a stored network whose `Whitening` is stored as ``whiten``."""
    return len(weights["whiten.mean"])
