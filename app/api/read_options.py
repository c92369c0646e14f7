"""The keywords that say how to read a trip file, and their `ReadOptions`."""

from collections.abc import Mapping
from typing import Any, TypedDict, cast

lazy import pyproj

from trajleak.core.trips.options import ReadOptions


class ReadKeywords(TypedDict, total=False):
    """The keywords of every workflow that reads trips. `ReadOptions` describes each."""

    id_column: str | None
    time_column: str | None
    lon_column: str | None
    lat_column: str | None
    geometry_column: str | None
    person_column: str | None
    occupancy_column: str | None
    # A TypedDict evaluates an unquoted annotation, which would import pyproj at startup.
    crs: "str | int | pyproj.CRS | None"  # noqa: UP037
    time_format: str | None
    swap_lon_lat: bool
    layer: str | None


#: The `ReadOptions` field for each keyword.
READ_OPTION_FIELDS = {
    keyword: keyword.removesuffix("_column").removesuffix("_lon_lat")
    for keyword in ReadKeywords.__annotations__
}


def build_read_options(keywords: Mapping[str, Any]) -> ReadOptions:
    """Return the `ReadOptions` for a `ReadKeywords`."""
    return ReadOptions(**{READ_OPTION_FIELDS[name]: value for name, value in keywords.items()})


def get_read_keywords(options: ReadOptions) -> ReadKeywords:
    """Return the keywords from which `build_read_options` builds `options`."""
    keywords = {keyword: getattr(options, name) for keyword, name in READ_OPTION_FIELDS.items()}
    return cast(ReadKeywords, keywords)
