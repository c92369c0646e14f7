"""Small files in layouts that researchers and fleets use."""

import re
from pathlib import Path

import numpy as np
import pytest

from trajleak.core.errors import InputError
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.reading import read_trips

SAMPLE_DIRECTORY = Path(__file__).parents[2] / "data" / "trips"
START_S = 1_706_689_800
FIRST_TRIP = [[-8.61, 41.15], [-8.609, 41.1505], [-8.608, 41.151], [-8.607, 41.1515]]
REGULAR_TIMES_S = START_S + np.array([0, 15, 30, 45])
NO_TIMES_S = np.full(4, np.nan)


@pytest.mark.parametrize(
    ("name", "options", "expected_ids", "expected_times_s"),
    [
        ("traj_id_per_entity.csv", {}, ["1/0", "2/0"], REGULAR_TIMES_S),
        ("ais_mmsi.csv", {}, ["999000001", "999000002"], REGULAR_TIMES_S),
        ("grab_posisi.csv", {}, ["1", "2"], REGULAR_TIMES_S),
        ("libcity.dyna", {}, ["1/0", "2/0"], REGULAR_TIMES_S),
        ("points.jsonl", {}, ["d1", "d2"], REGULAR_TIMES_S),
        ("deeptte.jsonl", {}, ["1", "2"], [0, 15, 30, 45]),
        ("list_columns.csv", {}, ["1", "2"], REGULAR_TIMES_S),
        ("polyline_with_times.csv", {}, ["1", "2"], START_S + np.array([0, 3, 6, 9])),
        ("encoded_polyline.csv", {}, ["1", "2"], NO_TIMES_S),
        ("tdrive", {"id": "1", "time": "2", "lon": "3", "lat": "4"}, ["1", "2"], REGULAR_TIMES_S),
        (
            "cabspotting",
            {"lat": "1", "lon": "2", "time": "4"},
            ["new_aaa", "new_bbb"],
            REGULAR_TIMES_S,
        ),
        (
            "didi_folder",
            {"id": "2", "time": "3", "lon": "4", "lat": "5"},
            ["ord1", "ord2"],
            REGULAR_TIMES_S,
        ),
        ("headerless_wkt.csv", {"id": "1", "geometry": "2"}, ["1", "2", "3"], NO_TIMES_S),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sample_file_gives_its_trips(name, options, expected_ids, expected_times_s):
    file = read_trips(SAMPLE_DIRECTORY / name, ReadOptions(**options))
    assert file.ids.tolist() == expected_ids
    assert file.counts.tolist() == [4] * len(expected_ids)
    np.testing.assert_array_equal(file.lonlat[:4], FIRST_TRIP)
    np.testing.assert_array_equal(file.times_s[:4], expected_times_s)


@pytest.mark.parametrize(
    ("name", "expected_options"),
    [
        ("tdrive", {"id": "1", "time": "2", "lon": "3", "lat": "4"}),
        ("didi_folder", {"id": "2", "time": "3", "lon": "4", "lat": "5"}),
        ("headerless_wkt.csv", {"id": "1", "geometry": "2"}),
    ],
)
def test_a_headerless_file_is_refused_with_the_options_that_read_it(name, expected_options):
    with pytest.raises(InputError) as caught:
        read_trips(SAMPLE_DIRECTORY / name)
    assert dict(re.findall(r"`(\w+)_column=(\d+)`", str(caught.value))) == expected_options


def test_a_gpx_track_with_an_untimed_tail_keeps_its_destination():
    file = read_trips(SAMPLE_DIRECTORY / "second_part_untimed.gpx")
    assert file.counts.tolist() == [10]
    assert file.lonlat[-1].tolist() == [-8.601, 41.15]
    assert (np.diff(file.times_s) > 0).all()


def test_a_row_of_data_is_not_taken_for_the_header():
    file = read_trips(SAMPLE_DIRECTORY / "value_like_header.csv")
    assert file.counts.tolist() == [2] * 10


def test_a_pickle_is_refused_by_name():
    with pytest.raises(InputError, match=r"\.pkl files.*read_pickle"):
        read_trips(SAMPLE_DIRECTORY / "trips.pkl")
