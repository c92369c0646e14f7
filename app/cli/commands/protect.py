"""The `protect` command: apply a defence to a file of embeddings."""

from pathlib import Path
from typing import Annotated

import typer

from trajleak.app.api import defaults
from trajleak.app.cli.options import ClipOption, EmbeddingIdsOption, ParquetOutputOption
from trajleak.app.cli.terminal import console, log_description, track_progress
from trajleak.app.input_help import EMBEDDINGS_HELP
from trajleak.core.defences.registry import DEFENCES
lazy from trajleak.app.api.protect import protect_embeddings
lazy from trajleak.core.io.outputs import SideFileKind

_STRENGTH_HELP = " ".join(
    f"For {name}, {spec.strength_description}."
    for name, spec in DEFENCES.items()
    if spec.applies_to_embeddings
)


def protect(
    embeddings: Annotated[Path, typer.Option(help=EMBEDDINGS_HELP)],
    defence: Annotated[str, typer.Option(help="noise, quantise or project.")],
    strength: Annotated[float, typer.Option(help=_STRENGTH_HELP)],
    out: ParquetOutputOption,
    embedding_ids: EmbeddingIdsOption = None,
    clip: ClipOption = defaults.CLIP_NORM,
    transform: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="For quantise and project: the saved transform of an earlier release.",
            show_default="the one beside --out, if it matches",
        ),
    ] = None,
    refit: Annotated[
        bool, typer.Option("--refit", help="Fit a new transform, even if one is beside --out.")
    ] = False,
    keep_ids: Annotated[
        bool, typer.Option("--keep-ids", help="Keep the rows' ids and order. Ids can name people.")
    ] = False,
) -> None:
    """Apply a defence to a file of embeddings, shuffle its rows and replace its ids."""
    result = protect_embeddings(
        embeddings,
        defence=defence,
        strength=strength,
        embedding_ids=embedding_ids,
        clip=clip,
        transform=transform,
        refit=refit,
        keep_ids=keep_ids,
        out=out,
        progress=track_progress,
        log=console.print,
    )
    console.print(f"Wrote {out}.")
    log_description(result.describe())
    if result.reused_transform_path:
        console.print(
            f"Reused the transform {result.reused_transform_path}, so this release is comparable "
            "with the earlier one. After a change of encoder, use --refit."
        )
    for side_file in result.side_files:
        path = side_file.kind.get_path(out)
        if side_file.kind is SideFileKind.TRANSFORM:
            console.print(
                f"The transform is in {path}. Keep it private, and give it to later releases as "
                "--transform."
            )
        else:
            console.print(f"The original ids are in {path}. Do not share that file.")
