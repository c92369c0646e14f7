"""Finding the separator and the header of delimited text."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import mode

from trajleak.core.errors import InputError
from trajleak.core.io.table import TableOptions

MAX_HEADER_LINES = 100
#: In order of precedence: each is likelier than the previous to occur inside a cell.
_SEPARATORS = ";\t|, "
#: A decimal number, a list or a WKT geometry. No column has such a name.
_MEASUREMENT_PATTERN = re.compile(
    r"(?i)[-+]?\d*[.,]\d+(e[-+]?\d+)?$|[\w.]*[\[({]+\s*[-+]?\d*[.,]?\d+(e[-+]?\d+)?[,\s]+[-+.\d]"
    r"|(srid=\d+;)?(multi)?(point|linestring)[ zm]*(\(+\s*[-+.\d]|empty)"
)
_INTEGER_PATTERN = re.compile(r"[-+]?\d+([eE][-+]?\d+)?")
#: A cell such as #DIV/0! or #N/A, which starts like a comment.
_SPREADSHEET_ERROR_PATTERN = re.compile(
    r"(?i)#(n/a\b|name\?|(div/0|value|ref|num|null|spill|calc)!)"
)
_COMMENT_PATTERN = re.compile(r"^\s*#+ *")
#: The line that psql prints under a header.
_RULE_PATTERN = re.compile(r"-{3,}(\+-{3,})+\s*")
#: Words that show a comment to be a sentence, and not column names.
_PROSE_PATTERN = re.compile(r" (of|the|by|with|for|and|in) ")
_LETTER_PATTERN = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class Layout:
    """The separator and column names of delimited text, and the number of lines above its rows."""

    separator: str
    column_names: list[str]
    skipped_line_count: int
    has_header: bool = True


def detect_layout(text: str, options: TableOptions) -> Layout:
    """Return the layout of the table at the start of `text`."""
    lines = text.split("\n", MAX_HEADER_LINES + 1)[: MAX_HEADER_LINES + 1]
    layout = _find_known_header(lines, options.score_header)
    if layout is None:
        return _infer_layout(lines, infers_header=options.infers_header)
    for line_number, line in enumerate(lines[: layout.skipped_line_count - 1], 1):
        cells = [cell for cell in split_cells(line, layout.separator) if cell]
        has_measurement = any(map(_MEASUREMENT_PATTERN.match, cells))
        if len(cells) == len(layout.column_names) and has_measurement and not _is_comment(line):
            raise InputError(
                f"Line {line_number} is a row of data, but the header is below it, on line "
                f"{layout.skipped_line_count}. Move the header to the top, or remove that line."
            )
    next_line = "".join(lines[layout.skipped_line_count :][:1])
    if _RULE_PATTERN.fullmatch(next_line):
        return replace(layout, skipped_line_count=layout.skipped_line_count + 1)
    return layout


def split_cells(line: str, separator: str) -> list[str]:
    """Split one line into cells without surrounding whitespace."""
    cells = next(csv.reader([line.rstrip(" ")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_data_row(cells: list[str]) -> bool:
    if any(map(_MEASUREMENT_PATTERN.match, cells)):
        return True
    integers = list(filter(_INTEGER_PATTERN.fullmatch, cells))
    errors = list(filter(_SPREADSHEET_ERROR_PATTERN.fullmatch, cells))
    return len(integers) + len(errors) >= max(len(cells) / 2, 1)


def _is_row_of_layout(line: str, layout: Layout) -> bool:
    """Return whether `line` is data under `layout`, and not a title such as ``Created: 2024``."""
    cells = split_cells(line, layout.separator)
    has_measurement = any(map(_MEASUREMENT_PATTERN.match, cells))
    return has_measurement or (len(cells) >= len(layout.column_names) and _is_data_row(cells))


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not _SPREADSHEET_ERROR_PATTERN.match(line)


def _strip_comment_marker(line: str) -> str:
    return line if _SPREADSHEET_ERROR_PATTERN.match(line) else _COMMENT_PATTERN.sub("", line)


def _find_known_header(lines: list[str], score_header: Callable[[list[str]], int]) -> Layout | None:
    """Return the first line with the highest score, looking no further than the row below it."""
    best_layout = None
    best_score = 0
    for line_number, line in enumerate(lines[:MAX_HEADER_LINES], 1):
        if best_layout and _is_row_of_layout(line, best_layout):
            break
        if not _LETTER_PATTERN.search(line):
            continue
        for separator in dict.fromkeys(mark if mark in line else "," for mark in ",;\t| "):
            names = split_cells(_strip_comment_marker(line), separator)
            score = 0 if any(map(_MEASUREMENT_PATTERN.match, names)) else score_header(names)
            # A comment may describe the columns above the header that names them.
            replaces_comment = best_layout and _is_comment(
                lines[best_layout.skipped_line_count - 1]
            )
            if score > best_score or (score == best_score and replaces_comment):
                best_layout = Layout(separator, names, line_number)
                best_score = score
    return best_layout


def _are_column_numbers(cells: list[str], next_cells: list[str]) -> bool:
    """Return whether `cells` are names such as pandas' 0, 1, 2, …, given the row below them."""
    numbers = [cell for cell in cells if _INTEGER_PATTERN.fullmatch(cell)]
    if cells == ["", "0"] or (len(numbers) > 1 and _is_sequence_from(0, numbers)):
        return True
    # Other sequences could be a row of data, unless every value below them is a decimal.
    if len(cells) < 4 or not all(map(_MEASUREMENT_PATTERN.match, next_cells[1:] or [""])):
        return False
    if _is_sequence_from(1, cells):
        return bool(_MEASUREMENT_PATTERN.match(next_cells[0]))
    if cells[0] == "0":
        return _is_sequence_from(0, cells[1:])
    return (not cells[0] or cells[0].lower().endswith("id")) and _is_sequence_from(1, cells[1:])


