"""The `route` command: simulate routing protocols."""

from pathlib import Path
from typing import Annotated

import typer

from trajleak.app.api import defaults
from trajleak.app.cli.options import StudyPathOption
from trajleak.app.cli.terminal import console, print_description, track_progress
lazy from trajleak.app.api.route import simulate_routing


def route(
    nodes: Annotated[int, typer.Option(help="How many nodes there are.")] = defaults.NODE_COUNT,
    seconds: Annotated[
        int, typer.Option(help="Simulated seconds to score, after warm-up.")
    ] = defaults.DURATION_S,
    out: Annotated[Path | None, typer.Option(help="A CSV file, with a row per protocol.")] = None,
    protocols: Annotated[
        str, typer.Option(help="Which to run, with commas between.")
    ] = defaults.PROTOCOLS,
    max_speed: Annotated[
        float | None,
        typer.Option(
            help="The top waypoint speed, in m/s.", show_default=f"{defaults.MAX_SPEED_MPS:g}"
        ),
    ] = None,
    max_rate: Annotated[
        float, typer.Option(help="MoRPTE's cap on exposure, 0 to 1.")
    ] = defaults.ROUTING_MAX_RATE,
    skip: Annotated[
        float, typer.Option(help="The chance of skipping an advertisement.")
    ] = defaults.SKIP_PROBABILITY,
    flows: Annotated[
        int, typer.Option(help="How many streams of 2 packets a second.")
    ] = defaults.FLOW_COUNT,
    movement: Annotated[
        defaults.MovementName | None,
        typer.Option(help="How nodes move.", show_default="waypoint, or trips with --study"),
    ] = None,
    study: StudyPathOption = None,
    radio_range: Annotated[
        float | None,
        typer.Option("--range", help="In metres.", show_default="250, or fitted to the trips"),
    ] = None,
    seed: Annotated[
        int, typer.Option(help="Fixes the movement, traffic and jitter.")
    ] = defaults.SEED,
) -> None:
    """Simulate routing protocols in one mobile network, and measure the exposure each causes."""
    result = simulate_routing(
        nodes=nodes,
        seconds=seconds,
        protocols=protocols,
        max_speed=max_speed,
        max_rate=max_rate,
        skip=skip,
        flows=flows,
        movement=movement,
        study=study,
        radio_range=radio_range,
        seed=seed,
        out=out,
        progress=track_progress,
    )
    print_description(result.describe())
    if out is not None:
        console.print(f"Wrote every figure, as CSV, to {out}.")
