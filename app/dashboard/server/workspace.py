"""One visitor's directory: uploads, settings, the job that runs on them, and its results."""

import json
import os
import re
import secrets
import shutil
import threading
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from trajleak.app.api import defaults
from trajleak.app.dashboard.server.job_runner import JobCommand, JobRequest
from trajleak.app.dashboard.server.jobs import Job, JobStatus
from trajleak.core.errors import InputError
from trajleak.core.io.atomic import atomic_write_path
from trajleak.core.study.storage.store import MANIFEST_FILE
from trajleak.core.trips.options import DEFAULT_READ_OPTIONS, ReadOptions

UploadRole = Literal["trips", "streets", "embeddings"]
_STATE_FILE = "notes.json"
_locks: dict[Path, threading.RLock] = {}


@dataclass(frozen=True)
class WorkspaceState:
    """The state of a workspace that persists between page loads."""

    #: Changes whenever data is deleted, which invalidates earlier downloads.
    revision: str = ""
    upload_names: dict[str, str] = field(default_factory=dict)
    options: ReadOptions = DEFAULT_READ_OPTIONS
    preset: str = defaults.PRESET
    include_trips: bool = False
    defences: bool = False
    #: The command of the last job, or None if the inputs have changed since.
    command: JobCommand | None = None
    #: The keywords that the study was built with. Only a build with the same ones can resume it.
    build_keywords: dict[str, Any] | None = None
    #: Whether the other pages show the visitor's study in place of the server's.
    viewing: bool = False


@dataclass(frozen=True)
class Workspace:
    """A directory that only its owner's cookie maps to. No path in it is a visitor's own text."""

    directory: Path

    @property
    def results_directory(self) -> Path:
        """The parent directory of the report and the study."""
        return self.directory / "results"

    @property
    def report_path(self) -> Path:
        """The audit's HTML report."""
        return self.results_directory / "report.html"

    @property
    def study_directory(self) -> Path:
        """The build's output directory."""
        return self.results_directory / "study"

    @property
    def _job(self) -> Job:
        return Job(self.directory / "job")

    @property
    def _lock(self) -> threading.RLock:
        """The lock that serialises the visitor's browser tabs."""
        return _locks.setdefault(self.directory, threading.RLock())

    def read_state(self) -> WorkspaceState:
        """Return the stored state, or the defaults."""
        try:
            stored = json.loads((self.directory / _STATE_FILE).read_bytes())
        except FileNotFoundError:
            return WorkspaceState()
        names = {state_field.name for state_field in fields(WorkspaceState)}
        values = {name: value for name, value in stored.items() if name in names}
        values["options"] = ReadOptions(**stored.get("options", {}))
        return WorkspaceState(**values)

    def update_state(self, **changes: Any) -> None:  # noqa: ANN401
        """Change fields of the stored state, creating the directory if necessary."""
        with self._lock:
            state = replace(self.read_state(), **changes)
            if not state.revision:
                state = replace(state, revision=secrets.token_hex(16))
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic_write_path(self.directory / _STATE_FILE) as temporary_path:
                temporary_path.write_text(json.dumps(asdict(state)), encoding="utf-8")

    def find_upload(self, role: UploadRole) -> Path | None:
        """Return the path of the upload for `role`, if there is one."""
        return next(self.directory.glob(f"{role}*"), None)

    def save_upload(self, role: UploadRole, name: str, content: bytes) -> None:
        """Store an upload. Only the suffixes of `name`, which give its format, reach its path."""
        suffixes = re.search(r"(\.[a-z0-9]{1,16}){0,2}$", name.lower())
        path = self.directory / f"{role}{suffixes[0] if suffixes else ''}"
        with self._lock:
            self._require_idle()
            if self.find_upload(role):
                raise InputError(f"There is already a file of {role}. Remove it first.")
            upload_names = self.read_state().upload_names | {role: name}
            self.update_state(upload_names=upload_names, command=None)
            with atomic_write_path(path) as temporary_path:
                temporary_path.write_bytes(content)

    def delete_upload(self, role: UploadRole) -> None:
        """Delete an upload, with the results, log and temporary files that hold its data."""
        with self._lock:
            path = self.find_upload(role)
            if path is None:
                return
            self._require_idle()
            upload_names = self.read_state().upload_names
            upload_names.pop(role, None)
            self.update_state(upload_names=upload_names, command=None, revision="")
            if role == "embeddings":
                _delete_paths(*set(self.results_directory.glob("*")) - {self.study_directory})
            else:
                self.update_state(viewing=False, build_keywords=None)
                _delete_paths(self.results_directory)
            _delete_paths(self._job.directory, path)

    def has_study(self) -> bool:
        """Return whether a build has stored a study, finished or not."""
        return (self.study_directory / MANIFEST_FILE).exists()

    def list_dependent_results(self, role: UploadRole) -> list[str]:
        """Return the names of the results that `delete_upload(role)` would delete."""
        names = []
        if role != "embeddings" and self.has_study():
            names.append("study")
        if self.report_path.exists():
            names.append("report")
        return names

    def would_overwrite(self, request: JobRequest) -> bool:
        """Return whether `request` would replace a report, or a study that it cannot resume."""
        if request.command == "audit":
            return self.report_path.exists()
        return self.has_study() and request.keywords != self.read_state().build_keywords

    def start_job(self, request: JobRequest, *, overwrite: bool = False) -> None:
        """Run `request`, adding its `out`. Without `overwrite`, refuse to replace a result."""
        command = request.command
        with self._lock:
            self._require_idle()
            if self.find_upload("trips") is None:
                raise InputError("There is no file of trips. Upload one first.")
            if self.would_overwrite(request):
                if not overwrite:
                    raise InputError(f"This {command} would replace an earlier result.")
                if command == "build":
                    self.update_state(viewing=False, revision="")
                    _delete_paths(self.study_directory)
            output_path = self.report_path
            if command == "build":
                output_path = self.study_directory
                self.update_state(build_keywords=request.keywords)
            self.update_state(command=command)
            _delete_paths(self._job.directory)
            self._job.start(JobRequest(command, request.keywords | {"out": str(output_path)}))

    def read_job_status(self) -> JobStatus | None:
        """Return the status of the running job, or of the last one if its inputs are unchanged."""
        with self._lock:
            status = self._job.read_status()
            if status and status.state != "running" and self.read_state().command is None:
                return None
            return status

    def cancel_job(self) -> None:
        """Stop the running job. A build resumes from its last finished result."""
        with self._lock:
            self._job.cancel()

    def delete_all(self) -> None:
        """Stop the running job, and delete the directory."""
        with self._lock:
            self._job.cancel()
            _delete_paths(self.directory)

    def strip_paths(self, message: str) -> str:
        """Remove the workspace's path on the server from `message`."""
        return message.replace(f"{self.directory}{os.sep}", "")

    def _require_idle(self) -> None:
        if self._job.is_running():
            raise InputError("A job is already running on these files. Wait for it, or cancel it.")


def _delete_paths(*paths: Path) -> None:
    """Delete files and directory trees. Raise `InputError` if any data remains."""
    try:
        for path in paths:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Some files could not be deleted: {error.strerror}.") from error