def _is_sequence_from(start: int, cells: list[str]) -> bool:
    return cells == list(map(str, range(start, start + len(cells))))


def _infer_layout(lines: list[str], *, infers_header: bool) -> Layout:
    """Find the first row of data. The nearest line above it with as many cells is the header."""
    # A line after an odd number of quotes continues a cell, such as an array that NumPy printed.
    quote_counts = accumulate((line.count('"') for line in lines), initial=0)
    filled_lines = [
        line
        for line, quote_count in zip(lines, quote_counts, strict=False)
        if line.strip(_SEPARATORS)
        and not _is_comment(line)
        and not (quote_count % 2 and line.startswith(" "))
    ]
    for separator in _SEPARATORS + ",":
        widths = [len(split_cells(line, separator)) for line in filled_lines[:-11:-1]]
        width = mode(widths or [1])
        if width > 1:
            break
    header = None
    for line_index, line in enumerate(lines):
        is_comment = _is_comment(line)
        cells = split_cells(_strip_comment_marker(line), separator)
        if is_comment and len(cells) != width:
            cells = re.split(r"[,;\s]+", _strip_comment_marker(line).strip())
        if not any(cells) or (is_comment and _PROSE_PATTERN.search(line)):
            continue
        next_line = "".join(lines[line_index + 1 : line_index + 2])
        is_counting = _are_column_numbers(cells, split_cells(next_line, separator))
        has_measurement = any(map(_MEASUREMENT_PATTERN.match, cells))
        is_data = _is_data_row(cells) or not infers_header
        if is_comment or not is_data or (is_counting and not has_measurement):
            if len(cells) == width and not (is_comment and has_measurement):
                header = Layout(separator, cells, line_index + 1)
        elif len(cells) >= width or has_measurement:
            numbers = [str(index + 1) for index in range(width)]
            if header and infers_header:
                return header
            return Layout(separator, numbers, line_index, has_header=False)
    first_index = next(index for index, line in enumerate([*lines, "end"]) if line.strip())
    first_line = "".join(lines[first_index : first_index + 1])
    return Layout(separator, split_cells(first_line, separator), first_index + 1)
