"""Damaged files and edited plugins are never used, and a study is owner-only."""

import os
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers.cli import run_cli
from trajleak.core.attacks.suite import SUITE
from trajleak.core.defences.registry import list_frontier_settings
from trajleak.core.errors import InputError, NotBuiltError, StudyError
from trajleak.core.nn.presets import PRESETS
from trajleak.core.roads.options import RoadSource
from trajleak.core.study.building import Builder
from trajleak.core.study.keys import AttackKey, Pair, format_defence_result_key
from trajleak.core.study.report import Report
from trajleak.core.study.starting import Simulated, start
from trajleak.core.study.study import Study
from trajleak.core.utils.plugin_sources import hash_function_source
from trajleak.models.catalogue import family

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "format_1"
ENCODER_KEY = Pair("t2vec", 8)
PLUGIN_ENCODER_KEY = Pair("edited:embed", 4)
PLUGIN_ATTACK = AttackKey("edited:attack")
PLUGIN_CODE = """
import os
import numpy as np

SCALE = 1.0

def embed(trips):
    rows = np.array([np.r_[trip[0, :2], trip[-1, :2]] - [10, 50, 10, 50] for trip in trips])
    return SCALE * rows * [1, 1, 1, float(os.environ.get("LAST_SCALE", 1e-4))]

def attack(knowledge):
    return lambda vectors: knowledge.pairs.routes.take([0] * len(vectors))
"""


@pytest.fixture(scope="module")
def new_study(tmp_path_factory):
    previous_umask = os.umask(0o022)
    try:
        directory = tmp_path_factory.mktemp("integrity") / "study"
        directory.mkdir()
        road_source = RoadSource(path=DATA_DIRECTORY / "roads.graphml")
        study = start(directory, Simulated(260), road_source, PRESETS["tiny"])
        study = Builder(study, {"t2vec": family("t2vec")}).build(
            {ENCODER_KEY: [AttackKey("nearest")]}
        )
        Report.of(study).save(directory / "report")
    finally:
        os.umask(previous_umask)
    return study


@pytest.fixture
def study_directory(new_study, tmp_path):
    return shutil.copytree(new_study.store.directory, tmp_path / "study")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_study_and_its_report_are_owner_only(new_study):
    paths = [new_study.store.directory, *new_study.store.directory.rglob("*")]
    assert new_study.store.directory / "report" / "results.csv" in paths
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_report_replaces_no_other_file(new_study, tmp_path):
    (tmp_path / "losses.csv").write_text("year,loss\n2026,1\n")
    with pytest.raises(InputError, match="was not replaced"):
        Report.of(new_study).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["losses.csv"]


def test_half_zeroed_weights_are_rejected_and_rebuilt(study_directory):
    path = study_directory / "t2vec-8" / "encoder.safetensors"
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    study = Study(study_directory)
    with pytest.raises(StudyError, match=r"encoder\.safetensors is damaged"):
        study.weights(ENCODER_KEY)
    rebuilt = Builder(study, {"t2vec": family("t2vec")}).build({ENCODER_KEY: []})
    assert rebuilt.weights(ENCODER_KEY)
    assert rebuilt.list_attack_keys(ENCODER_KEY) == []


def test_valid_table_under_another_name_is_rejected(study_directory):
    shutil.copyfile(study_directory / "validation.parquet", study_directory / "targets.parquet")
    with pytest.raises(StudyError, match=r"targets\.parquet is damaged"):
        _ = Study(study_directory).targets


def build_plugins(study_directory):
    factories = {PLUGIN_ENCODER_KEY.model: family(PLUGIN_ENCODER_KEY.model)}
    plan = {PLUGIN_ENCODER_KEY: [AttackKey("nearest"), PLUGIN_ATTACK]}
    return Builder(Study(study_directory), factories).build(plan)


