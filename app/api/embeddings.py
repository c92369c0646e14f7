"""Embeddings as a workflow's result, and as a workflow's input."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike

from trajleak.app.api.arguments import PathLike, is_path, parse_path, validate_arguments
from trajleak.app.api.inputs import LogCallback
from trajleak.app.api.results import Description, Result
from trajleak.core.errors import InputError
from trajleak.core.io.outputs import OutputKind, validate_output
from trajleak.core.utils.typing import Array, Floats
from trajleak.core.vectors import (
    EmbeddingFile,
    IdsLike,
    read_defence,
    read_encoder_name,
    write_vectors,
)

type EmbeddingsLike = PathLike | pd.DataFrame | ArrayLike | Embeddings


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings(Result):
    """Embeddings with their trip ids. Every workflow that takes `embeddings` accepts this.

    Attributes
    ----------
    ids
        ``(n,)`` Python strings.
    vectors
        ``(n, dim)`` float32.
    encoder_name, applied_defences
        The encoder and the defences that produced `vectors`, or ``""`` if unknown or none.
    input_paths
        The files that `save` must not replace.
    """

    ids: Array
    vectors: Floats
    encoder_name: str
    applied_defences: str
    input_paths: tuple[Path, ...]

    def __len__(self) -> int:
        return len(self.ids)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.vectors, dtype=dtype, copy=copy)

    def describe(self) -> Description:
        """Return the number of embeddings and their dimension."""
        return Description(f"{len(self):,} embeddings of dimension {self.vectors.shape[1]:,}")

    def to_frame(self) -> pd.DataFrame:
        """Return a table with the columns ``trip_id`` and ``embedding``."""
        rows = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), self.vectors.shape[1])
        return pd.DataFrame({"trip_id": self.ids, "embedding": rows.to_pandas()})

    @validate_arguments
    def save(self, path: PathLike) -> None:
        """Write a Parquet file, replacing only an earlier file of unprotected embeddings."""
        validate_output(Path(path), OutputKind.EMBEDDINGS, *self.input_paths)
        write_vectors(Path(path), self.ids, self.vectors, self.encoder_name)


def open_embeddings(
    embeddings: EmbeddingsLike, embedding_ids: IdsLike | None = None, id_column: str | None = None
) -> EmbeddingFile:
    """Validate `embeddings` and `embedding_ids`, without holding every row in memory."""
    if is_path(embedding_ids):
        embedding_ids = parse_path("embedding_ids", embedding_ids)
    if isinstance(embeddings, Embeddings):
        return EmbeddingFile(embeddings.to_frame(), id_column, embedding_ids)
    source = parse_path("embeddings", embeddings) if is_path(embeddings) else embeddings
    return EmbeddingFile(source, id_column, embedding_ids)


def list_embedding_paths(
    embeddings: EmbeddingsLike | None, embedding_ids: IdsLike | None
) -> tuple[Path, ...]:
    """Return the files behind `embeddings` and `embedding_ids`, which no output may replace."""
    sources = {"embeddings": embeddings, "embedding_ids": embedding_ids}
    paths = [
        parse_path(name, value).absolute() for name, value in sources.items() if is_path(value)
    ]
    if isinstance(embeddings, Embeddings):
        paths += embeddings.input_paths
    return tuple(paths)


def read_embeddings(
    embeddings: EmbeddingsLike, embedding_ids: IdsLike | None, log: LogCallback
) -> Embeddings:
    """Read all rows, and log the columns used. Without any ids, rows are numbered from 1."""
    if isinstance(embeddings, Embeddings):
        if embedding_ids is not None:
            raise InputError("These `embeddings` have their own ids. Omit `embedding_ids`.")
        return embeddings
    file = open_embeddings(embeddings, embedding_ids)
    log(file.summary.describe())
    ids, vectors = file.read_all()
    return Embeddings(
        ids,
        vectors,
        encoder_name=read_encoder_name(file.path) if isinstance(file.path, Path) else "",
        applied_defences=read_defence(file.path) if isinstance(file.path, Path) else "",
        input_paths=list_embedding_paths(embeddings, embedding_ids),
    )
