"""Translating the attributes of a table of street lines into OpenStreetMap tags."""

import json
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from trajleak.core.errors import InputError
from trajleak.core.io.columns import Column, truncate_repr
from trajleak.core.io.resolver import ColumnMapping, Role, normalize_column_name
from trajleak.core.io.table import Table
from trajleak.core.roads.ways import ACCESS_TAGS, BACKWARD, BOTH, DIRECTION_BY_VALUE, FORWARD

#: Keys of OpenStreetMap lines that are not streets, unless they also have a ``highway``.
_OTHER_FEATURE_KEYS = ("waterway", "railway", "aerialway", "man_made")
_PLAIN_KEYS = ("name", "lanes", "maxspeed", "junction", "area", *ACCESS_TAGS, *_OTHER_FEATURE_KEYS)
TAG_ROLES = (
    Role("highway", "highway fclass facilitytype linktypename linktype roadclass class type"),
    Role(
        "oneway",
        "oneway=isoneway directed=isdirected dirtravel=traveldir=traveldirection direction dir",
    ),
    Role("twoway", "twoway=istwoway=bidirectional"),
    Role("dir_flag", "dirflag"),
    Role("allowed_uses", "alloweduses"),
    Role("other_tags", "othertags alltags tags"),
    # A Shapefile truncates names to ten characters.
    *(Role(key, f"{key} {key[:10]}".replace("_", "")) for key in _PLAIN_KEYS),
)
#: In order of precedence.
DIRECTION_ROLES = ("oneway", "twoway", "dir_flag")
_CLOSED = "closed"
_DIRECTION_HINT = (
    "Give the direction in a column named oneway, as yes, no or -1 (against the line), or remove "
    "the column if every street runs both ways."
)
_DIRECTION_NAME_PATTERN = re.compile(
    r"(one|two)way(?!bi|bus|psv|foot|moped|cond)|(?<!pre)(?<!post)direction|^trafdir|reversecost"
    r"|accessrestrictions|^sens$|sentido|richtung|einbahn"
)
_DIRECTION_VALUE_PATTERN = r"(?i)^(ft|tf|(one|two)[ _-]?way|forwards?|backwards?)$"
_CAR_USE_PATTERN = re.compile(r"\b(all|auto|car|sov|hov\w*|c)\b")
#: A key and its value, in hstore or in JSON.
_TAG_PAIR_PATTERN = re.compile(r'"([\w:]+)"\s*(?:=>|:)\s*"((?:[^"\\]|\\.)*+)"')
_LIST_ITEM_PATTERN = re.compile(r""""[^"]*"|'[^']*'|[\w-]+""")


def parse_tags(columns: Mapping[str, Column], row_count: int) -> list[dict[str, str]]:
    """Return each row's tags, given the table's columns by role.

    Raises
    ------
    InputError
        If a direction is not understood.
    """
    roles = [role.name for role in TAG_ROLES if role.name in columns]
    values = {role: _read_values(columns[role], role) for role in roles}
    rows: list[dict[str, str]] = [{} for _ in range(row_count)]
    for tags, text in zip(rows, values.pop("other_tags", ()), strict=False):
        tags.update(_TAG_PAIR_PATTERN.findall(text))
    directions = _parse_directions(columns, values)
    for role, cells in (values | {"oneway": directions}).items():
        for tags, cell in zip(rows, cells, strict=False):
            if cell:
                tags[role] = cell

    # An export of all OpenStreetMap lines has streams, fences and so on, with no highway tag.
    has_other_features = not columns.keys().isdisjoint(("other_tags", *_OTHER_FEATURE_KEYS))
    requires_highway = has_other_features and any("highway" in tags for tags in rows)
    for tags in rows:
        if requires_highway or any(tags.get(key, "no") != "no" for key in _OTHER_FEATURE_KEYS):
            tags.setdefault("highway", "no")
        allows_cars = _CAR_USE_PATTERN.search(tags.get("allowed_uses", "all"))
        if tags.get("oneway") == _CLOSED or not allows_cars:
            tags["motorcar"] = "no"
    return rows