@pytest.fixture
def plugin_path(study_directory, tmp_path, monkeypatch):
    """The source of plugins whose results, and a complete frontier, are in `study_directory`."""
    path = tmp_path / "edited.py"
    path.write_text(PLUGIN_CODE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    store = build_plugins(study_directory).store
    row = Study(DATA_DIRECTORY / "study").results["t2vec-8/defence-quantise-1"]["defence"]
    for setting in list_frontier_settings(PLUGIN_ENCODER_KEY.dim):
        record = {"defence": row | setting._asdict() | {"attacks": " ".join(SUITE)}}
        store.save_result(format_defence_result_key(PLUGIN_ENCODER_KEY, setting), record, {})
    yield path
    sys.modules.pop("edited", None)


@pytest.mark.parametrize("change", ["source", "dependency"])
def test_commands_reject_a_changed_encoder(
    study_directory, plugin_path, monkeypatch, capsys, change
):
    encoder = ["--study", study_directory, "--encoder", PLUGIN_ENCODER_KEY.model]
    run_cli("defend", *encoder, "--out", "before.csv")
    if change == "source":
        plugin_path.write_text(PLUGIN_CODE.replace("SCALE = 1.0", "SCALE = -10.0"))
    else:
        monkeypatch.setenv("LAST_SCALE", "-1e-4")
    trips = ["--trips", DATA_DIRECTORY / "trips.csv.gz", "--id-column", "fare"]
    for command in (["defend"], ["embed", *trips]):
        capsys.readouterr()
        run_cli(*command, *encoder, "--out", "after", expected_status=1)
        assert "Run the same `trajleak build` again" in capsys.readouterr().err
    assert not Path("after").exists()


def test_edited_attack_is_excluded_without_being_imported(study_directory, plugin_path, capsys):
    plugin_path.write_text(PLUGIN_CODE.replace("[0] * len", "[1 + 1] * len"))
    del sys.modules["edited"]
    study = Study(study_directory)
    assert study.list_attack_keys(PLUGIN_ENCODER_KEY) == [AttackKey("nearest")]
    with pytest.raises(NotBuiltError, match="edited:attack has been edited"):
        study.scores(PLUGIN_ENCODER_KEY, PLUGIN_ATTACK)
    run_cli("evaluate", "--study", study_directory)
    assert "edited:attack has been edited" in capsys.readouterr().out
    assert "edited" not in sys.modules


def test_build_replaces_the_results_of_an_edited_encoder(study_directory, plugin_path):
    previous_embeddings = Study(study_directory).get_embeddings(PLUGIN_ENCODER_KEY)
    plugin_path.write_text(PLUGIN_CODE.replace("SCALE = 1.0", "SCALE = -10.0"))
    assert Study(study_directory).frontier(PLUGIN_ENCODER_KEY).empty
    study = build_plugins(study_directory)
    np.testing.assert_allclose(
        study.get_embeddings(PLUGIN_ENCODER_KEY), -10 * previous_embeddings, rtol=1e-5
    )
    assert study.frontier(PLUGIN_ENCODER_KEY).empty
    plugin_path.write_text(PLUGIN_CODE.replace("1e-4))]", "1e-4))] @ np.eye(4)[:, :3]"))
    study = build_plugins(study_directory)
    assert study.encoder_keys == [Pair(PLUGIN_ENCODER_KEY.model, 3), ENCODER_KEY]
    assert study.edited_plugins == []


def test_results_remain_after_the_plugin_file_is_deleted(study_directory, plugin_path):
    plugin_path.unlink()
    assert PLUGIN_ATTACK in Study(study_directory).list_attack_keys(PLUGIN_ENCODER_KEY)


@pytest.mark.parametrize(
    ("addition", "is_edit"),
    [
        ("# A comment.", False),
        ("import json\nLIMIT = 3\ndef unrelated():\n    return LIMIT", False),
        ("SCALE = 2.0", True),
        ("import cupy as np", True),
        ("np.random.seed(1)", True),
        ("def broken(", True),
    ],
)
def test_only_a_functions_dependencies_change_its_hash(tmp_path, addition, is_edit):
    path = tmp_path / "plugin.py"
    path.write_text(PLUGIN_CODE)
    previous_hash = hash_function_source(path, "embed")
    path.write_text(PLUGIN_CODE + addition)
    assert (hash_function_source(path, "embed") != previous_hash) == is_edit
