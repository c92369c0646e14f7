"""Converting a column of times, however they are spelled, to epoch seconds."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trajleak.core.errors import InputError
from trajleak.core.io.columns import Column
from trajleak.core.trips.readers.dates import (
    COMPACT_PATTERN,
    NOT_A_TIME_MESSAGE,
    TIME_FORMAT_HINT,
    convert_to_epoch_s,
    parse_datetime_text,
)
from trajleak.core.utils.buffers import GrowableArray
from trajleak.core.utils.typing import Floats

#: A smaller number of seconds (before 1973) is a duration, not a date.
MIN_EPOCH_S = 1e8
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_PER_DAY = 86_400.0
#: Spreadsheets count days from 1899-12-30. This is 1970-01-01.
_SERIAL_EPOCH_DAY = 25_569
#: The years 1982 to 2064.
_SERIAL_DAY_RANGE = (30_000, 60_000)
#: Numbers such as 20240131083000 are a date and a time.
_COMPACT_RANGE = (1.9e13, 2.1e13)
_NUMERIC_PATTERN = r"^['+-]?\d[\d.,'’ \x{a0}\x{202f}]*([eE][-+]?\d+)?$"
_DOTTED_DATE_PATTERN = r"^(\d{1,2}\. ?\d{1,2}\. ?(\d\d|\d{4})|\d{4}\.\d\d?\.\d\d?)( |$)"
_UNIT_S_BY_NAME_PATTERN = {
    r"(?i)[\W_]min(ute)?s?\W*$|^minutes$": 60,
    r"(?i)[\W_](h|hrs?|hours)\W*$|^hours$": 3600,
}
_ROUNDED_PATTERN = r"^\d([.,]\d{1,5})?E\+\d\d$"


class TimestampParser:
    """Parses a column of times batch by batch.

    Cells whose meaning depends on the whole column, such as ``01/02/2024``, are deferred.
    """

    def __init__(self, time_format: str | None) -> None:
        self._time_format = time_format
        self._times_s = GrowableArray(np.float64)
        self._deferred_columns: list[Column] = []
        self._deferred_indices = GrowableArray(np.int64)

    def add_rows(self, column: Column | None, row_count: int) -> None:
        """Append `row_count` rows, which have no times if `column` is None."""
        times_s = np.full(row_count, np.nan)
        if column is not None:
            is_present = ~column.mark_missing()
            column = column.take(is_present)
        if column:
            parsed_s = _parse_unambiguous_timestamps(column, self._time_format)
            if parsed_s is None:
                self._deferred_columns.append(column.as_text())
                indices = len(self._times_s) + np.flatnonzero(is_present)
                self._deferred_indices.append_values(indices)
            else:
                times_s[is_present] = parsed_s
        self._times_s.append_values(times_s)

    def resolve_times_s(self) -> Floats:
        """Return every row's epoch seconds, with NaN where it has no time."""
        times_s = self._times_s.pop_array()
        if self._deferred_columns:
            deferred = Column.concatenate(self._deferred_columns)
            times_s[self._deferred_indices.pop_array()] = _parse_timestamp_text(deferred)
        return times_s


def parse_timestamps(column: Column, time_format: str | None = None) -> Floats:
    """Return the epoch seconds of a whole column, with NaN where a cell is missing."""
    parser = TimestampParser(time_format)
    parser.add_rows(column, len(column))
    return parser.resolve_times_s()


def combine_date_and_time(time: Column | None, date: Column | None) -> Column | None:
    """Return the column of times. `date` counts if it is alone, or where `time` has no date."""
    if time is None or date is None:
        return date if time is None else time
    if not (time.is_text or pa.types.is_time(time.cells.type)):
        return time
    time = time.as_text()
    is_time_of_day = time.mark_matches(r"^\d\d?:\d\d")
    if not is_time_of_day.any():
        return time
    # Spreadsheets and data frames store a date as its midnight.
    days = date.as_text().replace_regex(r"[ T]00:00(:00(\.0+)?)?Z?$", "")
    both = pc.binary_join_element_wise(days.cells, time.cells, pa.scalar(" ", pa.large_string()))
    return time.with_values(pc.if_else(is_time_of_day, both, time.cells))


def is_compact_time_of_day(column: Column) -> bool:
    """Return whether every cell is a number such as 83015 for 08:30:15, and some are past 01:00."""
    values = column.take(~column.mark_missing()).try_cast_numbers()
    if values is None or pa.types.is_temporal(column.cells.type):
        return False
    is_valid = (values >= 0) & (values < 240_000) & (values % 10_000 < 6000) & (values % 100 < 60)
    return bool((is_valid & (values % 1 == 0)).all() and (values >= 10_000).any())


def expand_compact_time_of_day(column: Column) -> Column:
    """Rewrite cells such as ``83015`` as ``08:30:15``."""
    text = column.as_text().replace_regex(r"^(\d{1,6})(\.0*)?$", r"00000\1")
    return text.replace_regex(r"^0{0,5}(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")


