"""The options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from trajleak.app.api import defaults
from trajleak.app.flags import format_flag
from trajleak.app.input_help import ROADS_HELP, TRIPS_HELP

STUDY_OUTPUT_HELP = "The study's directory. A build there is resumed."
MODELS_HELP = "The encoders, with commas between them."

TripsPathOption = Annotated[Path, typer.Option(help=TRIPS_HELP)]
EmbeddingIdsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The trip id of each embedding: one on each line, a table, a JSON list or an array.",
    ),
]
RoadsPathOption = Annotated[Path | None, typer.Option(metavar="FILE", help=ROADS_HELP)]
PlaceOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Download a place's streets. Sends OpenStreetMap its name."),
]
DownloadRoadsOption = Annotated[
    bool,
    typer.Option(
        "--download-roads",
        help="Download the streets around the trips. Sends OpenStreetMap their bounding box.",
    ),
]
BboxOption = Annotated[
    str | None,
    typer.Option(metavar="W,S,E,N", help="Keep the trips with a point in this box, in degrees."),
]
PluginEncoderOption = Annotated[
    str | None, typer.Option(metavar="MODULE:NAME", help="Your own encoder, as a Python function.")
]
StudyPathOption = Annotated[
    Path | None, typer.Option(help="A study's directory.", show_default="the demo")
]
DeviceOption = Annotated[str, typer.Option(help="Where to train: auto, cpu or cuda.")]
SeedOption = Annotated[
    int,
    typer.Option(min=0, max=defaults.MAX_TRAINING_SEED, help="Fixes the split and all training."),
]
GeoJsonOutputOption = Annotated[Path, typer.Option(help="The GeoJSON file to write.")]
ParquetOutputOption = Annotated[Path, typer.Option(help="The Parquet file to write.")]
ModelOption = Annotated[
    str,
    typer.Option(
        "--model", "--encoder", help="transformer, t2vec, neutraj, start, or your own module:name."
    ),
]
DimOption = Annotated[
    int | None, typer.Option(help="The embedding dimension, if there is a choice.")
]
DimsOption = Annotated[str, typer.Option(help="The embedding dimensions, such as 64,128,256.")]
ClipOption = Annotated[
    float, typer.Option(help="For noise: longer embeddings shrink to this length.")
]
SampleSizeOption = Annotated[
    int, typer.Option(min=1, help="The maximum number of trips, chosen by --seed.")
]
PresetOption = Annotated[str, typer.Option(help="quick, standard, or tiny to try the set-up.")]
StudyNameOption = Annotated[
    str | None, typer.Option(help="A title for the pages.", show_default="--out's")
]

#: The metavar and help of each of `ReadKeywords`. A Boolean flag has no metavar.
_READ_FLAGS = {
    "id_column": (
        "COLUMN",
        "The column of trip ids, or none if no column holds them. Each COLUMN is a name, "
        "or a number from 1.",
    ),
    "time_column": ("COLUMN", "The column of times."),
    "lon_column": ("COLUMN", "The column of longitudes, or of x."),
    "lat_column": ("COLUMN", "The column of latitudes, or of y."),
    "geometry_column": ("COLUMN", "The column of WKT, WKB or polylines."),
    "person_column": ("COLUMN", "The column that says whose trip it is."),
    "occupancy_column": (
        "COLUMN",
        "The column that says whether a passenger is on board. Used by expose.",
    ),
    "crs": ("CRS", "The trips' coordinate system, such as EPSG:32629."),
    "time_format": ("FORMAT", 'Such as "%d/%m/%Y %H:%M", or a unit since 1970: s, ms, us or ns.'),
    "swap_lon_lat": (None, "The file has longitude and latitude swapped."),
    "layer": ("NAME", "The sheet or layer that holds the trips."),
}


def add_read_flags[**P](command: Callable[P, None]) -> Callable[P, None]:
    """Make typer see a flag for each of `ReadKeywords` in place of `command`'s ``**`` parameter."""
    *parameters, _ = inspect.signature(command).parameters.values()
    for keyword, (metavar, help_text) in _READ_FLAGS.items():
        option = typer.Option(format_flag(keyword), metavar=metavar, help=help_text)
        value_type = bool | None if metavar is None else str | None
        annotation = Annotated[value_type, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(
                keyword, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    cast(Any, command).__signature__ = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
