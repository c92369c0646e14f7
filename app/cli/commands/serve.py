"""The `serve` command: open the dashboard."""

from typing import Annotated

import typer

from trajleak.app.cli.options import StudyPathOption
lazy from trajleak.app.api.studies import load_study
lazy from trajleak.app.dashboard.application import run_server


def serve(
    study: StudyPathOption = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Whoever can reach it sees the trips.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="the first free from 8501")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Open no browser.")] = False,
    allow_uploads: Annotated[
        bool,
        typer.Option("--allow-uploads", help="Let remote visitors upload and build."),
    ] = False,
    allow_real_trips: Annotated[
        bool,
        typer.Option("--allow-real-trips", help="Show real trips to remote visitors."),
    ] = False,
) -> None:
    """Open the dashboard."""
    run_server(
        load_study(study),
        host,
        port,
        open_browser=not no_browser,
        allow_uploads=allow_uploads,
        allow_real_trips=allow_real_trips,
    )
