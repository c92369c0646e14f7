import json
import shutil
import subprocess
import time

import pandas as pd
import pytest

from helpers.cli import CLI_COMMAND, run_cli
from trajleak.core.attacks.divisions import select_division_points
from trajleak.core.attacks.registry import QUERY_BUDGETS
from trajleak.core.errors import StudyError
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.study.attacking import reconstruct
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import ARA1
from trajleak.core.study.study import Study
from trajleak.models.catalogue import family

ENCODER_KEY = Pair("t2vec", 16)
ENCODER_FLAGS = ("--models", "t2vec", "--dims", "16")


@pytest.fixture
def study_directory(study, tmp_path):
    return shutil.copytree(study.store.directory, tmp_path / "copy")


def get_table_mtimes(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*.parquet")}


def has_encoder(directory):
    manifest_path = directory / "manifest.json"
    return manifest_path.exists() and b"t2vec-16/encoder" in manifest_path.read_bytes()


@pytest.mark.parametrize(
    "attack_key",
    [AttackKey(name, queries) for name, queries in QUERY_BUDGETS.items()],
    ids=QUERY_BUDGETS,
)
def test_stored_results_equal_what_the_library_computes(study, attack_key):
    reconstructions = reconstruct(
        study, ENCODER_KEY, family("t2vec"), attack_key.method, study.get_embeddings(ENCODER_KEY)
    )
    ground_truth = GroundTruth(study.roads, study.targets.trips.lines, study.targets.routes)
    assert score(ground_truth, study.reconstructions(ENCODER_KEY, attack_key)).equals(
        score(ground_truth, reconstructions)
    )
    if attack_key.method == "ara2":
        reconstructions = Reconstructions(select_division_points(reconstructions.lines, 2))
    recomputed = score(ground_truth, reconstructions, study.blind_scores)
    stored = study.scores(ENCODER_KEY, attack_key, k=2)
    pd.testing.assert_frame_equal(stored, recomputed, check_dtype=False, rtol=1e-6)


def test_every_trip_read_is_accounted_for(study):
    counts = study.metadata["counts"]
    assert counts["read"] == 660 == counts["usable"] + sum(study.metadata["dropped"].values())
    assert counts["usable"] == sum(
        counts[name] for name in ("targets", "validation", "training", "mismatched")
    )


def test_killed_build_resumes_where_it_stopped(study, files, tmp_path):
    output_directory = tmp_path / "study"
    command = files.build(output_directory, *ENCODER_FLAGS, "--methods", "ara1")
    with subprocess.Popen([*CLI_COMMAND, *command], stderr=subprocess.DEVNULL) as build:
        while build.poll() is None and not has_encoder(output_directory):
            time.sleep(0.02)
        build.kill()
    assert Study(output_directory).list_attack_keys(ENCODER_KEY) == []
    original_mtimes = get_table_mtimes(output_directory)
    (output_directory / ENCODER_KEY.directory_name / "ara1.parquet").write_bytes(
        b"not yet in the manifest"
    )
    run_cli(*command)
    assert original_mtimes.items() <= get_table_mtimes(output_directory).items()
    resumed_hd_m = Study(output_directory).scores(ENCODER_KEY, ARA1)["hd_m"].mean()
    assert resumed_hd_m == pytest.approx(study.scores(ENCODER_KEY, ARA1)["hd_m"].mean(), rel=0.1)


def test_concurrent_builds_leave_a_complete_study(files, study_directory):
    command = [
        *CLI_COMMAND,
        *files.build(
            study_directory, "--models", "t2vec", "--dims", "8,24", "--methods", "nearest"
        ),
    ]
    builds = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [build.wait() for build in builds] == [0, 0]
    updated_study = Study(study_directory)
    assert [key.dim for key in updated_study.encoder_keys if key.model == "t2vec"] == [
        8,
        16,
        24,
        32,
    ]
    assert all(updated_study.store.has_result(key) for key in updated_study.results)


def test_completed_build_rewrites_no_table(files, study_directory):
    original_mtimes = get_table_mtimes(study_directory)
    run_cli(*files.build(study_directory, *ENCODER_FLAGS))
    assert get_table_mtimes(study_directory) == original_mtimes


def test_retraining_a_missing_encoder_removes_its_attacks(files, study_directory):
    (study_directory / ENCODER_KEY.directory_name / "encoder.safetensors").unlink()
    run_cli(*files.build(study_directory, *ENCODER_FLAGS, "--methods", "nearest"))
    assert Study(study_directory).list_attack_keys(ENCODER_KEY) == [AttackKey("nearest")]


@pytest.mark.parametrize("change", ["seed", "preset", "trips"])
def test_changed_inputs_or_settings_are_rejected_and_no_table_changes(
    files, study_directory, tmp_path, capsys, change
):
    flags = {"seed": ["--seed", "1"], "preset": ["--preset", "quick"], "trips": []}[change]
    if change == "trips":
        (tmp_path / "extended.csv").write_bytes(files.trips.read_bytes() + b"x,1,10,50\n")
        files = files._replace(trips=tmp_path / "extended.csv")
    original_mtimes = get_table_mtimes(study_directory)
    run_cli(*files.build(study_directory, *flags), expected_status=1)
    assert f"differs in its {change}" in capsys.readouterr().err
    assert get_table_mtimes(study_directory) == original_mtimes


def test_directory_of_other_files_is_not_modified(files, tmp_path, capsys):
    (tmp_path / "thesis.txt").touch()
    run_cli(*files.build(tmp_path), expected_status=1)
    assert "is not a study" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize("name", ["manifest.json", "targets.parquet", "t2vec-16/ara1.safetensors"])
def test_error_names_the_damaged_file(study_directory, name):
    (study_directory / name).write_bytes((study_directory / name).read_bytes()[:100])
    with pytest.raises(StudyError, match=f"{name.split('/')[-1]} is damaged"):
        _ = Study(study_directory).targets, Study(study_directory).weights(ENCODER_KEY, ARA1)


def test_newer_format_is_rejected(study_directory):
    manifest = json.loads((study_directory / "manifest.json").read_bytes())
    (study_directory / "manifest.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(StudyError, match="Upgrade"):
        Study(study_directory)


def test_study_holds_only_json_parquet_and_safetensors(study):
    kinds = {path.suffix for path in study.store.directory.rglob("*") if path.is_file()}
    assert kinds - {".lock"} == {".json", ".parquet", ".safetensors"}
