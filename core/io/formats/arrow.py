"""Parquet and Feather, with their GeoParquet and pandas metadata."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from trajleak.core.errors import InputError
from trajleak.core.io.archives import ArchiveMember, check_unpacked_size
from trajleak.core.io.columns import LIST_TYPES
from trajleak.core.io.nesting import DEPTH_ERROR, is_text_too_deep
from trajleak.core.io.table import (
    MAX_BATCH_ROWS,
    PANDAS_INDEX_NAME,
    Batch,
    Table,
    TableOptions,
    number_batches,
)

_BATCH_BYTES = 1 << 24
#: The first four bytes of a Zstandard frame and of an LZ4 frame, as little-endian integers.
_FRAME_MAGIC_NUMBERS = (0xFD2FB528, 0x184D2204)


@contextmanager
def translate_errors(message: str, *error_types: type[Exception]) -> Iterator[None]:
    """Raise `InputError` with `message` for Arrow's errors and for `error_types`."""
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, UnicodeError, *error_types) as error:
        raise InputError(message) from error


@contextmanager
def open_parquet(member: ArchiveMember, options: TableOptions) -> Iterator[Table]:
    """Open Parquet or GeoParquet."""
    message = "It is not Parquet, or is damaged or cut short. Export it again."
    with member.open() as stream, translate_errors(message, OSError):
        file = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        byte_count = sum(group.total_byte_size for group in groups)
        check_unpacked_size(byte_count, options.max_bytes)
        value_count = sum(
            group.column(index).num_values for group in groups for index in range(group.num_columns)
        )
        # Dictionary and run-length encoding can make a value far smaller than its 8 bytes.
        row_bytes = max(byte_count, 8 * value_count, 1) / max(file.metadata.num_rows, 1)
        batch_rows = int(np.clip(_BATCH_BYTES / row_bytes, 1, MAX_BATCH_ROWS))

        def read_batches(names: list[str]) -> Iterator[pa.RecordBatch]:
            # Arrow's threads can hang a program that exits while they hold a Python file.
            return file.iter_batches(batch_rows, columns=names, use_threads=False)

        table = make_arrow_table(file.schema_arrow, read_batches, file.metadata.num_rows)
        yield replace(table, value_count=value_count)


@contextmanager
def open_feather(member: ArchiveMember, options: TableOptions) -> Iterator[Table]:
    """Open an Arrow IPC file (Feather version 2) or stream."""
    check_unpacked_size(_sum_decompressed_bytes(member, options.max_bytes), options.max_bytes)
    message = "It is not Feather version 2, or is damaged or cut short. Export it again."
    read_options = pa.ipc.IpcReadOptions(use_threads=False)
    with member.open() as stream, translate_errors(message, OSError):
        # After its 8-byte magic number, a file holds a stream.
        start = 8 if stream.read(6) == b"ARROW1" else 0

        def open_reader() -> pa.RecordBatchReader:
            stream.seek(start)
            return pa.ipc.open_stream(stream, options=read_options)

        def read_batches(_names: list[str]) -> Iterator[pa.RecordBatch]:
            byte_count = 0
            for batch in open_reader():
                # Unlike Parquet's, this reader trusts the offsets in the file.
                batch.validate(full=True)
                byte_count += batch.nbytes
                check_unpacked_size(byte_count, options.max_bytes)
                yield batch

        if start:
            # Only the footer shows that the file has not been cut short between two batches.
            pa.ipc.open_file(stream, options=read_options)
        yield make_arrow_table(open_reader().schema, read_batches, None)


def _sum_decompressed_bytes(member: ArchiveMember, max_bytes: int) -> int:
    """Add up the int64 sizes that precede the compressed frames, which Arrow allocates at once."""
    byte_count = 0
    for chunk in member.iter_chunks(max_bytes):
        words = np.frombuffer(chunk, "<i8", len(chunk) // 8)
        sizes = words[:-1][np.isin(words[1:] & 0xFFFFFFFF, _FRAME_MAGIC_NUMBERS)]
        byte_count += int(sizes[(sizes > 0) & (sizes < 1 << 40)].sum())
    return byte_count


def make_arrow_table(
    schema: pa.Schema,
    read_batches: Callable[[list[str]], Iterable[pa.RecordBatch]],
    row_count: int | None,
) -> Table:
    """Return a table whose columns `read_batches` streams by name.

    A pandas RangeIndex, which is stored only in the metadata, becomes a last column, unless it is
    the default one.
    """
    metadata = schema.metadata or {}
    for key in ("pandas", "geo"):
        if is_text_too_deep(metadata.get(key.encode(), b"")):
            raise InputError(f"Its {key} metadata {DEPTH_ERROR}")
    stored_names = schema.names
    message = "Its pandas or GeoParquet metadata is damaged. Export it again."
    with translate_errors(message, LookupError, TypeError, AttributeError, ValueError):
        ranges = {
            str(index["name"] or PANDAS_INDEX_NAME): range(
                index["start"], index["stop"], index["step"]
            )
            for index in (schema.pandas_metadata or {}).get("index_columns", [])
            if isinstance(index, dict)
            and (index["name"] or PANDAS_INDEX_NAME) not in stored_names
            and (index["name"], index["start"], index["step"]) != (None, 0, 1)
        }
        geo = json.loads(metadata.get(b"geo", b"{}"))
        geometry_index = stored_names.index(geo["primary_column"]) if geo else None
        crs = geo["columns"][geo["primary_column"]].get("crs") if geo else None
    names = [*stored_names, *ranges]

    def iter_arrays(indices: Sequence[int]) -> Iterator[dict[int, pa.Array]]:
        selected = [names[index] for index in indices if index < len(stored_names)]
        start = 0
        for batch in read_batches(list(dict.fromkeys(selected))):
            rows = slice(start, start + len(batch))
            start = rows.stop
            arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
            arrays |= {name: pa.array(values[rows]) for name, values in ranges.items()}
            if any(len(arrays.get(names[index], ())) != len(batch) for index in indices):
                raise InputError(message)
            yield {index: arrays[names[index]] for index in indices}

    def iter_batches(indices: Sequence[int], _number_indices: Collection[int]) -> Iterator[Batch]:
        return number_batches(iter_arrays(indices), row_count or 0)

    return Table(
        names,
        iter_batches,
        list_indices={i for i, type_ in enumerate(schema.types) if isinstance(type_, LIST_TYPES)},
        geometry_index=geometry_index,
        crs=json.dumps(crs) if isinstance(crs, dict) else crs and str(crs),
        row_count=row_count,
        metadata=metadata,
    )
