"""The entry point. Commands import the library lazily, so that `--help` is instant."""

import sys

import typer

from trajleak.app.cli.commands import (
    attack,
    audit,
    build,
    defend,
    embed,
    evaluate,
    expose,
    inspect,
    match,
    protect,
    reproduce,
    route,
    serve,
)
from trajleak.app.cli.escaping import escape_standard_streams
from trajleak.app.cli.terminal import console
from trajleak.app.control_characters import join_lines
from trajleak.core.errors import TrajleakError

_HELP_FLAGS = ["-h", "--help"]

app = typer.Typer(
    help="See how much of a trip an attacker recovers from its embedding or a few of its points. "
    "With no command, opens the dashboard.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": _HELP_FLAGS},
)
for command in (
    serve.serve,
    build.build,
    evaluate.evaluate,
    reproduce.reproduce,
    inspect.inspect,
    match.match,
    embed.embed,
    attack.attack,
    expose.expose,
    audit.audit,
    defend.defend,
    protect.protect,
    route.route,
):
    app.command()(command)


def run(arguments: list[str] | None = None) -> None:
    """Run a command. For invalid input, print one paragraph and exit with status 1."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in _HELP_FLAGS):
        arguments = ["serve", *arguments]
    try:
        with escape_standard_streams():
            app(arguments, prog_name="trajleak")
    except (TrajleakError, OSError) as error:
        console.print(join_lines(f"Error: {error}"))
        sys.exit(1)


if __name__ == "__main__":
    run()
