"""Writing CSV files in which a spreadsheet evaluates no cell as a formula."""

import csv
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

lazy import pandas as pd

from trajleak.core.io.atomic import atomic_write_path
from trajleak.core.io.output_kinds import classify_table
from trajleak.core.io.outputs import stage_output

# Text that starts with an apostrophe is escaped too, so that removing one inverts the escape.
_NEEDS_ESCAPE_PATTERN = re.compile(r"['\t\r\n]|\s*[=+\-@＝＋－＠]")


def write_csv(
    path: Path, columns: Mapping[str, Iterable[object]], *, private: bool = False
) -> None:
    """Write a table in which all text stays text in a spreadsheet.

    Text that would be read as a formula gets a leading ``'``. All text is quoted, so that a
    spreadsheet that splits at semicolons finds no formula inside it, and a byte order mark tells
    Excel that the file is UTF-8. A `private` file is owner-only on POSIX systems.
    """
    rows = chain([columns], zip(*columns.values(), strict=True))
    with (
        atomic_write_path(path, private=private) as staged_path,
        staged_path.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(_escape_formula, row) for row in rows)


def write_results_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table that holds no user-supplied text, with six significant digits.

    Raises
    ------
    InputError
        If `path` is not writable, or holds anything but a table of the same kind.
    """
    with stage_output(path, classify_table(table.columns)) as staged_path:
        table.to_csv(staged_path, index=False, float_format="%.6g", lineterminator="\n")


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _NEEDS_ESCAPE_PATTERN.match(cell) else cell
