"""Embeddings as pandas and NumPy write them."""

import numpy as np
import pandas as pd
import pytest

from trajleak.core.errors import InputError
from trajleak.core.vectors import read_vectors

EMBEDDINGS = np.random.default_rng(0).normal(size=(5, 4))
IDS = np.array([10, 3, 77, 5, 41])


@pytest.mark.parametrize("columns", [(IDS, EMBEDDINGS), (EMBEDDINGS, IDS + 1372636853620000380)])
def test_ids_stacked_beside_embeddings_are_refused(tmp_path, columns):
    np.save(tmp_path / "embeddings.npy", np.column_stack(columns))
    with pytest.raises(InputError, match="could be a trip id or a dimension"):
        read_vectors(tmp_path / "embeddings.npy")


def test_ids_in_the_last_column_of_headerless_text_are_refused(tmp_path):
    frame = pd.DataFrame(EMBEDDINGS).assign(trip_id=IDS)
    frame.to_csv(tmp_path / "embeddings.csv", header=False, index=False)
    with pytest.raises(InputError, match="The last value of each row"):
        read_vectors(tmp_path / "embeddings.csv")


def test_a_header_settles_that_whole_numbers_are_a_dimension():
    frame = pd.DataFrame(np.column_stack([IDS, EMBEDDINGS])).add_prefix("e")
    assert read_vectors(frame)[1].shape == (5, 5)


def test_a_reversed_range_index_in_parquet_is_refused(tmp_path):
    pd.DataFrame(EMBEDDINGS).add_prefix("e").iloc[::-1].to_parquet(tmp_path / "embeddings.parquet")
    with pytest.raises(InputError, match="could be trip ids, or row numbers"):
        read_vectors(tmp_path / "embeddings.parquet")


def test_a_comment_with_a_word_for_each_dimension_is_not_a_header(tmp_path):
    np.savetxt(tmp_path / "embeddings.txt", EMBEDDINGS, header="embeddings of five trips")
    np.testing.assert_allclose(read_vectors(tmp_path / "embeddings.txt")[1], EMBEDDINGS, rtol=1e-6)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(EMBEDDINGS, pd.Index(list("abcde"), name="trip_id"), columns=[1, 2, 3, 4]),
        pd.DataFrame(EMBEDDINGS, list("abcde"), columns=[1, 2, 3, 4]),
        pd.Series(EMBEDDINGS.tolist(), list("abcde")),
    ],
)
def test_a_header_of_column_numbers_is_not_an_embedding(tmp_path, frame):
    frame.to_csv(tmp_path / "embeddings.csv")
    ids, embeddings = read_vectors(tmp_path / "embeddings.csv")
    assert ids.tolist() == list("abcde")
    np.testing.assert_allclose(embeddings, EMBEDDINGS, rtol=1e-6)


@pytest.mark.parametrize("ignore_index", [False, True])
def test_concatenated_ids_under_a_column_number_are_refused(tmp_path, ignore_index):
    parts = [pd.Series(IDS), pd.DataFrame(EMBEDDINGS)]
    frame = pd.concat(parts, axis=1, ignore_index=ignore_index)
    frame.to_csv(tmp_path / "embeddings.csv", index=False)
    with pytest.raises(InputError, match="could be a trip id or a dimension"):
        read_vectors(tmp_path / "embeddings.csv")
