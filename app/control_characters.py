"""Escaping control characters, so that users' text cannot drive a terminal."""

import re

#: C0 controls except tab and newline, DEL, C1 controls, line separators, bidirectional overrides,
#: and surrogates, which stand for the undecodable bytes of a file name.
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def escape_controls(text: str) -> str:
    """Replace each control character but tab and newline by its Python escape sequence."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def join_lines(text: str) -> str:
    """Replace newlines by spaces, so that a name in a message cannot start a line of its own."""
    return text.replace("\n", " ")
