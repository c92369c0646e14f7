"""Starting, polling and cancelling a workflow that runs in a subprocess."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from trajleak.app.dashboard.server import job_runner
from trajleak.app.dashboard.server.job_runner import JobOutcome, JobProgress, JobRequest
from trajleak.core.errors import InputError

JobState = Literal["running", "done", "failed", "stopped"]
#: -P keeps the working directory out of `sys.path`.
RUNNER_COMMAND = (sys.executable, "-P", "-m", "trajleak.app.dashboard.server.job_main")
_CANCEL_TIMEOUT_S = 30
_processes: dict[Path, subprocess.Popen[bytes]] = {}


@dataclass(frozen=True)
class JobStatus:
    """A job's state and progress. `error_message` is set if it failed on invalid input."""

    state: JobState
    progress: JobProgress
    error_message: str | None


@dataclass(frozen=True)
class Job:
    """One run of a workflow. `directory` holds its log, lock, state files and temporary files."""

    directory: Path

    def start(self, request: JobRequest) -> None:
        """Create `directory`, which must not exist, and run `request` in a subprocess."""
        temporary_directory = self.directory / "tmp"
        self.directory.mkdir()
        temporary_directory.mkdir()
        (self.directory / job_runner.ACTIVE_FILE).touch()
        job_runner.write_record(self.directory / job_runner.REQUEST_FILE, request)
        # A killed job cannot delete its temporary copies of the uploads, so they stay in here.
        overrides = {"PYTHONUTF8": "1", "TMPDIR": str(temporary_directory)}
        with (self.directory / "log.txt").open("wb") as log:
            _processes[self.directory] = subprocess.Popen(
                [*RUNNER_COMMAND, str(self.directory)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | overrides,
            )

    def is_running(self) -> bool:
        """Return whether the job's process is alive, whichever server started it."""
        process = _processes.get(self.directory)
        if process is not None and process.poll() is None:
            return True
        return not self._wait_for_lock(timeout_s=0)

    def read_status(self) -> JobStatus | None:
        """Return the job's status, or None if it was never started."""
        if not (self.directory / job_runner.REQUEST_FILE).exists():
            return None
        # In this order, a job that ends in between is not mistaken for a stopped one.
        is_running = self.is_running()
        outcome = job_runner.read_record(self.directory / job_runner.OUTCOME_FILE, JobOutcome)
        progress = job_runner.read_record(self.directory / job_runner.PROGRESS_FILE, JobProgress)
        return JobStatus(
            state="running" if is_running else self._get_final_state(outcome),
            progress=progress or JobProgress(),
            error_message=None if outcome is None else outcome.error_message,
        )

    def cancel(self) -> None:
        """Stop the job, whichever server started it, and wait until it can no longer write."""
        (self.directory / job_runner.ACTIVE_FILE).unlink(missing_ok=True)
        if process := _processes.pop(self.directory, None):
            process.kill()
            process.communicate()
        if not self._wait_for_lock(timeout_s=_CANCEL_TIMEOUT_S):
            raise InputError(f"The job did not stop within {_CANCEL_TIMEOUT_S} s. Try again.")

    def _get_final_state(self, outcome: JobOutcome | None) -> JobState:
        if outcome is not None:
            return "done" if outcome.succeeded else "failed"
        process = _processes.get(self.directory)
        has_crashed = process is not None and process.returncode != 0
        return "failed" if has_crashed else "stopped"

    def _wait_for_lock(self, *, timeout_s: float) -> bool:
        """Return whether the job's lock is free, or becomes so within `timeout_s`."""
        # Acquiring the lock would create a deleted directory again.
        if not self.directory.exists():
            return True
        try:
            with FileLock(self.directory / job_runner.LOCK_FILE, timeout=timeout_s):
                return True
        except Timeout:
            return False
