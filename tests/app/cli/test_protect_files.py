import numpy as np
import pandas as pd
import pytest

from helpers.cli import run_cli
from trajleak.core.vectors import read_encoder_name, read_vectors, write_vectors


@pytest.fixture
def input_path(tmp_path):
    ids = np.array(["=1+1", "<script>", *(f"{number:03}" for number in range(38))], dtype=object)
    write_vectors(tmp_path / "in.parquet", ids, np.eye(40) / 2, "secret-model")
    return tmp_path / "in.parquet"


def run_protect(input_path, output_path, *flags, defence="noise", strength=0.001, status=0):
    arguments = ["--embeddings", input_path, "--out", output_path]
    arguments += ["--defence", defence, "--strength", strength]
    run_cli("protect", *arguments, *flags, expected_status=status)


def test_rows_are_shuffled_and_the_id_mapping_is_a_separate_file(input_path, tmp_path, capsys):
    run_protect(input_path, tmp_path / "out.parquet")
    ids, _ = read_vectors(input_path)
    pseudonyms, released = read_vectors(tmp_path / "out.parquet")
    mapping = pd.read_csv(tmp_path / "out.parquet.ids.csv", dtype=str).set_index("trip_id")
    original_rows = released.argmax(axis=1)
    assert set(pseudonyms).isdisjoint(ids)
    assert original_rows.tolist() != list(range(40))
    expected_ids = [trip_id.replace("=", "'=") for trip_id in ids[original_rows]]
    assert mapping.loc[pseudonyms, "original_id"].tolist() == expected_ids
    assert read_encoder_name(tmp_path / "out.parquet") == "secret-model"
    assert "per trip and per release" in " ".join("".join(capsys.readouterr()).split())


def test_noise_differs_between_runs(input_path, tmp_path):
    for name in ("first", "second"):
        run_protect(input_path, tmp_path / name, "--keep-ids")
    ids, first = read_vectors(tmp_path / "first")
    _, second = read_vectors(tmp_path / "second")
    assert ids.tolist() == read_vectors(input_path)[0].tolist()
    assert np.std(first - second) == pytest.approx(0.001 * 2**0.5, rel=0.15)
    assert not list(tmp_path.glob("*.csv"))


def test_rejected_run_changes_no_file(input_path, tmp_path, capsys):
    original_content = input_path.read_bytes()
    run_protect(input_path, input_path, status=1)
    run_protect(input_path, tmp_path / "out.parquet", defence="project", strength=40, status=1)
    assert "would hide nothing" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [input_path]
    assert input_path.read_bytes() == original_content