def _read_values(column: Column, role: str) -> list[str]:
    """Return the cells as text, which is empty where missing and lower case except in names."""
    cells = column.cells if pa.types.is_nested(column.cells.type) else column.as_text().cells
    values = []
    for cell, is_missing in zip(
        cells.to_pylist(maps_as_pydicts="lossy"), column.mark_missing(), strict=True
    ):
        text = json.dumps(cell, default=str, ensure_ascii=False) if isinstance(cell, dict) else cell
        value = "" if is_missing else str(text).strip()
        # OSMnx lists the values of the ways that it has merged into one edge.
        if value.startswith("[") and role not in ("other_tags", "allowed_uses"):
            value = min(
                (item.strip("\"'") for item in _LIST_ITEM_PATTERN.findall(value)), default=""
            )
        values.append(value if role in ("name", "other_tags") else value.lower())
    return values


def _parse_directions(columns: Mapping[str, Column], values: Mapping[str, list[str]]) -> list[str]:
    """Return each row's ``oneway`` tag, which may be empty or `_CLOSED`, if a column gives it."""
    role = next((role for role in DIRECTION_ROLES if role in values), None)
    if role is None:
        return []
    column = columns[role]
    keys = [re.sub(r"\.0+$|(?<=\w)[ _-](?=way)", "", value) for value in values[role]]
    meanings = DIRECTION_BY_VALUE | {"": "", "unknown": ""}
    if role == "twoway":
        meanings = dict.fromkeys(["", "yes", "y", "true", "t", "1"], BOTH)
        meanings |= dict.fromkeys(["no", "n", "false", "f", "0"], FORWARD)
    elif normalize_column_name(column.name).endswith("directed") or _is_postgresql_boolean(
        columns, column
    ):
        meanings |= {"t": FORWARD, "f": BOTH}
    elif {"ft", "tf"}.intersection(keys):
        # In Esri's networks, N means that neither direction is open.
        meanings |= {"n": _CLOSED}
    elif _get_direction_letters(columns, column) == {"T", "F"}:
        # These are R's booleans or Geofabrik's codes.
        raise InputError(
            f"In its column {truncate_repr(column.name)}, T and F may mean true and false, or "
            f"against and along the line. {_DIRECTION_HINT}"
        )
    is_unknown = np.array([key not in meanings for key in keys], dtype=bool)
    column.raise_on_invalid(is_unknown, f"which is not a known direction. {_DIRECTION_HINT}")
    directions = np.array([meanings[key] for key in keys], dtype=object)
    if role != "dir_flag" and "dir_flag" in values:
        # In GMNS, a dir_flag of -1 means that the geometry runs against the link.
        is_reversed = np.isin(values["dir_flag"], ["-1", "-1.0"])
        directions[is_reversed & (directions == FORWARD)] = BACKWARD
    return directions.tolist()


def _get_direction_letters(columns: Mapping[str, Column], column: Column) -> set[str]:
    """Return a column's distinct text, or an empty set if its codes are known as Geofabrik's."""
    if not column.is_text or ("highway" in columns and columns["highway"].name == "fclass"):
        return set()
    return set(column.cells.unique().to_pylist())


def _is_postgresql_boolean(columns: Mapping[str, Column], column: Column) -> bool:
    """Return whether `column` holds only ``t`` and ``f`` in lower case, as PostgreSQL exports."""
    return _get_direction_letters(columns, column) - {""} in ({"t", "f"}, {"t"}, {"f"})


def check_ignored_columns(table: Table, mapping: ColumnMapping) -> None:
    """Refuse a table with no direction column if an ignored one seems to hold directions."""
    if not mapping.indices.keys().isdisjoint(DIRECTION_ROLES) or not mapping.ignored_indices:
        return
    for batch in table.iter_batches(mapping.ignored_indices, ()):
        for index in mapping.ignored_indices:
            column = table.get_column(batch, index)
            message = f"which may be a direction, but is not understood. {_DIRECTION_HINT}"
            if _DIRECTION_NAME_PATTERN.search(normalize_column_name(column.name)):
                column.raise_on_invalid(~column.mark_missing(), message)
            elif column.is_text and len(column.cells.unique()) <= 5:
                column.raise_on_invalid(column.mark_matches(_DIRECTION_VALUE_PATTERN), message)
