"""Listing the files in a directory, a zip or a compressed stream, within limits on their size."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from trajleak.core.errors import InputError

#: The default limit, packed or not. All of Porto is 1.9 GB, or about 4.5 GB with a point per row.
MAX_BYTES = 8 * 10**9
#: GeoLife, with a file for each trip, has 18,670.
MAX_FILE_COUNT = 200_000
#: The other files of a Shapefile.
SIDECAR_SUFFIXES = (".shx", ".dbf", ".prj", ".cpg")
_ZIP_MAGIC_BYTES = (b"PK\x03\x04", b"PK\x05\x06")
_CODECS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_COMPRESSION_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz")
_ARCHIVE_SUFFIXES = (".zip", ".kmz")
#: Formats that are zips inside, but that their own libraries open.
_ZIP_BASED_SUFFIXES = (".xlsx", ".xlsm", ".npz", ".pt", ".pth")
_MAX_ZIP_DEPTH = 2
_PROBE_BYTES = 1 << 24
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    OSError,
    UnicodeError,
)


@dataclass(frozen=True)
class ArchiveMember:
    """A file on disk, in a zip or in a compressed stream.

    Attributes
    ----------
    name
        Its path within the directory or zip, without a suffix such as ``.gz``.
    size_bytes
        Its unpacked size. For a large compressed stream, that is extrapolated from its start.
    """

    name: PurePosixPath
    size_bytes: int
    opener: Callable[[ExitStack], IO[bytes]]

    @cached_property
    def suffix(self) -> str:
        """Its suffix in lower case. A number, as in ``gps.20240131``, is not a suffix."""
        return _get_suffix(self.name)

    @property
    def stem(self) -> str:
        """Its `name` without its `suffix`."""
        return str(self.name.with_suffix("") if self.suffix else self.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open it for reading."""
        with ExitStack() as stack:
            yield self.opener(stack)

    def iter_chunks(self, max_bytes: int) -> Iterator[bytes]:
        """Yield its content, and raise `InputError` if that exceeds `max_bytes`."""
        check_unpacked_size(self.size_bytes, max_bytes)
        with self.open() as stream:
            while chunk := stream.read(1 << 20):
                check_unpacked_size(stream.tell(), max_bytes)
                yield chunk

    def read_into_buffer(self, max_bytes: int) -> IO[bytes]:
        """Return its content in memory, for a library that needs random access."""
        return io.BytesIO(b"".join(self.iter_chunks(max_bytes)))


def check_unpacked_size(byte_count: int, max_bytes: int) -> None:
    """Raise `InputError` if `byte_count` exceeds `max_bytes`."""
    if byte_count > max_bytes:
        raise InputError(
            f"It holds about {byte_count / 1e9:,.2f} GB once unpacked, and the limit is "
            f"{max_bytes / 1e9:g} GB for its format. Keep one city, or only the columns needed."
        )


def is_documentation(name: PurePosixPath) -> bool:
    """Return whether `name` is that of a README, a licence or GeoLife's labels."""
    return name.name.lower().startswith(("readme", "licen", "labels"))


@contextmanager
def open_members(
    path: Path, suffixes: tuple[str, ...], max_bytes: int | None = None
) -> Iterator[list[ArchiveMember]]:
    """Yield the file at `path` or, from a directory or a zip, those with one of `suffixes`.

    Nothing is written to disk. An I/O error, even inside the ``with`` block, becomes an
    `InputError`, as does an unpacked size over `max_bytes` (by default `MAX_BYTES`).
    """
    try:
        with ExitStack() as stack:
            root = path if path.is_dir() else path.parent
            files = [_make_file_member(file, root) for file in _list_files(path, suffixes)]
            members = list(_expand_members(files, suffixes, stack, is_nested=path.is_dir()))
            check_unpacked_size(sum(m.size_bytes for m in members), max_bytes or MAX_BYTES)
            yield members
    except FileNotFoundError:
        raise InputError("There is no such file. Check the path.") from None
    except PermissionError as error:
        raise InputError(
            f"The file could not be opened ({error.strerror}). "
            "Check that you may read it and that no other program holds it."
        ) from error
    except _DAMAGE_ERRORS as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"It is damaged, cut short or packed in an unusual way ({reason}). "
            "Download or export it again, or unpack it first."
        ) from error


