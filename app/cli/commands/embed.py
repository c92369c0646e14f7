"""The `embed` command: write the embeddings of a trip file."""

from typing import Unpack

from trajleak.app.api.read_options import ReadKeywords
from trajleak.app.cli.options import (
    DimOption,
    ModelOption,
    ParquetOutputOption,
    StudyPathOption,
    TripsPathOption,
    add_read_flags,
)
from trajleak.app.cli.terminal import console, track_progress
lazy from trajleak.app.api.embed import embed_trips


@add_read_flags
def embed(
    model: ModelOption,
    trips: TripsPathOption,
    out: ParquetOutputOption,
    dim: DimOption = None,
    study: StudyPathOption = None,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Embed trips with one of a study's encoders."""
    result = embed_trips(
        trips,
        model=model,
        dim=dim,
        study=study,
        out=out,
        progress=track_progress,
        log=console.print,
        **read_keywords,
    )
    console.print(f"Wrote {result.describe().headline} to {out}.")
