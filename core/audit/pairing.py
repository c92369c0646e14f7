"""Join trips to their embeddings, before any trip is sorted or dropped."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trajleak.core.errors import InputError
from trajleak.core.trips.ids import mark_points_in_bbox, sample_by_id_hash
from trajleak.core.trips.options import DEFAULT_READ_OPTIONS, ReadOptions, SamplingOptions
from trajleak.core.trips.people import sample_by_person
from trajleak.core.trips.reading import read_trips
from trajleak.core.trips.repairs import downsample_trips, mend
from trajleak.core.trips.tripfile import TripFile
from trajleak.core.utils.ragged import filter_offsets
from trajleak.core.utils.typing import Array, Floats, Ints
from trajleak.core.vectors import EmbeddingFile

#: Either input may have more rows than the other, but this fraction of the shorter must match.
_MIN_MATCHED_FRACTION = 0.95
#: A sample by person spans at least this many people, if there are as many.
_MIN_SAMPLED_PERSON_COUNT = 200
_MAX_QUOTED_ID_LENGTH = 60


class AlignedDataset(NamedTuple):
    """A sample of trips and their embeddings, in the same order.

    Attributes
    ----------
    embeddings
        ``(len(trip_file), dim)`` float32, or None if an encoder is to compute them.
    embedded_trip_count
        The number of trips, before sampling, that have an embedding.
    """

    trip_file: TripFile
    embeddings: Floats | None
    embedded_trip_count: int


class _EmbeddingSource(NamedTuple):
    """A file or an array of embeddings. `name` identifies it in error messages."""

    name: str
    row_count: int
    ids: Array | None
    read_rows: Callable[[Ints], Floats]


def read_paired(
    source: Path | str | pd.DataFrame,
    embeddings: EmbeddingFile | None,
    sample: SamplingOptions,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    *,
    downsample: bool = True,
) -> AlignedDataset:
    """Read trips from `source` and pair them as `pair_embeddings` does.

    Only the sampled rows of `embeddings` are held in memory.
    """
    trip_file = read_trips(source, options, sample=replace(sample, max_trips=sys.maxsize))
    embedding_source = None
    if embeddings is not None:
        embedding_source = _EmbeddingSource(
            str(embeddings.path), embeddings.n_rows, embeddings.ids, embeddings.read_rows
        )
    return _pair_sample(trip_file, embedding_source, sample, downsample=downsample)


def pair_embeddings(
    trip_file: TripFile,
    embeddings: Floats | None,
    sample: SamplingOptions,
    *,
    ids: Array | None = None,
    downsample: bool = True,
) -> AlignedDataset:
    """Sample the trips that have an embedding, repair them, and select their embeddings.

    No trip is split. If `trip_file` has person ids, the sample is by person.

    Parameters
    ----------
    trip_file
        The result of `read_trips`, with no limit on the number of trips.
    embeddings
        ``(row_count, dim)`` finite values, or None if an encoder is to compute them.
    ids
        ``(row_count,)`` trip ids, compared as strings. Without them, `embeddings` needs one row
        for each trip, in the order in which the trips first appear.
    downsample
        Whether to resample dense trips. Pass False if an attacker will simulate trips for the
        encoder, since those must have the sampling interval that the encoder was given.

    Raises
    ------
    InputError
        If `embeddings` is not a finite matrix, or its rows do not match the trips.
    """
    if sample.bbox is not None:
        is_inside = mark_points_in_bbox(trip_file.lonlat, sample.bbox)
        inside_counts = np.diff(filter_offsets(trip_file.offsets, is_inside))
        trip_file = trip_file.take(inside_counts > 0)
    source = None if embeddings is None else _wrap_array(embeddings, ids)
    return _pair_sample(trip_file, source, sample, downsample=downsample)


def _wrap_array(embeddings: Floats, ids: Array | None) -> _EmbeddingSource:
    # Values beyond float32 become infinite, so one check finds them too.
    with np.errstate(over="ignore"):
        matrix = np.asarray(embeddings, dtype=np.float32)
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"`embeddings` must have shape (row_count, dim), not {matrix.shape}.")
    is_finite = np.isfinite(matrix).all(axis=1)
    if not is_finite.all():
        row_number = np.argmin(is_finite) + 1
        raise InputError(f"Row {row_number} of `embeddings` has a missing, infinite or huge value.")
    if ids is not None:
        if len(ids) != len(matrix):
            raise InputError(f"`embeddings` has {len(matrix):,} rows, but {len(ids):,} ids.")
        ids = np.array([str(trip_id) for trip_id in ids], dtype=object)
    return _EmbeddingSource("`embeddings`", len(matrix), ids, lambda rows: matrix[rows])


def _pair_sample(
    trip_file: TripFile,
    source: _EmbeddingSource | None,
    sample: SamplingOptions,
    *,
    downsample: bool,
) -> AlignedDataset:
    trip_ids = trip_file.source_summary.ids
    embedding_rows: Ints
    if source is None:
        embedding_rows = np.arange(len(trip_ids))
    elif source.ids is None:
        embedding_rows = _align_by_order(len(trip_ids), source)
    else:
        embedding_rows = _align_by_id(trip_ids, source)
    has_embedding = embedding_rows >= 0
    candidates = np.flatnonzero(has_embedding[trip_file.source_indices])
    if len(candidates) == 0:
        raise InputError("None of the trips inside `bbox` has an embedding.")
    sampled = mend(trip_file.take(_sample_trips(trip_file, candidates, sample)))
    embeddings = None
    if source is not None:
        embeddings = source.read_rows(embedding_rows[sampled.source_indices])
    if downsample:
        sampled = downsample_trips(sampled)
    return AlignedDataset(sampled, embeddings, int(has_embedding.sum()))


def _sample_trips(trip_file: TripFile, candidates: Ints, sample: SamplingOptions) -> Ints:
    """Return at most `sample.max_trips` of the row indices in `candidates`, sorted."""
    if trip_file.person_ids is None:
        return sample_by_id_hash(trip_file.ids, candidates, sample)
    block_size = max(sample.max_trips // _MIN_SAMPLED_PERSON_COUNT, 1)
    indices = sample_by_person(
        trip_file.person_ids[candidates],
        max_count=sample.max_trips,
        block_size=block_size,
        seed=sample.seed,
    )
    return candidates[indices]


def _align_by_order(trip_count: int, source: _EmbeddingSource) -> Ints:
    """Return each trip's row in `source`, which has no ids."""
    if source.row_count != trip_count:
        raise InputError(
            f"{source.name} has no ids, so it needs one row for each trip, in the order in "
            f"which the trips first appear. It has {source.row_count:,} rows, and there are "
            f"{trip_count:,} trips. Save the embeddings with a trip_id column."
        )
    return np.arange(trip_count)


