import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from trajleak.core.errors import InputError
from trajleak.core.io.embeddings import array_files
from trajleak.core.vectors import read_vectors

ROWS = [[1.0, 2.0], [3.0, -4.0], [0.0, 6.0]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64, torch.int8])
def test_tensors_of_each_dtype_are_read_with_their_ids(tmp_path, dtype):
    tensors = {"trip_ids": torch.tensor([7, 9, 8]), "z": torch.tensor(ROWS).to(dtype)}
    torch.save(tensors | {"epoch": 3}, tmp_path / "a.pt")
    safetensors.torch.save_file(tensors, tmp_path / "a.safetensors", {"format": "pt"})
    for name in ("a.pt", "a.safetensors"):
        assert [part.tolist() for part in read_vectors(tmp_path / name)] == [["7", "9", "8"], ROWS]


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_dict_from_id_to_tensor_is_read(tmp_path, protocol):
    rows = map(torch.nn.Parameter, torch.tensor(ROWS))
    content = OrderedDict(zip(["t1", "t2", 5], rows, strict=True))
    torch.save(content, tmp_path / "a.pt", pickle_protocol=protocol)
    assert [part.tolist() for part in read_vectors(tmp_path / "a.pt")] == [["t1", "t2", "5"], ROWS]


@pytest.mark.parametrize("dtype", ["S", ">U19", ">i8", "uint64"])
def test_ids_of_each_dtype_become_exact_text(tmp_path, dtype):
    ids = ["7", "1372636853620000381", "8"]
    np.savez(tmp_path / "a.npz", ids=np.array(ids).astype(dtype), embeddings=ROWS)
    assert read_vectors(tmp_path / "a.npz")[0].tolist() == ids


class FileCreator:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_format_unpickles_an_object(tmp_path):
    payload = FileCreator(tmp_path / "created")
    torch.save({"embedding": torch.tensor(ROWS), "extra": payload}, tmp_path / "a.pt")
    (tmp_path / "legacy.pt").write_bytes(pickle.dumps(payload))
    np.savez(tmp_path / "a.npz", embedding=ROWS, ids=np.array([payload] * 3))
    np.save(tmp_path / "a.npy", np.array([[payload]]))
    for name in ("a.pt", "legacy.pt", "a.npz", "a.npy"):
        with pytest.raises(InputError, match="pickl"):
            read_vectors(tmp_path / name)
    assert not payload.path.exists()


@pytest.mark.parametrize("byte_count", [0, 8])
def test_a_tensor_that_reaches_past_its_storage_is_refused(tmp_path, byte_count):
    torch.save(torch.tensor(ROWS), tmp_path / "a.pt")
    with (
        zipfile.ZipFile(tmp_path / "a.pt") as source,
        zipfile.ZipFile(tmp_path / "b.pt", "w") as copy,
    ):
        for name in source.namelist():
            copy.writestr(
                name, source.read(name)[: byte_count if name.endswith("data/0") else None]
            )
    with pytest.raises(InputError, match="damaged"):
        read_vectors(tmp_path / "b.pt")


def test_a_huge_view_of_a_small_storage_is_refused(tmp_path):
    torch.save(torch.ones(1, 1).expand(10**7, 1000), tmp_path / "a.pt")
    with pytest.raises(InputError, match="10,000,000,000 numbers"):
        read_vectors(tmp_path / "a.pt")


def test_the_unpacked_size_of_an_archive_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(array_files, "MAX_BYTES", 10_000)
    np.savez_compressed(tmp_path / "a.npz", np.zeros((100, 100)))
    with pytest.raises(InputError, match="once unpacked"):
        read_vectors(tmp_path / "a.npz")


def test_a_large_compressed_array_is_read(tmp_path):
    values = np.arange(40_000, dtype=np.float32).reshape(-1, 8)
    np.savez_compressed(tmp_path / "a.npz", values)
    np.testing.assert_array_equal(read_vectors(tmp_path / "a.npz")[1], values)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"embedding": np.zeros(5)}, r"shape \(5,\)"),
        ({"embedding": np.zeros((2, 3, 4))}, r"shape \(2, 3, 4\)"),
        ({"embedding": np.zeros((2, 9000))}, "9,000 numbers, and the limit is 8,192"),
        ({"embedding": np.array([["a", "b"]])}, "neither ids nor a row of numbers"),
        ({"embedding": ROWS, "ids": [1, 2]}, "differ in their number of rows"),
        ({"train": ROWS, "test": ROWS}, "Any of 'train', 'test'"),
        ({"arr_0": list("abc"), "arr_1": ROWS}, "no column named trip_id"),
    ],
)
def test_bad_or_ambiguous_arrays_are_refused_with_their_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "a.npz")
