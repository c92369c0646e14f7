import numpy as np
import torch

from trajleak.core.attacks.whitening import Whitening


def test_offset_correlated_embeddings_get_zero_mean_and_identity_covariance():
    mixing = np.array([[1, 1, 0], [0, 1, 0], [0, 2, 3]])
    noise = np.random.default_rng(0).normal(size=(50_000, 3)) @ mixing
    embeddings = (41.15 + 0.015 * noise).astype(np.float32)
    whitening = Whitening(3)
    whitening.fit(embeddings)
    whitened = whitening(torch.tensor(embeddings)).numpy()
    np.testing.assert_allclose(whitened.mean(axis=0), 0, atol=0.01)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(3), atol=0.05)
