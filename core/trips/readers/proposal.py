"""Proposing the options that would read a table without a header. They are never applied."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_GEOMETRY_PATTERN = r"(?i)(srid=\d+;)?(multi)?(point|linestring).*|\[[\[(\s]*-?\d+\.\d.*"
_TIME_PATTERN = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T]\d\d?:.*|\d{9,10}(\.\d+)?|\d{13,14}"
_DEGREES_PATTERN = r"-?1?\d?\d[.,]\d+"


@dataclass(frozen=True)
class Proposal:
    """A sentence's end that lists options, and whether the table surely holds trips."""

    text: str
    is_certain: bool


def propose_options(rows: Sequence[Sequence[str]]) -> Proposal | None:
    """Return the column numbers that the cells in `rows` suggest, if any look like positions."""
    columns = dict(enumerate(zip(*filter(any, rows), strict=False), 1))

    def find_columns(pattern: str) -> list[int]:
        return [
            number
            for number, cells in columns.items()
            if sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > len(cells) / 2
        ]

    geometries = find_columns(_GEOMETRY_PATTERN)
    degrees = find_columns(_DEGREES_PATTERN)
    times = find_columns(_TIME_PATTERN)
    advice = ""
    if geometries:
        positions = {"geometry_column": geometries[0]}
    elif len(degrees) >= 2:
        is_longitude = [
            any(re.match(r"-?(9\d|1\d\d)[.,]", cell) for cell in columns[number])
            for number in degrees[:2]
        ]
        lon_number, lat_number = degrees[1::-1] if is_longitude[1] else degrees[:2]
        positions = {"lon_column": lon_number, "lat_column": lat_number}
        if not any(is_longitude):
            advice = ", unless the latitude comes first: the values fit either order"
    else:
        return None
    # An id precedes the positions, and of a vehicle's and a trip's ids the trip's is later.
    ids = [number for number in range(1, min(positions.values())) if number not in times]
    numbers = {"id_column": ids[-1]} if ids else {}
    numbers |= {"time_column": times[-1]} if times else {}
    options = " ".join(f"`{name}={number}`" for name, number in (numbers | positions).items())
    return Proposal(f"{options}{advice}.", is_certain=bool(times or geometries))


def has_positions(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether any of `rows` has a geometry or two decimal numbers, in any unit."""
    return any(
        any(re.fullmatch(_GEOMETRY_PATTERN, cell) for cell in row)
        or sum(bool(re.fullmatch(r"-?\d+[.,]\d+", cell)) for cell in row) >= 2
        for row in rows
    )
