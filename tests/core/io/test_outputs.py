"""Validating output paths, and committing outputs with their side files."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers.factories import make_trips
from trajleak.core.errors import InputError
from trajleak.core.geojson import write_lines, write_points
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection
from trajleak.core.io.atomic import atomic_write_path
from trajleak.core.io.csv_writer import write_csv, write_results_csv
from trajleak.core.io.output_kinds import detect_kinds
from trajleak.core.io.outputs import (
    OutputKind,
    SideFile,
    SideFileKind,
    TextOutput,
    stage_output,
    validate_output,
    write_text_outputs,
)
from trajleak.core.vectors import write_vectors

PROJECTION = Projection(10.0, 0.0)
PORTO = resources.files("trajleak.assets") / "porto"
HTML = "\n<!doctype html>\n<title>trajleak audit: High risk</title>"
REPORT_JSON = json.dumps(dict.fromkeys(["level", "verdict", "recipients", "settings"]))
ROUTING_COLUMNS = ["protocol", "delivery_ratio", "control_per_delivered"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")

WRITERS = {
    OutputKind.RELEASED_POINTS: lambda path: write_points(
        path, ["a"], make_trips([(0, 0)]), PROJECTION, [0.5]
    ),
    OutputKind.ROUTES: lambda path: write_lines(
        path, ['"geometry":{"type":"MultiPoint"'], Polylines.from_arrays([[]]), PROJECTION
    ),
    OutputKind.EMBEDDINGS: lambda path: write_vectors(path, ["a"], np.ones((1, 2))),
    OutputKind.PROTECTED_EMBEDDINGS: lambda path: write_vectors(
        path, ["a"], np.ones((1, 2)), "model", defence="noise 1"
    ),
    OutputKind.RESULTS_TABLE: lambda path: write_results_csv(
        path, pd.read_csv(PORTO / "results.csv")
    ),
    OutputKind.FRONTIER_TABLE: lambda path: write_results_csv(
        path, pd.read_csv(PORTO / "frontier.csv")
    ),
    OutputKind.ROUTING_RESULTS: lambda path: write_results_csv(
        path, pd.DataFrame(columns=ROUTING_COLUMNS)
    ),
    OutputKind.HTML_REPORT: lambda path: write_text_outputs(
        TextOutput(path, OutputKind.HTML_REPORT, HTML)
    ),
    OutputKind.REPORT_JSON: lambda path: write_text_outputs(
        TextOutput(path, OutputKind.REPORT_JSON, REPORT_JSON)
    ),
}
UNRELATED_WRITERS = [
    lambda path: write_csv(path, {"trip_id": ["trip-1"], "original_id": ["7"]}),
    lambda path: path.write_bytes(b"name,salary\nAna,1\n"),
    lambda path: path.write_bytes(b'{"type": "FeatureCollection", "features": []}'),
    lambda path: path.write_bytes(b"<!doctype html><title>Our page</title>"),
    lambda path: path.write_bytes(b"PAR1 truncated"),
    lambda path: path.write_bytes(b'{"a":' * 100_000),
    lambda path: pd.DataFrame({"trip_id": ["a"], "embedding": [[1.0]]}).to_parquet(path),
]


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def commit_release(path, label, side_kinds=tuple(SideFileKind)):
    """Commit an output and side files that all end in `label`."""
    side_files = [
        SideFile(kind, lambda side_path: side_path.write_bytes(label)) for kind in side_kinds
    ]
    with stage_output(path, OutputKind.ROUTING_RESULTS, side_files) as staged_path:
        staged_path.write_bytes(",".join(ROUTING_COLUMNS).encode() + b"\n" + label)


@pytest.mark.parametrize("kind", WRITERS, ids=lambda kind: kind.name)
def test_writer_replaces_only_a_file_of_its_kind(tmp_path, kind):
    other_writers = [write for other, write in WRITERS.items() if other != kind]
    for index, write_other in enumerate(other_writers + UNRELATED_WRITERS):
        write_other(tmp_path / str(index))
        before = read_directory(tmp_path)
        with pytest.raises(InputError, match="was not replaced"):
            WRITERS[kind](tmp_path / str(index))
        assert read_directory(tmp_path) == before
    (tmp_path / "same-kind").touch()
    WRITERS[kind](tmp_path / "same-kind")
    WRITERS[kind](tmp_path / "same-kind")
    assert kind in detect_kinds(tmp_path / "same-kind")


@pytest.mark.parametrize(
    ("trip_id", "encoder", "expected"),
    [
        ("a", "t2vec-64-0a1b2c3d", {OutputKind.EMBEDDINGS}),
        ("trip-0123456789abcdef", "", {OutputKind.PROTECTED_EMBEDDINGS}),
        ("a", "", {OutputKind.EMBEDDINGS, OutputKind.PROTECTED_EMBEDDINGS}),
    ],
)
def test_embeddings_without_the_defence_key_are_recognised(tmp_path, trip_id, encoder, expected):
    columns = {"trip_id": [trip_id], "embedding": [[1.0]]}
    pq.write_table(pa.table(columns, metadata={"trajleak.encoder": encoder}), tmp_path / "out")
    assert detect_kinds(tmp_path / "out") == expected


def test_every_report_table_can_be_overwritten(tmp_path):
    for source in PORTO.iterdir():
        for _ in range(2):
            write_results_csv(tmp_path / source.name, pd.read_csv(source))
    assert len(read_directory(tmp_path)) == 9


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_replacement_keeps_permission_bits(tmp_path, mode):
    def replace_bytes(path):
        with atomic_write_path(path) as staged_path:
            assert staged_path.stat().st_mode & 0o777 & ~mode == 0
            staged_path.write_bytes(b"new")

    for index, write in enumerate([*WRITERS.values(), replace_bytes]):
        path = tmp_path / str(index)
        path.touch()
        path.chmod(mode)
        write(path)
        assert path.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("trips", "is a directory"),
        ("trips/out", "outside the directory"),
        ("a.ids.csv", "is an input"),
        ("a", "a.ids.csv, which is an input"),
        ("b", "b.ids.csv is a directory"),
        ("a.ids.csv.txt/out", "Cannot write"),
        pytest.param("n" * 250, "Cannot write", id="long name", marks=posix_only),
        ("out.CSV.gz", "written as Parquet"),
    ],
)
def test_invalid_output_path_is_rejected(tmp_path, name, message):
    for directory in ("trips", "b.ids.csv"):
        (tmp_path / directory).mkdir()
    for file in ("a.ids.csv", "a.ids.csv.txt"):
        (tmp_path / file).touch()
    inputs = [None, tmp_path / "trips", tmp_path / "a.ids.csv"]
    with pytest.raises(InputError, match=message):
        validate_output(tmp_path / name, OutputKind.EMBEDDINGS, *inputs)


@posix_only
def test_side_files_are_owner_only(tmp_path):
    commit_release(tmp_path / "out", b"1")
    for kind in SideFileKind:
        assert kind.get_path(tmp_path / "out").stat().st_mode & 0o777 == 0o600


def test_earlier_side_files_are_archived_under_one_number_even_without_new_ones(tmp_path):
    commit_release(tmp_path / "out", b"1", [SideFileKind.ID_MAPPING])
    commit_release(tmp_path / "out", b"2")
    commit_release(tmp_path / "out", b"3", [])
    assert {name: content[-1:] for name, content in read_directory(tmp_path).items()} == {
        "out.ids.1.csv": b"1",
        "out.ids.2.csv": b"2",
        "out.transform.2.safetensors": b"2",
        "out": b"3",
    }


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("fails_after_rename", [False, True])
@pytest.mark.parametrize("failing_index", range(6))
def test_failure_at_any_rename_changes_no_file(
    tmp_path, monkeypatch, error, fails_after_rename, failing_index
):
    call_indices = count()
    original_replace = Path.replace

    def replace_or_fail(source, destination):
        should_fail = next(call_indices) == failing_index
        if fails_after_rename or not should_fail:
            original_replace(source, destination)
        if should_fail:
            raise error

    commit_release(tmp_path / "out", b"old")
    before = read_directory(tmp_path)
    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(error):
        commit_release(tmp_path / "out", b"new")
    assert read_directory(tmp_path) == before


KILLED_COMMIT = """
import itertools, os, pathlib, sys
from trajleak.core.io.outputs import *
calls = itertools.count()
def replace_or_exit(source, destination):
    if next(calls) == int(sys.argv[2]):
        os._exit(9)
    os.replace(source, destination)
