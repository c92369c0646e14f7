"""Transforming positions from any coordinate system to WGS 84 degrees."""

import re
from functools import lru_cache

import numpy as np
import pyproj

from trajleak.core.errors import InputError
from trajleak.core.io.nesting import DEPTH_ERROR, is_text_too_deep
from trajleak.core.utils.typing import Floats

#: The ways in which a definition names a grid or a settings file, which PROJ would then open.
_FILE_REFERENCE_PATTERN = re.compile(
    r"(?i)(grids|init|file)\s*=(?!epsg:\d+\b|@null\b)|PARAMETERFILE| file\""
)


@lru_cache(maxsize=16)
def _get_transformer(crs: str) -> pyproj.Transformer:
    if is_text_too_deep(crs.encode(errors="replace")):
        raise InputError(f"Its coordinate system {DEPTH_ERROR}")
    if _FILE_REFERENCE_PATTERN.search(crs):
        raise InputError(
            "Its coordinate system refers to another file, which trajleak will not open. "
            "Name the system by its code instead, such as EPSG:32629."
        )
    try:
        return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"{crs[:60]!r} is not a coordinate system that can be placed on the Earth. "
            "Name one by its code, such as EPSG:32629."
        ) from error


def is_projected(crs: str) -> bool:
    """Return whether positions in `crs` are lengths, not angles."""
    return not _get_transformer(crs).source_crs.is_geographic  # type: ignore[union-attr]


def transform_to_wgs84(xy: Floats, crs: str | None) -> Floats:
    """Return ``(n, 2)`` longitudes and latitudes. x is always east, and no `crs` means WGS 84."""
    if crs is None:
        return xy
    return np.column_stack(_get_transformer(crs).transform(xy[:, 0], xy[:, 1]))
