"""Validating output paths, and committing an output together with its private side files.

A workflow calls `validate_output` before any work, and then a writer. Each writer
(`vectors.write_vectors`, `geojson.write_lines`, `geojson.write_points`,
`csv_writer.write_results_csv`, `write_text_outputs`) validates again, and keeps the permission
bits of the file that it replaces.

Examples
--------
>>> import tempfile
>>> from pathlib import Path
>>> mapping = SideFile(SideFileKind.ID_MAPPING, lambda path: path.write_bytes(b"private"))
>>> with tempfile.TemporaryDirectory() as directory:
...     with stage_output(Path(directory, "out"), OutputKind.ROUTES, [mapping]) as staged_path:
...         _ = staged_path.write_bytes(b"public")
...     sorted(path.name for path in Path(directory).iterdir())
['out', 'out.ids.csv']
"""

import filecmp
import os
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

lazy from filelock import SoftFileLock

from trajleak.core.errors import InputError
from trajleak.core.io.output_kinds import OutputKind, detect_kinds

__all__ = [
    "OutputKind",
    "SideFile",
    "SideFileKind",
    "TextOutput",
    "reject_input_overlap",
    "stage_file",
    "stage_output",
    "validate_output",
    "write_text_outputs",
]

_OWNER_ONLY_MODE = 0o600
_LOCK_TIMEOUT_S = 60
_PARQUET_KINDS = (OutputKind.EMBEDDINGS, OutputKind.PROTECTED_EMBEDDINGS)
#: The embedding reader parses a file with one of these suffixes as text or as NumPy data.
_NON_PARQUET_SUFFIXES = {".csv", ".tsv", ".txt", ".npy"}


class SideFileKind(Enum):
    """A private file that belongs to one output. The value is appended to the output's name."""

    ID_MAPPING = ".ids.csv"
    TRANSFORM = ".transform.safetensors"

    def get_path(self, output_path: Path) -> Path:
        """Return the path of this side file of `output_path`."""
        return output_path.with_name(output_path.name + self.value)


@dataclass(frozen=True)
class SideFile:
    """A side file to commit with an output. `write` saves its content at the path it is given."""

    kind: SideFileKind
    write: Callable[[Path], object]


@dataclass(frozen=True)
class TextOutput:
    """The path, kind and content of a UTF-8 output."""

    path: Path
    kind: OutputKind
    text: str


def validate_output(path: Path, kind: OutputKind, *inputs: Path | None) -> None:
    """Check, before any work, that an output of `kind` can be written to `path` without a loss.

    Parameters
    ----------
    inputs
        The files and directories that the work reads. None is ignored.

    Raises
    ------
    InputError
        If `path` is a directory, an input, inside an input directory, not writable, or an existing
        file of another kind; or if the path of a side file is a directory or an input; or if
        embeddings would get the suffix of another format.
    """
    if path.is_dir():
        raise InputError(f"The output {path} is a directory. Give the name of a file.")
    reject_input_overlap(path, *inputs)
    for side_kind in SideFileKind:
        side_path = side_kind.get_path(path)
        reject_input_overlap(side_path, *inputs)
        if side_path.is_dir():
            raise InputError(
                f"{side_path} is a directory, and a side file of the output needs that name. "
                "Choose another output name."
            )
    if kind in _PARQUET_KINDS:
        _require_parquet_name(path)
    _require_writable(path)
    if path.exists() and not (path.is_file() and kind in detect_kinds(path)):
        raise InputError(
            f"{path} exists, and does not hold {kind.value} written by trajleak, so it was not "
            "replaced. Choose another output name, or delete the file."
        )


def reject_input_overlap(path: Path, *inputs: Path | None) -> None:
    """Raise `InputError` if `path` is one of `inputs`, or is inside one that is a directory."""
    existing_paths = [entry for entry in (path, *path.resolve().parents) if entry.exists()]
    for input_path in inputs:
        if input_path and input_path.exists() and any(map(input_path.samefile, existing_paths)):
            if input_path.is_dir():
                raise InputError(
                    f"The output must be outside the directory {input_path}, which is an input."
                )
            raise InputError(
                f"The output would overwrite {path}, which is an input. Choose another name."
            )


@contextmanager
def stage_output(
    path: Path, kind: OutputKind, side_files: Sequence[SideFile] = ()
) -> Iterator[Path]:
    """Yield a temporary path to write, then commit it to `path` together with `side_files`.

    Side files are owner-only. An earlier side file may be the only key to a release that was
    already shared, so it is renamed (``OUT.ids.1.csv``), also when no new one is written.

    An exception or a `KeyboardInterrupt` leaves every file as it was. A process that is killed
    during the final renames can leave `path` absent, with its old content in a hidden ``.old``
    file, but never beside the side files of another run.

    Raises
    ------
    InputError
        As `validate_output` does.
    """
    validate_output(path, kind)
    with ExitStack() as stack:
        staged_output = stack.enter_context(stage_file(path))
        yield staged_output
        staged_side_paths = {}
        for side_file in side_files:
            side_path = side_file.kind.get_path(path)
            staged_side_paths[side_path] = stack.enter_context(stage_file(side_path, private=True))
            side_file.write(staged_side_paths[side_path])
            _flush_to_disk(staged_side_paths[side_path])
        _flush_to_disk(staged_output)
        with _build_lock(path):
            validate_output(path, kind)
            _commit_outputs({path: staged_output}, _plan_side_renames(path, staged_side_paths))


