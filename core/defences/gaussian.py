"""The Gaussian mechanism: clip each embedding, add noise, and compute the privacy loss."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri
lazy import opendp.prelude as dp

from trajleak.core.utils.typing import Floats, Ints

PRIVACY_DELTA = 1e-6
RandomBytes = Callable[[int], bytes]
"""Returns the given number of random bytes, as `numpy.random.Generator.bytes` does."""

#: The minimum number of grid steps in the clip norm, and in the noise's standard deviation.
_MIN_GRID_STEPS = 2**20
#: Far above the float64 error of a norm of 8,192 values, and the effect of the grid on ε.
_RELATIVE_MARGIN = 1e-9
_VALUES_PER_TASK = 1 << 13


def add_release_noise(embeddings: Floats, noise_multiplier: float, clip_norm: float) -> Floats:
    """Clip each row to `clip_norm`, and add noise of scale ``noise_multiplier * clip_norm``.

    `embeddings` must be finite, with shape ``(row_count, dim)``.

    The noise is OpenDP's exact discrete Gaussian, which has unbounded tails and no seed. It is
    added to integers, so floating-point rounding happens only before clipping or after the noise.
    """
    clip_steps = _MIN_GRID_STEPS / min(noise_multiplier, 1)
    integers = clip_to_grid(embeddings, clip_norm, clip_steps).ravel()
    dp.enable_features("contrib")
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    measurement = dp.m.make_gaussian(domain, dp.l2_distance(T=float), noise_multiplier * clip_steps)
    chunks = np.split(integers, range(_VALUES_PER_TASK, integers.size, _VALUES_PER_TASK))
    # OpenDP samples in native code, without holding the GIL.
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        noisy = np.concatenate(list(executor.map(measurement, chunks)))
    return (noisy * (clip_norm / clip_steps)).reshape(embeddings.shape).astype(np.float32)


def clip_to_grid(embeddings: Floats, clip_norm: float, clip_steps: float) -> Ints:
    """Return rows in integer units of ``clip_norm / clip_steps``, with norms ≤ `clip_steps`."""
    scaled = _clip_rows(embeddings, clip_norm) * ((1 - _RELATIVE_MARGIN) * clip_steps / clip_norm)
    return np.trunc(scaled).astype(np.int64)


def add_simulated_noise(
    embeddings: Floats, noise_multiplier: float, clip_norm: float, random_bytes: RandomBytes
) -> Floats:
    """Approximate `add_release_noise` quickly and reproducibly, for evaluation only.

    The noise is truncated at 8.2 standard deviations, so `compute_epsilon` does not hold for it.
    """
    words = np.frombuffer(random_bytes(8 * embeddings.size), dtype="<u8").reshape(embeddings.shape)
    # The top 52 bits of each word give a uniform sample in the open interval (0, 1).
    uniform_samples = ((words >> 12) + 0.5) / 2**52
    noise = noise_multiplier * clip_norm * ndtri(uniform_samples)
    return (_clip_rows(embeddings, clip_norm) + noise).astype(np.float32)


def compute_norms(embeddings: Floats) -> Floats:
    """Return each row's Euclidean norm, in float64 so that no float32 value overflows."""
    return np.sqrt(np.einsum("nd,nd->n", embeddings, embeddings, dtype=np.float64))


def _clip_rows(embeddings: Floats, clip_norm: float) -> Floats:
    return embeddings * (clip_norm / np.maximum(compute_norms(embeddings), clip_norm))[:, None]


def compute_epsilon(noise_multiplier: float, delta: float = PRIVACY_DELTA) -> float:
    """Return the ε for which `add_release_noise` is (ε, `delta`)-private, per trip and release.

    Replacing one trip by another moves its row by at most twice the clip norm, which is
    ``μ = 2 / noise_multiplier`` standard deviations. For continuous noise (Balle and Wang, 2018)::

        δ = Φ(μ/2 − ε/μ) − exp(ε) · Φ(−μ/2 − ε/μ)

    This carries over to discrete noise of scale ``s`` grid steps. Add continuous noise of variance
    ``s² − 16``, then draw an integer from a discrete Gaussian of scale 4 centred on the result,
    which is post-processing. By Poisson summation, each integer's probability is then that of the
    discrete noise to within a factor of ``1 ± 1e-136``. As ``s ≥ 2²⁰``, the smaller variance
    raises μ by under 1e-11 of itself, which `_RELATIVE_MARGIN` covers.
    """
    mu = 2 / noise_multiplier * (1 + _RELATIVE_MARGIN)

    def compute_delta_excess(epsilon: float) -> float:
        shifted_tail = np.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu))
        return ndtr(mu / 2 - epsilon / mu) - shifted_tail - delta

    if compute_delta_excess(0) <= 0:
        return 0.0
    return brentq(compute_delta_excess, 0, mu * (mu / 2 + 1 - ndtri(delta)), xtol=1e-18)
