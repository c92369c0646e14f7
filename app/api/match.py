"""`match_trips`: map-match trips to a road network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from trajleak.app.api import defaults
from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.inputs import (
    LogCallback,
    RoadsLike,
    TripsLike,
    list_input_paths,
    log_to_stderr,
    log_wider_bbox,
    parse_roads,
    parse_trips,
    read_repaired_trips,
)
from trajleak.app.api.read_options import ReadKeywords, build_read_options
from trajleak.app.api.results import Description
from trajleak.app.api.routes import RouteResult
from trajleak.core.io.outputs import OutputKind, validate_output
from trajleak.core.roads.inputs import get_road_path, load_road_input
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
lazy from trajleak.core.roads.coverage import MIN_MATCHED_FRACTION, measure_coverage
lazy from trajleak.core.roads.leuven import LeuvenMatcher
lazy from trajleak.core.roads.matching import Matcher
lazy from trajleak.core.trips.cleaning import check_trips_overlap_roads
lazy from trajleak.core.trips.tripfile import format_count


@dataclass(frozen=True, eq=False, repr=False)
class MatchResult(RouteResult):
    """Matched routes, with the properties ``share_covered`` and ``matched``.

    Attributes
    ----------
    mean_coverage
        The mean fraction of a trip's length that its route covers.
    fragment_count
        The number of trips whose route covers too little of them to count as matched.
    """

    mean_coverage: float
    fragment_count: int

    def describe(self) -> Description:
        """Return the number of matched trips, and their coverage."""
        notes = [f"On average, a route covers {self.mean_coverage:.0%} of its trip."]
        if self.fragment_count:
            notes.append(
                f"For {self.fragment_count:,} of the trips the route is a fragment, covering under "
                f"{MIN_MATCHED_FRACTION:.0%}. Check that the streets reach those trips, are "
                "connected, and run in their direction."
            )
        matched_count = self.properties["matched"].sum()
        total = format_count(len(self.ids), "trip")
        return Description(f"Matched {matched_count:,} of {total}", notes)


@validate_arguments
def match_trips(
    trips: TripsLike,
    *,
    roads: RoadsLike | None = None,
    place: str | None = None,
    download_roads: bool = False,
    matcher: defaults.MatcherName = defaults.MATCHER,
    out: PathLike | None = None,
    progress: ProgressCallback = ignore_progress,
    log: LogCallback = log_to_stderr,
    **read_keywords: Unpack[ReadKeywords],
) -> MatchResult:
    """Match every trip to the road network.

    Parameters
    ----------
    trips
        A path, a DataFrame or a GeoDataFrame. `read_keywords` name its unusual columns.
    roads, place, download_roads
        Exactly one: a path, OSMnx graph or GeoDataFrame; a name to send to OpenStreetMap; or True
        to send it the trips' bounding box.
    matcher
        ``"hmm"``, or the paper's much slower ``"leuven"``.
    out
        A GeoJSON file to write, which is checked before any work.
    """
    trip_source = parse_trips(trips)
    road_input = parse_roads(roads, place, download_roads=download_roads)
    input_paths = list_input_paths(trip_source, get_road_path(road_input))
    if out is not None:
        validate_output(Path(out), OutputKind.ROUTES, *input_paths)
    trip_file = read_repaired_trips(trip_source, build_read_options(read_keywords), log)
    network = load_road_input(road_input, trip_file.lonlat, log)
    projected_trips = trip_file.project_trips(network.projection)
    check_trips_overlap_roads(projected_trips, network)
    log_wider_bbox(projected_trips, network, log)
    matcher_class = Matcher if matcher == "hmm" else LeuvenMatcher
    routes = matcher_class(network).match(projected_trips.lines, progress)
    lines = routes.to_polylines(network)
    coverage = measure_coverage(projected_trips.lines, lines)
    is_matched = coverage >= MIN_MATCHED_FRACTION
    result = MatchResult(
        ids=trip_file.ids,
        lines=lines,
        projection=network.projection,
        properties={"share_covered": coverage.round(3), "matched": is_matched},
        input_paths=input_paths,
        mean_coverage=float(coverage.mean()),
        fragment_count=int((routes.is_nonempty & ~is_matched).sum()),
    )
    if out is not None:
        result.save(out)
    return result
