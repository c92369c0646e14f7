"""A square grid, and a vocabulary of its cells for sequence models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.ragged import filter_offsets, mark_run_starts
from trajleak.core.utils.typing import Floats, Ints

CELL_SIZE_M = 100.0
_MIN_VOCABULARY_SIZE = 50


def compute_cell_coordinates(xy: Floats, cell_size_m: float = CELL_SIZE_M) -> Ints:
    """Return the column and row of the cell that contains each point, shape ``(..., 2)``."""
    return np.floor(xy / cell_size_m).astype(np.int64)


def encode_cell_ids(cell_coordinates: Ints) -> Ints:
    """Pack ``(..., 2)`` cell coordinates into int64 ids that sort by column and then by row."""
    return (cell_coordinates[..., 0] << 32) + cell_coordinates[..., 1]


@dataclass(frozen=True, eq=False)
class GridVocabulary:
    """The frequently visited cells ("hot cells" in t2vec). A cell's index is its token.

    Attributes
    ----------
    cell_coordinates
        The column and row of each cell, shape ``(token_count, 2)``, sorted by `encode_cell_ids`.
    """

    cell_coordinates: Ints

    @staticmethod
    def from_polylines(lines: Polylines, *, min_points: int = 5) -> GridVocabulary:
        """Select the cells with at least `min_points` points; if under 50, every visited cell."""
        cell_coordinates = compute_cell_coordinates(lines.xy)
        _, first_indices, point_counts = np.unique(
            encode_cell_ids(cell_coordinates), return_index=True, return_counts=True
        )
        frequent_indices = first_indices[point_counts >= min_points]
        if len(frequent_indices) < _MIN_VOCABULARY_SIZE:
            return GridVocabulary(cell_coordinates[first_indices])
        return GridVocabulary(cell_coordinates[frequent_indices])

    def __len__(self) -> int:
        return len(self.cell_coordinates)

    @cached_property
    def centre_xy(self) -> Floats:
        """The centre of each cell in metres, shape ``(token_count, 2)``."""
        return (self.cell_coordinates + 0.5) * CELL_SIZE_M

    @cached_property
    def tree(self) -> KDTree:
        """A nearest-neighbour index of `centre_xy`."""
        return KDTree(self.centre_xy)

    def lookup_tokens(self, cell_coordinates: Ints) -> Ints:
        """Return the token of each of ``(..., 2)`` `cell_coordinates`; -1 if out of vocabulary."""
        vocabulary_ids = encode_cell_ids(self.cell_coordinates)
        query_ids = encode_cell_ids(cell_coordinates)
        tokens = np.searchsorted(vocabulary_ids, query_ids).clip(max=len(self) - 1)
        return np.where(vocabulary_ids[tokens] == query_ids, tokens, -1)

    def tokenize(self, lines: Polylines) -> tuple[Ints, Ints]:
        """Return the tokens of each line as ``(values, offsets)``, without consecutive repeats.

        A point outside the vocabulary gets the token of the nearest cell centre.
        """
        tokens = self.lookup_tokens(compute_cell_coordinates(lines.xy))
        is_unknown = tokens < 0
        _, nearest_tokens = self.tree.query(lines.xy[is_unknown])
        tokens[is_unknown] = nearest_tokens
        is_run_start = mark_run_starts(tokens, lines.offsets)
        return tokens[is_run_start], filter_offsets(lines.offsets, is_run_start)
