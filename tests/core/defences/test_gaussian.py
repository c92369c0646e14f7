from fractions import Fraction

import numpy as np
import opendp.prelude as dp
import pytest
from scipy import integrate, stats

from trajleak.core.defences.embedding_transforms import fit_defence
from trajleak.core.defences.gaussian import (
    add_release_noise,
    add_simulated_noise,
    clip_to_grid,
    compute_epsilon,
)
from trajleak.core.defences.registry import DefenceSetting


def simulate_noise(embeddings, multiplier, clip_norm):
    return add_simulated_noise(embeddings, multiplier, clip_norm, np.random.default_rng(0).bytes)


@pytest.mark.parametrize("add_noise", [add_release_noise, simulate_noise])
@pytest.mark.parametrize("multiplier", [1e-6, 0.5, 1e6])
def test_noise_is_normal_with_the_requested_scale(add_noise, multiplier):
    noise = add_noise(np.zeros((2500, 4)), multiplier, 3.0)
    assert stats.kstest(noise.ravel(), stats.norm(0, 3 * multiplier).cdf).pvalue > 1e-9
    assert np.abs(np.corrcoef(noise.T) - np.eye(4)).max() < 0.13


@pytest.mark.parametrize("add_noise", [add_release_noise, simulate_noise])
def test_only_rows_above_the_clip_norm_are_clipped(add_noise):
    embeddings = np.array([[30, 40], [0.3, 0.4], [0, 0], [2.4e38, -3.2e38]], dtype=np.float32)
    expected = [[1.2, 1.6], [0.3, 0.4], [0, 0], [1.2, -1.6]]
    np.testing.assert_allclose(add_noise(embeddings, 1e-6, 2.0), expected, atol=1e-4)


def test_release_noise_is_untruncated_opendp_output(monkeypatch):
    def make_shift(_domain, _metric, scale):
        return lambda integers: integers + round(100 * scale)

    monkeypatch.setattr(dp.m, "make_gaussian", make_shift)
    defence = fit_defence(DefenceSetting("noise", 0.5), np.ones((1, 2)), clip_norm=2.0)
    transformed = defence.transform(np.array([[30.0, 40]]))
    np.testing.assert_allclose(transformed, [[101.2, 101.6]])


@pytest.mark.parametrize("clip_steps", [2.0**20, 2**20 / 0.03, 2**20 / 1e-6])
def test_grid_norms_respect_the_clip_norm_in_exact_arithmetic(clip_steps):
    embeddings = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32) * 100
    rows = clip_to_grid(embeddings, 0.7, clip_steps).tolist()
    squared_norms = [sum(value**2 for value in row) for row in rows]
    assert max(squared_norms) <= Fraction(clip_steps) ** 2
    assert min(squared_norms) > 0.9999 * clip_steps**2


def test_delta_holds_for_the_discrete_gaussian():
    scale = 2.0**20
    # At a multiplier of 2, two rows are at most one standard deviation apart.
    tail = np.arange(4 * scale, 10 * scale)
    density = np.exp(-((tail / scale) ** 2) / 2)
    shifted_density = np.exp(-((tail / scale + 1) ** 2) / 2)
    excess = (density - np.exp(compute_epsilon(2)) * shifted_density).clip(0)
    delta = excess.sum() / (scale * np.sqrt(2 * np.pi))
    assert 0.9999e-6 < delta <= 1e-6


def test_noise_is_unseeded_and_data_independent():
    setting = DefenceSetting("noise", 1.0)
    defence = fit_defence(setting, np.full((9, 4), 1.0))
    assert defence == fit_defence(setting, np.full((9, 4), 99.0))
    zeros = np.zeros((9, 4))
    assert not np.array_equal(defence.transform(zeros), defence.transform(zeros))


def test_epsilon_matches_the_published_analytic_gaussian_value():
    # For sensitivity 1, ε = 1 and δ = 1e-5, the analytic mechanism's σ is 3.7306.
    assert compute_epsilon(2 * 3.730632, 1e-5) == pytest.approx(1, abs=1e-5)


def test_epsilon_is_within_the_classical_dwork_roth_bound():
    assert 0.3 < compute_epsilon(2 * np.sqrt(2 * np.log(1.25 / 1e-6)) / 0.5) < 0.5


@pytest.mark.parametrize("multiplier", [0.5, 2.0, 20.0])
def test_delta_equals_the_hockey_stick_divergence(multiplier):
    x = np.linspace(-12, 12, 400_001) * multiplier
    density = stats.norm(1, multiplier).pdf(x)
    shifted_density = stats.norm(-1, multiplier).pdf(x)
    excess = (density - np.exp(compute_epsilon(multiplier)) * shifted_density).clip(0)
    assert integrate.trapezoid(excess, x) == pytest.approx(1e-6, rel=1e-3)
