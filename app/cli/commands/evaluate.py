"""The `evaluate` command: summarize the results of a study."""

from pathlib import Path
from typing import Annotated

import typer

from trajleak.app.cli.options import StudyPathOption
from trajleak.app.cli.terminal import console, print_description
lazy from trajleak.app.api.evaluate import evaluate_study


def evaluate(
    study: StudyPathOption = None,
    out: Annotated[Path | None, typer.Option(help="A CSV file for the whole table.")] = None,
) -> None:
    """Summarise every result of a study, with 95% intervals and the reference rows."""
    print_description(evaluate_study(study, out=out).describe())
    if out is not None:
        console.print(f"Wrote every score, as CSV, to {out}.")
