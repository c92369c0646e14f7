"""The `reproduce` command: run the experiments of the attack paper."""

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
    PresetOption,
    RoadsPathOption,
    SampleSizeOption,
    SeedOption,
    StudyNameOption,
    TripsPathOption,
    add_read_flags,
)
from trajleak.app.cli.terminal import console, log_study_location, track_progress
lazy from trajleak.app.api.reproduce import REPORT_DIRECTORY_NAME, reproduce_paper


@add_read_flags
def reproduce(
    trips: TripsPathOption,
    out: Annotated[Path, typer.Option(help=STUDY_OUTPUT_HELP)],
    roads: RoadsPathOption = None,
    place: PlaceOption = None,
    download_roads: DownloadRoadsOption = False,
    models: Annotated[str, typer.Option(help=MODELS_HELP)] = defaults.MODELS,
    dims: DimsOption = defaults.PAPER_DIMS,
    preset: PresetOption = defaults.PAPER_PRESET,
    seed: SeedOption = defaults.SEED,
    device: DeviceOption = defaults.DEVICE,
    name: StudyNameOption = None,
    sample: SampleSizeOption = defaults.STUDY_SAMPLE_SIZE,
    bbox: BboxOption = None,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Run every experiment of the attack paper, with d = 128 first."""
    reproduce_paper(
        trips,
        out=out,
        roads=roads,
        place=place,
        download_roads=download_roads,
        models=models,
        dims=dims,
        preset=preset,
        seed=seed,
        device=device,
        name=name,
        sample=sample,
        bbox=bbox,
        progress=track_progress,
        log=console.print,
        **read_keywords,
    )
    log_study_location(out)
    console.print(f"Its tables, which hold no trips, are in {out / REPORT_DIRECTORY_NAME}.")
