"""Trip ids: keeping them distinct, and choosing a sample by them."""

import hashlib
from collections import Counter

import numpy as np
import pandas as pd

from trajleak.core.errors import InputError
from trajleak.core.trips.options import SamplingOptions
from trajleak.core.trips.tripfile import format_count
from trajleak.core.utils.typing import Array, Bools, Floats, Ints


def deduplicate_ids(ids: Array, repairs: list[str]) -> Array:
    """Add ``#2``, ``#3``, … to each id that an earlier trip has, and report it in `repairs`."""
    if len(ids) < 2:
        return ids
    repeats = np.flatnonzero(pd.Index(ids, dtype=object).duplicated())
    if len(repeats):
        ids = ids.copy()
        used_ids = set(ids)
        copy_counts = Counter[str]()
        for index in repeats:
            original = ids[index]
            while ids[index] in used_ids:
                copy_counts[original] += 1
                ids[index] = f"{original}#{copy_counts[original] + 1}"
            used_ids.add(ids[index])
        repairs.append(
            f"Renamed {format_count(len(repeats), 'trip')} whose id was already in use, "
            f"the first to {ids[repeats[0]][:60]!r}."
        )
    return ids


def mark_points_in_bbox(lonlat: Floats, bbox: tuple[float, float, float, float]) -> Bools:
    """Mark the points inside west, south, east and north."""
    is_inside = lonlat[:, 0] >= bbox[0]
    is_inside &= lonlat[:, 1] >= bbox[1]
    is_inside &= lonlat[:, 0] <= bbox[2]
    is_inside &= lonlat[:, 1] <= bbox[3]
    return is_inside


def sample_by_id_hash(ids: Array, candidates: Ints, sample: SamplingOptions) -> Ints:
    """Return, in order, the `candidates` whose ids have the smallest seeded hashes."""
    if not len(candidates):
        raise InputError(
            f"None of its {format_count(len(ids), 'trip')} has a point inside the box. "
            "Give `bbox` as west, south, east and north in degrees; `inspect_input` shows the "
            "file's bounds."
        )
    if len(candidates) <= sample.max_trips:
        return candidates
    # The split into targets hashes ids too, and must not favour the same ones.
    digests = bytearray()
    for trip_id in ids[candidates]:
        digests += hashlib.sha256(f"sample:{sample.seed}:{trip_id}".encode()).digest()[:8]
    hashes = np.frombuffer(digests, dtype=">u8").astype(np.uint64)
    return np.sort(candidates[np.argpartition(hashes, sample.max_trips)[: sample.max_trips]])
