"""Parsing dates and times that are written as text, but not in ISO 8601.

pandas infers a format from the first cell, and swaps day and month where it does not fit. So each
distinct date is parsed under explicit formats, in both orders, and the column must settle which.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trajleak.core.io.columns import Column
from trajleak.core.utils.typing import Floats

TIME_FORMAT_HINT = (
    'Give their spelling with `time_format`, such as "%d/%m/%Y %H:%M:%S", or write times as '
    "2024-01-31 08:30:00, with an offset such as +01:00 if not in UTC."
)
NOT_A_TIME_MESSAGE = f"which is not a date and time or a number of seconds. {TIME_FORMAT_HINT}"
COMPACT_PATTERN = r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(\d\d(?:\.\d+)?)(Z|[-+][\d:]+)?$"
_TIMESTAMP_PATTERN = (
    r"(?i)^(?P<date>.*?)(?:(?:[\s,_]+(?:at )?|T|^)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?\s*"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?(?P<year> \d{4})?)?$"
)
_TIMESTAMP_REPLACEMENTS = (
    (r"[\s\x{a0}\x{202f}]{2,}|[\t\n\x{a0}\x{202f}]", " "),
    (COMPACT_PATTERN, r"\1-\2-\3 \4:\5:\6\7"),
)
#: Applied in order, these reduce a date in lower case to three fields with a space between.
_DATE_REPLACEMENTS = (
    (r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bof\b", ""),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", r" \1 "),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
    (r"\W+", " "),
    (r"^ | $", ""),
)
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_DAY_FIRST_FORMATS = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST_FORMATS = ("%m %d %Y", "%m %d %y")


def convert_to_epoch_s(text: pd.Series, time_format: str) -> Floats:
    """Parse `text` with a `strptime` format. A cell that does not fit becomes NaN."""
    times = pd.to_datetime(text, format=time_format, utc=True, errors="coerce")
    return (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()


def parse_datetime_text(column: Column) -> Floats:
    """Return the epoch seconds of a whole column of dates, with or without times of day."""
    cleaned = column
    for pattern, replacement in _TIMESTAMP_REPLACEMENTS:
        if cleaned.mark_matches(pattern).any():
            cleaned = cleaned.replace_regex(pattern, replacement)
    groups = pc.extract_regex(cleaned.cells, _TIMESTAMP_PATTERN)
    fields = {
        field.name: column.with_values(pc.utf8_lower(groups.field(field.name)))
        for field in groups.type
    }
    hour, minute, second, zone_hour, zone_minute = (
        column.with_values(pc.ascii_lpad(fields[name].cells, 1, "0")).parse_numbers()
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    column.raise_on_invalid(
        fields["date"].mark_equal(""),
        'which has no date. Add a date column, or give `time_format="%H:%M:%S"`.',
    )
    column.raise_on_invalid((hour > 24) | (minute > 59) | (second >= 61), NOT_A_TIME_MESSAGE)
    hour = np.select(
        [fields["half"].mark_equal("a"), fields["half"].mark_equal("p")],
        [hour % 12, hour % 12 + 12],
        hour,
    )
    zone_s = 3600 * zone_hour + 60 * zone_minute
    zone_s[fields["sign"].mark_equal("-")] *= -1
    no_separator = pa.scalar("", pa.large_string())
    dates = pc.binary_join_element_wise(fields["date"].cells, fields["year"].cells, no_separator)
    distinct_dates, codes = column.with_values(dates).factorize()
    day_first_s, month_first_s = _parse_dates(distinct_dates)
    midnights_s = _select_date_order(column, day_first_s[codes], month_first_s[codes])
    return midnights_s + 3600 * hour + 60 * minute + second - zone_s


def _parse_dates(dates: Column) -> tuple[Floats, Floats]:
    """Return each date's midnight if days come first, and if months do. NaN means invalid."""
    # No country that writes dates with dots puts the month first.
    is_dotted = dates.mark_matches(r"^\D*\d\d?\.")
    for pattern, replacement in _DATE_REPLACEMENTS:
        dates = dates.replace_regex(pattern, replacement)
    text = pd.Series(dates.cells.to_pandas())
    day_first_s, month_first_s, unambiguous_s = (
        np.fmin.reduce([convert_to_epoch_s(text, date_format) for date_format in formats])
        for formats in (_DAY_FIRST_FORMATS, _MONTH_FIRST_FORMATS, _UNAMBIGUOUS_FORMATS)
    )
    month_first_s = np.where(is_dotted, day_first_s, month_first_s)
    return np.fmin(day_first_s, unambiguous_s), np.fmin(month_first_s, unambiguous_s)


def _select_date_order(column: Column, day_first_s: Floats, month_first_s: Floats) -> Floats:
    """Return the one reading of the dates that fits the whole column."""
    column.raise_on_invalid(np.isnan(day_first_s) & np.isnan(month_first_s), NOT_A_TIME_MESSAGE)
    if np.isnan(day_first_s).any():
        column.raise_on_invalid(
            np.isnan(month_first_s),
            f"with the day first, but others put the month first. {TIME_FORMAT_HINT}",
        )
        return month_first_s
    if not np.isnan(month_first_s).any():
        column.raise_on_invalid(
            day_first_s != month_first_s,
            f"which could have the day or the month first. {TIME_FORMAT_HINT}",
        )
    return day_first_s
