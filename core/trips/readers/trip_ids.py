"""Assigning trip ids from whichever label columns a table has."""

import numpy as np
import pandas as pd

from trajleak.core.errors import InputError
from trajleak.core.io.columns import Column
from trajleak.core.trips.ids import deduplicate_ids
from trajleak.core.utils.typing import Array, Ints

_COMPLAINTS_BY_PATTERN = {
    "^$": "where a trip id is needed. Give every row its trip's id.",
    "\ufffd": "which is not UTF-8 text. Save the file as UTF-8.",
    r"^\d[.,]\d{1,15}[Ee]\+\d\d$": "an id that a spreadsheet has rounded, so trips can no longer "
    "be told apart. Use the original file, or import the column as text.",
}
_NO_ID_COLUMN_HINT = "since no column holds trip ids. If one does, name it with `id_column`."


def assign_line_ids(
    labels: dict[str, Column], row_count: int, default_id: str, repairs: list[str]
) -> tuple[Array, list[str]]:
    """Return an id for each row that holds a whole trip, and the roles that gave the ids."""
    if "trip" in labels:
        return deduplicate_ids(_validate_ids(labels["trip"]), repairs), ["trip"]
    ids = np.arange(1, row_count + 1).astype(str).astype(object)
    for role in ("id", "name"):
        if role in labels and not labels[role].mark_equal("").all():
            is_named = ~labels[role].mark_equal("")
            ids[is_named] = _validate_ids(labels[role].take(is_named))
            return deduplicate_ids(ids, repairs), [role]
    if row_count == 1:
        return np.array([default_id], dtype=object), []
    repairs.append(f"Numbered the trips from 1, {_NO_ID_COLUMN_HINT}")
    return ids, []


def assign_point_ids(
    keys: dict[str, Column], key_count: int, row_count: int, default_id: str, repairs: list[str]
) -> tuple[Array, Ints, list[str]]:
    """Return the trip ids, the trip index of each key, and the roles that gave the ids.

    `keys` has `key_count` combinations of labels, which cover `row_count` rows of points.
    """
    role = "trip" if "trip" in keys else "id"
    vehicle = keys.get("vehicle")
    if role in keys:
        column = keys[role]
        distinct, trip_indices = column.factorize()
        ids = _validate_ids(distinct)
        if role == "id" and len(ids) == row_count > 1:
            repairs.append(f"Ignored the column {column.name}, which differs on every row.")
        elif vehicle is None or vehicle.mark_missing().any():
            return ids, trip_indices, [role]
        else:
            vehicles, vehicle_indices = vehicle.factorize()
            pair_indices, pairs = pd.factorize(vehicle_indices * np.int64(len(ids)) + trip_indices)
            if len(pairs) == len(ids):
                return ids, trip_indices, [role]
            repairs.append(
                f"Named trips {vehicle.name}/{column.name}, since {column.name} alone repeats."
            )
            names = np.asarray(vehicles.cells)[pairs // len(ids)] + "/" + ids[pairs % len(ids)]
            return deduplicate_ids(names, repairs), pair_indices, [role, "vehicle"]
    if vehicle is None:
        repairs.append(f"Read all the points as one trip, {_NO_ID_COLUMN_HINT}")
        return np.array([default_id], dtype=object), np.zeros(key_count, dtype=np.int64), []
    repairs.append(f"Read each {vehicle.name} as one trip, {_NO_ID_COLUMN_HINT}")
    vehicles, trip_indices = vehicle.factorize()
    return _validate_ids(vehicles), trip_indices, ["vehicle"]


def get_person_ids(labels: dict[str, Column], row_indices: Ints) -> Array | None:
    """Return the person in each of these rows, with "" for none, if there is a person column."""
    if "person" not in labels:
        return None
    people, codes = labels["person"].take(row_indices).factorize()
    is_missing = people.mark_missing()
    if is_missing.all():
        raise InputError(f"The column {people.name}, which `person_column` names, is empty.")
    return np.where(is_missing, "", np.asarray(people.cells))[codes]


def _validate_ids(ids: Column) -> Array:
    if ids.mark_matches("|".join(_COMPLAINTS_BY_PATTERN)).any():
        for pattern, complaint in _COMPLAINTS_BY_PATTERN.items():
            ids.raise_on_invalid(ids.mark_matches(pattern), complaint)
    return np.asarray(ids.cells)
