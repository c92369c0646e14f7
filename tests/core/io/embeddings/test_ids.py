import numpy as np
import pandas as pd
import pytest
import torch

from trajleak.core.errors import InputError
from trajleak.core.vectors import read_vectors

ROWS = [[1.0, 2.0], [3.0, -4.0], [0.0, 6.0]]


@pytest.mark.parametrize("dtype", ["int64", "uint64", "category", "str"])
@pytest.mark.parametrize("name", ["Trip ID", None])
def test_ids_in_a_pandas_index_become_exact_text(tmp_path, dtype, name):
    index = pd.Index([7, 8, 1372636853620000381], name=name).astype(dtype)
    pd.DataFrame({"EMBEDDING": ROWS}, index=index).to_parquet(tmp_path / "a.parquet")
    assert list(read_vectors(tmp_path / "a.parquet")[0]) == ["7", "8", "1372636853620000381"]


def test_ids_in_a_named_range_index_are_found(tmp_path):
    index = pd.RangeIndex(3, name="trip_id")
    pd.DataFrame({"embedding": ROWS}, index=index).to_parquet(tmp_path / "a.parquet")
    assert list(read_vectors(tmp_path / "a.parquet")[0]) == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "a\n007\n5\n", ["a", "007", "5"]),
        ("a.txt", "\ufefftrip 1\r\ntrip 2\r\ntrip 3\r\n\r\n", ["trip 1", "trip 2", "trip 3"]),
        ("a.txt", "1.000000e+00\n2.000000e+00\n9.000000e+00\n", ["1", "2", "9"]),
        ("a.csv", "trip_id\na\n007\n5\n", ["a", "007", "5"]),
        ("a.csv", ",rider,Trip ID\n0,x,a\n1,x,007\n2,y,5\n", ["a", "007", "5"]),
        ("a.json", '["a", "007", 5]', ["a", "007", "5"]),
        ("a.jsonl", '{"id": "a"}\n{"id": "007"}\n{"id": 5}\n', ["a", "007", "5"]),
    ],
)
def test_ids_are_read_from_a_separate_text_file(tmp_path, name, text, expected):
    (tmp_path / name).write_bytes(text.encode())
    assert read_vectors(ROWS, embedding_ids=tmp_path / name)[0].tolist() == expected


def test_ids_are_read_from_arrays_and_typed_files(tmp_path):
    numbers = [9, 1372636853620000381, 7]
    np.save(tmp_path / "a.npy", numbers)
    pd.DataFrame({"key": numbers}).to_parquet(tmp_path / "a.parquet")
    shuffled = pd.DataFrame(ROWS, index=[2, 0, 1])
    for ids in (tmp_path / "a.npy", tmp_path / "a.parquet", numbers, torch.tensor(numbers)):
        assert read_vectors(shuffled, embedding_ids=ids)[0].tolist() == list(map(str, numbers))


@pytest.mark.parametrize(
    ("embeddings", "ids", "message"),
    [
        (ROWS, ["a", "b"], "2 ids in the given list, but 3 embeddings"),
        (ROWS, ["a", None, "c"], "missing"),
        (ROWS, ["a", np.nan, "c"], "missing"),
        (ROWS, [1.5, 2.5, 3.5], "not text or integers"),
        (ROWS, ROWS, r"shape \(3, 2\)"),
        (ROWS, "absent.txt", r"`embedding_ids` from absent\.txt\. There is no such file"),
        (pd.DataFrame({"id": list("abc"), "emb": ROWS}), list("acb"), "Row 2 .* another id"),
    ],
)
def test_separate_ids_that_do_not_fit_are_refused(embeddings, ids, message):
    with pytest.raises(InputError, match=message):
        read_vectors(embeddings, embedding_ids=ids)


def test_a_sparse_unnamed_index_is_refused_unless_it_is_text(tmp_path):
    frame = pd.DataFrame({"embedding": ROWS}, index=[905, 17, 4410])
    frame.to_parquet(tmp_path / "integers.parquet")
    for source in (frame, tmp_path / "integers.parquet"):
        with pytest.raises(InputError, match="could be trip ids, or row numbers"):
            read_vectors(source)
    assert read_vectors(frame.rename(index=str))[0].tolist() == ["905", "17", "4410"]
