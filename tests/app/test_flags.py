"""Translating the library's messages for the command line and the dashboard."""

import ast
import re
from pathlib import Path

import pytest
import typer

from trajleak.app.cli.main import app
from trajleak.app.flags import FLAG_KEYWORDS, format_flag, translate_to_flags, translate_to_labels

ROOT = Path(__file__).parents[2]
COMMANDS = typer.main.get_command(app).commands
FLAGS = {
    flag
    for command in COMMANDS.values()
    for parameter in command.params
    for flag in parameter.opts
    if flag.startswith("--")
}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Name it with `id_column`.", "Name it with --id-column."),
        ('Give `crs="EPSG:4326"`.', "Give --crs EPSG:4326."),
        ("Add `swap_lon_lat=True`.", "Add --swap-lon-lat."),
        ('`time_format="%d %H"`', '--time-format "%d %H"'),
        ("Run `audit_embeddings`.", "Run `trajleak audit`."),
        (
            '`build_study(methods=["ara1", "eia"], seed=2)`',
            "`trajleak build --methods ara1,eia --seed 2`",
        ),
        ("`radio_range` and `row_count`, or roads", "--range and `row_count`, or roads"),
    ],
)
def test_api_names_become_flags(message, expected):
    assert translate_to_flags(message) == expected


def test_keywords_become_labels_or_else_flags():
    message = 'Set `crs="EPSG:4326"`, or `crs` and `place`.'
    translated = translate_to_labels(message, {"crs": "System"})
    assert translated == "Set “System” = EPSG:4326, or “System” and --place."


def test_every_flag_has_a_keyword():
    flags_without_keyword = {"--json", "--no-browser", "--range"}
    assert set(map(format_flag, FLAG_KEYWORDS)) == FLAGS - flags_without_keyword


def test_the_library_names_no_flag_or_command():
    pattern = re.compile("|".join([*FLAGS, *(rf"`trajleak {name}\b" for name in COMMANDS)]))
    offenders = set()
    for package in ("core", "models", "app/api"):
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Constant) and pattern.search(str(node.value)):
                    offenders.add(f"{path.relative_to(ROOT).as_posix()}:{node.lineno}")
    # report.json publishes the flags of its recommended defence.
    assert sorted(name for name in offenders if "audit/figures.py" not in name) == []
