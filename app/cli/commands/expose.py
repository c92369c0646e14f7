"""The `expose` command: release as many of each trip's points as an exposure cap allows."""

from pathlib import Path
from typing import Annotated, Unpack

import typer

from trajleak.app.api import defaults
from trajleak.app.api.read_options import ReadKeywords
from trajleak.app.cli.options import GeoJsonOutputOption, TripsPathOption, add_read_flags
from trajleak.app.cli.terminal import console, log_description, track_progress
lazy from trajleak.app.api.release import release_points
lazy from trajleak.core.io.outputs import SideFileKind

_STRATEGY_HELP = (
    "stretch: the most useful unbroken stretch. paper: the least critical points first, capped "
    "against the GP alone. uniform, random: references. causal: point by point, without the future."
)


@add_read_flags
def expose(
    trips: TripsPathOption,
    out: GeoJsonOutputOption,
    max_rate: Annotated[
        float, typer.Option(help="The cap on each trip's exposure, 0 to 1.")
    ] = defaults.RELEASE_MAX_RATE,
    strategy: Annotated[
        defaults.StrategyName, typer.Option(help=_STRATEGY_HELP)
    ] = defaults.RELEASE_STRATEGY,
    roads: Annotated[
        Path | None, typer.Option(help="Streets. Without them, fewer points fit under the cap.")
    ] = None,
    ends: Annotated[
        float, typer.Option(help="Withhold at least this many metres around each end.")
    ] = defaults.ENDPOINT_MARGIN_M,
    kernel: Annotated[
        defaults.KernelName, typer.Option(help="The attacker's GP. rbf is the paper's.")
    ] = defaults.KERNEL,
    seed: Annotated[
        int, typer.Option(min=0, help="Fixes the random strategy's points.")
    ] = defaults.SEED,
    keep_ids: Annotated[
        bool, typer.Option("--keep-ids", help="Keep ids, order, exact times and rates.")
    ] = False,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Release as much of each trip as an exposure cap allows."""
    result = release_points(
        trips,
        max_rate=max_rate,
        strategy=strategy,
        roads=roads,
        ends=ends,
        kernel=kernel,
        seed=seed,
        keep_ids=keep_ids,
        out=out,
        progress=track_progress,
        log=console.print,
        **read_keywords,
    )
    log_description(result.describe())
    console.print(f"Wrote {out}.")
    if not keep_ids:
        mapping_path = SideFileKind.ID_MAPPING.get_path(out)
        console.print(f"The true ids, times and rates are in {mapping_path}: keep that private.")
