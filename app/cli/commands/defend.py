"""The `defend` command: measure the defences of a study's encoder."""

from pathlib import Path
from typing import Annotated

import typer

from trajleak.app.api import defaults
from trajleak.app.cli.options import DeviceOption, DimOption, ModelOption, StudyPathOption
from trajleak.app.cli.terminal import console, print_description, track_progress
lazy from trajleak.app.api.defend import evaluate_defences


def defend(
    model: ModelOption,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    dim: DimOption = None,
    study: StudyPathOption = None,
    limit: Annotated[
        float, typer.Option(help="The share of starts, or ends, that may be found.")
    ] = defaults.RISK_LIMIT,
    device: DeviceOption = defaults.DEVICE,
) -> None:
    """Measure what each defence hides from an attacker who knows of it, and what it costs."""
    result = evaluate_defences(
        study, model=model, dim=dim, limit=limit, device=device, out=out, progress=track_progress
    )
    print_description(result.describe())
    console.print(f"Wrote every figure, with its interval, to {out}.")
