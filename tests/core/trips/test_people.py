import numpy as np

from trajleak.core.trips.people import compute_person_indices, sample_by_person


def test_each_blank_person_has_a_distinct_index():
    indices = compute_person_indices(np.array(["a", "", "b", "a", ""], dtype=object))
    assert indices[0] == indices[3]
    assert len(set(indices)) == 4


def test_every_person_contributes_one_block_before_any_contributes_two():
    people = np.array([f"p{row % 10}" for row in range(200)], dtype=object)
    indices = sample_by_person(people, max_count=33, block_size=3, seed=0)
    _, counts = np.unique(people[indices], return_counts=True)
    assert sorted(counts) == [3] * 9 + [6]
