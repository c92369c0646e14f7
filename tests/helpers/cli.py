"""Running the command line from tests."""

import sys

import pytest

from trajleak.app.cli.main import run

#: The start of a command that runs trajleak in a subprocess.
CLI_COMMAND = [sys.executable, "-c", "from trajleak.app.cli.main import run; run()"]


def run_cli(*arguments, expected_status=0):
    """Run a command in this process, and check its exit status."""
    with pytest.raises(SystemExit) as exit_info:
        run([str(argument) for argument in arguments])
    assert exit_info.value.code == expected_status
