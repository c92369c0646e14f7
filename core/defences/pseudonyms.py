"""Pseudonyms for trip ids, which can leak data: Porto's encode the start time and the taxi."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from trajleak.core.io.csv_writer import write_csv
from trajleak.core.io.outputs import SideFile, SideFileKind
from trajleak.core.utils.typing import Array, Ints


@dataclass(frozen=True, eq=False)
class Pseudonyms:
    """A new order and new ids for the rows of a release.

    Row ``i`` of the release is row ``order[i]`` of the input, with the id ``ids[i]``.

    Attributes
    ----------
    order
        A permutation of the input's rows, shape ``(row_count,)``.
    ids, original_ids
        Object arrays of strings, shape ``(row_count,)``, both in the order of the release.
    """

    order: Ints
    ids: Array
    original_ids: Array

    @staticmethod
    def from_ids(original_ids: Array) -> Pseudonyms:
        """Draw pseudonyms from the system's secure generator; a seeded shuffle is invertible.

        The ids are random, not sequential, so that the mapping of one release matches no other.
        """
        ids = np.array([f"trip-{secrets.token_hex(8)}" for _ in original_ids], dtype=object)
        order = np.argsort(ids)
        return Pseudonyms(order, ids[order], original_ids[order])

    def build_mapping_file(self, private_columns: Mapping[str, Array] | None = None) -> SideFile:
        """Return the id mapping, to pass among a writer's `side_files`.

        It is a CSV file of ``trip_id``, ``original_id`` and then `private_columns`.

        Parameters
        ----------
        private_columns
            Arrays of shape ``(row_count,)`` by column name, in the order given to `from_ids`.
        """
        columns = {"trip_id": self.ids, "original_id": self.original_ids}
        for name, values in (private_columns or {}).items():
            columns[name] = values[self.order]
        cells = {name: values.tolist() for name, values in columns.items()}
        return SideFile(SideFileKind.ID_MAPPING, partial(write_csv, columns=cells, private=True))
