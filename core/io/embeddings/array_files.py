"""Memory-mapping the arrays in ``.npy``, ``.npz``, safetensors and PyTorch files.

No loader here unpickles anything or imports torch.
"""

import json
import math
import mmap
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.io.archives import MAX_FILE_COUNT, check_unpacked_size
from trajleak.core.io.embeddings.torch_pickle import TensorRecord, parse_torch_pickle
from trajleak.core.io.nesting import DEPTH_ERROR, is_text_too_deep
from trajleak.core.utils.typing import Array

#: The limit on a file of embeddings, packed or not.
MAX_BYTES = 40 * 10**9
#: A tensor with a stride of zero can have any number of rows in a few bytes.
MAX_ROW_COUNT = 50_000_000
#: The limit on what is parsed or copied in memory: a header, or a list of tensors.
_MAX_BUFFERED_BYTES = 10**9
#: NumPy lacks bfloat16, so its bits are kept under this dtype until `convert_bfloat16`.
_BFLOAT16 = np.dtype([("bits", "<u2")])
#: The names that safetensors and torch give each dtype.
_DTYPE_NAMES = {
    "<f2": ("F16", "HalfStorage"),
    "<f4": ("F32", "FloatStorage"),
    "<f8": ("F64", "DoubleStorage"),
    "?": ("BOOL", "BoolStorage"),
    "u1": ("U8", "ByteStorage"),
    "i1": ("I8", "CharStorage"),
    "<i2": ("I16", "ShortStorage"),
    "<i4": ("I32", "IntStorage"),
    "<i8": ("I64", "LongStorage"),
    "<u4": ("U32",),
    "<u8": ("U64",),
}
_DTYPE_BY_NAME = {name: np.dtype(code) for code, names in _DTYPE_NAMES.items() for name in names}
_DTYPE_BY_NAME |= dict.fromkeys(["BF16", "BFloat16Storage"], _BFLOAT16)
_ZIP_LOCAL_HEADER = struct.Struct("<26xHH")


def load_arrays(path: Path) -> dict[str, Array]:
    """Return the arrays in a file that ends in one of `SUFFIXES`. A lone array is "embedding"."""
    if not path.is_file():
        raise InputError("There is no such file. Check the path.")
    check_unpacked_size(path.stat().st_size, MAX_BYTES)
    try:
        with path.open("rb") as file:
            return _LOADER_BY_SUFFIX[path.suffix.lower()](file)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"The file could not be opened ({error.strerror}).") from error
    # A damaged NumPy header raises whatever Python's own parser does.
    except Exception as error:
        raise InputError(
            f"It is damaged or cut short, or is not a {path.suffix} file ({type(error).__name__}). "
            "Save it again."
        ) from error


def convert_bfloat16(array: Array) -> Array:
    """Return a bfloat16 array from `load_arrays` as float32, and any other array unchanged."""
    if array.dtype != _BFLOAT16:
        return array
    return (array["bits"].astype(np.uint32) << 16).view(np.float32)


def _map_file(file: IO[bytes]) -> memoryview:
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _view_array(buffer: memoryview, dtype: np.dtype, shape: tuple[int, ...]) -> Array:
    return np.frombuffer(buffer, dtype, math.prod(shape)).reshape(shape)


def _view_npy(stream: IO[bytes], buffer: memoryview) -> Array:
    """Return the array in `buffer`, whose header is read from `stream`."""
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise InputError(
            "It holds pickled Python objects, which are never loaded. Save ids with "
            "numpy.array(ids, dtype=str), and embeddings with numpy.stack(rows)."
        )
    if dtype.itemsize == 0 or min(shape, default=0) < 0:
        raise ValueError("The header is invalid.")
    if is_fortran_order:
        return _view_array(buffer[stream.tell() :], dtype, shape[::-1]).T
    return _view_array(buffer[stream.tell() :], dtype, shape)


def _open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    check_unpacked_size(sum(entry.file_size for entry in archive.infolist()), MAX_BYTES)
    if len(archive.infolist()) > MAX_FILE_COUNT:
        raise InputError(f"It holds over {MAX_FILE_COUNT:,} arrays. Stack them into one.")
    return archive


def _map_zip_entry(archive: zipfile.ZipFile, name: str, file_buffer: memoryview) -> memoryview:
    """Return an entry's bytes, from `file_buffer` or, if they are compressed, a temporary file."""
    entry = archive.getinfo(name)
    if entry.compress_type == zipfile.ZIP_STORED:
        field_lengths = _ZIP_LOCAL_HEADER.unpack_from(file_buffer, entry.header_offset)
        start = entry.header_offset + _ZIP_LOCAL_HEADER.size + sum(field_lengths)
        content = file_buffer[start : start + entry.file_size]
        # torch can be configured to write a checksum of 0.
        if entry.CRC not in (0, zlib.crc32(content)):
            raise zipfile.BadZipFile(name)
        return content
    with archive.open(entry) as stream:
        if entry.file_size < 1 << 16:
            # Each mapping holds a file descriptor, and there may be an array for each trip.
            return memoryview(stream.read(entry.file_size))
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.flush()
            return _map_file(copy)


