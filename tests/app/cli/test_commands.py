import inspect
import json

import numpy as np
import pandas as pd
import pytest
import typer

import trajleak
from helpers.cli import run_cli
from helpers.factories import make_trips, save_trips
from trajleak.app.cli.main import app, run
from trajleak.app.flags import COMMAND_NAMES
from trajleak.core.attacks.registry import QUERY_BUDGETS
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import FEW_SHOT, rank_main_attacks
from trajleak.core.vectors import write_vectors


def read_features(path):
    return json.loads(path.read_text(encoding="utf-8"))["features"]


@pytest.fixture
def sample_path(study, tmp_path):
    """A file of the first five targets."""
    return save_trips(
        tmp_path / "sample.csv", study.targets.trips.take(range(5)), study.roads.projection
    )


def get_route_xy(study, feature):
    return study.roads.projection.to_metres(np.array(feature["geometry"]["coordinates"]))


def test_embedding_and_attacking_files_gives_the_studys_own_routes(study, sample_path, tmp_path):
    encoder = ("--study", study.store.directory, "--model", "t2vec")
    run_cli("embed", *encoder, "--trips", sample_path, "--out", tmp_path / "v.parquet")
    run_cli(
        "attack", *encoder, "--embeddings", tmp_path / "v.parquet", "--out", tmp_path / "r.geojson"
    )
    features = read_features(tmp_path / "r.geojson")
    pair = Pair("t2vec", 32)
    stored = study.reconstructions(pair, rank_main_attacks(study, pair)[0])
    assert [f["properties"]["trip_id"] for f in features] == study.targets.trips.ids[:5].tolist()
    for row, feature in enumerate(features):
        np.testing.assert_allclose(get_route_xy(study, feature), stored.lines[row], atol=0.05)


def test_our_attacks_write_their_confidence_and_radii(study, tmp_path):
    pair = Pair("t2vec", 32)
    vectors = tmp_path / "v.parquet"
    out = tmp_path / "r.geojson"
    write_vectors(vectors, np.array(["a"]), study.get_embeddings(pair)[:1])
    encoder = ("--study", study.store.directory, "--model", "t2vec", "--dim", 32)
    run_cli("attack", *encoder, "--method", "few-shot", "--embeddings", vectors, "--out", out)
    written = read_features(out)[0]["properties"]
    details = study.reconstructions(pair, FEW_SHOT).details
    assert written["confidence"] == pytest.approx(details["confidence"][0], abs=0.002)
    assert written["end_radius_m"] == pytest.approx(details["radii_m"][0, 1], abs=1)


def test_another_encoders_embeddings_are_refused(study, sample_path, tmp_path, capsys):
    study_flags = ("--study", study.store.directory)
    vectors = tmp_path / "v.parquet"
    run_cli("embed", *study_flags, "--model", "t2vec", "--trips", sample_path, "--out", vectors)
    files = ("--embeddings", vectors, "--out", tmp_path / "r.geojson")
    run_cli("attack", *study_flags, "--model", "start", *files, expected_status=1)
    assert "came from the encoder 't2vec-32-" in capsys.readouterr().err


@pytest.mark.parametrize("matcher", ["hmm", "leuven"])
def test_match_writes_routes_from_each_trips_start(study, files, sample_path, tmp_path, matcher):
    run_cli(
        "match",
        "--trips",
        sample_path,
        "--roads",
        files.roads,
        "--out",
        tmp_path / "r.geojson",
        "--matcher",
        matcher,
    )
    starts = [get_route_xy(study, feature)[0] for feature in read_features(tmp_path / "r.geojson")]
    np.testing.assert_allclose(starts, study.targets.trips.lines.start_xy[:5], atol=60)


