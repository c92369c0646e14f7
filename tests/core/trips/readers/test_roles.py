import pandas as pd
import pytest

from trajleak.core.errors import InputError
from trajleak.core.io.resolver import ColumnUsage
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.reading import read_trips

START_S = 1_706_689_800
POINTS = pd.DataFrame(
    {"trip_id": ["a", "a", "b"], "time": [START_S, START_S + 9, START_S], "lon": 1.5, "lat": 2.5}
)


@pytest.mark.parametrize(
    ("name", "values", "option"),
    [
        ("traj_id", ["a", "b", "b"], "id"),
        ("longitude", 1.6, "lon"),
        ("timestamp", POINTS["time"] + 200, "time"),
    ],
)
def test_two_columns_that_disagree_are_refused_until_one_is_named(name, values, option):
    frame = POINTS.assign(**{name: values})
    with pytest.raises(InputError, match=f"Either .*'{name}'.*`{option}_column`"):
        read_trips(frame)
    usage = read_trips(frame, ReadOptions(**{option: name})).column_usage
    assert name in dict(usage.used).values()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("traj_id", [7, 7, 8]),
        ("lng", 1.50001),
        ("x", 500_000),
        ("route_id", "r"),
        ("timestamp", POINTS["time"] + 3600),
    ],
)
def test_an_equivalent_or_weaker_synonym_is_accepted(name, values):
    file = read_trips(POINTS.assign(**{name: values}))
    assert file.counts.tolist() == [2, 1]
    assert len(file.column_usage.ignored) == 1


def test_every_column_is_reported_as_used_or_ignored():
    frame = pd.DataFrame(
        {"taxi_id": [7], "id": "a", "time": START_S, "occupied": 1, "wkt": "LINESTRING(1 2, 3 4)"}
    )
    assert read_trips(frame).column_usage == ColumnUsage(
        used=(("id", "id"), ("geometry", "wkt")), ignored=("taxi_id", "time", "occupied")
    )


def test_a_list_of_times_beats_a_start_time(tmp_path):
    text = 'timestamp,times,polyline\n5,"[5, 6]","[[1,2],[3,4]]"\n'
    (tmp_path / "trips.csv").write_text(text, encoding="utf-8")
    assert read_trips(tmp_path / "trips.csv").times_s.tolist() == [5, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("37.7 -122.4 1 1213084687\n", r"`time_column=4` `lon_column=2` `lat_column=1`\."),
        ("7,41.1,12.5\n", "`lon_column=2` `lat_column=3`, unless the latitude comes first"),
        ("0,1,2\na,116.5,39.9\n", "`id_column=1` `lon_column=2` `lat_column=3`"),
        ("id,path\n1,photos/a.jpg\n", "No header names the positions; its columns are 'id'"),
        ("a,1.5,2.5\ntrip,lon,lat\nb,1.5,2.5\n", "Line 1 is a row of data.*on line 2"),
    ],
)
def test_a_file_without_a_usable_header_is_refused(tmp_path, text, message):
    (tmp_path / "trips.txt").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_trips(tmp_path / "trips.txt")


@pytest.mark.parametrize("first_lines", ["", "0,1,2\n", "trip,lon,lat\n", "# exported\n", "a,,\n"])
def test_column_numbers_count_from_one_and_lose_no_row(tmp_path, first_lines):
    (tmp_path / "trips.csv").write_text(first_lines + "a,1.5,2.5\nb,3,4\n", encoding="utf-8")
    file = read_trips(tmp_path / "trips.csv", ReadOptions(id="1", lon="2", lat="3"))
    assert file.ids.tolist() == ["a", "b"]
    assert file.lonlat.tolist() == [[1.5, 2.5], [3, 4]]


def test_stray_files_are_skipped_but_a_damaged_one_is_refused(tmp_path):
    contents = {
        "1": b"1,1.5,2.5\n",
        "gps.20240131": b"2,1.5,2.5\n",
        "empty.txt": b"",
        "index.csv": b"id,count,owner\n1,1,ann\n",
        "thumbnails": b"\0\1",
        "meta.json": b"[1, 2]",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    options = ReadOptions(id="1", lon="2", lat="3")
    assert read_trips(tmp_path, options).ids.tolist() == ["1", "2"]
    (tmp_path / "3").write_bytes(b"3,1.5,2.5\n3,x,2.5\n")
    with pytest.raises(InputError, match="In 3: Line 2 has 'x'"):
        read_trips(tmp_path, options)
