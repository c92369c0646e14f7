"""Opening any source of embeddings as a table."""

import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa

from trajleak.core.errors import InputError
from trajleak.core.io import loader
from trajleak.core.io.archives import ArchiveMember, check_unpacked_size, open_members
from trajleak.core.io.embeddings import array_files
from trajleak.core.io.embeddings.columns import (
    check_embedding_size,
    has_known_name,
    score_header,
)
from trajleak.core.io.formats.arrow import translate_errors
from trajleak.core.io.table import PANDAS_INDEX_NAME, Batch, Table, TableOptions, number_batches
from trajleak.core.utils.typing import Array

#: A path, a DataFrame, or an array or tensor of shape ``(n, d)`` in trip order.
type EmbeddingsLike = str | os.PathLike[str] | pd.DataFrame | npt.ArrayLike

_TABLE_OPTIONS = TableOptions(score_header=score_header, max_bytes=array_files.MAX_BYTES)
_ROWS_PER_BATCH = 4096
_MAX_DUMP_LINE_BYTES = 1 << 26
_COPY_PATTERN = re.compile(rb"COPY [^(]*\((.*)\) FROM stdin;\s*")


@contextmanager
def open_embedding_table(source: EmbeddingsLike) -> Iterator[Table]:
    """Open a file, DataFrame, array or tensor. A two-dimensional array becomes a list column."""
    if isinstance(source, pd.DataFrame):
        with loader.open_table(_prepare_frame(source), _TABLE_OPTIONS) as table:
            yield table
    elif not isinstance(source, str | os.PathLike):
        arrays = {"embedding": convert_to_array(source)}
        yield _make_array_table(arrays)
    elif Path(source).suffix.lower() in array_files.SUFFIXES:
        yield _load_array_table(Path(source))
    else:
        with open_single_file(Path(source)) as member, _open_file_table(member) as table:
            yield table


def convert_to_array(source: object) -> Array:
    """Convert an array-like object or a torch tensor, without importing torch."""
    try:
        if hasattr(source, "detach"):
            # A tensor may be on a GPU, track gradients, or have a dtype that NumPy lacks.
            tensor = source.detach().cpu()
            return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
        return np.asarray(source)
    except (ValueError, RuntimeError, TypeError) as error:
        raise InputError("Its rows differ in length, or are not numbers.") from error


