"""A visitor's workspace and its job, without a browser."""

import subprocess
import sys

import pytest

from helpers.browser import wait_until
from trajleak.app.dashboard.server import jobs
from trajleak.app.dashboard.server.job_runner import JobRequest
from trajleak.app.dashboard.server.sessions import get_workspace
from trajleak.app.dashboard.server.workspace import Workspace
from trajleak.core.errors import InputError
from trajleak.core.io.embeddings import array_files
from trajleak.core.roads import reading as road_files
from trajleak.core.trips import reading as trip_files

BUILD_REQUEST = JobRequest("build", {"preset": "quick", "crs": None})
# The real job runner, with a workflow that keeps recreating its output directory.
WRITING_RUNNER = """
import pathlib, sys, tempfile, time
from trajleak.app.dashboard.server.job_runner import run_job
def write_repeatedly(request, progress):
    tempfile.mkstemp(suffix=".copy")
    output_directory = pathlib.Path(request.keywords["out"])
    for _ in progress(range(12_000), "Writing: 5%"):
        output_directory.mkdir(parents=True, exist_ok=True)
        (output_directory / "manifest.json").touch()
        time.sleep(0.01)
run_job(pathlib.Path(sys.argv[1]), write_repeatedly)
"""
MOCK_SERVER = f"""
import pathlib, sys
from trajleak.app.dashboard.server import jobs, workspace
jobs.RUNNER_COMMAND = (sys.executable, "-c", {WRITING_RUNNER!r})
workspace.Workspace(pathlib.Path(sys.argv[1])).start_job(jobs.JobRequest("build", {{}}))
input()
"""


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "visitor")
    workspace.save_upload("trips", "trips.csv", b"not a table")
    yield workspace
    workspace.delete_all()


@pytest.fixture
def writing_runner(monkeypatch):
    monkeypatch.setattr(jobs, "RUNNER_COMMAND", (sys.executable, "-c", WRITING_RUNNER))


