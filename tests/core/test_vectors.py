import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from trajleak.core import vectors
from trajleak.core.audit.pairing import read_paired
from trajleak.core.errors import InputError
from trajleak.core.io.embeddings import columns, sources
from trajleak.core.trips.options import SamplingOptions
from trajleak.core.vectors import EmbeddingFile, read_vectors, write_vectors

DATA = Path(__file__).parents[1] / "data" / "embeddings"
CASES = list(csv.DictReader((DATA / "expected.csv").read_text(encoding="utf-8").splitlines()))
ROWS = [[1.0, 2.0], [3.0, -4.0], [0.0, 6.0]]
IDS = ["007", "São", "1372636853620000381"]
FINITE_FLOATS = st.floats(width=32, allow_nan=False, allow_infinity=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vectors.parquet"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_sample_file_has_its_expected_ids_and_shape(case):
    if case["file"] == "savetxt_id_column.txt":
        with pytest.raises(InputError, match=r"ids or the first dimension\. Add a header"):
            read_vectors(DATA / case["file"])
        return
    ids, values = read_vectors(DATA / case["file"])
    assert ids.tolist() == case["ids"].split()
    assert values.shape == (int(case["count"]), int(case["size"]))
    if case["file"] == "two_prefixes.csv":
        np.testing.assert_allclose(values[0, [0, 7, 8, 15]], [0.126, 0.947, -0.704, -0.732])
    else:
        assert values[2].tolist() == [-0.625, 1.75, 0.875, -2.25]


def test_a_pandas_row_index_pairs_embeddings_with_trips_by_order():
    directory = DATA / "pandas_index_pairing"
    embeddings = EmbeddingFile(directory / "embeddings.csv")
    paired = read_paired(directory / "trips.csv", embeddings, SamplingOptions(max_trips=1000))
    assert len(paired.embeddings) == embeddings.n_rows
    assert paired.embeddings[:, 0].tolist() == list(map(int, paired.trip_file.ids))


def make_list_frame(ids, values):
    return pd.DataFrame({"trip_id": ids, "embedding": values.tolist()})


def make_wide_frame(ids, values):
    return pd.DataFrame(values, index=pd.Index(ids, name="Trip ID")).add_prefix("dim_")


def write_json_lines(path, ids, values):
    # pandas would round to ten decimals.
    rows = zip(ids, values.tolist(), strict=True)
    lines = [f'{{"id": "{trip_id}", "vector": {row}}}\n' for trip_id, row in rows]
    path.write_text("".join(lines), encoding="utf-8")


def write_pg_dump(path, ids, values):
    rows = make_list_frame(ids, values).to_csv(sep="\t", header=False, index=False)
    path.write_text(
        "-- Dump\nCOPY public.users (id, name) FROM stdin;\n1\tA\n\\.\n\n"
        f"COPY public.items (id, embedding) FROM stdin;\n{rows}\\.\n\n-- Complete\n",
        encoding="utf-8",
        newline="",
    )


def write_numpy_cells(path, ids, values):
    with np.printoptions(floatmode="unique", precision=20, linewidth=20, suppress=False):
        frame = pd.DataFrame({"trip_id": ids, "embedding": list(values.astype(float))})
        frame.to_csv(path, index=False)


WRITERS_WITH_IDS = {
    "lists.parquet": lambda path, *data: make_list_frame(*data).to_parquet(path),
    "lists.feather": lambda path, *data: make_list_frame(*data).to_feather(path),
    "lists.csv": lambda path, *data: make_list_frame(*data).to_csv(path),
    "pgvector.tsv": lambda path, *data: make_list_frame(*data).to_csv(
        path, sep="\t", header=False, index=False
    ),
    "wide.parquet": lambda path, *data: make_wide_frame(*data).to_parquet(path),
    "wide.csv.gz": lambda path, *data: make_wide_frame(*data).to_csv(path),
    "commas.csv": lambda path, *data: make_wide_frame(*data).to_csv(path, sep=";", decimal=","),
    "headerless.txt": lambda path, *data: make_wide_frame(*data).to_csv(
        path, sep=" ", header=False
    ),
    "numpy.csv": write_numpy_cells,
    "a.jsonl": write_json_lines,
    "a.sql": write_pg_dump,
    "a.npz": lambda path, ids, values: np.savez(path, ids=ids, z=values),
    "compressed.npz": lambda path, ids, values: np.savez_compressed(path, id=ids, emb=values),
    "a.pt": lambda path, ids, values: torch.save({"ids": ids, "z": torch.tensor(values)}, path),
}
WRITERS_WITHOUT_IDS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, values: np.save(path, np.asfortranarray(values, dtype=">f8")),
    "extra_axis.npy": lambda path, values: np.save(path, values[:, None]),
    "a.npz": np.savez,
    "a.safetensors": lambda path, values: safetensors.numpy.save_file({"z": values}, path),
    "transposed.pt": lambda path, values: torch.save(torch.tensor(values.T.copy()).T, path),
    "rows.pt": lambda path, values: torch.save(list(torch.tensor(values)), path),
    "a.txt": np.savetxt,
    "index.csv": lambda path, values: pd.DataFrame(values).to_csv(path),
    "a.csv.gz": lambda path, values: pd.DataFrame(values).to_csv(path, index=False),
    "a.parquet": lambda path, values: pd.DataFrame(values).add_prefix("e").to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS_WITH_IDS)
