"""The `build` command: create or resume a study."""

from pathlib import Path
from typing import Annotated, Unpack

import typer

from trajleak.app.api import defaults
from trajleak.app.api.read_options import ReadKeywords
from trajleak.app.cli.options import (
    MODELS_HELP,
    STUDY_OUTPUT_HELP,
    BboxOption,
    DeviceOption,
    DimsOption,
    DownloadRoadsOption,
    PlaceOption,
    PluginEncoderOption,
    PresetOption,
    RoadsPathOption,
    SampleSizeOption,
    SeedOption,
    StudyNameOption,
    add_read_flags,
)
from trajleak.app.cli.terminal import (
    console,
    create_download_bar,
    log_study_location,
    track_progress,
)
from trajleak.app.input_help import TRIPS_HELP
lazy from trajleak.app.api.build import build_study


@add_read_flags
def build(
    dataset: Annotated[
        defaults.DatasetName | None,
        typer.Argument(metavar="[porto]", help="Download Porto's taxi trips and streets."),
    ] = None,
    trips: Annotated[Path | None, typer.Option(help=TRIPS_HELP)] = None,
    simulate: Annotated[
        int | None,
        typer.Option(
            min=defaults.MIN_SIMULATED_TRIPS,
            max=defaults.STUDY_SAMPLE_SIZE,
            metavar="N",
            help="Simulate N trips instead.",
        ),
    ] = None,
    roads: RoadsPathOption = None,
    place: PlaceOption = None,
    download_roads: DownloadRoadsOption = False,
    out: Annotated[
        Path | None,
        typer.Option(help=STUDY_OUTPUT_HELP, show_default=f"for porto, {defaults.PORTO_DIRECTORY}"),
    ] = None,
    models: Annotated[
        str | None,
        typer.Option(help=MODELS_HELP, show_default="all four, unless --encoder is given"),
    ] = None,
    encoder: PluginEncoderOption = None,
    dims: DimsOption = defaults.DIMS,
    methods: Annotated[
        str,
        typer.Option(help="The attacks. Also mlc, eia, ridge, nearest, or your own module:name."),
    ] = defaults.METHODS,
    preset: PresetOption = defaults.PRESET,
    seed: SeedOption = defaults.SEED,
    device: DeviceOption = defaults.DEVICE,
    name: StudyNameOption = None,
    sample: SampleSizeOption = defaults.STUDY_SAMPLE_SIZE,
    bbox: BboxOption = None,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Train encoders on trips, attack them, and store a study."""
    with create_download_bar("Downloading the trips") as download_bar:
        study = build_study(
            trips,
            simulate=simulate,
            dataset=dataset,
            roads=roads,
            place=place,
            download_roads=download_roads,
            out=out,
            models=models,
            encoder=encoder,
            dims=dims,
            methods=methods,
            preset=preset,
            seed=seed,
            device=device,
            name=name,
            sample=sample,
            bbox=bbox,
            progress=track_progress,
            download_progress=download_bar,
            log=console.print,
            **read_keywords,
        )
    log_study_location(study.store.directory)