pathlib.Path.replace = replace_or_exit
sides = [SideFile(kind, lambda side: side.write_bytes(b"new")) for kind in SideFileKind]
with stage_output(pathlib.Path(sys.argv[1]), OutputKind.ROUTING_RESULTS, sides) as staged_path:
    staged_path.write_bytes(b"new")
"""


@pytest.mark.parametrize("rename_count", range(6))
def test_killed_commit_loses_no_data_and_leaves_no_mismatch(tmp_path, rename_count):
    commit_release(tmp_path / "out", b"old")
    before = read_directory(tmp_path)
    command = [sys.executable, "-c", KILLED_COMMIT, tmp_path / "out", str(rename_count)]
    assert subprocess.run(command, check=False).returncode == 9
    after = read_directory(tmp_path)
    assert "out" not in after or before.items() <= after.items()
    assert before["out"] in after.values()
    commit_release(tmp_path / "out", b"third")
    assert (tmp_path / "out.ids.1.csv").read_bytes() == b"old"


def test_concurrent_commits_keep_every_mapping(tmp_path):
    labels = [bytes([letter]) for letter in b"abcdefghijkl"]
    with ThreadPoolExecutor(6) as executor:
        list(executor.map(lambda label: commit_release(tmp_path / "out", label), labels))
    files = read_directory(tmp_path)
    assert sorted(content for name, content in files.items() if ".ids." in name) == labels
    assert files["out"].endswith(files["out.ids.csv"])


def test_report_is_not_written_if_its_json_cannot_be(tmp_path):
    (tmp_path / "report.json").write_bytes(b'{"ours": 1}')
    with pytest.raises(InputError, match="was not replaced"):
        write_text_outputs(
            TextOutput(tmp_path / "report.html", OutputKind.HTML_REPORT, HTML),
            TextOutput(tmp_path / "report.json", OutputKind.REPORT_JSON, REPORT_JSON),
        )
    assert read_directory(tmp_path) == {"report.json": b'{"ours": 1}'}
