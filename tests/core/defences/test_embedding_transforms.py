import tracemalloc

import numpy as np
import pytest
from sklearn.decomposition import PCA

from trajleak.core.defences.embedding_transforms import fit_defence
from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.errors import InputError


def test_one_bit_maps_each_half_to_its_median():
    column = np.arange(9.0)[:, None]
    quantised = fit_defence(DefenceSetting("quantise", 1), column).transform(column)
    assert quantised.ravel().tolist() == [2] * 5 + [6] * 4


@pytest.mark.parametrize(("row_count", "bits"), [(20, 8), (500, 3)])
def test_quantiser_agrees_with_numpy_quantiles(row_count, bits):
    sample, embeddings = np.random.default_rng(0).normal(size=(2, row_count, 1)).astype(np.float32)
    edges = np.quantile(sample, np.arange(1, 2**bits) / 2**bits)
    medians = np.quantile(sample, (np.arange(2**bits) + 0.5) / 2**bits)
    transformed = fit_defence(DefenceSetting("quantise", bits), sample).transform(embeddings)
    np.testing.assert_allclose(transformed, medians[edges.searchsorted(embeddings)], atol=1e-6)


def test_16_bit_quantiser_memory_is_bounded_by_the_row_count():
    embeddings = np.random.default_rng(0).normal(size=(20, 64)).astype(np.float32)
    tracemalloc.start()
    try:
        transformed = fit_defence(DefenceSetting("quantise", 16), embeddings).transform(embeddings)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 20e6
    np.testing.assert_allclose(transformed, embeddings, atol=1e-3)


@pytest.mark.filterwarnings("error")
def test_values_near_the_float32_limit_give_finite_output_or_an_input_error():
    embeddings = np.array([[3e38] * 4, [-3e38] * 4], dtype=np.float32)
    np.testing.assert_allclose(
        fit_defence(DefenceSetting("quantise", 1), embeddings).transform(embeddings), embeddings / 2
    )
    projected = fit_defence(DefenceSetting("project", 1), embeddings / 3).transform(embeddings / 3)
    np.testing.assert_allclose(np.abs(projected), 2e38, rtol=1e-6)
    with pytest.raises(InputError, match="beyond the float32 limit"):
        fit_defence(DefenceSetting("project", 1), embeddings).transform(embeddings)


def test_projection_needs_more_rows_than_components():
    with pytest.raises(InputError, match="at least 4 embeddings, not 3"):
        fit_defence(DefenceSetting("project", 3), np.eye(3, 8))


def test_projection_agrees_with_scikit_learn():
    embeddings = np.random.default_rng(0).normal(size=(200, 6)) * np.arange(1, 7) + 5
    defence = fit_defence(DefenceSetting("project", 2), embeddings)
    pca = PCA(2).fit(embeddings)
    transformed = defence.transform(embeddings)
    expected = pca.transform(embeddings)
    np.testing.assert_allclose(np.abs(transformed), np.abs(expected), atol=1e-4)
    np.testing.assert_allclose(
        defence.inverse_transform(transformed), pca.inverse_transform(expected), atol=1e-4
    )


def test_projection_must_reduce_the_dimension():
    with pytest.raises(InputError, match="have 4 dimensions, so keeping 4"):
        fit_defence(DefenceSetting("project", 4), np.eye(9, 4))