@settings(max_examples=20)
@given(data=st.data(), shape=array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=12))
def test_each_format_with_ids_round_trips(tmp_path_factory, name, data, shape):
    values = data.draw(arrays(np.float32, shape, elements=FINITE_FLOATS))
    id_texts = st.builds("{}{}".format, st.sampled_from(["t", "00", "São-"]), st.integers(0, 2**63))
    ids = data.draw(st.lists(id_texts, min_size=shape[0], max_size=shape[0], unique=True))
    path = tmp_path_factory.mktemp("round_trip") / name
    WRITERS_WITH_IDS[name](path, ids, values)
    read_ids, read_values = read_vectors(path)
    assert read_ids.tolist() == ids
    np.testing.assert_array_equal(read_values, values)


@pytest.mark.parametrize("name", WRITERS_WITHOUT_IDS)
@settings(max_examples=20)
@given(
    values=arrays(
        np.float32, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=FINITE_FLOATS
    )
)
def test_each_format_without_ids_round_trips(tmp_path_factory, name, values):
    # A first column of whole numbers is refused as ambiguous in headerless text.
    values[-1, 0] = 0.5
    path = tmp_path_factory.mktemp("round_trip") / name
    WRITERS_WITHOUT_IDS[name](path, values)
    file = EmbeddingFile(path)
    assert file.ids is None
    np.testing.assert_array_equal(file.read_all()[1], values)


@pytest.mark.parametrize("name", WRITERS_WITHOUT_IDS)
def test_any_rows_of_a_large_file_can_be_streamed(tmp_path, name, monkeypatch):
    monkeypatch.setattr(sources, "_ROWS_PER_BATCH", 7)
    monkeypatch.setattr(vectors, "_MAX_CACHED_VALUE_COUNT", 30)
    values = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    WRITERS_WITHOUT_IDS[name](tmp_path / name, values)
    rows = np.array([29, 0, 8])
    np.testing.assert_array_equal(EmbeddingFile(tmp_path / name).read_rows(rows), values[rows])


@pytest.mark.parametrize("name", WRITERS_WITHOUT_IDS)
@pytest.mark.parametrize(("limit", "value"), [("MAX_VALUE_COUNT", 11), ("MAX_DIM", 2)])
def test_the_size_limits_hold_in_each_format(tmp_path, monkeypatch, name, limit, value):
    monkeypatch.setattr(columns, limit, value)
    WRITERS_WITHOUT_IDS[name](tmp_path / name, np.arange(0.5, 12).reshape(4, 3))
    with pytest.raises(InputError, match=f"numbers, and the limit is {value}"):
        read_vectors(tmp_path / name)


@settings(max_examples=100)
@given(name=st.sampled_from(list(WRITERS_WITHOUT_IDS)), data=st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, name, data):
    path = tmp_path_factory.mktemp("damaged") / name
    WRITERS_WITHOUT_IDS[name](path, np.arange(0.5, 12).reshape(4, 3))
    content = bytearray(path.read_bytes())
    start = data.draw(st.integers(0, len(content) - 1))
    stop = start + data.draw(st.sampled_from([1, 9999]))
    content[start:stop] = data.draw(st.binary(max_size=1))
    path.write_bytes(content)
    try:
        assert np.isfinite(read_vectors(path)[1]).all()
    except InputError as error:
        assert str(path) in str(error)  # noqa: PT017


def test_pandas_reads_what_is_written(path):
    write_vectors(path, np.array(IDS, dtype=object), np.asfortranarray(ROWS))
    frame = pd.read_parquet(path)
    assert list(frame.columns) == ["trip_id", "embedding"]
    assert list(frame.trip_id) == IDS
    assert [row.tolist() for row in frame.embedding] == ROWS
    assert list(path.parent.iterdir()) == [path]


@given(data=st.data(), shape=array_shapes(min_dims=2, max_dims=2))
def test_written_embeddings_round_trip_whatever_the_suffix(tmp_path_factory, data, shape):
    values = data.draw(arrays(np.float32, shape, elements=FINITE_FLOATS))
    id_texts = st.text(min_size=1)
    ids = data.draw(st.lists(id_texts, min_size=shape[0], max_size=shape[0], unique=True))
    path = tmp_path_factory.mktemp("round_trip") / "vectors"
    write_vectors(path, np.array(ids, dtype=object), values)
    read_ids, read_values = read_vectors(path)
    assert list(read_ids) == ids
    np.testing.assert_array_equal(read_values, values)


