import numpy as np
import pandas as pd
import pytest

from trajleak.core.errors import InputError
from trajleak.core.io.formats import arrow, delimited
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.reading import read_trips

TRIP_COUNT = 8
POINT_COUNT = 30


@pytest.fixture
def points():
    """Trips 5 km apart, of 100 m steps 15 s apart, one after another under the name ``agent``."""
    trip_indices, point_indices = np.divmod(np.arange(TRIP_COUNT * POINT_COUNT), POINT_COUNT)
    return pd.DataFrame(
        {
            "agent": trip_indices,
            "time": 15 * np.arange(len(trip_indices)),
            "lon": 0.045 * trip_indices + 1,
            "lat": 0.0009 * point_indices + 1,
        }
    )


@pytest.mark.parametrize(
    "transform",
    [
        pytest.param(lambda rows: rows, id="consecutive"),
        pytest.param(lambda rows: rows.drop(columns="time"), id="untimed"),
        pytest.param(lambda rows: rows.sample(frac=1, random_state=0), id="shuffled"),
        pytest.param(lambda rows: rows.assign(time=rows["time"] % 450), id="simultaneous"),
        pytest.param(lambda rows: rows.assign(time=rows["time"] + 1e5 * rows["agent"]), id="days"),
        pytest.param(lambda rows: rows.assign(id=range(len(rows))), id="beside a row number"),
    ],
)
def test_an_ignored_id_column_is_refused_until_an_option_settles_it(points, transform):
    frame = transform(points)
    with pytest.raises(InputError, match=r"`id_column='agent'`.*`id_column='none'`"):
        read_trips(frame)
    assert len(read_trips(frame, ReadOptions(id="agent"))) == TRIP_COUNT
    assert len(read_trips(frame, ReadOptions(id="none"))) == 1


def test_trip_numbers_that_restart_under_an_ignored_column_are_refused(points):
    frame = points.assign(trip_no=1)
    with pytest.raises(InputError, match=r"`person_column='agent'`.*`id_column='trip_no'`"):
        read_trips(frame)
    assert len(read_trips(frame, ReadOptions(person="agent"))) == TRIP_COUNT


def test_an_id_that_first_changes_in_a_later_batch_is_found(points, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 400)
    points.to_csv(tmp_path / "trips.csv", index=False)
    with pytest.raises(InputError, match="'agent' looks like trip ids"):
        read_trips(tmp_path / "trips.csv")


def test_attributes_that_change_along_a_trip_are_ignored(points):
    # Every step is 1 km, so a change of value coincides with a long step.
    trip = points[points["agent"] == 0].assign(lat=lambda rows: 10 * rows["lat"], time=None)
    frame = trip.assign(street=np.arange(POINT_COUNT) // 5, gear=np.arange(POINT_COUNT) % 3)
    assert read_trips(frame).column_usage.ignored == ("agent", "street", "gear")


def test_a_vehicle_may_reappear_elsewhere_on_another_day(points):
    frame = points.assign(taxi_id="a", time=points["time"] + 1e5 * points["agent"])
    assert read_trips(frame.rename(columns={"agent": "day"})).ids.tolist() == ["a"]


def test_a_totals_row_is_not_read_as_a_position(tmp_path):
    rows = "a,1,100,50\na,1,100,50\na,2,100,50\na,2,100,50\nTotal,2,400,200\n"
    (tmp_path / "trips.csv").write_text("trip_id,gear,lon,lat\n" + rows, encoding="utf-8")
    assert read_trips(tmp_path / "trips.csv").counts.tolist() == [4]


def test_an_id_is_found_although_its_first_change_has_no_jump(points, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 800)
    points.loc[:9, "agent"] = 99
    points.loc[10:59, ["agent", "lon"]] = [0, 1]
    points.loc[:59, "lat"] = 1 + 0.0001 * np.arange(60)
    points.to_csv(tmp_path / "trips.csv", index=False)
    with pytest.raises(InputError, match="'agent' looks like trip ids"):
        read_trips(tmp_path / "trips.csv")


def test_every_file_of_a_directory_is_checked(points, tmp_path):
    for index in range(10):
        points.head(POINT_COUNT).to_csv(tmp_path / f"a{index}.csv", index=False)
    points.to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(InputError, match=r"In b\.csv: The column 'agent' looks like trip ids"):
        read_trips(tmp_path)


def test_an_id_that_changes_only_between_batches_is_found(points, tmp_path, monkeypatch):
    monkeypatch.setattr(arrow, "MAX_BATCH_ROWS", POINT_COUNT)
    points.to_parquet(tmp_path / "trips.parquet")
    with pytest.raises(InputError, match="'agent' looks like trip ids"):
        read_trips(tmp_path / "trips.parquet")


def test_a_route_id_does_not_merge_the_trips_under_id(points):
    frame = points.assign(route_id=7, time=points["time"] + 1e5 * points["agent"])
    with pytest.raises(InputError, match=r"`id_column='id'`.*`id_column='route_id'`"):
        read_trips(frame.rename(columns={"agent": "id"}))
