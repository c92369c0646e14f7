"""Users' text reaches the terminal without raw control characters."""

import io
import sys
import zipfile

import pytest

from helpers.cli import run_cli
from trajleak.app.cli import terminal
from trajleak.app.cli.escaping import escape_standard_streams

CONTROLS = "\x1b]0;title\x07\x9b2J\r\u202e"
ESCAPED_CONTROLS = r"\x1b]0;title\x07\x9b2J\r\u202e"
TRIP_CSV = "trip_id,lon,lat\na,10,50\na,10.01,50\n"


@pytest.mark.parametrize(
    ("member_suffix", "member_text", "status"),
    [(".txt", "a note", 0), (".csv", "trip_id,lon,lat\nb,10,north\n", 1)],
    ids=["stdout", "stderr"],
)
def test_an_archive_members_name_is_escaped(tmp_path, capsys, member_suffix, member_text, status):
    with zipfile.ZipFile(tmp_path / "trips.zip", "w") as archive:
        archive.writestr("a.csv", TRIP_CSV)
        archive.writestr(f"b{CONTROLS}\nforged{member_suffix}", member_text)
    run_cli("inspect", tmp_path / "trips.zip", expected_status=status)
    assert f"b{ESCAPED_CONTROLS} forged" in "".join(capsys.readouterr())


def test_a_usage_error_is_escaped(capsys):
    run_cli("inspect", "trips.csv", CONTROLS, expected_status=2)
    assert capsys.readouterr().err.replace("\n", "").isprintable()


def test_an_uncaught_traceback_is_escaped(capsys, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.__excepthook__)
    with pytest.raises(KeyError), escape_standard_streams():
        raise KeyError
    sys.excepthook(RuntimeError, RuntimeError(CONTROLS), None)
    assert ESCAPED_CONTROLS in capsys.readouterr().err


def test_a_progress_bar_keeps_its_own_controls_only(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    console = type(terminal.console)(stderr=True, force_terminal=True, markup=False, width=200)
    monkeypatch.setattr(terminal, "console", console)
    with escape_standard_streams():
        for _ in terminal.track_progress([0], f"description{CONTROLS}"):
            print(f"warning{CONTROLS}", file=sys.stderr)
    assert "\x1b[?25l" in screen.getvalue(), "the bar hides the cursor"
    assert f"description{ESCAPED_CONTROLS}" in screen.getvalue()
    assert f"warning{ESCAPED_CONTROLS}" in screen.getvalue()
