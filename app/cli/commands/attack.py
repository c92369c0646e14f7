"""The `attack` command: reconstruct trips from a file of embeddings."""

from pathlib import Path
from typing import Annotated

import typer

from trajleak.app.cli.options import (
    DimOption,
    EmbeddingIdsOption,
    GeoJsonOutputOption,
    ModelOption,
    StudyPathOption,
)
from trajleak.app.cli.terminal import console, track_progress
from trajleak.app.input_help import EMBEDDINGS_HELP
lazy from trajleak.app.api.attack import attack_embeddings


def attack(
    model: ModelOption,
    embeddings: Annotated[Path, typer.Option(help=EMBEDDINGS_HELP)],
    out: GeoJsonOutputOption,
    embedding_ids: EmbeddingIdsOption = None,
    dim: DimOption = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="route-search, route-search-offline, few-shot, ara1, ara2, eia, ridge, nearest, "
            "blind, or your own module:name.",
            show_default="the study's strongest",
        ),
    ] = None,
    study: StudyPathOption = None,
) -> None:
    """Reconstruct trips from their embeddings."""
    result = attack_embeddings(
        embeddings,
        model=model,
        embedding_ids=embedding_ids,
        dim=dim,
        method=method,
        study=study,
        out=out,
        progress=track_progress,
        log=console.print,
    )
    console.print(f"{result.describe().headline}. Wrote {out}.")
