"""The directory of a study: a manifest of completed results, and the files of each result.

The files of a result are written first and its manifest record last, each atomically, so every
listed result is complete even if a build was killed. The record holds the SHA-256 of each file,
which is verified on every read. Records without hashes are read unverified.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from filelock import BaseFileLock, FileLock
from safetensors import SafetensorError

from trajleak.core.errors import StudyError
from trajleak.core.io.atomic import atomic_write_path
from trajleak.core.nn.config import Weights
from trajleak.core.study.storage.manifest import Manifest, ManifestRecord, StudySettings

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
LOCKS_DIRECTORY = ".locks"
#: A study holds the trips themselves, so only its owner may read it.
PRIVATE_DIRECTORY_MODE = 0o700
_LOCK_FILE_MODE = 0o600
_MANIFEST_KEYS = {"format", "settings", "results"}


class StudyStore:
    """Reads and writes the files of the study in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def read_manifest(self) -> Manifest:
        """Read the manifest from disk.

        Raises
        ------
        StudyError
            If it is missing, damaged or in another format version.
        """
        path = self.directory / MANIFEST_FILE
        if not path.is_file():
            raise StudyError(
                f"There is no study in {self.directory}: it has no {MANIFEST_FILE}. "
                "Create one with `build_study`."
            )
        manifest = self._read_file(MANIFEST_FILE, json.loads)
        if not isinstance(manifest, dict) or not manifest.keys() >= _MANIFEST_KEYS:
            raise StudyError(f"{path} is not the manifest of a trajleak study.")
        if manifest["format"] != FORMAT_VERSION:
            raise StudyError(
                f"{self.directory} is in study format {manifest['format']}, and this version of "
                f"trajleak reads format {FORMAT_VERSION}. Upgrade trajleak."
            )
        return cast(Manifest, manifest)

    def validate_settings(self, settings: StudySettings) -> None:
        """Raise `StudyError` unless the directory is absent, empty or a study with `settings`."""
        if (self.directory / MANIFEST_FILE).exists():
            stored = self.read_manifest()["settings"]
            changed_names = [name for name, value in settings.items() if value != stored.get(name)]
            if changed_names:
                raise StudyError(
                    f"The study in {self.directory} differs in its {' and '.join(changed_names)}, "
                    "so its results cannot be reused. Set `out` to a new directory, or delete "
                    "that one."
                )
        elif self.directory.is_file() or any(self.directory.glob("[!.]*")):
            raise StudyError(
                f"{self.directory} is not empty and is not a study. Set `out` to a new directory."
            )

    def initialize(self, settings: StudySettings) -> None:
        """Write a manifest without results, unless one with the same `settings` exists."""
        with self.create_lock(MANIFEST_FILE):
            self.validate_settings(settings)
            if not (self.directory / MANIFEST_FILE).exists():
                self._write_manifest(Manifest(format=FORMAT_VERSION, settings=settings, results={}))

    def create_lock(self, name: str) -> BaseFileLock:
        """Return the inter-process lock `name`, which is released when its holder exits."""
        # Every write takes a lock first, so this also restricts a directory that already existed.
        self.directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        self.directory.chmod(PRIVATE_DIRECTORY_MODE)
        (self.directory / LOCKS_DIRECTORY).mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)
        return FileLock(self.directory / LOCKS_DIRECTORY / f"{name}.lock", mode=_LOCK_FILE_MODE)

    def has_result(self, key: str) -> bool:
        """Return whether the manifest lists `key`, and its files exist and match their hashes."""
        record = self.read_manifest()["results"].get(key)
        if record is None:
            return False
        hashes = get_file_hashes(record)
        return all(self._is_intact(name, hashes.get(name)) for name in record["files"])

    def _is_intact(self, name: str, sha256: str | None) -> bool:
        path = self.directory / name
        return path.is_file() and _matches_hash(path.read_bytes(), sha256)

    @contextmanager
    def update_results(self) -> Iterator[dict[str, ManifestRecord]]:
        """Yield the manifest's results for modification under its lock, then write them back."""
        with self.create_lock(MANIFEST_FILE):
            manifest = self.read_manifest()
            yield manifest["results"]
            self._write_manifest(manifest)

    def save_result(
        self, key: str, record: ManifestRecord, files: Mapping[str, pa.Table | Weights]
    ) -> None:
        """Write `files`, then list `record` under `key` with their names and hashes."""
        with self.update_results() as results:
            results.pop(key, None)
        hashes = {}
        for name, content in files.items():
            serialized = _serialize_content(content)
            self._write_file(name, serialized)
            hashes[name] = hashlib.sha256(serialized).hexdigest()
        listed_record = record.copy()
        listed_record["files"] = list(files)
        listed_record["sha256"] = hashes
        with self.update_results() as results:
            results[key] = listed_record

    def read_table(self, name: str, sha256: str | None) -> pa.Table:
        """Read a Parquet file, and verify it against `sha256` unless that is None."""
        return self._read_file(name, _parse_table, sha256)

    def read_weights(self, name: str, sha256: str | None) -> Weights:
        """Read a safetensors file, and verify it against `sha256` unless that is None."""
        return self._read_file(name, safetensors.numpy.load, sha256)

    def _read_file[T](self, name: str, parse: Callable[[bytes], T], sha256: str | None = None) -> T:
        path = self.directory / name
        try:
            content = path.read_bytes()
        except FileNotFoundError as error:
            raise StudyError(
                f"{path} is missing. To recreate it, run the same `build_study` again."
            ) from error
        except OSError as error:
            raise StudyError(f"{path} cannot be read ({error.strerror}).") from error
        if not _matches_hash(content, sha256):
            raise StudyError(
                f"{path} is damaged, or was replaced after the study was opened: its SHA-256 "
                "differs from the manifest's. Run the same `build_study` again."
            )
        try:
            return parse(content)
        except (OSError, ValueError, RecursionError, pa.ArrowException, SafetensorError) as error:
            to_delete = "the study directory" if name == MANIFEST_FILE else "it"
            raise StudyError(
                f"{path} is damaged. Delete {to_delete} and run the same `build_study` again."
            ) from error

    def _write_manifest(self, manifest: Manifest) -> None:
        self._write_file(MANIFEST_FILE, (json.dumps(manifest, indent=1) + "\n").encode())

    def _write_file(self, name: str, content: bytes) -> None:
        path = self.directory / name
        path.parent.mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)
        with atomic_write_path(path, private=True) as temporary_path:
            temporary_path.write_bytes(content)


def get_file_hashes(record: ManifestRecord) -> dict[str, str]:
    """Return the SHA-256 of each file of `record` by name; empty if it has no hashes."""
    return record.get("sha256", {})


def _matches_hash(content: bytes, sha256: str | None) -> bool:
    return sha256 is None or hashlib.sha256(content).hexdigest() == sha256


def _serialize_content(content: pa.Table | Weights) -> bytes:
    if isinstance(content, dict):
        arrays = {name: array.copy(order="C") for name, array in content.items()}
        return safetensors.numpy.save(arrays)
    stream = pa.BufferOutputStream()
    pq.write_table(
        content, stream, compression="zstd", write_page_checksum=True, use_dictionary=False
    )
    return stream.getvalue().to_pybytes()


def _parse_table(content: bytes) -> pa.Table:
    # Arrow's threads can block interpreter exit while they hold a Python-owned buffer.
    file = pq.ParquetFile(
        pa.BufferReader(content), page_checksum_verification=True, pre_buffer=False
    )
    return file.read(use_threads=False)
