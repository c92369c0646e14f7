"""The lock, watchdog and state files of a job's process.

The process exits as soon as its server does, or its job is cancelled. The server holds the other
end of stdin, which the operating system closes however the server ends, SIGKILL included.
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from trajleak.core.errors import TrajleakError
from trajleak.core.io.atomic import atomic_write_path
from trajleak.core.utils.progress import ProgressCallback

JobCommand = Literal["build", "audit"]
#: The job's process holds this lock for as long as it can write.
LOCK_FILE = "lock"
#: Deleting this file cancels the job, from any server that shares the directory.
ACTIVE_FILE = "active"
#: JSON files of a `JobRequest`, a `JobProgress` and a `JobOutcome`.
REQUEST_FILE = "request.json"
PROGRESS_FILE = "progress.json"
OUTCOME_FILE = "outcome.json"
_PROGRESS_INTERVAL_S = 0.5
_POLL_INTERVAL_S = 0.05


@dataclass(frozen=True)
class JobRequest:
    """The workflow to run, and its keyword arguments as JSON values."""

    command: JobCommand
    keywords: dict[str, Any]


@dataclass(frozen=True)
class JobProgress:
    """The description of the current `step`, and the `fraction` of it that is complete."""

    step: str = "Starting"
    fraction: float = 0.0


@dataclass(frozen=True)
class JobOutcome:
    """How a workflow ended by itself. `error_message` is that of its `TrajleakError`, if any."""

    succeeded: bool
    error_message: str | None = None


def write_record(path: Path, record: JobRequest | JobProgress | JobOutcome) -> None:
    """Write `record` to `path` as JSON, atomically."""
    with atomic_write_path(path) as temporary_path:
        temporary_path.write_text(json.dumps(asdict(record)), encoding="utf-8")


def read_record[T](path: Path, record_type: type[T]) -> T | None:
    """Return the record that `write_record` wrote to `path`, or None if there is no such file."""
    try:
        return record_type(**json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None


def _create_progress_writer(path: Path) -> ProgressCallback:
    def write_progress[T](steps: Sequence[T], description: str, /) -> Iterator[T]:
        next_write_s = 0.0
        for index, step in enumerate(steps):
            if time.monotonic() >= next_write_s:
                next_write_s = time.monotonic() + _PROGRESS_INTERVAL_S
                # Windows cannot replace the file while the server is reading it.
                with suppress(PermissionError):
                    write_record(path, JobProgress(description, index / len(steps)))
            yield step

    return write_progress


def _is_server_alive() -> bool:
    try:
        return os.read(sys.stdin.fileno(), 1) != b""
    except BlockingIOError:
        return True


def _exit_if_abandoned(job_directory: Path) -> None:
    if not (_is_server_alive() and (job_directory / ACTIVE_FILE).exists()):
        os._exit(0)


def _run_watchdog(job_directory: Path) -> None:
    while True:
        time.sleep(_POLL_INTERVAL_S)
        _exit_if_abandoned(job_directory)


def run_job(
    job_directory: Path, run_workflow: Callable[[JobRequest, ProgressCallback], None]
) -> None:
    """Call `run_workflow` under the job's lock and watchdog, and record its `JobOutcome`."""
    # Ctrl+C in the server's terminal stops the server, and must not mark the job as failed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # On Windows, a thread that blocks on stdin also blocks the loading of some DLLs.
    os.set_blocking(sys.stdin.fileno(), False)
    _exit_if_abandoned(job_directory)
    threading.Thread(target=_run_watchdog, args=(job_directory,), daemon=True).start()
    with FileLock(job_directory / LOCK_FILE):
        _exit_if_abandoned(job_directory)
        request = JobRequest(**json.loads((job_directory / REQUEST_FILE).read_bytes()))
        outcome = JobOutcome(succeeded=False)
        try:
            run_workflow(request, _create_progress_writer(job_directory / PROGRESS_FILE))
            outcome = JobOutcome(succeeded=True)
        except TrajleakError as error:
            outcome = JobOutcome(succeeded=False, error_message=str(error))
        finally:
            write_record(job_directory / OUTCOME_FILE, outcome)
