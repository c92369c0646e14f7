"""Grouping trips by person. A trip with a blank person is the only trip of its own person."""

import numpy as np
import pandas as pd

from trajleak.core.utils.typing import Array, Ints


def compute_person_indices(people: Array) -> Ints:
    """Return an integer for each trip that only the trips of the same person share."""
    named_indices = pd.factorize(people)[0]
    unique_indices = len(people) + np.arange(len(people))
    return np.where(people == "", unique_indices, named_indices)


def sample_by_person(people: Array, *, max_count: int, block_size: int, seed: int) -> Ints:
    """Return the sorted indices of at most `max_count` trips, keeping each person's together.

    A uniform sample leaves each person few trips to pool, which understates the risk per person.
    Here each person, in random order, contributes up to `block_size` random trips, and no person
    contributes a second block before all have contributed one.
    """
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(people))
    person_indices = compute_person_indices(people)[shuffled]
    block_indices = pd.Series(person_indices).groupby(person_indices).cumcount() // block_size
    person_ranks = rng.permutation(2 * len(people))[person_indices]
    order = np.lexsort([person_ranks, block_indices])
    return np.sort(shuffled[order[:max_count]])
