"""Detecting whether a file holds trips, embeddings or streets, from its suffix and first rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from trajleak.core.errors import InputError
from trajleak.core.io import loader
from trajleak.core.io.archives import SIDECAR_SUFFIXES, ArchiveMember, open_members
from trajleak.core.io.embeddings import array_files
from trajleak.core.io.embeddings import columns as embedding_columns
from trajleak.core.io.embeddings.batches import iter_embedding_batches
from trajleak.core.io.resolver import match_columns
from trajleak.core.io.table import Table, TableOptions
from trajleak.core.roads import line_layers
from trajleak.core.roads import reading as road_files
from trajleak.core.trips import reading as trip_files
from trajleak.core.trips.options import DEFAULT_READ_OPTIONS
from trajleak.core.trips.readers import roles as trip_roles
from trajleak.core.trips.readers.timestamps import MIN_EPOCH_S
from trajleak.core.utils.typing import Floats

type FileKind = Literal["trips", "embeddings", "roads"]

_KIND_BY_SUFFIX: dict[str, FileKind] = {
    **dict.fromkeys(set(road_files.SUFFIXES) - set(trip_files.SUFFIXES), "roads"),
    **dict.fromkeys((*array_files.SUFFIXES, ".sql"), "embeddings"),
    **dict.fromkeys((".gpx", ".kml", ".plt"), "trips"),
}
#: A table of lines with a column in one of these roles holds trips, whatever its other columns.
_TRIP_ONLY_ROLES = ("trip", "time", "vehicle")
#: Fewer unnamed numbers on a row are likelier to be a position and a time than an embedding.
_MIN_UNNAMED_DIM = 4


@dataclass(frozen=True)
class KindDetection:
    """The kind to read a source as, and another kind that it could also be."""

    kind: FileKind
    alternative: FileKind | None = None


def detect_file_kind(source: Path | pd.DataFrame) -> KindDetection:
    """Return the kind of `source`. It is trips by default, even if `source` cannot be read.

    Examples
    --------
    >>> detect_file_kind(pd.DataFrame({"trip_id": ["a"], "e0": [0.5], "e1": [1.5]})).kind
    'embeddings'
    """
    try:
        if isinstance(source, pd.DataFrame):
            return _detect_table_kind(source, [])
        suffixes = (*trip_files.SUFFIXES, *road_files.SUFFIXES, *SIDECAR_SUFFIXES)
        if source.suffix.lower() in _KIND_BY_SUFFIX and source.is_file():
            return KindDetection(_KIND_BY_SUFFIX[source.suffix.lower()])
        with open_members(source, suffixes) as members:
            return _detect_members_kind(members)
    except InputError, RecursionError:
        # The reader of trips reports the cause.
        return KindDetection("trips")


def _detect_members_kind(members: list[ArchiveMember]) -> KindDetection:
    candidates = [member for member in members if member.suffix not in SIDECAR_SUFFIXES]
    # A Shapefile often comes with metadata in XML.
    candidates = [member for member in candidates if member.suffix != ".xml"] or candidates
    if len(candidates) > 1:
        candidates = list(filter(road_files.has_street_file_name, candidates))
    if len(candidates) != 1:
        return KindDetection("trips")
    (member,) = candidates
    if member.suffix in _KIND_BY_SUFFIX:
        return KindDetection(_KIND_BY_SUFFIX[member.suffix])
    return _detect_table_kind(member, members)


def _score_header(names: list[str]) -> int:
    score_trip_header = trip_roles.make_table_options(DEFAULT_READ_OPTIONS).score_header
    return (
        score_trip_header(names)
        or line_layers.score_header(names)
        or embedding_columns.score_header(names)
    )


def _detect_table_kind(
    source: ArchiveMember | pd.DataFrame, siblings: list[ArchiveMember]
) -> KindDetection:
    with loader.open_table(source, TableOptions(_score_header), siblings) as table:
        roles = match_columns(table.column_names, trip_roles.ROLES, {}).indices.keys()
        if {"lon", "lat"} <= roles:
            return KindDetection("trips")
        if roles.isdisjoint(_TRIP_ONLY_ROLES):
            if line_layers.has_street_columns(table):
                return KindDetection("roads")
            if line_layers.starts_with_line(table):
                return KindDetection("trips", alternative="roads")
        if _has_trip_positions(table):
            return KindDetection("trips")
        if embedding_columns.score_header(table.column_names):
            return KindDetection("embeddings")
        if _starts_with_numbers(table) or _starts_with_embeddings(table):
            return KindDetection("embeddings", alternative="trips")
        return KindDetection("trips")


def _has_trip_positions(table: Table) -> bool:
    try:
        trip_roles.resolve_trip_columns(table, DEFAULT_READ_OPTIONS)
    except InputError:
        return False
    return True


def _starts_with_numbers(table: Table) -> bool:
    """Return whether `table` is a headerless matrix, whose first column may or may not be ids."""
    try:
        matrix = np.array(table.sample_rows, dtype=float, ndmin=2)
    except ValueError:
        return False
    return not table.has_header and _is_embedding_like(matrix, matrix.shape[1])


def _is_embedding_like(values: Floats, dim: int) -> bool:
    """Return whether rows have enough values, and none is as large as an epoch time."""
    return dim >= _MIN_UNNAMED_DIM and not (np.abs(values) > MIN_EPOCH_S).any()


def _starts_with_embeddings(table: Table) -> bool:
    """Return whether the first rows parse as embeddings, although no name says so."""
    roles = embedding_columns.resolve_embedding_columns(table, None, has_external_ids=True)
    batch = next(iter_embedding_batches(table, roles), None)
    return batch is not None and _is_embedding_like(batch.values, int(batch.lengths.max()))