def _parse_unambiguous_timestamps(column: Column, time_format: str | None) -> Floats | None:
    """Parse cells that are all present, or return None if other rows could change the result."""
    if pa.types.is_timestamp(column.cells.type) or pa.types.is_duration(column.cells.type):
        return _convert_ticks(column.cells)
    if time_format in TICKS_PER_SECOND:
        complaint = f"which is not a number of {time_format}, as `time_format` says."
        return column.parse_numbers(complaint) / TICKS_PER_SECOND[time_format]
    if time_format is not None:
        return _parse_with_format(column.as_text(), time_format)
    values = column.try_cast_numbers()
    if values is not None:
        may_be_compact = ((_COMPACT_RANGE[0] < values) & (values < _COMPACT_RANGE[1])).any()
        is_ambiguous = may_be_compact or _may_be_serial_days(values)
        return None if is_ambiguous else _scale_numbers(column, values)
    cells = column.as_text().cells
    for iso_type in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        try:
            # A failing cast is slow, so try a few cells first.
            pc.cast(cells[:10], iso_type)
            return _convert_ticks(pc.cast(cells, iso_type))
        except pa.ArrowInvalid:
            continue
    return None


def _may_be_serial_days(values: Floats) -> bool:
    return bool(_SERIAL_DAY_RANGE[0] < values.min() and values.max() < _SERIAL_DAY_RANGE[1])


def _convert_ticks(cells: pa.Array) -> Floats:
    ticks = np.asarray(cells.cast(pa.int64()))
    # float64 holds epoch microseconds exactly, but not nanoseconds.
    if cells.type.unit == "ns":
        return ticks // 1000 / 1e6
    return ticks / TICKS_PER_SECOND[cells.type.unit]


def _parse_with_format(column: Column, time_format: str) -> Floats:
    distinct, codes = column.factorize()
    try:
        if "%" not in time_format:
            raise ValueError("it has no % in it")
        times_s = convert_to_epoch_s(pd.Series(distinct.cells.to_pandas()), time_format)
    except (ValueError, re.error) as error:
        raise InputError(
            f"`time_format` {time_format!r} is not a format ({error}). Give one such as "
            '"%d/%m/%Y %H:%M:%S", or a unit: s, ms, us or ns.'
        ) from error
    distinct.raise_on_invalid(
        np.isnan(times_s), f"which does not fit `time_format` {time_format!r}."
    )
    return times_s[codes]


def _parse_timestamp_text(column: Column) -> Floats:
    """Parse a whole column of text that may mix numbers with dates."""
    is_number = column.mark_matches(_NUMERIC_PATTERN)
    is_number &= ~column.mark_matches(f"{COMPACT_PATTERN}|{_DOTTED_DATE_PATTERN}")
    times_s = np.empty(len(column))
    if is_number.any():
        numbers = column.take(is_number)
        values = _strip_thousands_separators(numbers).parse_numbers(NOT_A_TIME_MESSAGE)
        times_s[is_number] = _scale_numbers(numbers, values)
    if not is_number.all():
        distinct, codes = column.take(~is_number).factorize()
        times_s[~is_number] = parse_datetime_text(distinct)[codes]
        column.raise_on_invalid(
            is_number & (times_s < MIN_EPOCH_S),
            f"though other lines have dates. {TIME_FORMAT_HINT}",
        )
    return times_s


def _scale_numbers(column: Column, values: Floats) -> Floats:
    """Convert `values` to seconds from the unit that their size or the column's name shows."""
    head = column.take(np.arange(min(len(column), 100)))
    if head.is_text and head.mark_matches(_ROUNDED_PATTERN).all():
        head.raise_on_invalid(
            np.ones(len(head), dtype=bool),
            "which a spreadsheet has rounded. Export the times with all their digits.",
        )
    sizes = np.abs(values)
    column.raise_on_invalid(~(sizes < 1e19), NOT_A_TIME_MESSAGE)
    if _may_be_serial_days(values):
        gaps = np.diff(np.unique(values))
        # As seconds these would be over 100 points a second, finer than whole milliseconds.
        if len(gaps) and np.median(gaps) < 0.01 and (values.round(3) != values).any():
            return ((values - _SERIAL_EPOCH_DAY) * _SECONDS_PER_DAY).round(2)
    for pattern, unit_s in _UNIT_S_BY_NAME_PATTERN.items():
        if re.search(pattern, column.name) and (sizes < MIN_EPOCH_S).all():
            return values * unit_s
    is_named_ms = re.search(r"(?i)(ms|millis|milliseconds)\W*$", column.name) is not None
    is_unit = [sizes > 1e17, sizes > 1e14, (sizes > 1e11) | is_named_ms]
    return values / np.select(is_unit, [1e9, 1e6, 1e3], 1)


def _strip_thousands_separators(column: Column) -> Column:
    column = column.replace_regex(r"['’ \x{a0}\x{202f}]", "")
    with_commas = column.take(column.mark_matches(","))
    is_ambiguous = with_commas.mark_matches(r"^[1-9]\d{0,2},\d{3}$")
    with_commas.raise_on_invalid(
        is_ambiguous & is_ambiguous.all(),
        "where the comma could mark decimals or thousands. Use a decimal point and no commas.",
    )
    for separator, decimal_mark in ((",", r"\."), (r"\.", ",")):
        pattern = rf"^\d{{1,3}}({separator}\d{{3}}){{2,}}({decimal_mark}\d+)?$"
        if column.mark_matches(pattern).any():
            return column.replace_regex(separator, "")
    return column
