"""Splitting of trips into target, validation and training sets."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from trajleak.core.trips.collection import Trips
from trajleak.core.trips.people import sample_by_person
from trajleak.core.utils.typing import Array, Floats, Ints

MAX_TARGETS = 10_000
_TARGET_FRACTION = 0.1
_VALIDATION_FRACTION = 0.1
_MIN_TARGET_PERSON_COUNT = 10
#: A sample of the targets spans at least this many people, if there are as many.
_MIN_SAMPLED_PERSON_COUNT = 20


class Split(NamedTuple):
    """The row indices of each set, in pseudorandom order so that any prefix is a sample."""

    targets: Ints
    validation: Ints
    training: Ints


def split_by_trip(
    trips: Trips, seed: int, *, max_targets: int = MAX_TARGETS, min_targets: int = 0
) -> Split:
    """Assign each trip by a seeded hash of its id, so that cleaning changes no assignment.

    Trips with identical points are all assigned by the smallest of their ids. Targets beyond
    `max_targets` are dropped, not given to the attacker. If there are fewer than `min_targets`, the
    trips with the next lowest hashes become targets too.
    """
    hashes = _hash_to_unit_interval(_get_canonical_ids(trips), seed)
    order = np.argsort(hashes, kind="stable")
    target_threshold = np.nextafter(hashes[order[:min_targets]], 1).max(initial=_TARGET_FRACTION)
    thresholds = [
        target_threshold,
        target_threshold + (1 - target_threshold) * _VALIDATION_FRACTION,
    ]
    targets, validation, training = np.split(order, np.searchsorted(hashes[order], thresholds))
    return Split(targets[:max_targets], validation, training)


def split_by_person(
    trips: Trips, people: Array, seed: int, *, max_targets: int = MAX_TARGETS
) -> Split:
    """Assign whole people by a seeded hash of their ids. Each person's targets are contiguous.

    A trip with a blank person counts as its own person. Such trips are split separately, so that
    they cannot displace the named people from the targets. With few people, more than a tenth are
    held out. Beyond `max_targets`, the targets are sampled by person.

    Identical trips of different people stay in one set: a duplicate of a target is dropped from the
    other two sets, and a duplicate of a validation trip from the training set.
    """
    is_blank = people == ""
    canonical_ids = _get_canonical_ids(trips)
    hashes = _hash_to_unit_interval(np.where(is_blank, canonical_ids, people), seed)
    strata = [_split_groups(np.flatnonzero(mask), hashes) for mask in (~is_blank, is_blank)]
    targets, validation, training = map(np.concatenate, zip(*strata, strict=True))

    geometry_indices = np.unique(canonical_ids, return_inverse=True)[1]
    validation = validation[~np.isin(geometry_indices[validation], geometry_indices[targets])]
    held_out_geometries = geometry_indices[np.concatenate([targets, validation])]
    training = training[~np.isin(geometry_indices[training], held_out_geometries)]

    block_size = max(max_targets // _MIN_SAMPLED_PERSON_COUNT, 1)
    sample = sample_by_person(
        people[targets], max_count=max_targets, block_size=block_size, seed=seed
    )
    rng = np.random.default_rng(seed)
    return Split(targets[sample], rng.permutation(validation), rng.permutation(training))


def _split_groups(rows: Ints, hashes: Floats) -> Split:
    """Split `rows` in the order of their `hashes`, keeping rows with equal hashes in one set."""
    group_hashes, ranks = np.unique(hashes[rows], return_inverse=True)
    group_count = len(group_hashes)
    target_count = max(
        round(_TARGET_FRACTION * group_count), min(_MIN_TARGET_PERSON_COUNT, group_count // 3)
    )
    validation_count = max(round(_VALIDATION_FRACTION * (group_count - target_count)), 1)
    order = np.argsort(ranks, kind="stable")
    split_indices = np.searchsorted(ranks[order], [target_count, target_count + validation_count])
    return Split(*np.split(rows[order], split_indices))


def _get_canonical_ids(trips: Trips) -> Array:
    """Return for each trip the smallest id among the trips with identical points."""
    geometry_digests = [
        hashlib.sha256(trips.lines[row].tobytes()).digest() for row in range(len(trips))
    ]
    smallest_ids: dict[bytes, str] = {}
    for digest, trip_id in zip(geometry_digests, trips.ids, strict=True):
        smallest_ids[digest] = min(smallest_ids.get(digest, trip_id), trip_id)
    return np.array([smallest_ids[digest] for digest in geometry_digests], dtype=object)


def _hash_to_unit_interval(keys: Iterable[str], seed: int) -> Floats:
    """Hash each name, with `seed`, to a number from 0 to 1."""
    digests = b"".join(hashlib.sha256(f"{seed}:{key}".encode()).digest()[:8] for key in keys)
    return np.frombuffer(digests, dtype=">u8") / 2.0**64
