"""Escaping control characters at the terminal boundary, so that users' text cannot drive it."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from types import TracebackType
from typing import TextIO, cast

from trajleak.app.control_characters import escape_controls


class _EscapingStream:
    """A text stream that escapes controls, and characters that its encoding lacks."""

    def __init__(self, stream: TextIO) -> None:
        #: rich writes to the stream of this name, so that progress bars can move the cursor.
        self.rich_proxied_file: TextIO = getattr(stream, "rich_proxied_file", stream)

    def write(self, text: str) -> int:
        encoding = self.rich_proxied_file.encoding or "utf-8"
        encoded = escape_controls(text).encode(encoding, "backslashreplace")
        self.rich_proxied_file.write(encoded.decode(encoding))
        return len(text)

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def isatty(self) -> bool:
        """Return False, so that libraries emit no colour codes, which would be escaped."""
        return False

    def __getattr__(self, name: str) -> object:
        return getattr(self.rich_proxied_file, name)


@contextmanager
def escape_standard_streams() -> Iterator[None]:
    """Escape all text written to stdout and stderr, and the traceback of an uncaught exception."""
    sys.excepthook = _print_escaped_traceback
    with (
        redirect_stdout(cast(TextIO, _EscapingStream(sys.stdout))),
        redirect_stderr(cast(TextIO, _EscapingStream(sys.stderr))),
    ):
        yield


def _print_escaped_traceback(
    _type: type[BaseException], error: BaseException, _traceback: TracebackType | None
) -> None:
    sys.stderr.write(escape_controls("".join(traceback.format_exception(error))))
