"""The report, the JSON file and the terminal text that `audit` gives for a prepared result."""

import json
import stat
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from helpers.audits import TRUE_XY, WRONG_XY, build_audit, predict_exactly, predict_middles
from helpers.cli import run_cli
from trajleak.core.audit import auditing, frontier


class AuditOutputs(NamedTuple):
    summary: dict
    html: str
    terminal: str


@pytest.fixture
def run_audit_command(files, tmp_path, monkeypatch, capsys):
    def run_command(audit, *flags, expected_status=0):
        monkeypatch.setattr(auditing, "audit", lambda *_args, **_kwargs: audit)
        np.save(tmp_path / "my e.npy", np.zeros((660, 2)))
        arguments = ["--trips", files.trips, "--roads", files.roads]
        arguments += ["--embeddings", tmp_path / "my e.npy", "--out", tmp_path / "report.html"]
        run_cli("audit", *arguments, *flags, expected_status=expected_status)
        return AuditOutputs(
            summary=json.loads((tmp_path / "report.json").read_bytes()),
            html=(tmp_path / "report.html").read_text(encoding="utf-8"),
            terminal=" ".join("".join(capsys.readouterr()).split()),
        )

    return run_command


def test_every_output_starts_with_the_worst_recipient(run_audit_command):
    outputs = run_audit_command(build_audit(TRUE_XY, predict_exactly(19)))
    assert outputs.summary["verdict"] == "High risk"
    assert "<h1>High risk</h1>" in outputs.html
    assert "holds 100 known trips" in outputs.html
    assert outputs.terminal.startswith("High risk")


def test_gate_sets_the_exit_status(run_audit_command):
    audit = build_audit(WRONG_XY, predict_middles())
    assert "Failed" not in run_audit_command(audit, "--fail-above", 0.9).terminal
    outputs = run_audit_command(audit, "--fail-above", 0.5, expected_status=3)
    assert "Failed: Up to" in outputs.terminal


def test_recommendation_is_printed_as_a_command(run_audit_command, monkeypatch):
    table = pd.DataFrame(
        {
            "defence": ["none", "project"],
            "strength": [0, 2],
            "risk_upper_bound": [0.8, 0.05],
            "route_recovered": [0.8, 0.04],
            "validation_recall": [1, 0.3],
            "epsilon": None,
        }
    )
    table[["start_within_200m", "end_within_200m", "validation_ends_high"]] = 0.01
    table[["recall", "unaware_route_recovered", "length_error_m"]] = 0.01
    monkeypatch.setattr(frontier, "measure_audit_frontier", lambda *_args: table)
    outputs = run_audit_command(build_audit(WRONG_XY, predict_middles()), "--defences")
    assert "my e.npy' --out protected.parquet --defence project --strength 2" in outputs.terminal
    assert "--defence project --strength 2" in outputs.html


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
def test_report_with_trips_is_owner_only_even_when_it_replaces_one(run_audit_command, tmp_path):
    audit = build_audit(WRONG_XY, TRUE_XY)
    run_audit_command(audit)
    (tmp_path / "report.html").chmod(0o644)
    assert "These are real trips" in run_audit_command(audit, "--include-trips").html
    assert stat.S_IMODE((tmp_path / "report.html").stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["report.html", "report.json"])
def test_report_replaces_no_unrelated_file(run_audit_command, tmp_path, name):
    audit = build_audit(WRONG_XY, TRUE_XY)
    run_audit_command(audit)
    (tmp_path / name).write_text('{"mine": 1}', encoding="utf-8")
    run_audit_command(audit, expected_status=1)
    assert (tmp_path / name).read_text(encoding="utf-8") == '{"mine": 1}'
