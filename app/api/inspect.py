"""`inspect_input`: report how a source of trips, embeddings or streets is read."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack, cast

import networkx as nx
import pandas as pd

from trajleak.app.api import defaults
from trajleak.app.api.arguments import is_path, parse_path, validate_arguments
from trajleak.app.api.embeddings import EmbeddingsLike, open_embeddings
from trajleak.app.api.inputs import RoadsLike, TripsLike, parse_trips
from trajleak.app.api.read_options import ReadKeywords, build_read_options
from trajleak.app.api.results import Description, Result
from trajleak.core.errors import InputError
from trajleak.core.file_kinds import KindDetection, detect_file_kind
from trajleak.core.io.resolver import ColumnUsage
from trajleak.core.roads.reading import read_roads_with_summary
from trajleak.core.roads.summary import RoadSummary
from trajleak.core.trips.logs import for_study
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.reading import read_trips
from trajleak.core.trips.tripfile import format_count
from trajleak.core.vectors import EmbeddingSummary, IdsLike

_KIND_NOUNS = {"trips": "trips", "embeddings": "embeddings", "roads": "streets"}


@dataclass(frozen=True, repr=False, kw_only=True)
class Inspection(Result):
    """How a source was read.

    Attributes
    ----------
    alternative_kind
        Another `kind` that the source could be read as, or None.
    """

    kind: defaults.KindName
    columns: ColumnUsage
    alternative_kind: defaults.KindName | None = None

    @abstractmethod
    def _describe_content(self) -> Description:
        """Return the counts, and the columns used and ignored."""

    def describe(self) -> Description:
        """Return the counts, the columns, and how to read the source as its other kind."""
        description = self._describe_content()
        if self.alternative_kind is None:
            return description
        noun = _KIND_NOUNS[self.alternative_kind]
        hint = f'To read it as {noun}, give `kind="{self.alternative_kind}"`.'
        return replace(description, notes=[*description.notes, hint])


@dataclass(frozen=True, repr=False, kw_only=True)
class TripInspection(Inspection):
    """The size of a trip file before and after its repairs.

    Attributes
    ----------
    bounds
        West, south, east and north of the points, in degrees.
    """

    trip_count: int
    point_count: int
    bounds: tuple[float, float, float, float]
    repairs: list[str]
    repaired_trip_count: int
    repaired_point_count: int

    def _describe_content(self) -> Description:
        size = _format_size(self.trip_count, self.point_count)
        repaired_size = _format_size(self.repaired_trip_count, self.repaired_point_count)
        notes = [self.columns.describe(), f"After repairs, it has {repaired_size}."]
        return Description(f"The file holds {size}", notes)


@dataclass(frozen=True, repr=False, kw_only=True)
class EmbeddingInspection(Inspection):
    """The shape of a source of embeddings, and whether its rows have ids."""

    summary: EmbeddingSummary

    def _describe_content(self) -> Description:
        return Description("The file holds embeddings", [self.summary.describe()])


@dataclass(frozen=True, repr=False, kw_only=True)
class RoadInspection(Inspection):
    """The size of a street network, and what was left out of it."""

    summary: RoadSummary

    def _describe_content(self) -> Description:
        return Description("The file holds a street network", [self.summary.describe()])


def _format_size(trip_count: int, point_count: int) -> str:
    return f"{format_count(trip_count, 'trip')} and {format_count(point_count, 'point')}"


@validate_arguments
def inspect_input(
    source: TripsLike | EmbeddingsLike | RoadsLike,
    *,
    kind: defaults.KindName | None = None,
    embedding_ids: IdsLike | None = None,
    **read_keywords: Unpack[ReadKeywords],
) -> TripInspection | EmbeddingInspection | RoadInspection:
    """Read trips, embeddings or streets as the other workflows do, and repair trips as a build.

    Parameters
    ----------
    source
        Anything that another workflow takes as `trips`, `embeddings` or `roads`.
    kind
        ``"trips"``, ``"embeddings"`` or ``"roads"``. By default, it is detected from `source`.
    embedding_ids
        A path or a sequence with the id of each row of embeddings.
    read_keywords
        The unusual columns of trips. ``id_column`` also applies to embeddings.
    """
    source = parse_path("source", source) if is_path(source) else source
    options = build_read_options(read_keywords)
    keywords = {
        name
        for name, value in {**read_keywords, "embedding_ids": embedding_ids}.items()
        if value is not None and value is not False
    }
    detection = KindDetection(kind) if kind else _detect_kind(source, keywords)
    unused_keywords = sorted(keywords - _list_accepted_keywords(detection.kind))
    if unused_keywords:
        noun = _KIND_NOUNS[detection.kind]
        raise InputError(f"`{unused_keywords[0]}` does not apply to {noun}. Leave it out.")
    inspection: TripInspection | EmbeddingInspection | RoadInspection
    if detection.kind == "trips":
        inspection = _inspect_trips(cast(TripsLike, source), options)
    elif detection.kind == "embeddings":
        summary = open_embeddings(source, embedding_ids, options.id).summary
        inspection = EmbeddingInspection(
            kind="embeddings", columns=summary.columns, summary=summary
        )
    else:
        _, road_summary = read_roads_with_summary(source)
        columns = road_summary.columns or ColumnUsage()
        inspection = RoadInspection(kind="roads", columns=columns, summary=road_summary)
    return replace(inspection, alternative_kind=detection.alternative)


def _list_accepted_keywords(kind: defaults.KindName) -> set[str]:
    if kind == "trips":
        return set(ReadKeywords.__annotations__)
    return {"id_column", "embedding_ids"} if kind == "embeddings" else set()


def _detect_kind(source: object, keywords: set[str]) -> KindDetection:
    """Return the kind that the given `keywords` imply, or else the one that `source` does."""
    if "embedding_ids" in keywords:
        return KindDetection("embeddings")
    if keywords - {"id_column"}:
        return KindDetection("trips")
    if isinstance(source, nx.Graph):
        return KindDetection("roads")
    if not isinstance(source, Path | pd.DataFrame):
        return KindDetection("embeddings")
    detection = detect_file_kind(source)
    return KindDetection("trips") if keywords and detection.kind == "roads" else detection


def _inspect_trips(source: TripsLike, options: ReadOptions) -> TripInspection:
    trip_file = for_study(read_trips(parse_trips(source), options))
    return TripInspection(
        kind="trips",
        columns=trip_file.column_usage,
        trip_count=trip_file.source_summary.n_trips,
        point_count=trip_file.source_summary.n_points,
        bounds=trip_file.source_summary.bounds,
        repairs=trip_file.repairs,
        repaired_trip_count=len(trip_file),
        repaired_point_count=len(trip_file.lonlat),
    )
