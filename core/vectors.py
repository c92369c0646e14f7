"""Reading embeddings, and writing them as Parquet with ``trip_id`` and ``embedding``."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from trajleak.core.errors import InputError
from trajleak.core.io.columns import truncate_repr
from trajleak.core.io.embeddings.batches import EmbeddingBatch, iter_embedding_batches
from trajleak.core.io.embeddings.columns import check_embedding_size, resolve_embedding_columns
from trajleak.core.io.embeddings.ids import (
    IdsLike,
    check_for_id_dimension,
    is_row_index,
    read_embedding_ids,
)
from trajleak.core.io.embeddings.sources import EmbeddingsLike, open_embedding_table
from trajleak.core.io.output_kinds import DEFENCE_KEY, ENCODER_KEY
from trajleak.core.io.outputs import OutputKind, SideFile, stage_output
from trajleak.core.io.resolver import ColumnUsage
from trajleak.core.io.table import Table
from trajleak.core.utils.ragged import split_index_batches
from trajleak.core.utils.typing import Array, Bools, Floats, Ints

__all__ = [
    "EmbeddingFile",
    "EmbeddingSummary",
    "EmbeddingsLike",
    "IdsLike",
    "read_defence",
    "read_encoder_name",
    "read_vectors",
    "write_vectors",
]

#: Embeddings with at most this many values (64 MB) are kept, so that they are parsed only once.
_MAX_CACHED_VALUE_COUNT = 1 << 24
_ROWS_PER_GROUP = 50_000


def write_vectors(
    path: Path,
    ids: Array,
    vectors: Floats,
    encoder: str = "",
    order: Ints | None = None,
    *,
    defence: str = "",
    side_files: Sequence[SideFile] = (),
) -> None:
    """Write ``(n,)`` ids and ``(n, d)`` embeddings, as float32, and the name of their `encoder`.

    An existing file is replaced only if it holds embeddings, protected if and only if these are.

    Parameters
    ----------
    order
        If given, ``ids[i]`` goes with ``vectors[order[i]]``.
    defence
        The defence that was applied to `vectors`, if any.
    side_files
        Private files, such as the id mapping, to commit together with the output.

    Raises
    ------
    InputError
        If `path` cannot be replaced, or a value is not a finite float32.
    """
    fields = {"trip_id": pa.string(), "embedding": pa.list_(pa.float32())}
    schema = pa.schema(fields, {ENCODER_KEY: encoder, DEFENCE_KEY: defence})
    kind = OutputKind.PROTECTED_EMBEDDINGS if defence else OutputKind.EMBEDDINGS
    with (
        stage_output(path, kind, side_files) as staged_path,
        pq.ParquetWriter(staged_path, schema, use_dictionary=False) as file,
    ):
        for rows in split_index_batches(len(vectors), _ROWS_PER_GROUP):
            values = _to_float32(vectors[rows if order is None else order[rows]]).ravel()
            offsets = pa.array(vectors.shape[1] * np.arange(len(rows) + 1), pa.int32())
            columns = [[str(ids[row]) for row in rows], pa.ListArray.from_arrays(offsets, values)]
            file.write_table(pa.table(columns, schema=schema))


def _to_float32(vectors: Floats) -> Floats:
    with np.errstate(over="ignore"):
        converted = vectors.astype(np.float32)
    if not np.isfinite(converted).all():
        raise InputError("An embedding has a missing, infinite or huge value, so none was written.")
    return converted


def read_encoder_name(path: Path) -> str:
    """Return the encoder that a readable file of embeddings names. Most files name none."""
    return _read_metadata(path, ENCODER_KEY)


def read_defence(path: Path) -> str:
    """Return the defence that was applied to a readable file of embeddings, or ``""``."""
    return _read_metadata(path, DEFENCE_KEY)


def _read_metadata(path: Path, key: bytes) -> str:
    with suppress(pa.ArrowInvalid), path.open("rb") as stream:
        return (pq.read_schema(stream).metadata or {}).get(key, b"").decode(errors="replace")
    return ""


@dataclass(frozen=True)
class EmbeddingSummary:
    """What was found in a source of embeddings.

    Attributes
    ----------
    row_count, dim
        The number of embeddings, and of values in each.
    has_ids
        Whether rows are paired with trips by id. Otherwise they are in trip order.
    columns
        The used and the ignored columns or arrays.
    """

    row_count: int
    dim: int
    has_ids: bool
    columns: ColumnUsage

    def describe(self) -> str:
        """Return the summary as a paragraph of plain text."""
        pairing = "with ids" if self.has_ids else "in the order of the trips"
        counts = f"{self.row_count:,} embeddings of {self.dim:,} numbers"
        return f"{counts}, {pairing}. {self.columns.describe()}"


class EmbeddingFile:
    """A file, DataFrame, array or tensor of embeddings, validated whole and streamed if large.

    Parameters
    ----------
    id_name
        One more name that the column of ids may have.
    embedding_ids
        A file or sequence with the id of each row, for a `source` that has none.

    Attributes
    ----------
    path
        The file or, for an object in memory, a description of it for messages.
    ids
        A Python string for each row, which may repeat, or None if the rows are in trip order.
    n_rows, dim, summary
        The shape of the embeddings, and how `source` was interpreted.

    Raises
    ------
    InputError
        Unless every row has the same number of finite values, and the columns have one reading.
    """

    def __init__(
        self,
        source: EmbeddingsLike,
        id_name: str | None = None,
        embedding_ids: IdsLike | None = None,
    ) -> None:
        self.path = _describe_source(source)
        self._source = source
        self._cached_matrices: list[Floats] = []
        self._first_rows: Floats = np.empty((0, 0))
        self.n_rows = 0
        with self._open_table() as table:
            self._roles = resolve_embedding_columns(
                table, id_name, has_external_ids=embedding_ids is not None
            )
            self.ids = self._scan_table(table)
            id_role = "trip_id"
            if self.ids is not None and is_row_index(self.ids, table, self._roles):
                self.ids = None
                id_role = "row number"
            if self.ids is None and not self._roles.has_named_dimensions:
                check_for_id_dimension(self._first_rows)
        if embedding_ids is not None:
            self.ids = self._read_external_ids(embedding_ids)
        self.summary = EmbeddingSummary(
            self.n_rows, self.dim, self.ids is not None, self._roles.get_usage(id_role)
        )

    def read_rows(self, rows: Ints) -> Floats:
        """Return the distinct `rows`, as ``(len(rows), dim)`` float32."""
        output_indices = np.full(self.n_rows, -1)
        output_indices[rows] = np.arange(len(rows))
        output = np.empty((len(rows), self.dim), dtype=np.float32)
        start = 0
        for matrix in self._cached_matrices or self._iter_matrices():
            indices = output_indices[start : start + len(matrix)]
            output[indices[indices >= 0]] = matrix[indices >= 0]
            start += len(matrix)
        return output

    def read_all(self) -> tuple[Array, Floats]:
        """Return what `read_vectors` does."""
        rows = np.arange(self.n_rows)
        ids = (rows + 1).astype(str).astype(object) if self.ids is None else self.ids
        is_repeat = pd.Index(ids, dtype=object).duplicated()
        message = f"repeats an earlier id in {self.path}. Keep one row for each trip."
        _raise_on_invalid_rows(is_repeat, ids, 0, message)
        return ids, self.read_rows(rows)

    @contextmanager
    def _open_table(self) -> Iterator[Table]:
        try:
            with open_embedding_table(self._source) as table:
                yield table
        except InputError as error:
            raise InputError(f"Cannot read embeddings from {self.path}. {error}") from error

    def _scan_table(self, table: Table) -> Array | None:
        """Validate every row, set `n_rows` and `dim`, and return the ids."""
        id_batches = []
        for batch in iter_embedding_batches(table, self._roles):
            check_embedding_size(0, int(batch.lengths.max()))
            if not self.n_rows:
                self.dim = int(np.bincount(batch.lengths.clip(1)).argmax())
            self._cached_matrices.append(_validate_batch(batch, self.dim, self.n_rows))
            self.n_rows += len(batch.lengths)
            check_embedding_size(self.n_rows * self.dim)
            if self.n_rows == len(batch.lengths):
                self._first_rows = self._cached_matrices[0]
            if self.n_rows * self.dim > _MAX_CACHED_VALUE_COUNT:
                self._cached_matrices.clear()
            if batch.ids is not None:
                id_batches.append(batch.ids)
        if not self.n_rows:
            raise InputError("It has no rows. Export the embeddings again.")
        return np.concatenate(id_batches) if id_batches else None

    def _iter_matrices(self) -> Iterator[Floats]:
        start = 0
        with self._open_table() as table:
            for batch in iter_embedding_batches(table, self._roles):
                yield _validate_batch(batch, self.dim, start)
                start += len(batch.lengths)

    def _read_external_ids(self, source: IdsLike) -> Array:
        name = _describe_source(source)
        try:
            ids = read_embedding_ids(source)
        except InputError as error:
            raise InputError(f"Cannot read `embedding_ids` from {name}. {error}") from error
        if len(ids) != self.n_rows:
            raise InputError(
                f"There are {len(ids):,} ids in {name}, but {self.n_rows:,} embeddings in "
                f"{self.path}. Give one id for each row, with no header other than trip_id."
            )
        if self.ids is not None:
            message = f"of {self.path} has another id in {name}. Omit `embedding_ids`."
            _raise_on_invalid_rows(self.ids != ids, self.ids, 0, message)
        return ids


def read_vectors(
    path: EmbeddingsLike, embedding_ids: IdsLike | None = None
) -> tuple[Array, Floats]:
    """Return the ``(n,)`` distinct ids and the ``(n, d)`` float32 embeddings.

    `path` may also be a DataFrame, an array or a tensor. Rows without ids take them from
    `embedding_ids`, or else are numbered from 1.

    Examples
    --------
    >>> ids, embeddings = read_vectors([[0.5, 1.5], [2.5, 3.5]], embedding_ids=["a", "b"])
    >>> ids.tolist(), embeddings.shape
    (['a', 'b'], (2, 2))
    """
    return EmbeddingFile(path, embedding_ids=embedding_ids).read_all()


def _describe_source(source: object) -> Path | str:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    return f"the given {type(source).__name__}"


def _validate_batch(batch: EmbeddingBatch, dim: int, start: int) -> Floats:
    """Return the rows of `batch`, the first of which has index `start`, as ``(n, dim)`` float32."""
    remedy = "Remove the row, or embed the trip again."
    _raise_on_invalid_rows(batch.lengths == 0, batch.ids, start, f"has no embedding. {remedy}")
    is_ragged = batch.lengths != dim
    message = (
        f"has {batch.lengths[is_ragged.argmax()]} numbers where others have {dim}. "
        "Keep the embeddings of one model and one dimension in each file."
    )
    _raise_on_invalid_rows(is_ragged, batch.ids, start, message)
    # Nulls become NaN, and values beyond float32 become infinite, so one check finds them all.
    with np.errstate(over="ignore"):
        matrix = batch.values.astype(np.float32, copy=False).reshape(-1, dim)
    is_finite = np.asarray(np.isfinite(matrix).all(axis=1))
    message = f"has a missing, infinite or huge value. {remedy}"
    _raise_on_invalid_rows(~is_finite, batch.ids, start, message)
    return matrix


def _raise_on_invalid_rows(is_invalid: Bools, ids: Array | None, start: int, message: str) -> None:
    if is_invalid.any():
        index = int(is_invalid.argmax())
        trip = "" if ids is None else f" (trip {truncate_repr(ids[index])})"
        raise InputError(f"Row {start + index + 1}{trip} {message}")
