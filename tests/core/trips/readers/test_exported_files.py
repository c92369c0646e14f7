"""Trips as pandas, NumPy, PostGIS and Spark write them."""

import numpy as np
import pandas as pd
import pytest
import shapely

from trajleak.core.errors import InputError
from trajleak.core.trips.reading import read_trips

START_S = 1706689830
TIMES_S = START_S + 15 * np.arange(4)
LONLAT = np.array([[-8.61, 41.15], [-8.611, 41.151], [-8.612, 41.152], [-8.613, 41.153]])
DATETIMES = pd.to_datetime(TIMES_S, unit="s")


@pytest.fixture
def points():
    return pd.DataFrame({"trip_id": "a", "lon": LONLAT[:, 0], "lat": LONLAT[:, 1]})


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text):
        (tmp_path / "trips.csv").write_text(text, encoding="utf-8", newline="")
        return read_trips(tmp_path / "trips.csv")

    return write_and_read


def test_an_unnamed_datetime_index_orders_the_points(points, read_text):
    frame = points.set_axis(DATETIMES).assign(booked="2024-01-31 08:00").iloc[::-1]
    trip_file = read_text(frame.to_csv())
    np.testing.assert_array_equal(trip_file.times_s, TIMES_S)
    np.testing.assert_array_equal(trip_file.lonlat, LONLAT)


def test_two_unknown_time_columns_that_differ_are_refused(points):
    frame = points.assign(sent=DATETIMES, stored=DATETIMES + pd.Timedelta(minutes=5))
    with pytest.raises(InputError, match=r"'sent' or 'stored'.*`time_column`"):
        read_trips(frame)


def test_compact_times_of_day_are_joined_to_their_date(points):
    frame = points.assign(date=20240131, time=[83030, 83045, 83100, 83115])
    np.testing.assert_array_equal(read_trips(frame).times_s, TIMES_S)


@pytest.mark.parametrize(
    ("columns", "step_s"),
    [
        ({"time (min)": [0, 1, 2, 3]}, 60),
        ({"time [h]": [0, 0.5, 1, 1.5]}, 1800),
        ({"time": [30650, 30665, 30680, 30695], "date": "2024-01-31"}, 15),
    ],
)
def test_numeric_times_have_the_right_unit(points, columns, step_s):
    assert np.diff(read_trips(points.assign(**columns)).times_s).tolist() == [step_s] * 3


@pytest.mark.parametrize(("dimension", "start"), [("M", START_S), ("Z", START_S), ("M", 0)])
def test_only_epoch_ordinates_are_times(dimension, start):
    wkt = f"LINESTRING {dimension} (-8.61 41.15 {start}, -8.62 41.16 {start + 60})"
    expected = [start, start + 60] if start else [np.nan, np.nan]
    np.testing.assert_array_equal(read_trips(pd.DataFrame({"geom": [wkt]})).times_s, expected)


@pytest.mark.parametrize(
    "cells",
    [
        {"trajectory": str(LONLAT)},
        {"polyline": str([tuple(point) for point in LONLAT])},
        {"lon": str(list(LONLAT[:, 0])), "lat": str(list(LONLAT[:, 1])), "t": str(list(DATETIMES))},
    ],
)
def test_lists_are_read_as_numpy_prints_them(read_text, cells):
    trip_file = read_text(pd.DataFrame({"trip_id": ["a", "b"], **cells}).to_csv(index=False))
    np.testing.assert_array_equal(trip_file.lonlat, np.tile(LONLAT, (2, 1)))


@pytest.mark.parametrize(
    "text",
    [
        " trip_id | lon | lat\n---------+-----+-----\n a | -8.61 | 41.15\n(1 row)\n",
        "GPS export, lon and lat in degrees\nCreated: 2024\ntrip_id,lon,lat\na,-8.61,41.15\n",
        "trip_id,POINT_X,POINT_Y\na,-8.61,41.15\n",
    ],
)
def test_headers_of_exports_are_found(read_text, text):
    assert read_text(text).ids.tolist() == ["a"]


@pytest.mark.parametrize(("delay_s", "expected_counts"), [(0, [4, 4]), (3600, [2, 2, 2, 2])])
def test_trips_are_joined_only_if_they_continue_in_the_next_file(
    points, tmp_path, delay_s, expected_counts
):
    first_trip = points.assign(time=TIMES_S + delay_s * np.array([0, 0, 1, 1]))
    frame = pd.concat([first_trip, first_trip.assign(trip_id="b")])
    frame.loc[[0, 1]].to_csv(tmp_path / "0.csv")
    frame.loc[[2, 3]].to_csv(tmp_path / "1.csv")
    assert read_trips(tmp_path).counts.tolist() == expected_counts


@pytest.mark.parametrize("time_format", ["%H:%M:%S", "%Y-%m-%d %H:%M:%S"])
def test_a_date_does_not_hide_times_under_an_unknown_name(points, time_format):
    frame = points.assign(date="2024-01-31", hora=DATETIMES.strftime(time_format))
    np.testing.assert_array_equal(read_trips(frame).times_s, TIMES_S)


def test_an_empty_time_column_does_not_hide_a_filled_one(points):
    with pytest.raises(InputError, match="'timestamp' or 'time'"):
        read_trips(points.assign(timestamp="", time=TIMES_S))


def test_postgresql_bytea_is_read_as_wkb():
    frame = pd.DataFrame({"geom": [rf"\x{shapely.LineString(LONLAT).wkb_hex}"]})
    np.testing.assert_array_equal(read_trips(frame).lonlat, LONLAT)