def _align_by_id(trip_ids: Array, source: _EmbeddingSource) -> Ints:
    """Return each trip's row in `source`, or -1. A duplicated id matches none of its rows."""
    ids = pd.Index(source.ids, dtype=object)
    unique_rows = np.flatnonzero(~ids.duplicated(keep=False))
    if len(unique_rows) < _MIN_MATCHED_FRACTION * len(ids):
        duplicate_id = _quote_id(ids[ids.duplicated()][0])
        raise InputError(
            f"{len(ids) - len(unique_rows):,} of the {len(ids):,} rows of {source.name} share "
            f"their id with another, such as {duplicate_id}. Keep one for each trip."
        )
    # `get_indexer` gives -1 for a missing id, which selects the appended -1.
    rows = np.append(unique_rows, -1)[ids[unique_rows].get_indexer(trip_ids)]
    matched_count = (rows >= 0).sum()
    if matched_count < _MIN_MATCHED_FRACTION * min(len(unique_rows), len(rows)):
        trip_id = _quote_id(trip_ids[rows < 0][0])
        embedding_id = _quote_id(ids[np.setdiff1d(unique_rows, rows)[0]])
        raise InputError(
            f"The ids do not match: only {matched_count:,} are shared by the {len(rows):,} trips "
            f"and the {len(ids):,} embeddings. The trip {trip_id} has no embedding, and the "
            f"embedding {embedding_id} no trip. Check that both come from the same export, and "
            "that neither has lost leading zeros or had its ids replaced."
        )
    return rows


def _quote_id(trip_id: str) -> str:
    return repr(trip_id[:_MAX_QUOTED_ID_LENGTH])