def write_text_outputs(*outputs: TextOutput) -> None:
    """Write all of `outputs` or none, such as an HTML report and its JSON.

    Raises
    ------
    InputError
        As `validate_output` does.
    """
    with ExitStack() as stack:
        staged_paths = {}
        for output in outputs:
            validate_output(output.path, output.kind)
            staged_path = stack.enter_context(stage_file(output.path))
            staged_path.write_text(output.text, encoding="utf-8")
            _flush_to_disk(staged_path)
            staged_paths[output.path] = staged_path
        with _build_lock(outputs[0].path):
            _commit_outputs(staged_paths, [])


@contextmanager
def stage_file(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path in the directory of `path`, and delete it unless it was renamed.

    It is owner-only if `private`, or if `path` exists and so may have restricted permissions.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    staged_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        staged_path.touch(_OWNER_ONLY_MODE if private or path.exists() else 0o666, exist_ok=False)
        yield staged_path
    finally:
        staged_path.unlink(missing_ok=True)


def _build_lock(path: Path) -> SoftFileLock:
    """Return the lock on commits to `path`. Its file is deleted on release, or once stale."""
    name_hash = zlib.crc32(os.fsencode(path.name.casefold()))
    return SoftFileLock(path.with_name(f".{name_hash:08x}.lock"), timeout=_LOCK_TIMEOUT_S)


def _require_parquet_name(path: Path) -> None:
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
    if _NON_PARQUET_SUFFIXES.intersection(suffixes) and suffixes[-1] != ".parquet":
        raise InputError(
            f"Embeddings are written as Parquet, so give the output a name such as "
            f"{path.stem}.parquet, not {path.name}."
        )


def _require_writable(path: Path) -> None:
    directory = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=directory).close()
        for side_kind in SideFileKind:
            # Raises if the name is too long for the file system.
            with suppress(FileNotFoundError):
                (directory / side_kind.get_path(path).name).lstat()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
    if path.exists() and not os.access(path, os.R_OK | os.W_OK):
        raise InputError(f"Cannot write {path}: it is write-protected. Choose another path.")


def _flush_to_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _plan_side_renames(
    path: Path, staged_side_paths: Mapping[Path, Path]
) -> list[tuple[Path, Path]]:
    """Return the (source, destination) renames that archive old side files and install new ones."""
    side_paths = [side_kind.get_path(path) for side_kind in SideFileKind]
    archive_paths = _find_archive_paths(side_paths)
    renames = []
    for side_path in side_paths:
        staged_path = staged_side_paths.get(side_path)
        if side_path.exists():
            if staged_path and filecmp.cmp(staged_path, side_path, shallow=False):
                continue
            renames.append((side_path, archive_paths[side_path]))
        if staged_path:
            renames.append((staged_path, side_path))
    return renames


def _find_archive_paths(side_paths: Sequence[Path]) -> dict[Path, Path]:
    """Map each of `side_paths` to ``STEM.N.SUFFIX``, with the lowest N that is free for all."""
    number = 1
    while True:
        archive_paths = {path: path.with_suffix(f".{number}{path.suffix}") for path in side_paths}
        if not any(map(os.path.lexists, archive_paths.values())):
            return archive_paths
        number += 1


def _commit_outputs(
    staged_outputs: Mapping[Path, Path], side_renames: list[tuple[Path, Path]]
) -> None:
    """Install each staged output at its path. No output exists while the side files change."""
    existing_paths = [path for path in staged_outputs if path.exists()]
    backups = {path: path.with_name(f".{uuid.uuid4().hex}.old") for path in existing_paths}
    for path in backups:
        shutil.copymode(path, staged_outputs[path])
    installs = [(staged_path, path) for path, staged_path in staged_outputs.items()]
    if len(installs) == 1 and not side_renames:
        staged_path, path = installs[0]
        staged_path.replace(path)
        return
    _rename_all([*backups.items(), *side_renames, *installs])
    for backup in backups.values():
        backup.unlink()


def _rename_all(renames: Sequence[tuple[Path, Path]]) -> None:
    """Apply `renames` in order, and undo them in reverse order if one fails or is interrupted."""
    started_renames = []
    try:
        for source, destination in renames:
            started_renames.append((source, destination))
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(started_renames):
            if not os.path.lexists(source):
                destination.replace(source)
        raise
