"""The entry point of a job's process. Its only argument is the job's directory."""

import sys
from pathlib import Path

from trajleak.app.dashboard.server.job_runner import JobRequest, run_job
from trajleak.core.utils.progress import ProgressCallback
lazy from trajleak.app.api.audit import audit_embeddings
lazy from trajleak.app.api.build import build_study


def run_workflow(request: JobRequest, progress: ProgressCallback) -> None:
    """Call the API function for `request`."""
    workflow = audit_embeddings if request.command == "audit" else build_study
    workflow(**request.keywords, progress=progress)


if __name__ == "__main__":
    run_job(Path(sys.argv[1]), run_workflow)
