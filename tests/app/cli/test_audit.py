"""`trajleak audit` on the toy city, with the examples in docs/own-code.md as plugins."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.cli import run_cli
from helpers.factories import make_rotated_embeddings
from trajleak.core.defences import registry
from trajleak.core.evaluation.metrics import RISK_METRICS
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.study import Study
from trajleak.core.vectors import read_vectors, write_vectors

# `study` is listed so that it is built first, with the full training.
pytestmark = pytest.mark.usefixtures("study", "short_few_shot_training")

MANUAL = Path(__file__).parents[3] / "docs" / "own-code.md"


@pytest.fixture
def plugin_path(tmp_path, monkeypatch):
    """Save the manual's examples as mine.py, in the working directory."""
    examples = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "mine.py").write_text("\n".join(examples), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    return tmp_path / "mine.py"


def run_audit(files, directory, *flags, status=0):
    inputs = ["--trips", files.trips, "--roads", files.roads, "--preset", "tiny"]
    run_cli("audit", *inputs, "--out", directory / "report.html", *flags, expected_status=status)
    figures = json.loads((directory / "report.json").read_bytes())
    return figures, (directory / "report.html").read_text(encoding="utf-8")


def test_smoke_test_finds_the_leak_recommends_nothing_and_reports_no_trip(
    files, tmp_path, monkeypatch, capsys
):
    for name, strengths in {"noise": (9,), "quantise": (), "project": ()}.items():
        monkeypatch.setitem(
            registry.DEFENCES, name, registry.DEFENCES[name]._replace(strengths=strengths)
        )
    write_vectors(tmp_path / "my e.parquet", *make_rotated_embeddings(files.trips))
    flags = ["--embeddings", tmp_path / "my e.parquet", "--defences", "--limit", 0.7]
    figures, page = run_audit(files, tmp_path, *flags)
    assert figures["route_recovered"] > 0.8 > 0.3 > figures["blind_route_recovered"]
    assert [(row["kind"], row["level"]) for row in figures["recipients"]] == [
        ("100", "high"),
        ("many", "high"),
        ("query", "not tested"),
    ]
    assert "The risk per person was not measured" in page
    assert not re.search(r"\*\d{3}\*|https?:|<script", page + json.dumps(figures))
    assert (figures["inconclusive"], figures["caveats"]) == (False, ["trial"])
    undefended, noisy = figures["defences"]["frontier"]
    for name in (*RISK_METRICS, "risk_upper_bound"):
        assert undefended[name] == pytest.approx(figures[name])
    assert noisy["risk_upper_bound"] < 0.7
    assert figures["defences"]["recommended"] is None
    assert "trajleak protect" not in capsys.readouterr().out + page


def test_too_little_data_is_inconclusive(files, tmp_path):
    np.save(tmp_path / "e.npy", make_rotated_embeddings(files.trips)[1])
    flags = ["--embeddings", tmp_path / "e.npy", "--sample", 150, "--fail-above", 0.9]
    figures, page = run_audit(files, tmp_path, *flags, status=3)
    assert (figures["level"], figures["route_recovered"]) == ("too little data", None)
    assert "<h1>Inconclusive: too little data</h1>" in page


def test_plugins_join_a_study_and_an_edit_invalidates_their_results(
    study, files, tmp_path, plugin_path
):
    out = shutil.copytree(study.store.directory, tmp_path / "study")
    pair = Pair("mine:embed", 16)
    build = files.build(out, "--encoder", "mine:embed", "--methods", "mine:attack")
    run_cli(*build)
    first = Study(out)
    assert set(first.encoder_keys) == {*study.encoder_keys, pair}
    for queries in (None, 100):
        plugin_scores = first.scores(pair, AttackKey("mine:attack", queries))
        nearest_scores = first.scores(pair, AttackKey("nearest", queries))
        assert plugin_scores["hd_m"].mean() == pytest.approx(
            nearest_scores["hd_m"].mean(), rel=0.02
        )
    run_cli(
        "embed", "--study", out, "--encoder", "mine:embed", "--trips", files.trips, "--out", "v"
    )
    assert read_vectors(Path("v"))[1].shape == (660, 16)
    before = first.get_embeddings(pair)
    del sys.modules["mine"]
    run_cli("evaluate", "--study", out, "--out", "results.csv")
    assert "mine" not in sys.modules, "opening a study must run no code that it names"
    marked = pd.read_csv("results.csv").groupby("model")["may_have_trained_on_targets"].all()
    assert marked.index[marked].tolist() == ["mine:embed"]
    plugin_path.write_text(
        plugin_path.read_text() + "\nplain = embed\nembed = lambda trips: -plain(trips)\n"
    )
    run_cli(*build)
    np.testing.assert_allclose(Study(out).get_embeddings(pair), -before)


@pytest.mark.parametrize(
    ("code", "reference", "message"),
    [
        ("", "mine.embed", "is not module:name"),
        ("", "absent:embed", "No module named 'absent'"),
        ("", "mine:missing", "no function named missing"),
        ("def bad(trips):\n    return 1 / 0", "mine:bad", r"ZeroDivisionError.*mine\.py, line \d+"),
        ("def bad(trips):\n    return [[1.0]]", "mine:bad", "one row of finite numbers for each"),
    ],
)
def test_a_plugin_error_gives_a_message_without_traceback(
    files, plugin_path, capsys, code, reference, message
):
    plugin_path.write_text(code)
    flags = ["--trips", files.trips, "--roads", files.roads, "--encoder", reference]
    run_cli("audit", *flags, "--out", "r.html", expected_status=1)
    assert re.search(message, capsys.readouterr().err)


def test_the_figures_never_overwrite_an_input(files, tmp_path, capsys):
    trips = shutil.copy(files.trips, tmp_path / "a.json")
    flags = ["--trips", trips, "--roads", files.roads, "--embeddings", "e.npy"]
    run_cli("audit", *flags, "--out", tmp_path / "a.html", expected_status=1)
    assert "would overwrite" in capsys.readouterr().err
