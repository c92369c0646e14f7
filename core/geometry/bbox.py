"""Bounding boxes in degrees."""

import numpy as np

from trajleak.core.utils.typing import Floats

#: West, south, east and north.
type BoundingBox = tuple[float, float, float, float]


def compute_padded_bbox(lonlat: Floats) -> BoundingBox:
    """Return a box at least 0.005° beyond the ``(n, 2)`` points.

    Its sides are whole hundredths of a degree, so that none discloses a point.
    """
    west, south = (np.floor(100 * lonlat.min(axis=0) - 0.5) / 100).tolist()
    east, north = (np.ceil(100 * lonlat.max(axis=0) + 0.5) / 100).tolist()
    return west, south, east, north


def format_bbox(bbox: BoundingBox) -> str:
    """Return the sides of a box with two decimals, separated by commas."""
    return ", ".join(f"{side:.2f}" for side in bbox)
