"""The `inspect` command: show how a file of trips, embeddings or streets is read."""

import json
from pathlib import Path
from typing import Annotated, Unpack

import typer

from trajleak.app.api import defaults
from trajleak.app.api.read_options import ReadKeywords
from trajleak.app.cli.options import EmbeddingIdsOption, add_read_flags
from trajleak.app.control_characters import join_lines
from trajleak.app.flags import translate_to_flags
lazy from trajleak.app.api.inspect import (
    EmbeddingInspection,
    RoadInspection,
    TripInspection,
    inspect_input,
)


@add_read_flags
def inspect(
    file: Annotated[
        Path, typer.Argument(help="Trips, embeddings or streets: a file, directory or archive.")
    ],
    kind: Annotated[
        defaults.KindName | None,
        typer.Option(help="What to read the file as.", show_default="detected from the file"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print it for programs.")] = False,
    embedding_ids: EmbeddingIdsOption = None,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Show what a file holds, the columns used, and each repair that a build would make."""
    result = inspect_input(file, kind=kind, embedding_ids=embedding_ids, **read_keywords)
    if as_json:
        columns = [{"role": role, "name": name} for role, name in result.columns.used]
        usage = {"columns_used": columns, "columns_ignored": result.columns.ignored}
        print(json.dumps({"kind": result.kind, **_get_json_fields(result), **usage}))
        return
    description = result.describe()
    first_note, *other_notes = description.notes
    lines = [f"{description.headline}.", first_note]
    if isinstance(result, TripInspection):
        west, south, east, north = result.bounds
        lines.insert(1, f"Longitude {west:.5f} to {east:.5f}, latitude {south:.5f} to {north:.5f}.")
        lines += [f"- {repair}" for repair in result.repairs]
    for line in (*lines, *other_notes):
        print(join_lines(translate_to_flags(line)))


def _get_json_fields(
    result: TripInspection | EmbeddingInspection | RoadInspection,
) -> dict[str, object]:
    """Return the fields of the JSON output that depend on the kind of file."""
    if isinstance(result, EmbeddingInspection):
        summary = result.summary
        return {"rows": summary.row_count, "dimensions": summary.dim, "has_ids": summary.has_ids}
    if isinstance(result, RoadInspection):
        return {"nodes": result.summary.node_count, "segments": result.summary.segment_count}
    return {
        "trips": result.trip_count,
        "points": result.point_count,
        "bounds": result.bounds,
        "repairs": list(map(translate_to_flags, result.repairs)),
    }
