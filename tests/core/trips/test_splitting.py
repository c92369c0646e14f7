from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.factories import make_trips
from trajleak.core.trips.splitting import split_by_person, split_by_trip

seeds = st.integers(0, 2**32)


def make_trips_to(destinations):
    return make_trips(*[[(0, 0), (x, 0)] for x in destinations])


def get_split_names_by_id(trips, seed):
    split = split_by_trip(trips, seed)._asdict()
    return {trip_id: subset for subset, rows in split.items() for trip_id in trips.ids[rows]}


@given(seeds)
def test_every_trip_is_in_exactly_one_set(seed):
    assert sorted(np.concatenate(split_by_trip(make_trips_to(range(100)), seed))) == list(
        range(100)
    )


def test_split_fractions_are_10_9_and_81_percent():
    fractions = [len(subset) / 20_000 for subset in split_by_trip(make_trips_to(range(20_000)), 0)]
    assert fractions == pytest.approx([0.1, 0.09, 0.81], abs=0.006)


def test_split_is_deterministic_for_a_seed():
    trips = make_trips_to(range(100))
    assert (
        get_split_names_by_id(trips, 1)
        == get_split_names_by_id(trips, 1)
        != get_split_names_by_id(trips, 2)
    )


@given(seeds)
def test_identical_trips_are_in_the_same_set(seed):
    split = get_split_names_by_id(make_trips_to([*range(50), *range(50)]), seed)
    assert [split[str(i)] for i in range(50)] == [split[str(i + 50)] for i in range(50)]


@given(seeds, st.permutations(range(100)), st.integers(1, 100))
def test_dropping_or_reordering_trips_changes_no_assignment(seed, order, kept_count):
    trips = make_trips_to(range(100))
    remaining = get_split_names_by_id(trips.take(order[:kept_count]), seed)
    assert len(remaining) == kept_count
    assert remaining.items() <= get_split_names_by_id(trips, seed).items()


def test_changing_points_changes_no_assignment():
    trips = make_trips_to(range(100))
    repaired = replace(trips, lines=make_trips_to(range(500, 600)).lines)
    assert get_split_names_by_id(repaired, 0) == get_split_names_by_id(trips, 0)


def test_targets_beyond_max_targets_are_dropped():
    trips = make_trips_to(range(200))
    unlimited = split_by_trip(trips, 0)
    limited = split_by_trip(trips, 0, max_targets=5)
    assert len(unlimited.targets) > 5
    assert limited.targets.tolist() == unlimited.targets[:5].tolist()
    assert limited.validation.tolist() == unlimited.validation.tolist()
    assert limited.training.tolist() == unlimited.training.tolist()


def test_no_trips_give_three_empty_sets():
    assert [len(subset) for subset in split_by_trip(make_trips_to([1]).take([False]), 0)] == [
        0,
        0,
        0,
    ]


def test_min_targets_takes_the_trips_with_the_next_hashes():
    trips = make_trips(*([(n, 0), (n, 9)] for n in range(300)))
    default = split_by_trip(trips, 0)
    min_targets = len(default.targets) + 3
    split = split_by_trip(trips, 0, min_targets=min_targets)
    assert split.targets.tolist() == [*default.targets, *default.validation[:3]]
    assert sorted(np.concatenate(split)) == list(range(300))


@given(seeds)
def test_person_split_puts_no_person_or_duplicate_in_two_sets(seed):
    destinations = np.array([*range(200), *range(0, 200, 3)])
    people = np.array([f"p{row % 23}" for row in range(len(destinations))], dtype=object)
    split = split_by_person(make_trips_to(destinations), people, seed)
    for labels in (people, destinations):
        split_labels = [set(labels[rows]) for rows in split]
        assert sum(map(len, split_labels)) == len(set.union(*split_labels))
    assert set(destinations[np.concatenate(split)]) == set(destinations)


@given(seeds)
def test_blank_people_are_split_trip_by_trip_and_displace_no_named_person(seed):
    people = np.array([""] * 400 + [f"p{row % 6}" for row in range(60)], dtype=object)
    split = split_by_person(make_trips_to(range(460)), people, seed)
    assert [(people[rows] == "").sum() for rows in split] == [40, 36, 324]
    assert [len(set(people[rows]) - {""}) for rows in split] == [2, 1, 3]


def test_target_sample_keeps_all_trips_of_a_person():
    people = np.array([f"p{row // 4}" for row in range(4000)], dtype=object)
    targets = split_by_person(make_trips_to(range(4000)), people, 0, max_targets=80).targets
    assert np.unique(people[targets], return_counts=True)[1].tolist() == [4] * 20
