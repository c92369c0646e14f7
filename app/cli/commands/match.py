"""The `match` command: map-match a trip file to a road network."""

from typing import Annotated, Unpack

import typer

from trajleak.app.api import defaults
from trajleak.app.api.read_options import ReadKeywords
from trajleak.app.cli.options import (
    DownloadRoadsOption,
    GeoJsonOutputOption,
    PlaceOption,
    RoadsPathOption,
    TripsPathOption,
    add_read_flags,
)
from trajleak.app.cli.terminal import console, log_description, track_progress
lazy from trajleak.app.api.match import match_trips


@add_read_flags
def match(
    trips: TripsPathOption,
    out: GeoJsonOutputOption,
    roads: RoadsPathOption = None,
    place: PlaceOption = None,
    download_roads: DownloadRoadsOption = False,
    matcher: Annotated[
        defaults.MatcherName, typer.Option(help="leuven is the paper's, and far slower.")
    ] = defaults.MATCHER,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Match trips to the streets."""
    result = match_trips(
        trips,
        roads=roads,
        place=place,
        download_roads=download_roads,
        matcher=matcher,
        out=out,
        progress=track_progress,
        log=console.print,
        **read_keywords,
    )
    log_description(result.describe())
    console.print(f"Wrote {out}.")
