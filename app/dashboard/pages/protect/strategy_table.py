"""The table that compares the release strategies on one trip."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from trajleak.app.dashboard.components.palette import LAYER_STYLES, STRATEGY_LABELS
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.core.exposure.strategies import ReleaseResult
from trajleak.core.exposure.utility import MAX_FRESH_AGE_S, compute_fresh_durations_s
from trajleak.core.utils.typing import Bools, Floats, Ints

MANUAL_SELECTION = "manual"
"""The key of the points that a visitor selects by clicking, beside the strategies' names."""

_SELECTION_LABELS: dict[str, str] = dict(
    [*STRATEGY_LABELS.items(), (MANUAL_SELECTION, "Your choice")]
)


@dataclass(frozen=True)
class _TimelineMark:
    """An interval of a timeline, in fractions of the trip's duration."""

    css_class: str
    start: float
    width: float


@dataclass(frozen=True)
class _StrategyRow:
    label: str
    release: ReleaseResult
    timeline: list[_TimelineMark]
    is_selected: bool


def format_strategy_table(
    releases: Mapping[str, ReleaseResult],
    selected_name: str,
    cap: float,
    times_s: Floats,
    is_withheld: Bools,
) -> Markup:
    """Return a row for each release, with its `rate` and `worst_rate` compared with `cap`.

    Parameters
    ----------
    selected_name
        The key of the release on the map, whose row is highlighted.
    times_s, is_withheld
        ``(n,)`` each point's time, and whether it is in an endpoint zone.
    """
    rows = [
        _StrategyRow(
            label=_SELECTION_LABELS[name],
            release=release,
            timeline=_build_timeline(release.indices, times_s, is_withheld),
            is_selected=name == selected_name,
        )
        for name, release in releases.items()
    ]
    return load_macros("exposure").strategy_table(
        rows,
        cap,
        duration_min=(times_s[-1] - times_s[0]) / 60,
        max_age_s=MAX_FRESH_AGE_S,
        styles=LAYER_STYLES,
    )


def _build_timeline(indices: Ints, times_s: Floats, is_withheld: Bools) -> list[_TimelineMark]:
    """Return marks for the withheld time, the time with a fresh point, and the released points."""
    duration_s = max(times_s[-1] - times_s[0], 1.0)
    positions = (times_s - times_s[0]) / duration_s
    # Each point covers the time up to the midpoints between it and its neighbours.
    edges = np.concatenate([positions[:1], (positions[1:] + positions[:-1]) / 2, positions[-1:]])
    fresh_widths = compute_fresh_durations_s(times_s, indices) / duration_s
    return [
        *_build_marks("withheld", edges[:-1][is_withheld], np.diff(edges)[is_withheld]),
        *_build_marks("served", positions[indices], fresh_widths),
        *_build_marks("point", positions[indices], np.zeros(len(indices))),
    ]


def _build_marks(
    css_class: str, starts: Iterable[float], widths: Iterable[float]
) -> list[_TimelineMark]:
    return [
        _TimelineMark(css_class, start, width) for start, width in zip(starts, widths, strict=True)
    ]