def test_evaluate_writes_every_attack_and_the_references(study, tmp_path, capsys):
    run_cli("evaluate", "--study", study.store.directory, "--out", tmp_path / "results.csv")
    assert "understate the risk" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "results.csv")
    assert set(table["method"]) == {*QUERY_BUDGETS, "blind", "floor"}
    assert set(table["n"]) == {len(study.targets.trips)}
    assert table.query("method == 'ara1'")["leak"].all()
    assert table.loc[table["hd_m"].idxmin(), "method"] == "floor"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("build --trips {missing} --roads {roads} --out {out}", "no file at"),
        ("build --trips {binary} --roads {roads} --out {out}", "binary"),
        ("build --trips {distant} --roads {roads} --out {out}", "outside the street network"),
        ("build --trips {sample_path} --roads {roads} --out {out}", "at least 150 usable trips"),
        (
            "build --trips {sample_path} --roads {roads} --out {out} --models bert",
            "no model 'bert'",
        ),
        ("build --trips {sample_path} --roads {roads} --out {out} --dims 100", "multiple of 8"),
        (
            "build --trips {sample_path} --roads {roads} --out {out} --methods guess",
            "no method 'guess'",
        ),
        ("match --trips {distant} --roads {roads} --out {out}", "outside the street network"),
        ("match --trips {sample_path} --roads {roads} --out {sample_path}", "would overwrite"),
        ("embed --study {study} --model t2vec --dim 32 --trips {distant} --out {out}", "outside"),
        (
            "embed --study {study} --model start --dim 64 --trips {sample_path} --out {out}",
            "start at d = 32",
        ),
        (
            "attack --study {study} --model t2vec --dim 32 --embeddings {vectors} --out {out}",
            "have 16 numbers",
        ),
        (
            "attack --study {study} --model t2vec --dim 16 --method mlc "
            "--embeddings {vectors} --out {out}",
            "no route",
        ),
        ("evaluate --study {missing}", "no study in"),
        ("serve --study {missing}", "no study in"),
        ("expose --trips {sample_path} --max-rate 50 --out {out}", "use 0.5"),
    ],
)
def test_invalid_input_gives_one_error_line_and_no_output(
    study, files, sample_path, tmp_path, capsys, command, message
):
    paths = {name: tmp_path / name for name in ("missing", "binary", "distant", "vectors", "out")}
    paths["binary"].write_bytes(bytes(range(256)))
    save_trips(
        paths["distant"], make_trips([(4e5 + 99 * i, 0) for i in range(20)]), study.roads.projection
    )
    write_vectors(paths["vectors"], np.array(["a"]), np.zeros((1, 16)))
    paths |= {"roads": files.roads, "sample_path": sample_path, "study": study.store.directory}
    run_cli(*(argument.format(**paths) for argument in command.split()), expected_status=1)
    *log_lines, line = capsys.readouterr().err.splitlines()
    assert all("Columns used" in text or text.startswith("Streets:") for text in log_lines)
    assert line.startswith("Error: ")
    assert message in line
    assert not paths["out"].exists()


WORKFLOWS = {command: name for name, command in COMMAND_NAMES.items()}
#: Values for the parameters that are not free text, a path or a number.
CHOICES = {
    "dataset": "porto",
    "kernel": "rbf",
    "matcher": "leuven",
    "movement": "trips",
    "strategy": "causal",
}


class WorkflowCalledError(Exception):
    """Stops a command once it has called its workflow."""


def capture_workflow_arguments(monkeypatch, command_name, flags):
    """Run a command, and return the arguments that it gives its workflow, by name."""
    workflow_name = WORKFLOWS[command_name]
    signature = inspect.signature(getattr(trajleak, workflow_name))

    def mock_workflow(*args, **kwargs):
        arguments = signature.bind(*args, **kwargs).arguments
        raise WorkflowCalledError(arguments | arguments.get("read_keywords", {}))

    monkeypatch.setattr(f"trajleak.app.cli.commands.{command_name}.{workflow_name}", mock_workflow)
    with pytest.raises(WorkflowCalledError) as error_info:
        run([command_name, *flags])
    return error_info.value.args[0]


@pytest.mark.parametrize("command_name", sorted(WORKFLOWS.keys() - {"inspect"}))
def test_every_flag_reaches_its_keyword_and_shares_its_default(command_name, monkeypatch):
    keywords = inspect.signature(getattr(trajleak, WORKFLOWS[command_name])).parameters
    flags = []
    expected = {}
    for index, option in enumerate(typer.main.get_command(app).commands[command_name].params):
        if option.name in keywords and not option.required:
            assert option.default == keywords[option.name].default, option.name
        value = CHOICES.get(option.name, str(1000 + index))
        if getattr(option, "is_flag", False):
            flags.append(option.opts[0])
            value = "True"
        elif option.name == "dataset":
            flags.append(value)
        else:
            flags += [option.opts[0], value]
        expected[option.name] = value
    arguments = capture_workflow_arguments(monkeypatch, command_name, flags)
    assert {name: str(arguments[name]).removesuffix(".0") for name in expected} == expected
