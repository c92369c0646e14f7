import csv

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trajleak.core.errors import InputError
from trajleak.core.io.archives import open_members
from trajleak.core.io.loader import SUFFIXES, open_table
from trajleak.core.io.table import TableOptions

WRITERS_BY_FILE_NAME = {
    "commas.csv": lambda frame, path: frame.to_csv(path, index=False),
    "semicolons.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "tabs.tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "spaces.txt": lambda frame, path: frame.to_csv(path, index=False, sep=" "),
    "quoted.csv.zip": lambda frame, path: frame.to_csv(
        path, index=False, quoting=csv.QUOTE_ALL, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "table.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=1),
    "table.parquet": lambda frame, path: frame.to_parquet(path),
    "table.feather": lambda frame, path: frame.to_feather(path),
    "records.json": lambda frame, path: frame.to_json(path, orient="records"),
    "split.json": lambda frame, path: frame.to_json(path, orient="split", index=False),
    "index.json": lambda frame, path: frame.to_json(path, orient="index"),
    "table.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def read_columns(path, **options):
    """Return a file's columns by name. It must fit in one batch."""
    with (
        open_members(path, SUFFIXES) as [member],
        open_table(member, TableOptions(**options)) as table,
    ):
        indices = range(len(table.column_names))
        [batch] = table.iter_batches(indices, ())
        return {table.column_names[index]: table.get_column(batch, index) for index in indices}


@pytest.mark.parametrize("name", WRITERS_BY_FILE_NAME)
@settings(max_examples=10)
@given(
    rows=st.lists(
        st.tuples(st.text("07aé,'\"#-", min_size=1, max_size=5), st.integers(-9999, 9999)),
        min_size=1,
        max_size=5,
    )
)
def test_a_random_table_round_trips(tmp_path_factory, name, rows):
    labels = [label for label, _ in rows]
    values = [value + 0.5 for _, value in rows]
    path = tmp_path_factory.mktemp("table") / name
    WRITERS_BY_FILE_NAME[name](pd.DataFrame({"label": labels, "a": values, "b": values}), path)
    columns = read_columns(path, score_header=lambda names: names.count("label"))
    assert columns["label"].as_text().cells.to_pylist() == labels
    assert columns["b"].parse_numbers().tolist() == values


@pytest.mark.parametrize(
    ("first_lines", "expected_names"),
    [
        ("", ["1", "2", "3"]),
        ("2 2\n", ["1", "2", "3"]),
        ("# id e0 e1\n", ["id", "e0", "e1"]),
        ("# id,e0,e1\n", ["id", "e0", "e1"]),
        ("# exported by a script\n\nid e0 e1\n", ["id", "e0", "e1"]),
        ("id 0 1\n", ["id", "0", "1"]),
    ],
)
def test_the_header_is_inferred_from_the_layout(tmp_path, first_lines, expected_names):
    (tmp_path / "table.txt").write_text(first_lines + "7 0.5 1\n8 2 3\n", encoding="utf-8")
    columns = read_columns(tmp_path / "table.txt")
    assert list(columns) == expected_names
    assert columns[expected_names[0]].cells.to_pylist() == ["7", "8"]


def test_a_table_of_thousands_of_columns_is_read_as_numbers(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 5000))
    np.savetxt(tmp_path / "wide.csv", values, delimiter=",")
    with (
        open_members(tmp_path / "wide.csv", SUFFIXES) as [member],
        open_table(member, TableOptions()) as table,
    ):
        [batch] = table.iter_batches(range(5000), range(5000))
    np.testing.assert_array_equal(np.column_stack(list(batch.arrays.values())), values)


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_compressed_feather_file_is_refused_before_it_is_unpacked(tmp_path, compression):
    pd.DataFrame({"a": np.zeros(10**6)}).to_feather(
        tmp_path / "a.feather", compression=compression, chunksize=10**6
    )
    with (
        open_members(tmp_path / "a.feather", SUFFIXES) as [member],
        pytest.raises(InputError, match="the limit"),
        open_table(member, TableOptions(max_bytes=10**6)),
    ):
        pass


def test_a_feather_file_cut_between_batches_is_refused(tmp_path):
    batch = pa.record_batch({"a": [1.0]})
    stream = pa.BufferOutputStream()
    with pa.ipc.new_file(stream, batch.schema) as writer:
        writer.write_batch(batch)
        first_batch_stop = stream.tell()
        writer.write_batch(batch)
    (tmp_path / "a.feather").write_bytes(stream.getvalue().to_pybytes()[:first_batch_stop])
    with pytest.raises(InputError, match="cut short"):
        read_columns(tmp_path / "a.feather")


def test_deeply_nested_json_lines_are_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": ' * 100 + "1" + "}" * 100, encoding="utf-8")
    with pytest.raises(InputError, match="levels deep"):
        read_columns(tmp_path / "a.jsonl")
