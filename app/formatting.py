"""Number formatting shared by the commands, the dashboard and the reports."""

import math

MISSING_VALUE = "–"
"""The text that replaces NaN in a table."""


def format_distance_parts(distance_m: float) -> tuple[str, str]:
    """Return the number and the unit of `format_distance` separately."""
    if distance_m < 999.5:
        return f"{distance_m:.0f}", "m"
    return f"{distance_m / 1000:.1f}", "km"


def format_distance(distance_m: float) -> str:
    """Format a distance in whole metres or, from 1 km, in kilometres to one decimal.

    Examples
    --------
    >>> format_distance(999.4), format_distance(999.5)
    ('999 m', '1.0 km')
    """
    return " ".join(format_distance_parts(distance_m))


def format_distance_bound(distance_m: float) -> str:
    """Format an upper bound: rounded up to 10 m or, above 1 km, to 100 m, and at least 10 m."""
    step_m = 10 if distance_m <= 1000 else 100
    step_count = max(math.ceil(distance_m / step_m), 1)
    return format_distance(step_count * step_m)


def format_count(count: float) -> str:
    """Format a count as an integer with thousands separators."""
    return f"{count:,.0f}"


def format_epsilon(epsilon: float) -> str:
    """Format a privacy loss, rounded up so that the guarantee still holds."""
    if epsilon < 100:
        return f"{math.ceil(10 * epsilon) / 10:.1f}"
    return format_count(math.ceil(epsilon))


def format_percent(fraction: float, decimals: int | None = None) -> str:
    """Format a fraction as a percentage.

    Parameters
    ----------
    decimals
        The number of decimals. By default 0, or 1 below 9.5% and from 99.5%, so that only 0 is
        formatted as 0% and only 1 as 100%.

    Examples
    --------
    >>> format_percent(0.004), format_percent(0.004, 0), format_percent(0.0004)
    ('0.4%', '0%', '<0.1%')
    """
    if decimals is not None:
        return f"{fraction:.{decimals}%}"
    if 0 < fraction < 0.0005:
        return "<0.1%"
    if 0.9995 <= fraction < 1:
        return ">99.9%"
    needs_decimal = 0 < fraction < 0.095 or 0.995 <= fraction < 1
    return format_percent(fraction, 1 if needs_decimal else 0)


def format_whole_percent(fraction: float) -> str:
    """Format a fraction as the nearest whole percentage."""
    return format_percent(fraction, 0)


def format_percent_range(low: float, high: float) -> str:
    """Format two fractions as a range of whole percentages, such as ``20–40%``."""
    return f"{100 * low:.0f}–{format_whole_percent(high)}"


def format_capped_rate(rate: float, cap: float) -> str:
    """Format `rate` as a whole percentage that exceeds `cap`'s whenever `rate` exceeds `cap`."""
    if rate > cap:
        return format_whole_percent(max(rate, cap + 0.01))
    return format_whole_percent(rate)
