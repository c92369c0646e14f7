"""Excel workbooks, read by converting a sheet to delimited text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

import openpyxl

from trajleak.core.io.archives import ArchiveMember, check_unpacked_size
from trajleak.core.io.formats.arrow import translate_errors
from trajleak.core.io.formats.delimited import load_text
from trajleak.core.io.formats.layout import MAX_HEADER_LINES, detect_layout
from trajleak.core.io.table import Table, TableOptions, select_layer

#: Unpacked. A full sheet of a million rows and ten columns is about 400 MB.
MAX_BYTES = 10**9
_ERROR_TYPES = (zipfile.BadZipFile, ParseError, LookupError, RuntimeError, TypeError, ValueError)


def load_workbook(member: ArchiveMember, options: TableOptions) -> Table:
    """Return the one sheet whose header is recognized. A formula gives its saved value."""
    stream = member.read_into_buffer(MAX_BYTES)
    message = "It is not an Excel workbook, or is damaged or has a password. Save it as .xlsx."
    # The warnings are about styles and other features that openpyxl drops.
    with translate_errors(message, *_ERROR_TYPES), warnings.catch_warnings(action="ignore"):
        entries = zipfile.ZipFile(stream).infolist()
        check_unpacked_size(sum(entry.file_size for entry in entries), MAX_BYTES)
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        names = [sheet.title for sheet in book.worksheets]
        candidates = []
        for sheet in book.worksheets:
            # Some programs record a smaller extent than the sheet has.
            sheet.reset_dimensions()
            head = _format_rows(islice(sheet.rows, MAX_HEADER_LINES))
            if options.score_header(detect_layout(head, options).column_names):
                candidates.append(sheet.title)
        text = _format_rows(book[select_layer(candidates or names[:1], names, options.layer)].rows)
    return replace(load_text(lambda: io.StringIO(text), len(text), options), row_label="Row")


def _format_rows(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_format_cell(cell.value, cell.number_format or "") for cell in row] for row in rows
    )
    return text.getvalue()


def _format_cell(value: object, number_format: str) -> str:
    if isinstance(value, int) and re.fullmatch("00+", number_format):
        return str(value).zfill(len(number_format))
    return "" if value is None else str(value).replace("\n", " ")
