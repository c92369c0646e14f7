"""The defences that transform embeddings: Gaussian noise, quantisation and PCA projection."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trajleak.core.defences.gaussian import RandomBytes, add_release_noise, add_simulated_noise
from trajleak.core.defences.registry import DEFAULT_CLIP_NORM, DefenceSetting
from trajleak.core.errors import InputError
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.ragged import split_index_batches
from trajleak.core.utils.typing import Floats

_MAX_FITTED_ROWS = 50_000
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class EmbeddingDefence:
    """The identity transform. Subclasses override `_transform_batch` and `inverse_transform`."""

    values_per_batch: ClassVar[int] = 1 << 23

    def _transform_batch(self, embeddings: Floats, _random_bytes: RandomBytes | None, /) -> Floats:
        return embeddings

    def transform(
        self,
        embeddings: Floats,
        random_bytes: RandomBytes | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Floats:
        """Apply the defence to `embeddings`, shape ``(row_count, dim)``, and return float32.

        Parameters
        ----------
        random_bytes
            A seeded source for simulated noise, which has no privacy guarantee. Omit it for a
            release.

        Raises
        ------
        InputError
            If a value of `embeddings`, or of the result, is not a finite float32.
        """
        output_dim = self._transform_batch(np.zeros_like(embeddings[:1]), random_bytes).shape[1]
        transformed = np.empty((len(embeddings), output_dim), dtype=np.float32)
        batch_size = self.values_per_batch // embeddings.shape[1]
        row_batches = split_index_batches(len(embeddings), batch_size)
        for rows in progress(row_batches, "Applying the defence"):
            batch = _require_float32_range(embeddings[rows], "The embeddings")
            result = self._transform_batch(batch, random_bytes)
            transformed[rows] = _require_float32_range(result, "The defended embeddings")
        return transformed

    def inverse_transform(self, transformed: Floats) -> Floats:
        """Map the output of `transform` back to the encoder's space, ``(row_count, dim)``."""
        return transformed


@dataclass(frozen=True)
class GaussianNoise(EmbeddingDefence):
    """Clips each row to `clip_norm`, and adds noise of scale ``multiplier * clip_norm``."""

    multiplier: float
    clip_norm: float

    values_per_batch: ClassVar[int] = 1 << 18

    def _transform_batch(self, embeddings: Floats, random_bytes: RandomBytes | None, /) -> Floats:
        if random_bytes is None:
            return add_release_noise(embeddings, self.multiplier, self.clip_norm)
        return add_simulated_noise(embeddings, self.multiplier, self.clip_norm, random_bytes)


@dataclass(frozen=True, eq=False)
class Quantiser(EmbeddingDefence):
    """Replaces each value by the median of its bin, with equal-frequency bins per column.

    Attributes
    ----------
    quantiles
        Evenly spaced quantiles of each column from its minimum to its maximum, shape
        ``(dim, quantile_count)``. Bin edges and medians are interpolated from them, so
        ``quantile_count`` never exceeds the fitted row count.
    """

    quantiles: Floats
    bits: int

    @staticmethod
    def fit(sample: Floats, bits: int) -> Quantiser:
        """Fit ``2 ** bits`` bins to each column of `sample`, shape ``(row_count, dim)``."""
        quantile_count = min(len(sample), 2 ** (bits + 1) + 1)
        quantiles = np.empty((sample.shape[1], quantile_count), dtype=np.float32)
        for index, column in enumerate(sample.T):
            quantiles[index] = _resample_quantiles(np.sort(column), quantile_count)
        return Quantiser(quantiles, bits)

    def _transform_batch(self, embeddings: Floats, _random_bytes: RandomBytes | None, /) -> Floats:
        quantised = np.empty(embeddings.shape, dtype=np.float32)
        for index, quantiles in enumerate(self.quantiles):
            # Bin edges and bin medians alternate, between the minimum and the maximum.
            levels = _resample_quantiles(quantiles, 2 ** (self.bits + 1) + 1)
            bins = levels[2:-1:2].searchsorted(embeddings[:, index])
            quantised[:, index] = levels[1::2][bins]
        return quantised


@dataclass(frozen=True, eq=False)
class PrincipalProjection(EmbeddingDefence):
    """Projects onto the leading principal components.

    Attributes
    ----------
    mean, components
        The centre, ``(dim,)``, and the orthonormal basis, ``(dim, component_count)``; both float64.
    """

    mean: Floats
    components: Floats

    @staticmethod
    def fit(sample: Floats, component_count: int) -> PrincipalProjection:
        """Fit `component_count` principal components of `sample`, shape ``(row_count, dim)``."""
        row_count, dim = sample.shape
        if component_count >= dim:
            raise InputError(
                f"The embeddings have {dim} dimensions, so keeping {component_count} would hide "
                "nothing. Give a smaller `strength`."
            )
        if component_count >= row_count:
            raise InputError(
                f"Fitting {component_count} principal components needs at least "
                f"{component_count + 1} embeddings, not {row_count}. Give a smaller `strength`, or "
                "the `transform` of an earlier release."
            )
        mean = sample.mean(axis=0, dtype=np.float64)
        scatter = np.zeros((dim, dim))
        for rows in split_index_batches(row_count, PrincipalProjection.values_per_batch // dim):
            centred = sample[rows] - mean
            scatter += centred.T @ centred
        eigenvectors = np.linalg.eigh(scatter).eigenvectors
        components = eigenvectors[:, ::-1][:, :component_count]
        return PrincipalProjection(mean, np.ascontiguousarray(components))

    def _transform_batch(self, embeddings: Floats, _random_bytes: RandomBytes | None, /) -> Floats:
        return (embeddings - self.mean) @ self.components

    def inverse_transform(self, transformed: Floats) -> Floats:
        """Map the output of `transform` back to the encoder's space, ``(row_count, dim)``."""
        return (transformed @ self.components.T + self.mean).astype(np.float32)


def fit_defence(
    setting: DefenceSetting, embeddings: Floats, clip_norm: float = DEFAULT_CLIP_NORM
) -> EmbeddingDefence:
    """Fit the defence named by `setting` on at most 50,000 evenly spaced rows of `embeddings`.

    ``quantise`` fits per-column quantiles and ``project`` fits PCA. ``noise`` is data-independent
    and uses only `clip_norm`. A defence on trips gives the identity transform.
    """
    sample = embeddings[:: math.ceil(len(embeddings) / _MAX_FITTED_ROWS)]
    match setting.defence:
        case "noise":
            return GaussianNoise(setting.strength, clip_norm)
        case "quantise":
            return Quantiser.fit(sample, int(setting.strength))
        case "project":
            return PrincipalProjection.fit(sample, int(setting.strength))
    return EmbeddingDefence()


def _resample_quantiles(quantiles: Floats, quantile_count: int) -> Floats:
    """Interpolate `quantile_count` evenly spaced quantiles from `quantiles`, in float64."""
    positions = np.linspace(0, len(quantiles) - 1, quantile_count)
    return np.interp(positions, np.arange(len(quantiles)), quantiles)


def _require_float32_range(values: Floats, subject: str) -> Floats:
    if not (np.abs(values) <= _FLOAT32_MAX).all():
        raise InputError(
            f"{subject} have a value that is NaN or beyond the float32 limit of "
            f"±{_FLOAT32_MAX:.1e}. Remove the invalid rows, or scale the embeddings down."
        )
    return values
