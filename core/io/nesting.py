"""Limiting how deeply input nests, before it reaches a parser that recurses.

GEOS, PROJ and Arrow recurse on the C stack, so deep input ends the process with no exception.
"""

import re
import struct
from collections.abc import Iterable
from itertools import chain
from typing import TypeGuard

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajleak.core.errors import InputError
from trajleak.core.utils.typing import Bools

#: A GeoJSON collection of multipolygons nests 8 levels deep, and PROJJSON about as many.
MAX_DEPTH = 64
DEPTH_ERROR = f"is nested over {MAX_DEPTH} levels deep. Correct or remove it, or export it again."

_JSON_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NON_BRACKETS = bytes(set(range(256)) - set(b"([{}])"))
#: Maps an opening bracket to 1 and a closing one to -1, as int8.
_DEPTH_STEPS = bytes.maketrans(b"([{}])", b"\x01\x01\x01\xff\xff\xff")
_HEX_PREFIX = re.compile(rb"(?:[0-9A-Fa-f]{2})*+")

#: A collection's byte order, type and count.
_WKB_HEADER_BYTES = 9
#: A little-endian 2D LineString, in binary and in hexadecimal, which cannot contain geometries.
_FLAT_WKB_PREFIXES = ("\x01\x02\0\0\0", "0102000000")
_WKB_POINT = 1
_WKB_POLYGON = 3
_WKB_LINES = (2, 8)
_EWKB_Z_FLAG = 0x80000000
_EWKB_M_FLAG = 0x40000000
_EWKB_SRID_FLAG = 0x20000000


def is_text_too_deep(text: bytes) -> bool:
    """Return whether brackets outside quoted strings nest past `MAX_DEPTH`, in WKT or JSON."""
    steps = _JSON_STRING.sub(b"", text).translate(_DEPTH_STEPS, _NON_BRACKETS)
    depths = np.frombuffer(steps, np.int8).cumsum(dtype=np.int32)
    # A stray closing bracket must not offset the opening brackets after it.
    depths -= np.minimum.accumulate(depths).clip(max=0)
    return bool(depths.max(initial=0) > MAX_DEPTH)


def is_wkb_too_deep(wkb: bytes) -> bool:
    """Return whether ISO or extended WKB, binary or hexadecimal, nests past `MAX_DEPTH`."""
    if wkb.startswith((b"0", b"1")):
        wkb = bytes.fromhex(_HEX_PREFIX.findall(wkb)[0].decode())
    offset = 0
    byte_order = "<"
    remaining_counts = [1]
    try:
        while remaining_counts:
            if len(remaining_counts) > MAX_DEPTH:
                return True
            if not remaining_counts[-1]:
                remaining_counts.pop()
                continue
            remaining_counts[-1] -= 1
            # GEOS keeps the previous byte order if the marker is neither 0 nor 1.
            byte_order = {0: ">", 1: "<"}.get(wkb[offset], byte_order)
            offset, child_count = _skip_wkb_geometry(wkb, offset + 1, f"{byte_order}I")
            if child_count:
                remaining_counts.append(child_count)
    except struct.error, IndexError:
        # It is truncated, and the parser stops at the same byte.
        pass
    return False


def _skip_wkb_geometry(wkb: bytes, offset: int, integer_format: str) -> tuple[int, int]:
    """Skip a geometry's type and coordinates. Return the new offset, and its count of children."""
    (type_code,) = struct.unpack_from(integer_format, wkb, offset)
    offset += 8 if type_code & _EWKB_SRID_FLAG else 4
    iso_dimensions, geometry_type = divmod(type_code & 0xFFFF, 1000)
    point_size = 16
    if iso_dimensions in (1, 3) or type_code & _EWKB_Z_FLAG:
        point_size += 8
    if iso_dimensions in (2, 3) or type_code & _EWKB_M_FLAG:
        point_size += 8
    if geometry_type == _WKB_POINT:
        return offset + point_size, 0
    (count,) = struct.unpack_from(integer_format, wkb, offset)
    offset += 4
    if geometry_type in _WKB_LINES:
        return offset + count * point_size, 0
    if geometry_type != _WKB_POLYGON:
        return offset, count
    for _ in range(count):
        (point_count,) = struct.unpack_from(integer_format, wkb, offset)
        offset += 4 + point_count * point_size
    return offset, 0


def mark_deep_geometries(cells: pa.Array) -> Bools:
    """Mark the text (WKT, GeoJSON, hexadecimal WKB) or binary (WKB) cells that nest too deeply."""
    too_deep = np.zeros(len(cells), dtype=bool)
    is_text = cells.type in (pa.string(), pa.large_string(), pa.string_view())
    cells = cells.cast(pa.large_binary()).fill_null(b"")
    may_be_deep_wkb = np.asarray(pc.binary_length(cells)) >= MAX_DEPTH * _WKB_HEADER_BYTES
    if is_text:
        may_be_deep_wkb &= np.asarray(pc.starts_with(cells, "0"))
    for prefix in _FLAT_WKB_PREFIXES:
        may_be_deep_wkb &= ~np.asarray(pc.starts_with(cells, prefix))
    for row in np.flatnonzero(may_be_deep_wkb):
        too_deep[row] = is_wkb_too_deep(cells[row].as_py())
    if not is_text:
        return too_deep
    bracket_counts = sum(np.asarray(pc.count_substring(cells, bracket)) for bracket in "([{")
    for row in np.flatnonzero(bracket_counts > MAX_DEPTH):
        too_deep[row] |= is_text_too_deep(cells[row].as_py())
    return too_deep


def check_object_depth(values: Iterable[object], subject: str) -> None:
    """Raise `InputError` about `subject` if Python containers in `values` nest past `MAX_DEPTH`."""
    for _ in range(MAX_DEPTH + 1):
        containers = [value for value in values if _is_container(value)]
        if not containers:
            return
        values = chain.from_iterable(c.values() if isinstance(c, dict) else c for c in containers)
    raise InputError(f"{subject} {DEPTH_ERROR}")


def _is_container(value: object) -> TypeGuard[Iterable[object]]:
    if isinstance(value, np.ndarray):
        return value.dtype == object and value.ndim > 0
    return isinstance(value, (list, tuple, set, dict))