@pytest.mark.parametrize("value", [np.nan, 1e39])
def test_a_value_that_could_not_be_read_back_is_not_written(path, value):
    with pytest.raises(InputError, match="infinite or huge"):
        write_vectors(path, ["a"], np.array([[value]]))
    assert list(path.parent.iterdir()) == []


def test_objects_in_memory_give_the_same_embeddings(path):
    write_vectors(path, np.array(IDS, dtype=object), np.array(ROWS))
    tensor = torch.tensor(ROWS, dtype=torch.bfloat16, requires_grad=True)
    tensor_cells = pd.Series(list(tensor), dtype=object)
    for source in (
        str(path),
        pd.read_parquet(path),
        pd.DataFrame(ROWS, index=IDS),
        pd.DataFrame({"trip_id": IDS, "embedding": tensor_cells}),
    ):
        assert [part.tolist() for part in read_vectors(source)] == [IDS, ROWS]
    for source in (np.array(ROWS), ROWS, pd.DataFrame(ROWS), tensor, tensor[None]):
        assert [part.tolist() for part in read_vectors(source)] == [["1", "2", "3"], ROWS]
    with pytest.raises(InputError, match=r"the given ndarray.*shape \(2,\)"):
        read_vectors(np.ones(2))


@pytest.mark.parametrize(
    "list_type",
    [
        pa.list_(pa.float16()),
        pa.list_(pa.float64()),
        pa.list_(pa.int8()),
        pa.list_(pa.float32(), 2),
        pa.large_list(pa.float64()),
    ],
    ids=str,
)
def test_any_list_of_numbers_becomes_float32(path, list_type):
    table = pa.table({"trip_id": IDS, "embedding": pa.array(ROWS).cast(list_type)})
    pq.write_table(table, path, row_group_size=2)
    ids, values = read_vectors(path)
    assert list(ids) == IDS
    assert values.tolist() == ROWS
    assert values.dtype == np.float32
    assert values.flags.writeable


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"name": IDS, "embedding": ROWS}, "no column named trip_id among 'name', 'embedding'"),
        ({"trip_id": IDS, "size": [1, 2, 3]}, "no column named embedding"),
        ({"trip_id": IDS, "TRIP_ID": IDS[::-1], "embedding": ROWS}, "Either 'trip_id' or"),
        ({"trip_id": IDS, "fwd": ROWS, "bwd": ROWS}, "Any of 'fwd', 'bwd'"),
        ({"trip_id": IDS, "vector": ROWS[::-1], "embedding": ROWS}, "Either 'embedding' or"),
        ({"trip_id": [], "embedding": []}, "no rows"),
        ({"trip_id": [1.0, 2.0, 3.0], "embedding": ROWS}, "not text or integers"),
        ({"trip_id": ["a", None, "c"], "embedding": ROWS}, "Row 2 .* needs its trip's id"),
        ({"trip_id": ["a", "b", "a"], "embedding": ROWS}, r"Row 3 \(trip 'a'\) repeats"),
        ({"trip_id": IDS, "embedding": [1.0] * 3}, "not lists of numbers"),
        ({"trip_id": IDS, "embedding": [ROWS] * 3}, "not numbers"),
        ({"trip_id": IDS, "embedding": [[1.0], *ROWS[1:]]}, "Row 1 .* 1 numbers where .* 2"),
        ({"trip_id": IDS, "embedding": [*ROWS[1:], None]}, "Row 3 .* no embedding"),
        ({"trip_id": IDS, "embedding": [*ROWS[1:], []]}, "Row 3 .* no embedding"),
        *(
            ({"trip_id": IDS, "embedding": [*ROWS[1:], [1.0, value]]}, "Row 3 .* missing, inf")
            for value in (None, np.nan, np.inf, 1e300)
        ),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(path, table, message):
    pq.write_table(pa.table(table), path)
    with pytest.raises(InputError, match=message):
        read_vectors(path)


def test_missing_foreign_and_truncated_files_are_refused(path):
    with pytest.raises(InputError, match="no such file"):
        read_vectors(path)
    write_vectors(path, IDS, np.array(ROWS))
    for content in (b"", b"trip_id,embedding\n", path.read_bytes()[:-20]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"vectors\.parquet\. It is not Parquet"):
            read_vectors(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pkl", b"(lp0\n.", r"a pickle.*pandas\.read_pickle"),
        ("a.bin", b"\x80\x04].", r"a pickle.*pandas\.read_pickle"),
        ("a.mat", b"\x89HDF\r\n\x1a\n", r"HDF5.*h5py\.File"),
    ],
)
def test_pickle_and_hdf5_are_refused_with_a_conversion(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / name)


def test_the_summary_names_the_used_and_ignored_columns():
    frame = pd.DataFrame({"km": [1], "journey": ["a"], "e0": [0.5], "e1": [1.5], "e2": [2.5]})
    assert EmbeddingFile(frame, "journey").summary.describe() == (
        "1 embeddings of 3 numbers, with ids. "
        "Columns used: 'journey' as trip_id, 'e0 … e2' as embedding. Ignored: 'km'."
    )