def _prepare_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Name an unnamed index as Parquet does, and convert cells that are tensors."""
    frame = frame.copy(deep=False)
    for index in np.flatnonzero(frame.dtypes == "object"):
        cells = frame.iloc[:, index]
        if len(cells) and hasattr(cells.iloc[0], "detach"):
            frame.isetitem(index, cells.map(lambda cell: convert_to_array(cell).tolist()))
    is_unnamed = frame.index.names == [None] and not frame.index.equals(pd.RangeIndex(len(frame)))
    return frame.rename_axis(PANDAS_INDEX_NAME) if is_unnamed else frame


@contextmanager
def open_single_file(path: Path) -> Iterator[ArchiveMember]:
    """Yield the file at `path`, unpacked, and refuse the formats that are never loaded."""
    if not path.is_file():
        raise InputError("There is no such file. Check the path.")
    with open_members(path, loader.SUFFIXES, array_files.MAX_BYTES) as members:
        if len(members) != 1:
            raise InputError(f"It is a zip of {len(members)} tables. Give one file, by itself.")
        member = members[0]
        with member.open() as stream:
            magic = stream.read(4)
        if magic.startswith(b"\x80") or member.suffix in (".pkl", ".pickle", ".joblib"):
            raise InputError(
                "It is a pickle, which is never loaded because it can run code. If you trust it, "
                'convert it: numpy.save("embeddings.npy", pandas.read_pickle(path)), or for a '
                'DataFrame, pandas.read_pickle(path).to_parquet("embeddings.parquet").'
            )
        if magic == b"\x89HDF" or member.suffix in (".h5", ".hdf5", ".hdf"):
            raise InputError(
                "It is HDF5, which is not read. Convert it: "
                'numpy.save("embeddings.npy", h5py.File(path)["DATASET_NAME"][:]), or for a '
                'DataFrame, pandas.read_hdf(path).to_parquet("embeddings.parquet").'
            )
        # `write_vectors` writes Parquet whatever the suffix.
        is_parquet = magic == b"PAR1" and member.suffix not in loader.TEXT_SUFFIXES
        yield replace(member, name=member.name.with_suffix(".parquet")) if is_parquet else member


@contextmanager
def _open_file_table(member: ArchiveMember) -> Iterator[Table]:
    if member.suffix != ".sql":
        with loader.open_table(member, _TABLE_OPTIONS) as table:
            yield table
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        path = Path(directory, "rows.tsv")
        with path.open("wb") as file:
            file.writelines(_iter_dump_lines(member))
        with open_single_file(path) as rows, loader.open_table(rows, _TABLE_OPTIONS) as table:
            yield table


def _iter_dump_lines(member: ArchiveMember) -> Iterator[bytes]:
    """Yield the header and rows of the one COPY block in a pg_dump script that has embeddings."""
    block_count = 0
    is_in_block = False
    with member.open() as stream:
        while line := stream.readline(_MAX_DUMP_LINE_BYTES):
            check_unpacked_size(stream.tell(), array_files.MAX_BYTES)
            if line.rstrip() == b"\\.":
                is_in_block = False
            elif is_in_block:
                yield line
            elif match := _COPY_PATTERN.fullmatch(line):
                is_in_block = bool(re.search(rb"(?i)\b(embedding|vector|emb|vec)s?\b", match[1]))
                if is_in_block:
                    block_count += 1
                    yield match[1].replace(b", ", b"\t") + b"\n"
    if block_count != 1 or is_in_block:
        raise InputError(
            "It needs one complete COPY block with a column named embedding. Export the table "
            "with \\copy (SELECT trip_id, embedding FROM …) TO 'embeddings.csv' CSV HEADER."
        )


def _load_array_table(path: Path) -> Table:
    arrays = array_files.load_arrays(path)
    is_row_by_id = len(arrays) > 1 and not any(map(has_known_name, arrays))
    if is_row_by_id and all(array.squeeze().ndim == 1 for array in arrays.values()):
        rows = array_files.stack_rows(list(arrays.values()))
        return _make_array_table({"keys": np.array(list(arrays), dtype=object), "embedding": rows})
    if path.suffix.lower() == ".npy":
        return _make_array_table(arrays, remap=lambda: array_files.load_arrays(path))
    return _make_array_table(arrays)


def _drop_extra_axes(array: Array) -> Array:
    """Drop axes of length one, last first, down to two dimensions."""
    for axis in reversed(range(array.ndim)):
        if array.ndim > 2 and array.shape[axis] == 1:
            array = array.squeeze(axis)
    return array


def _make_array_table(
    arrays: dict[str, Array], remap: Callable[[], dict[str, Array]] | None = None
) -> Table:
    """Return a column for each array. `remap` maps them afresh, to release the pages read."""
    names = list(arrays)
    shapes = [_drop_extra_axes(array).shape for array in arrays.values()]
    if not any(len(shape) == 2 for shape in shapes):
        found = ", ".join(f"shape {shape}" for shape in shapes[:5]) or "no array"
        raise InputError(f"It holds {found}, not a row of numbers for each trip.")

    def convert_rows(index: int, rows: slice) -> pa.Array:
        array = _drop_extra_axes((remap() if remap else arrays)[names[index]])
        check_embedding_size(array.size, array.shape[-1] if array.ndim == 2 else 0)
        array = array_files.convert_bfloat16(array[rows])
        if array.ndim == 2 and array.shape[1] and array.dtype.kind in "fiub":
            with np.errstate(over="ignore"):
                values = array.astype(np.float32).ravel()
            return pa.FixedSizeListArray.from_arrays(values, array.shape[1])
        if array.ndim == 1 and array.dtype.kind in "fiuUSO":
            with translate_errors(f"Its array {names[index]!r} is not valid text."):
                cells = pa.array(array.astype(array.dtype.newbyteorder("=")))
                return cells.cast(pa.large_string()) if array.dtype.kind == "S" else cells
        raise InputError(
            f"Its array {names[index]!r} holds {array.dtype} of shape {shapes[index]}, which is "
            "neither ids nor a row of numbers for each trip."
        )

    def iter_batches(indices: Sequence[int], _number_indices: Collection[int]) -> Iterator[Batch]:
        lengths = {shapes[index][:1] for index in indices}
        if len(lengths) != 1 or lengths == {()}:
            found = ", ".join(f"{names[index]!r} {shapes[index]}" for index in indices[:5])
            raise InputError(f"Its arrays differ in their number of rows: {found}.")
        (row_count,) = lengths.pop()
        if row_count > array_files.MAX_ROW_COUNT:
            raise InputError(f"It has over {array_files.MAX_ROW_COUNT:,} rows, the limit.")
        slices = (
            slice(start, start + _ROWS_PER_BATCH) for start in range(0, row_count, _ROWS_PER_BATCH)
        )
        batches = ({index: convert_rows(index, rows) for index in indices} for rows in slices)
        return number_batches(batches, row_count)

    list_indices = {index for index, shape in enumerate(shapes) if len(shape) > 1}
    return Table(names, iter_batches, list_indices=list_indices)