def list_input_files(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the sorted files on disk that `open_members` reads, unless they exceed `MAX_BYTES`."""
    files = _list_files(path, suffixes)
    check_unpacked_size(sum(file.stat().st_size for file in files), MAX_BYTES)
    return files


def _list_files(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    if path.is_dir():
        paths = list(islice(path.rglob("*"), MAX_FILE_COUNT + 1))
        _check_file_count(len(paths))
        files = sorted((file.relative_to(path).parts, file) for file in paths if file.is_file())
        return [file for parts, file in files if _is_selected(PurePosixPath(*parts), suffixes)]
    if path.suffix.lower() != ".shp":
        return [path]
    candidates = [path.with_suffix(s) for base in SIDECAR_SUFFIXES for s in (base.upper(), base)]
    sidecars = {file.suffix.lower(): file for file in candidates if file.exists()}
    return [path, *sidecars.values()]


def _check_file_count(file_count: int) -> None:
    if file_count > MAX_FILE_COUNT:
        raise InputError(f"It holds over {MAX_FILE_COUNT:,} files, which is the limit. Keep fewer.")


def _get_suffix(name: PurePosixPath) -> str:
    return name.suffix.lower() if name.suffix.strip(".0123456789-_") else ""


def _is_selected(name: PurePosixPath, suffixes: tuple[str, ...]) -> bool:
    suffix = _get_suffix(_strip_compression_suffix(name))
    # Excel's lock files start with ~$.
    is_hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in name.parts)
    is_note = not suffix and is_documentation(name)
    return suffix in suffixes + _ARCHIVE_SUFFIXES and not (is_hidden or is_note)


def _strip_compression_suffix(name: PurePosixPath) -> PurePosixPath:
    return name.with_suffix("") if name.suffix.lower() in _COMPRESSION_SUFFIXES else name


def _make_file_member(path: Path, root: Path) -> ArchiveMember:
    name = PurePosixPath(path.relative_to(root).as_posix())
    return ArchiveMember(name, path.stat().st_size, lambda s: s.enter_context(path.open("rb")))


def _expand_members(
    members: list[ArchiveMember],
    suffixes: tuple[str, ...],
    stack: ExitStack,
    *,
    is_nested: bool,
    depth: int = 0,
) -> Iterator[ArchiveMember]:
    """Yield `members` unpacked. If `is_nested`, a zip's name prefixes those of its files."""
    for member in members:
        with member.open() as stream:
            magic = stream.read(4)
        if magic[:3] in _CODECS:
            yield _make_decompressed_member(member, _CODECS[magic[:3]])
        elif magic not in _ZIP_MAGIC_BYTES or member.suffix in _ZIP_BASED_SUFFIXES:
            yield replace(member, name=_strip_compression_suffix(member.name))
        elif depth == _MAX_ZIP_DEPTH:
            raise InputError("It has zips within zips within zips. Unzip it first.")
        else:
            inner = _list_zip_members(member, suffixes, stack, is_nested=is_nested)
            yield from _expand_members(inner, suffixes, stack, is_nested=True, depth=depth + 1)


def _make_decompressed_member(
    member: ArchiveMember, codec: Callable[[IO[bytes]], Any]
) -> ArchiveMember:
    # These formats record no size that can be trusted, and unpacking everything takes minutes.
    with member.open() as packed, codec(packed) as stream:
        byte_count = len(stream.read(_PROBE_BYTES))
        # A highly compressed stream must be read further to measure its ratio.
        while _PROBE_BYTES <= byte_count < 8 * _PROBE_BYTES and packed.tell() < _PROBE_BYTES / 16:
            chunk_size = len(stream.read(_PROBE_BYTES))
            byte_count += chunk_size
            if chunk_size < _PROBE_BYTES:
                break
        size_bytes = byte_count * member.size_bytes // packed.tell()
    name = _strip_compression_suffix(member.name)
    return ArchiveMember(name, size_bytes, lambda s: s.enter_context(codec(member.opener(s))))


def _list_zip_members(
    member: ArchiveMember, suffixes: tuple[str, ...], stack: ExitStack, *, is_nested: bool
) -> list[ArchiveMember]:
    # A directory may hold more small zips than a process may keep open.
    is_small = member.size_bytes < 10**6
    stream = member.read_into_buffer(MAX_BYTES) if is_small else stack.enter_context(member.open())
    archive = stack.enter_context(zipfile.ZipFile(stream))
    _check_file_count(len(archive.infolist()))
    files = (entry for entry in archive.infolist() if not entry.filename.endswith("/"))
    entries = [entry for entry in files if _is_selected(PurePosixPath(entry.filename), suffixes)]
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError("The zip needs a password. Unzip it first.")
    if any(entry.header_offset < 0 for entry in entries):
        raise zipfile.BadZipFile("its index points before its start")
    check_unpacked_size(sum(entry.file_size for entry in entries), MAX_BYTES)

    def open_entry(entry: zipfile.ZipInfo, stack: ExitStack) -> IO[bytes]:
        return stack.enter_context(archive.open(entry))

    def get_name(entry: zipfile.ZipInfo) -> PurePosixPath:
        inner = PurePosixPath(entry.filename)
        outer = member.name.with_suffix("")
        if len(entries) == 1 and (is_nested or member.suffix == ".kmz"):
            suffix = _strip_compression_suffix(inner).suffix
            return outer if outer.suffix == suffix else outer.with_name(outer.name + suffix)
        return outer / inner if is_nested else inner

    entries.sort(key=lambda entry: PurePosixPath(entry.filename).parts)
    return [ArchiveMember(get_name(e), e.file_size, partial(open_entry, e)) for e in entries]
