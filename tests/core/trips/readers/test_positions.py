import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.writers import encode_polyline, get_points_by_trip_id
from trajleak.core.errors import InputError
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.reading import read_trips

START_S = 1_706_689_800


def read_polylines(*cells, **options):
    ids = list(map(str, range(len(cells))))
    frame = pd.DataFrame({"trip_id": ids, "timestamp": START_S, "polyline": cells})
    return read_trips(frame, ReadOptions(**options))


@pytest.mark.parametrize(
    "text", ["_p~iF~ps|U_ulLnnqC_mqNvxq`@", "_izlhA~rlgdF_{geC~ywl@_kwzCn`{nI"], ids=["5", "6"]
)
def test_the_specifications_example_is_decoded_at_either_precision(text):
    expected = [[-120.2, 38.5], [-120.95, 40.7], [-126.453, 43.252]]
    assert read_polylines(text).lonlat.tolist() == expected


POINT_STRATEGY = st.tuples(st.integers(-18 * 10**6, 18 * 10**6), st.integers(10**4, 9 * 10**6))


@given(st.lists(st.lists(POINT_STRATEGY, min_size=1, max_size=5), min_size=1, max_size=4))
def test_encoded_polylines_round_trip(integer_lines):
    lines = [[(x / 1e5, y / 1e5, None) for x, y in line] for line in integer_lines]
    file = read_polylines(*map(encode_polyline, lines))
    assert list(get_points_by_trip_id(file).values()) == lines


@pytest.mark.parametrize(
    ("cell", "options", "expected_times_s"),
    [
        (f"[(1, 2, {START_S}000), (3, 4, {START_S + 2}000)]", {}, [START_S, START_S + 2]),
        (f"[[1, 2, 80, {START_S}], [3, 4, 90, {START_S + 2}]]", {}, [START_S, START_S + 2]),
        ("[[1, 2, '2024-01-31 08:30'], [3, 4, '2024-01-31 08:31']]", {}, [START_S, START_S + 60]),
        ([[1, 2, START_S], [3, 4, START_S + 2]], {}, [START_S, START_S + 2]),
        ("[[1, 2, 0], [3, 4, 7]]", {}, [START_S, START_S + 7]),
        ("[[1, 2, 80], [3, 4, 90]]", {}, [np.nan, np.nan]),
        ("[[1, 2, 80], [3, 4, 90]]", {"time_format": "s"}, [START_S + 80, START_S + 90]),
    ],
)
def test_a_points_last_value_is_a_time_only_if_it_cannot_be_an_altitude(
    cell, options, expected_times_s
):
    file = read_polylines(cell, **options)
    assert file.lonlat.tolist() == [[1, 2], [3, 4]]
    np.testing.assert_array_equal(file.times_s, expected_times_s)


@pytest.mark.parametrize(
    ("lon", "lat"), [("[1, 3]", "[2, 4]"), ("{1,3}", "{2,4}"), ("[1. 3.]", "[ 2.\n  4.]")]
)
def test_lists_are_read_as_python_postgresql_and_numpy_print_them(lon, lat):
    file = read_trips(pd.DataFrame({"lons": [lon, "[]"], "lats": [lat, "[]"]}))
    assert get_points_by_trip_id(file) == {"1": [(1, 2, None), (3, 4, None)], "2": []}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"polyline": ["_p~iF~ps|U", "_p~iF~ps|"]}, "Row 2 .*not a whole encoded polyline"),
        ({"polyline": ["[[1,2,3],[4,5]]"]}, "not a whole list"),
        ({"lon": ["[1, 3]"], "lat": ["[2]"]}, "not as long as"),
        ({"lon": ["[1, 3]"], "lat": ["[2, 4"]}, "not a whole list"),
        ({"lon": ["[1, ..., 3]"], "lat": ["[2, ..., 4]"]}, "not a number"),
        ({"lon": ["(8.61)"], "lat": ["(41.15)"]}, "not a number"),
        ({"geometry": ["[1, 2, 3, 4, 5, 6]"]}, "not a longitude and a latitude"),
        ({"geometry": [[{"a": 1, "b": 2}]]}, "no fields named lon and lat"),
    ],
)
def test_malformed_positions_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_trips(pd.DataFrame(columns))
