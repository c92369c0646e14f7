"""The `audit` command: report what trips' embeddings reveal."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Unpack

import typer

from trajleak.app.api import defaults
from trajleak.app.api.read_options import ReadKeywords
from trajleak.app.cli.options import (
    BboxOption,
    ClipOption,
    DeviceOption,
    DownloadRoadsOption,
    EmbeddingIdsOption,
    PlaceOption,
    PluginEncoderOption,
    PresetOption,
    RoadsPathOption,
    SampleSizeOption,
    SeedOption,
    TripsPathOption,
    add_read_flags,
)
from trajleak.app.cli.terminal import console, print_description, track_progress
from trajleak.app.input_help import EMBEDDINGS_HELP
lazy from trajleak.app.api.audit import audit_embeddings
lazy from trajleak.app.report.writer import get_json_path

#: The exit status of an audit that completed, and failed its `--fail-above`.
GATE_FAILED_EXIT_STATUS = 3


@add_read_flags
def audit(
    trips: TripsPathOption,
    out: Annotated[Path, typer.Option(help="The HTML report. Its figures go beside it, as JSON.")],
    embeddings: Annotated[Path | None, typer.Option(help=EMBEDDINGS_HELP)] = None,
    embedding_ids: EmbeddingIdsOption = None,
    roads: RoadsPathOption = None,
    place: PlaceOption = None,
    download_roads: DownloadRoadsOption = False,
    encoder: PluginEncoderOption = None,
    methods: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="Your own attacks, to join ours.")
    ] = None,
    sample: SampleSizeOption = defaults.AUDIT_SAMPLE_SIZE,
    bbox: BboxOption = None,
    fail_above: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Exit with status 3 if any figure behind the verdict may be higher.",
        ),
    ] = None,
    include_trips: Annotated[
        bool, typer.Option("--include-trips", help="Add maps of real trips, with their ids.")
    ] = False,
    defences: Annotated[
        bool, typer.Option("--defences", help="Also try defences, and recommend one. Slow.")
    ] = False,
    limit: Annotated[
        float | None,
        typer.Option(
            help="With --defences: the most that any figure behind the verdict may be.",
            show_default=f"--fail-above, or {defaults.RISK_LIMIT}",
        ),
    ] = None,
    clip: ClipOption = defaults.CLIP_NORM,
    preset: PresetOption = defaults.PRESET,
    seed: SeedOption = defaults.SEED,
    device: DeviceOption = defaults.DEVICE,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Say how much of your trips a recipient of their embeddings would get back."""
    result = audit_embeddings(
        trips,
        embeddings,
        embedding_ids=embedding_ids,
        roads=roads,
        place=place,
        download_roads=download_roads,
        encoder=encoder,
        methods=methods,
        sample=sample,
        bbox=bbox,
        fail_above=fail_above,
        include_trips=include_trips,
        defences=defences,
        limit=limit,
        clip=clip,
        preset=preset,
        seed=seed,
        device=device,
        out=out,
        progress=track_progress,
        log=console.print,
        **read_keywords,
    )
    print_description(result.describe())
    advice = result.summary.get("defences")
    if advice and advice["protect_flags"]:
        arguments = ["--embeddings", str(embeddings or "FILE"), "--out", "protected.parquet"]
        if embedding_ids is not None:
            arguments += ["--embedding-ids", str(embedding_ids)]
        print(f"  trajleak protect {shlex.join(arguments)} {advice['protect_flags']}")
    console.print(f"Wrote {out} and {get_json_path(out)}.")
    if result.gate_failure:
        console.print(f"Failed: {result.gate_failure}")
        sys.exit(GATE_FAILED_EXIT_STATUS)
