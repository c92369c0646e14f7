"""Delimited text, streamed a few megabytes at a time."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from trajleak.core.errors import InputError
from trajleak.core.io.archives import ArchiveMember, check_unpacked_size
from trajleak.core.io.formats.layout import Layout, detect_layout, split_cells
from trajleak.core.io.table import Batch, BinaryFileError, EmptyTableError, Table, TableOptions
from trajleak.core.utils.typing import Ints

_BLOCK_CHARS = 1 << 21
#: A wide table gets blocks larger by a factor of one for this many columns.
_COLUMNS_PER_BLOCK = 256
_LAYOUT_CHARS = 1 << 18
_SAMPLE_LINE_COUNT = 20
_MAX_LINE_CHARS = 1 << 26
_MAX_LINES_PER_CELL = 1000
_PADDING_CHARS = " \t\n\u00a0\u202f\u200b\ufeff"

type _Rows = tuple[dict[int, pa.Array], Ints]


def load_delimited(
    member: ArchiveMember, options: TableOptions, layout: Layout | None = None
) -> Table:
    """Return the table in a text file. `layout` is for a format that fixes its own."""

    @contextmanager
    def open_text() -> Iterator[IO[str]]:
        with member.open() as stream:
            # Invalid UTF-8 is harmless in a title or in an ignored column.
            yield io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")

    return load_text(open_text, member.size_bytes, options, layout)


def load_text(
    open_text: Callable[[], AbstractContextManager[IO[str]]],
    char_count: int,
    options: TableOptions,
    layout: Layout | None = None,
) -> Table:
    """Return the table in about `char_count` characters, less empty rows and repeated headers."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_LINE_CHARS))
    with open_text() as stream:
        head = _read_block(stream, _LAYOUT_CHARS)
    if not head.strip():
        raise EmptyTableError("The file is empty. Export it again.")
    layout = layout or detect_layout(head, options)
    sample_stop = layout.skipped_line_count + _SAMPLE_LINE_COUNT
    sample_lines = head.split("\n", sample_stop)[layout.skipped_line_count : sample_stop]
    sample_rows = [split_cells(line, layout.separator) for line in sample_lines if line.strip()]

    def iter_batches(indices: Sequence[int], number_indices: Collection[int]) -> Iterator[Batch]:
        text_types = dict.fromkeys(indices, pa.large_string())
        number_types = text_types | dict.fromkeys(number_indices, pa.float64())
        block_chars = _BLOCK_CHARS * (1 + len(layout.column_names) // _COLUMNS_PER_BLOCK)
        line_number = layout.skipped_line_count + 1
        with open_text() as stream:
            chars_read = sum(len(stream.readline(_MAX_LINE_CHARS)) for _ in range(line_number - 1))
            while text := _read_block(stream, block_chars):
                chars_read += len(text)
                check_unpacked_size(chars_read, options.max_bytes)
                line_count = text.count("\n")
                arrays, line_offsets = (
                    _split_regular_rows(text, line_count, layout, number_types)
                    or _split_regular_rows(text, line_count, layout, text_types)
                    or _split_irregular_rows(text, line_number, layout, indices)
                )
                arrays, line_offsets = _clean_rows(arrays, line_offsets, layout)
                yield Batch(arrays, line_number + line_offsets, min(chars_read / char_count, 1))
                line_number += line_count

    return Table(
        layout.column_names,
        iter_batches,
        "Line",
        has_header=layout.has_header,
        sample_rows=sample_rows,
    )


def _read_block(stream: IO[str], char_count: int) -> str:
    """Read at least `char_count` characters, up to a line end that is outside quotes."""
    parts = [stream.read(char_count)]
    if "\0" in parts[0]:
        raise BinaryFileError(
            "This is not UTF-8 text: it may be binary, damaged or saved as UTF-16. "
            "Save it as CSV UTF-8, or give the file the suffix of its format."
        )
    quote_count = parts[0].count('"') if '"' in parts[0] else 0
    for _ in range(_MAX_LINES_PER_CELL):
        parts.append(stream.readline(_MAX_LINE_CHARS))
        if len(parts[-1]) == _MAX_LINE_CHARS:
            raise InputError(
                f"A line is over {_MAX_LINE_CHARS // 10**6} MB long. Give one row on each line."
            )
        quote_count += parts[-1].count('"')
        if quote_count % 2 == 0:
            break
    return "".join(parts)


def _split_regular_rows(
    text: str, line_count: int, layout: Layout, types: dict[int, pa.DataType]
) -> _Rows | None:
    """Split with Arrow. Return None unless each line is one row of full width that fits `types`."""
    data = text.encode()
    names = [str(index) for index in range(len(layout.column_names))]
    types_by_name = {names[index]: cell_type for index, cell_type in types.items()}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=len(data) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=types_by_name,
                include_columns=list(types_by_name),
                null_values=[""],
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    last_line = text[text.rfind("\n") + 1 :]
    if len(table) != line_count + bool(last_line) or last_line.count('"') % 2:
        return None
    arrays = [column.combine_chunks() for column in table.columns]
    return dict(zip(types, arrays, strict=True)), np.arange(len(table))


def _split_irregular_rows(
    text: str, first_line_number: int, layout: Layout, indices: Sequence[int]
) -> _Rows:
    """Split row by row, allowing comments, multiline cells and omitted or extra empty cells."""
    # A strict reader detects an unclosed quote, but allows no space after a closing one.
    text = re.sub(rf'" +(?=[{layout.separator.strip(" ")}\n])', '"', text)
    reader = csv.reader(
        io.StringIO(text), delimiter=layout.separator, skipinitialspace=True, strict=True
    )
    width = len(layout.column_names)
    line_number = first_line_number
    cells: list[str] = []
    rows = {}
    try:
        for cells in reader:
            is_comment = len(cells) != width and re.match(
                "#" if len(cells) == 1 else "#( |$)", "".join(cells[:1])
            )
            if not is_comment and "".join(cells[width:]).strip():
                raise InputError(
                    f"Line {line_number} has {len(cells)} cells, but the header has {width}. Put "
                    f"quotes around any value that contains {layout.separator!r}."
                )
            if not is_comment:
                rows[line_number - first_line_number] = cells + [""] * (width - len(cells))
            line_number = first_line_number + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {line_number} has a quote that is not closed properly, so the file may be cut "
            "short. Correct the line, or export the file again."
        ) from error
    if not text.endswith("\n") and 1 < len(cells) <= max(indices):
        raise InputError(
            f"Line {line_number - 1} stops after {len(cells)} of {width} cells, so the file may "
            "be cut short. Remove the line, or export the file again."
        )
    arrays = {
        index: pa.array([row[index] for row in rows.values()], pa.large_string())
        for index in indices
    }
    return arrays, np.fromiter(rows, np.int64)


def _clean_rows(arrays: dict[int, pa.Array], line_offsets: Ints, layout: Layout) -> _Rows:
    """Strip text cells, and drop the rows that are empty or that repeat the header."""
    is_empty = np.ones(len(line_offsets), dtype=bool)
    is_header = np.full(len(line_offsets), layout.has_header)
    for index, cells in arrays.items():
        if cells.type == pa.float64():
            is_empty &= np.asarray(cells.is_null()) if cells.null_count else False
            is_header[:] = False
            continue
        arrays[index] = pc.utf8_trim(cells, _PADDING_CHARS)
        # A space before an opening quote hides the quote from Arrow.
        if pc.any(pc.starts_with(cells, ' "')).as_py():
            arrays[index] = pc.replace_substring_regex(arrays[index], r'(?s)^"(.*)"$', r"\1")
        if is_empty.any():
            is_empty &= np.asarray(pc.equal(arrays[index], ""))
        if is_header.any():
            is_header &= np.asarray(pc.equal(arrays[index], layout.column_names[index]))
    keep = ~(is_empty | is_header)
    if keep.all():
        return arrays, line_offsets
    return {index: cells.filter(keep) for index, cells in arrays.items()}, line_offsets[keep]
