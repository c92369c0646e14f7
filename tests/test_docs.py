"""The examples and links in the README and docs/, and the examples of version 0.1.0."""

import json
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import typer

from helpers.cli import run_cli
from trajleak.app.cli.main import app
from trajleak.core.audit import auditing
from trajleak.core.nn.presets import PRESETS
from trajleak.core.vectors import read_vectors

pytestmark = pytest.mark.usefixtures("short_few_shot_training")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED_EXAMPLES = ROOT / "tests" / "data" / "released_examples"


def read_code_blocks(page_name, language):
    text = (ROOT / "docs" / f"{page_name}.md").read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def read_released_code(page_name):
    return (RELEASED_EXAMPLES / f"{page_name}.txt").read_text(encoding="utf-8")


def run_code(code):
    """Execute `code`, and return its variables."""
    variables = {}
    exec(code, variables)
    return SimpleNamespace(**variables)


def check_api_values(example, output):
    study = example.study
    median_hd_m = float(output.splitlines()[0])
    assert 0 < median_hd_m < study.blind_scores["hd_m"].median() / 2
    route_xy = study.roads.projection.to_metres(example.route)
    np.testing.assert_allclose(route_xy, example.case.guesses["ara1"].xy, atol=0.01)
    true_starts_xy = study.validation.trips.lines.start_xy
    errors_m = np.linalg.norm(example.guesses.lines.start_xy - true_starts_xy, axis=1)
    shuffled_errors_m = np.linalg.norm(
        example.guesses.lines.start_xy - true_starts_xy[::-1], axis=1
    )
    assert np.nanmedian(errors_m) < np.nanmedian(shuffled_errors_m) / 3
    assert example.played.vector.shape == (128,)
    assert example.played.scores["route_recovered"] > 0.2


def check_exposure_values(example, output):
    assert 0 < len(example.outcome.indices) < len(example.trip.xy)
    assert 0 < max(example.outcome.rates.values()) <= 0.5
    assert 0 < float(output.splitlines()[-1]) < 1


def check_lesson_values(_example, output):
    overall_percent, confident_percent = map(int, re.findall(r"(\d+)%", output))
    assert 30 < overall_percent < confident_percent - 10


def check_routing_values(_example, output):
    rows = [line.split() for line in output.splitlines()[1:]]
    exposure_rates = {protocol: float(rate) for _, protocol, _, rate in rows}
    assert exposure_rates["aodv"] == 0
    assert exposure_rates["morpte"] <= 0.5 < exposure_rates["gpsr"]


VALUE_CHECKS = {
    "api": check_api_values,
    "exposure": check_exposure_values,
    "lesson": check_lesson_values,
    "routing": check_routing_values,
}


@pytest.mark.parametrize("page_name", VALUE_CHECKS)
def test_current_and_released_examples_give_plausible_values(page_name, capsys):
    blocks = read_code_blocks(page_name, "python")
    if page_name == "api":
        blocks = blocks[1:]
    for code in {"\n".join(blocks), read_released_code(page_name)}:
        example = run_code(code)
        VALUE_CHECKS[page_name](example, capsys.readouterr().out)


def test_api_overview_ranks_the_attacks_and_recommends_a_defence(capsys):
    scores = run_code(read_code_blocks("api", "python")[0]).scores
    hd_m = scores.groupby("method")["hd_m"].min()
    assert hd_m["floor"] < hd_m["route-search"] < hd_m["blind"]
    assert "50%" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize("page_name", ["tutorial", "own-code"])
def test_released_examples_are_among_those_that_other_tests_run(page_name):
    assert read_released_code(page_name) in "\n".join(read_code_blocks(page_name, "python"))


def test_tutorial_finds_the_same_leak_by_commands_and_in_python(tmp_path, monkeypatch):
    run_audit = auditing.audit
    first_audit = {}

    def audit_once(dataset, roads, **keywords):
        """Run a tiny audit, or return the first one's result if the inputs are the same."""
        if not first_audit:
            keywords["preset"] = PRESETS["tiny"]
            first_audit.update(dataset=dataset, run=run_audit(dataset, roads, **keywords))
        expected = first_audit["dataset"]
        np.testing.assert_allclose(dataset.embeddings, expected.embeddings, atol=1e-4)
        np.testing.assert_allclose(dataset.trip_file.lonlat, expected.trip_file.lonlat)
        return first_audit["run"]

    monkeypatch.setattr(auditing, "audit", audit_once)
    monkeypatch.chdir(tmp_path)
    example = run_code("\n".join(read_code_blocks("tutorial", "python")))
    for line in "".join(read_code_blocks("tutorial", "sh")).splitlines():
        run_cli(*shlex.split(line)[1:])
    figures = json.loads(Path("report.json").read_bytes())
    assert figures["route_recovered"] > 2 * figures["blind_route_recovered"]
    assert example.result.to_dict() == figures
    releases = []
    for name in ("shared.parquet", "release.parquet"):
        original_ids = pd.read_csv(f"{name}.ids.csv")["original_id"]
        releases.append(read_vectors(name)[1][original_ids.argsort()])
    assert releases[0].shape == (figures["counts"]["trips"], 2)
    np.testing.assert_allclose(*releases, atol=1e-4)


def test_every_documented_command_parses():
    commands = typer.main.get_command(app).commands
    blocks = [block for page in PAGES[1:] for block in read_code_blocks(page.stem, "sh")]
    lines = [line for line in "".join(blocks).splitlines() if line]
    assert len(lines) > 15
    for line in lines:
        _, name, *arguments = shlex.split(line, comments=True)
        commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_have_a_target(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
