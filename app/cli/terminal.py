"""Progress bars and messages."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from rich import progress
from rich.console import Console
from rich.text import Text

from trajleak.app.control_characters import escape_controls
from trajleak.app.flags import translate_to_flags
lazy from trajleak.app.api.results import Description

_LOG_INTERVAL_S = 3.0


class _EscapingConsole(Console):
    """Translates API names to flags, and escapes controls: rich bypasses the escaping streams."""

    def render_str(self, text: str, **options: Any) -> Text:  # noqa: ANN401
        return super().render_str(escape_controls(translate_to_flags(text)), **options)


#: Messages hold users' text, so markup is disabled.
console = _EscapingConsole(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_description(description: Description) -> None:
    """Print a result's headline, table and notes to stdout."""
    print(description.headline)
    if description.table is not None:
        print(description.table.to_string(index=False))
    for note in description.notes:
        print(translate_to_flags(note))


def log_description(description: Description) -> None:
    """Print a result's headline and notes to stderr."""
    console.print(f"{description.headline}.")
    for note in description.notes:
        console.print(note)


def log_study_location(directory: Path) -> None:
    """Print the command that serves the study in `directory`."""
    console.print(f'The study is in {directory}. To see it: trajleak serve --study "{directory}"')


def _create_progress(*columns: progress.ProgressColumn) -> progress.Progress:
    # rich's redirection would replace the escaping streams with ones that interpret ANSI codes.
    return progress.Progress(
        *columns,
        console=console,
        refresh_per_second=2,
        redirect_stdout=False,
        redirect_stderr=False,
    )


def track_progress[T](steps: Sequence[T], description: str, /) -> Iterator[T]:
    """Yield `steps` under a progress bar or, if stderr is no terminal, with periodic log lines."""
    if not console.is_terminal:
        last_logged_s = -math.inf
        for index, step in enumerate(steps):
            if time.monotonic() > last_logged_s + _LOG_INTERVAL_S:
                last_logged_s = time.monotonic()
                console.print(f"{description}: {index / len(steps):.0%}")
            yield step
        return
    columns = (
        progress.TextColumn("{task.description:<36}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with _create_progress(*columns) as bar:
        yield from bar.track(steps, description=escape_controls(description))


class _DownloadBar:
    """A progress bar with the methods that pooch calls, which appears with the first bytes."""

    total = 0

    def __init__(self, bar: progress.Progress, description: str) -> None:
        self._bar = bar
        self._task = bar.add_task(description)

    def update(self, byte_count: int) -> None:
        self._bar.start()
        self._bar.update(self._task, total=self.total or None, advance=byte_count)

    def reset(self) -> None:
        self._bar.update(self._task, completed=0)

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def create_download_bar(description: str) -> closing[_DownloadBar]:
    """Return a context that gives pooch a progress bar."""
    columns = (progress.TextColumn(description), progress.BarColumn(), progress.DownloadColumn())
    return closing(_DownloadBar(_create_progress(*columns), description))
