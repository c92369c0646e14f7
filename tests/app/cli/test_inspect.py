"""`inspect` on embeddings and streets, and what the other commands report about their inputs."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from helpers.cli import run_cli
from helpers.factories import make_grid_roads, make_trips, save_roads, save_trips
from trajleak import audit_embeddings
from trajleak.core.vectors import read_vectors

DATA = Path(__file__).parents[2] / "data"
CITY = make_grid_roads(6, 400.0)


@pytest.fixture
def input_directory(tmp_path, monkeypatch):
    """Four trips, of which two leave the streets, and embeddings whose ids are in another file."""
    monkeypatch.chdir(tmp_path)
    lines = [np.linspace(CITY.node_xy[0], CITY.node_xy[5], 30)] * 2
    lines += [np.linspace(CITY.node_xy[0], CITY.node_xy[0] - 2000, 30)] * 2
    save_trips(Path("trips.csv"), make_trips(*lines), CITY.projection)
    save_roads(Path("roads.graphml"), CITY)
    np.save("vectors.npy", np.eye(4, 128))
    Path("ids.txt").write_text("w\nx\ny\nz\n", encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("embeddings/two_prefixes.csv", {"kind": "embeddings", "rows": 3, "dimensions": 16}),
        ("roads/oneway_t.csv", {"nodes": 4, "segments": 6, "columns_ignored": ["osm_id"]}),
    ],
)
def test_json_has_the_counts_of_each_kind(capsys, name, expected):
    run_cli("inspect", DATA / name, "--json")
    output = json.loads(capsys.readouterr().out)
    assert {key: output[key] for key in expected} == expected


def test_lines_are_read_as_trips_until_the_kind_is_given(capsys):
    path = DATA / "trips" / "value_like_header.csv"
    run_cli("inspect", path)
    output = capsys.readouterr().out
    assert output.startswith("The file holds 10 trips")
    assert "Columns used: 'wkt' as geometry. Ignored: 'mode'." in output
    assert output.endswith("To read it as streets, give --kind roads.\n")
    run_cli("inspect", path, "--kind", "roads")
    assert "junctions" in capsys.readouterr().out
    run_cli("inspect", path, "--kind", "roads", "--crs", "EPSG:4326", expected_status=1)
    assert "--crs does not apply to streets" in capsys.readouterr().err


@pytest.mark.usefixtures("input_directory")
def test_protect_takes_ids_from_another_file(capsys):
    flags = "--embedding-ids ids.txt --defence noise --strength 1 --keep-ids --out out.parquet"
    run_cli("protect", "--embeddings", "vectors.npy", *flags.split())
    assert read_vectors("out.parquet")[0].tolist() == list("wxyz")
    assert "4 embeddings of 128 numbers, with ids. Columns used" in capsys.readouterr().err


@pytest.mark.usefixtures("input_directory")
@pytest.mark.parametrize(
    "command",
    [
        "protect --defence noise --strength 1",
        "attack --model t2vec",
        "audit --trips trips.csv --roads roads.graphml",
    ],
)
def test_the_id_file_is_read_and_never_replaced(capsys, command):
    Path("ids.html").write_text("w\nx\n", encoding="utf-8")
    arguments = [*command.split(), "--embeddings", "vectors.npy", "--embedding-ids", "ids.html"]
    run_cli(*arguments, "--out", "ids.html", expected_status=1)
    assert "would overwrite" in capsys.readouterr().err
    run_cli(*arguments, "--out", "out.html", expected_status=1)
    assert "There are 2 ids in ids.html, but 4 embeddings" in capsys.readouterr().err


@pytest.mark.usefixtures("input_directory")
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("match --out out.geojson", 0),
        ("build --out study", 1),
        ("reproduce --out study", 1),
        ("audit --embeddings vectors.npy --out out.html", 0),
    ],
)
def test_commands_report_their_columns_and_a_wider_box(capsys, command, status):
    flags = ["--trips", "trips.csv", "--roads", "roads.graphml"]
    run_cli(*command.split(), *flags, expected_status=status)
    log = capsys.readouterr().err
    assert "Columns used: 'trip_id' as trip" in log
    assert "one-way segments." in log
    assert "2 trips leave the streets. The box " in log
    assert "Give its streets as --roads" in log


@pytest.mark.usefixtures("input_directory")
def test_a_report_shows_repairs_with_flags():
    result = audit_embeddings("trips.csv", "vectors.npy", roads="roads.graphml")
    replace(result, repairs=["Give `id_column`."]).save_report("report.html")
    assert "Give --id-column." in Path("report.html").read_text(encoding="utf-8")