@pytest.fixture
def other_server(workspace):
    """A process that has started a job in `workspace`."""
    command = [sys.executable, "-c", MOCK_SERVER, workspace.directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        try:
            wait_until(workspace.has_study)
            assert workspace.read_job_status().state == "running"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("method_name", ["terminate", "kill"])
def test_a_job_stops_with_its_server(workspace, other_server, method_name):
    getattr(other_server, method_name)()
    wait_until(lambda: workspace.read_job_status().state == "stopped")


def test_a_second_server_sees_and_stops_the_job(workspace, other_server):
    with pytest.raises(InputError, match="already running"):
        workspace.start_job(BUILD_REQUEST)
    workspace.delete_all()
    assert other_server.poll() is None
    assert workspace.read_job_status() is None
    assert not workspace.directory.exists()


@pytest.mark.usefixtures("writing_runner")
def test_a_second_tab_cannot_start_a_job_or_change_its_files(workspace):
    workspace.start_job(BUILD_REQUEST)
    workspace.update_state(command=None)
    assert workspace.read_job_status().state == "running"
    with pytest.raises(InputError, match="already running"):
        workspace.start_job(JobRequest("audit", {}))
    with pytest.raises(InputError, match="already running"):
        workspace.delete_upload("trips")
    with pytest.raises(InputError, match="already running"):
        workspace.save_upload("streets", "streets.graphml", b"")


@pytest.mark.usefixtures("writing_runner")
def test_a_study_resumes_with_equal_arguments_and_is_otherwise_kept(workspace):
    workspace.start_job(BUILD_REQUEST)
    wait_until(workspace.has_study)
    workspace.cancel_job()
    result_path = workspace.study_directory / "result"
    result_path.touch()
    with pytest.raises(InputError, match="would replace"):
        workspace.start_job(JobRequest("build", {"preset": "tiny"}))
    workspace.start_job(BUILD_REQUEST)
    workspace.cancel_job()
    assert result_path.exists()
    workspace.start_job(JobRequest("build", {"preset": "tiny"}), overwrite=True)
    assert not result_path.exists()


@pytest.mark.usefixtures("writing_runner")
def test_removing_trips_deletes_their_study_and_temporary_copies(workspace):
    workspace.start_job(BUILD_REQUEST)
    wait_until(workspace.has_study)
    workspace.cancel_job()
    workspace.update_state(viewing=True)
    revision = workspace.read_state().revision
    assert list(workspace.directory.rglob("*.copy"))
    workspace.delete_upload("trips")
    assert [path.name for path in workspace.directory.rglob("*")] == ["notes.json"]
    state = workspace.read_state()
    assert not state.viewing
    assert state.upload_names == {}
    assert state.revision != revision


def test_removing_embeddings_deletes_the_report_and_keeps_the_study(workspace):
    workspace.save_upload("embeddings", "vectors.npy", b"")
    workspace.study_directory.mkdir(parents=True)
    workspace.report_path.touch()
    workspace.delete_upload("embeddings")
    assert list(workspace.results_directory.iterdir()) == [workspace.study_directory]


def test_a_failed_command_reports_its_error(workspace):
    workspace.start_job(BUILD_REQUEST)
    wait_until(lambda: workspace.read_job_status().state != "running")
    status = workspace.read_job_status()
    assert status.state == "failed"
    assert status.error_message.startswith("A study needs one source of trips: `trips`")


@pytest.mark.usefixtures("writing_runner")
def test_a_job_reports_its_step_and_progress(workspace):
    workspace.start_job(BUILD_REQUEST)
    wait_until(lambda: workspace.read_job_status().progress.fraction > 0)
    progress = workspace.read_job_status().progress
    assert progress.step == "Writing: 5%"
    assert progress.fraction < 1


@pytest.mark.parametrize(
    ("statement", "expected_state"),
    [("None", "done"), ("1 / 0", "failed"), ("os._exit(9)", "failed")],
)
def test_stderr_does_not_reach_the_status(workspace, monkeypatch, statement, expected_state):
    script = (
        "import os, pathlib, sys; from trajleak.app.dashboard.server.job_runner import run_job\n"
        "print('Error: private text', file=sys.stderr, flush=True)\n"
        f"run_job(pathlib.Path(sys.argv[1]), lambda *_: {statement})"
    )
    monkeypatch.setattr(jobs, "RUNNER_COMMAND", (sys.executable, "-c", script))
    workspace.start_job(BUILD_REQUEST)
    wait_until(lambda: workspace.read_job_status().state != "running")
    status = workspace.read_job_status()
    assert status.state == expected_state
    assert status.error_message is None


@pytest.mark.parametrize(
    ("name", "expected_name"),
    [
        ("../../Train.CSV.zip", "trips.csv.zip"),
        ("a.b/../../c", "trips"),
        ("C:\\x.gpx", "trips.gpx"),
    ],
)
def test_an_uploads_name_chooses_no_path(tmp_path, name, expected_name):
    workspace = Workspace(tmp_path / "visitor")
    workspace.save_upload("trips", name, b"new")
    assert {path.name for path in tmp_path.rglob("*")} == {"visitor", "notes.json", expected_name}
    assert workspace.find_upload("trips").read_bytes() == b"new"


def test_a_cookie_chooses_no_path():
    first = get_workspace({"trajleak_visitor": ".." * 32}).directory
    second = get_workspace({"trajleak_visitor": "ab" * 32}).directory
    assert first != second
    assert first.parent == second.parent
    assert first.name.isalnum()
    assert get_workspace({}) is None


@pytest.mark.parametrize(
    "suffix", sorted({*array_files.SUFFIXES, *road_files.SUFFIXES, *trip_files.SUFFIXES})
)
def test_an_upload_keeps_every_suffix_that_the_library_reads(tmp_path, suffix):
    workspace = Workspace(tmp_path)
    workspace.save_upload("embeddings", f"upload{suffix}", b"")
    assert workspace.find_upload("embeddings").suffix == suffix