def _load_npy(file: IO[bytes]) -> dict[str, Array]:
    return {"embedding": _view_npy(file, _map_file(file))}


def _load_npz(file: IO[bytes]) -> dict[str, Array]:
    arrays = {}
    file_buffer = _map_file(file)
    with _open_zip(file) as archive:
        for name in archive.namelist():
            buffer = _map_zip_entry(archive, name, file_buffer)
            with archive.open(name) as stream:
                arrays[name.removesuffix(".npy")] = _view_npy(stream, buffer)
    return arrays


def _load_safetensors(file: IO[bytes]) -> dict[str, Array]:
    """Read the format directly, since the library's NumPy backend has no bfloat16."""
    buffer = _map_file(file)
    data_start = 8 + int.from_bytes(buffer[:8], "little")
    header = bytes(buffer[8 : min(data_start, _MAX_BUFFERED_BYTES // 10)])
    if is_text_too_deep(header):
        raise InputError(f"Its header {DEPTH_ERROR}")
    arrays = {}
    for name, entry in json.loads(header).items():
        if name != "__metadata__":
            start, stop = entry["data_offsets"]
            data = np.frombuffer(buffer[data_start:][start:stop], _DTYPE_BY_NAME[entry["dtype"]])
            arrays[name] = data.reshape(entry["shape"])
    return arrays


def _load_torch(file: IO[bytes]) -> dict[str, Array]:
    """Read a tensor, a list of tensors, or a dict of those and of lists of ids."""
    if file.read(1) == b"\x80":
        raise InputError(
            "It is a pickle, as torch saved before version 1.6. If you trust it, convert it: "
            'torch.save(torch.load(path), "embeddings.pt")'
        )
    file_buffer = _map_file(file)
    with _open_zip(file) as archive:
        root = archive.namelist()[0].partition("/")[0]
        storages = {
            name.removeprefix(f"{root}/"): _map_zip_entry(archive, name, file_buffer)
            for name in archive.namelist()
        }
    check_unpacked_size(len(storages["data.pkl"]), _MAX_BUFFERED_BYTES // 10)
    if storages.get("byteorder", b"little") != b"little":
        raise InputError("Its tensors are big-endian. Save them with numpy.save instead.")

    def view_tensor(tensor: TensorRecord) -> Array:
        dtype = _DTYPE_BY_NAME[tensor.storage_type]
        storage = storages[f"data/{tensor.storage_key}"]
        # NumPy's own bounds check can overflow, and is skipped for an empty buffer.
        spans = ((size - 1) * step for size, step in zip(tensor.shape, tensor.strides, strict=True))
        stop = (tensor.offset + sum(spans) + 1) * dtype.itemsize
        if min(tensor.offset, 0, *tensor.shape, *tensor.strides) < 0 or stop > len(storage):
            raise IndexError("A tensor extends past its storage.")
        return np.ndarray(
            tensor.shape,
            dtype,
            buffer=storage,
            offset=tensor.offset * dtype.itemsize,
            strides=[stride * dtype.itemsize for stride in tensor.strides],
        )

    content = parse_torch_pickle(bytes(storages["data.pkl"]))
    arrays = {}
    buffered_bytes = 0
    for name, value in (content if isinstance(content, dict) else {"embedding": content}).items():
        if isinstance(value, TensorRecord):
            arrays[str(name)] = view_tensor(value)
        elif not isinstance(value, list | tuple):
            # A setting, such as the epoch. As an array of no dimensions, it is reported as ignored.
            arrays[str(name)] = np.zeros(())
        elif all(isinstance(item, str | int) for item in value):
            buffered_bytes += sum(64 + len(str(item)) for item in value)
            check_unpacked_size(buffered_bytes, _MAX_BUFFERED_BYTES)
            arrays[str(name)] = np.array([str(item) for item in value], dtype=object)
        elif all(isinstance(item, TensorRecord) for item in value):
            rows = [view_tensor(item) for item in value]
            buffered_bytes += sum(64 + row.nbytes for row in rows)
            check_unpacked_size(buffered_bytes, _MAX_BUFFERED_BYTES)
            arrays[str(name)] = stack_rows(rows)
        else:
            raise InputError(f"Its list {name!r} holds neither tensors nor ids. Save one tensor.")
    return arrays


def stack_rows(rows: list[Array]) -> Array:
    """Stack one array for each trip, after checking their shapes and total size."""
    if len({(row.shape, row.dtype) for row in rows}) > 1:
        raise InputError("Its arrays differ in shape or dtype. Save one (n, d) array.")
    check_unpacked_size(sum(row.nbytes for row in rows), _MAX_BUFFERED_BYTES)
    return np.stack(rows)


_LOADER_BY_SUFFIX: dict[str, Callable[[IO[bytes]], dict[str, Array]]] = {
    ".npy": _load_npy,
    ".npz": _load_npz,
    ".safetensors": _load_safetensors,
    ".pt": _load_torch,
    ".pth": _load_torch,
}
SUFFIXES = tuple(_LOADER_BY_SUFFIX)
