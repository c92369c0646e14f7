"""Atomic file writes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trajleak.core.io.outputs import stage_file


@contextmanager
def atomic_write_path(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write, and move it over `path` only if the block succeeds.

    A `private` file is owner-only. Any other keeps the permission bits of the file it replaces.
    For a user-supplied path, use `outputs.stage_output`, which also validates the existing file.
    """
    with stage_file(path, private=private) as staged_path:
        yield staged_path
        if private:
            staged_path.chmod(0o600)
        elif path.exists():
            shutil.copymode(path, staged_path)
        staged_path.replace(path)
