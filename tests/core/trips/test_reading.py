import csv
import io
import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.writers import get_points_by_trip_id, make_zip_bytes
from trajleak.core.errors import InputError
from trajleak.core.geometry.projection import Projection
from trajleak.core.io.formats import delimited
from trajleak.core.trips.reading import read_trips

#: 2024-01-31 08:30:00 UTC: 19,753 days and 8.5 hours after the epoch.
START_S = 19_753 * 86_400 + 30_600

POINTS = f"""trip_id,time,lon,lat
007,{START_S},-8.61,41.14
007,{START_S + 10},-8.62,41.15
1372636853620000381,{START_S + 60},-8.5,41.25
"""
POINT_TRIPS = {
    "007": [(-8.61, 41.14, START_S), (-8.62, 41.15, START_S + 10)],
    "1372636853620000381": [(-8.5, 41.25, START_S + 60)],
}
PORTO = f""""TRIP_ID","CALL_TYPE","TAXI_ID","TIMESTAMP","POLYLINE"
"1372636853620000381","C","20","{START_S}","[[-8.61,41.14],[-8.62,41.15],[-8.63,41.16]]"
"02","B","20","{START_S + 100}","[]"
"3","A","21","{START_S + 200}","[[-8.5,41.25]]"
"""
PORTO_TRIPS = {
    "1372636853620000381": [
        (-8.61, 41.14, START_S),
        (-8.62, 41.15, START_S + 15),
        (-8.63, 41.16, START_S + 30),
    ],
    "02": [],
    "3": [(-8.5, 41.25, START_S + 200)],
}


@pytest.fixture
def read_content(tmp_path):
    def read_content(content):
        path = tmp_path / "trips.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trips(path)

    return read_content


def rewrite_csv(text, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(csv.reader(io.StringIO(text)))
    return buffer.getvalue()


def format_time_table(*times, name="time"):
    return f"trip_id;{name};lon;lat\n" + "".join(f"t{i};{t};1;2\n" for i, t in enumerate(times))


TRANSFORMS_BY_NAME = {
    "clean": lambda text: text,
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "semicolons": lambda text: rewrite_csv(text, delimiter=";"),
    "tabs": lambda text: rewrite_csv(text, delimiter="\t"),
    "bars": lambda text: rewrite_csv(text, delimiter="|"),
    "spaces": lambda text: rewrite_csv(text, delimiter=" "),
    "all quoted": lambda text: rewrite_csv(text, quoting=csv.QUOTE_ALL),
    "padded": lambda text: text.replace(",", " , "),
    "upper case": str.upper,
    "lower case": str.lower,
    "title": lambda text: 'Our "trips"; with lon, lat\nMarch 2024,,\n\n' + text,
    "separator hint": lambda text: "sep=,\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n  \n"),
    "comments": lambda text: text.replace("\n", "\n# checked\n"),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "trailing commas below the header": lambda text: text.replace("\n", ",,\n").replace(
        ",,", "", 1
    ),
    "repeated header": lambda text: text + text.splitlines()[0],
    "notes of two lines": lambda text: text.replace("\n", ',"a\nb"\n').replace('"a\nb"', "note", 1),
    "Latin-1 title": lambda text: "São João\n".encode("latin-1") + text.encode(),
    "zip": lambda text: make_zip_bytes(
        {"a.pq/": "", "a/T.CSV": text, "__MACOSX/a/._T.CSV": "x", "README.txt": "x"}
    ),
    "zip in a zip": lambda text: make_zip_bytes(
        {"train.csv.zip": make_zip_bytes({"t.csv": text}), "a.pdf": "x"}
    ),
}


@pytest.mark.parametrize("transform_name", TRANSFORMS_BY_NAME)
@pytest.mark.parametrize(
    ("text", "trips"), [(POINTS, POINT_TRIPS), (PORTO, PORTO_TRIPS)], ids=["points", "porto"]
)
def test_a_file_reads_the_same_however_it_was_saved(read_content, transform_name, text, trips):
    file = read_content(TRANSFORMS_BY_NAME[transform_name](text))
    assert get_points_by_trip_id(file) == trips
    assert file.repairs == []
    assert file.ids.dtype == object
    assert {type(name) for name in file.ids} == {str}


def test_decimal_commas_are_read(read_content):
    assert (
        get_points_by_trip_id(read_content(POINTS.replace(",", ";").replace(".", ",")))
        == POINT_TRIPS
    )


def test_columns_are_matched_by_synonym_in_any_order(read_content):
    file = read_content(
        f"Latitude (°),speed,Tracked At,Trajectory-ID,LNG\n41.5,3,{START_S},NA,−8.5°\n"
    )
    assert get_points_by_trip_id(file) == {"NA": [(-8.5, 41.5, START_S)]}


def test_polylines_win_over_a_trips_own_position(read_content):
    file = read_content('trip_id,lon,lat,polyline\na,0,0,"[[1, 2], [3, 4]]"\n')
    assert get_points_by_trip_id(file) == {"a": [(1, 2, None), (3, 4, None)]}


def test_rows_are_grouped_and_put_in_time_order(read_content):
    file = read_content("trip_id,t,lon,lat\nb,20,1,1\na,5,2,2\nb,10,3,3\na,5,4,4\n")
    assert list(file.ids) == ["b", "a"]
    assert get_points_by_trip_id(file) == {
        "b": [(3, 3, 10), (1, 1, 20)],
        "a": [(2, 2, 5), (4, 4, 5)],
    }
    assert file.repairs == ["Put the points of 1 trip in order."]


def test_a_sequence_column_orders_points_without_times(read_content):
    file = read_content("trip_id,seq,lon,lat\na,10,1,1\na,9,2,2\n")
    assert get_points_by_trip_id(file) == {"a": [(2, 2, None), (1, 1, None)]}


@pytest.mark.parametrize(
    ("text", "counts", "repair"),
    [
        ("lon,lat\n1,1\n2,2\n", {"trips": 2}, "one trip"),
        ("id,lon,lat\n1,1,1\n2,2,2\n", {"trips": 2}, "differs on every row"),
        ("id,user_id,lon,lat\n1,u,1,1\n2,v,2,2\n3,u,3,3\n", {"u": 2, "v": 1}, "each user_id"),
        ("taxi,trip,lon,lat\nu,1,1,1\nv,1,2,2\nu,1,3,3\n", {"u/1": 2, "v/1": 1}, "alone repeats"),
        ('polyline\n"[[1,2]]"\n[]\n', {"1": 1, "2": 0}, "Numbered"),
        (
            'TRIP_ID,POLYLINE\na,"[[1,2]]"\na,[]\na#2,[]\na,[]\n',
            {"a": 1, "a#3": 0, "a#2": 0, "a#4": 0},
            "Renamed 2 trips",
        ),
        ("trip_id,lon,lat\na,1,1\na,NA,\na,,2\n", {"a": 1}, "2 rows without a position"),
        ("trip_id,lon,lat\na,1,1\na,2,2\nTotal,3,3\n", {"a": 2}, "totals on line 4"),
        ("lon,lat,trip\n1,1,sum\n2,2,sum\n,,sum\n", {"sum": 2}, "first on line 4"),
    ],
)
def test_trips_are_identified_and_the_rule_is_reported(read_content, text, counts, repair):
    file = read_content(text)
    assert dict(zip(file.ids, np.diff(file.offsets), strict=True)) == counts
    assert repair in " ".join(file.repairs)


def test_an_empty_point_in_a_polyline_keeps_the_others_times(read_content):
    file = read_content(PORTO.replace("41.15", "NaN"))
    assert get_points_by_trip_id(file)["1372636853620000381"] == [
        (-8.61, 41.14, START_S),
        (-8.63, 41.16, START_S + 30),
    ]
    assert file.repairs == ["Left out 1 point with empty coordinates."]


def test_a_trip_has_all_its_times_or_none(read_content):
    rows = ["a,1,1,1", "a,,2,2", "a,3,3,3", "b,,4,4", "b,7,5,5", "b,null,6,6", "c,,7,7"]
    file = read_content("trip_id,time,lon,lat\n" + "\n".join(rows))
    assert get_points_by_trip_id(file) == {
        "a": [(1, 1, 1), (3, 3, 3)],
        "b": [(4, 4, None), (5, 5, None), (6, 6, None)],
        "c": [(7, 7, None)],
    }
    assert file.source_summary.n_points == 7
    assert [repair[:24] for repair in file.repairs] == [
        "Ignored the times of 1 t",
        "Left out 1 point without",
        "Found no times for 2 tri",
    ]


@pytest.mark.parametrize(
    "time",
    [
        *(
            START_S,
            START_S * 10**3,
            START_S * 10**6,
            START_S * 10**9,
            f"{START_S}.0",
            f"{START_S},0",
        ),
        *("1,706,689,800", "1.706.689.800", "1 706 689 800", "1'706'689'800"),
        *("2024-01-31 08:30:00", "2024-01-31T08:30:00Z", "2024-01-31t08:30:00.000z"),
        *("2024-01-31T09:30+01:00", "2024-01-31 03:00:00 -0530", "2024-01-31 08:30:00 UTC"),
        *("2024/1/31 8:30", "20240131083000", "20240131T083000Z", "2024.01.31 08:30"),
        *("31/01/2024 08:30", "1/31/24 8:30:00 AM", "31.01.2024 08:30:00", "31-01-2024, 08:30"),
        *("31 Jan 2024 08:30", "31-JAN-24 08:30", "January 31, 2024 at 8:30\u202fa.m."),
        *("Wed, 31 Jan 2024 08:30:00 GMT", "Wed Jan 31 08:30:00 2024"),
    ],
)
def test_spellings_of_one_instant_agree(read_content, time):
    assert read_content(format_time_table(time)).times_s.tolist() == [START_S]


@pytest.mark.parametrize(
    ("times", "after_s"),
    [
        (["31/01/2024 08:30", "01/02/2024 08:30"], [0, 86_400]),
        (["01/31/2024 12:30 AM", "02/01/2024 12:30 PM"], [-8 * 3600, 28 * 3600]),
        (["01.02.2024 08:30:00,25"], [86_400.25]),
        (["01/01/2024 08:30"], [-30 * 86_400]),
        (["2024-01-31 08:30:00", "2024-01-31T09:30:01+01:00", START_S + 2], [0, 1, 2]),
        (["45322.3541666667", "45322.3543402778"], [0, 15]),
        (["45322", "45337.5"], [45_322 - START_S, 45_337.5 - START_S]),
    ],
)
def test_a_column_settles_how_its_times_are_read(read_content, times, after_s):
    assert (read_content(format_time_table(*times)).times_s - START_S).tolist() == after_s


def test_small_milliseconds_are_known_by_their_header(read_content):
    assert read_content(format_time_table(0, 1500, name="Time (ms)")).times_s.tolist() == [0, 1.5]


def test_a_date_column_completes_times_of_day(read_content):
    file = read_content("date,time,lon,lat\n2024-02-01,00:00:00,1,1\n2024-01-31,8:30:00,2,2\n")
    assert file.times_s.tolist() == [START_S, START_S + 15.5 * 3600]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("trip_id,lon,lat", "No row .* position"),
        ("TRIP_ID,POLYLINE\na,[]\n", "No row .* position"),
        ("a,1,2\nb,3,4\n", "No header.*'a,1,2'"),
        ("lon,lat,lon\n1,2,3\n", "two columns named 'lon'"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not UTF-8 text"),
        (POINTS.encode("utf-16"), "UTF-16.*CSV UTF-8"),
        ("trip_id,lon,lat\nSé,1,2\n".encode("latin-1"), "Line 2.*as UTF-8"),
        (make_zip_bytes({"t.csv": POINTS})[:-30], "is damaged"),
        (make_zip_bytes({"[Content_Types].xml": ""}), "no file of trips"),
        (PORTO[:-8], "Line 4.*cut short"),
        (PORTO[:-18], "Line 4.*cut short"),
        (POINTS[:-12], "Line 4.*cut short"),
        ('lon,lat\n"1","2"\n"1","41.', "Line 3.*cut short"),
        ('lon,lat,note\n1,2,"open\n3,4,x\n', "Line 2 has a quote"),
        (PORTO.replace("-8.62,", ""), "Line 2.*not a whole list"),
        (PORTO.replace("41.25", "north"), "Line 4 has 'north' under POLYLINE"),
        (PORTO.replace("41.25", "91"), "Line 4 has the position -8.5, 91.*outside"),
        ("Title\n\nlon,lat\n\n1,2\n532000,2\n", "Line 6 has .* 532000, 2.*`crs="),
        ("lon,lat\n35.6,139.7\n", "139.7.*swapped.*swap_lon_lat"),
        ("lon,lat\n1,inf\n", "1, inf, which is outside"),
        ("lon;lat\n1;41.140.746\n", "'41.140.746'.*decimal degrees"),
        ("lon,lat\n-8,61,41,14\n", "Line 2 has 4 cells, but the header has 2"),
        ("trip_id,lon,lat\na,1,2\n,3,4\n", "Line 3.*trip id is needed"),
        ("trip_id,lon,lat\n1.37264E+18,1,2\n", "spreadsheet has rounded"),
        (format_time_table("1.37264E+09"), "spreadsheet has rounded"),
        (
            format_time_table("01/02/2024 08:30"),
            "Line 2 has '01/02/2024 08:30'.*day or the month first.*time_format",
        ),
        (
            format_time_table("1/13/2024 08:30", "13/1/2024 08:30"),
            "Line 3.*others put the month first",
        ),
        (format_time_table("2024-02-30 08:30"), "not a date"),
        (format_time_table("2024-01-31 08:61"), "not a date"),
        (format_time_table("2024-01-31 08:30 CST"), "offset such as"),
        (format_time_table(START_S, "soon"), "Line 3 has 'soon'"),
        (format_time_table("2024-01-31 08:30", 12), "Line 3.*other lines have dates"),
        (format_time_table("08:30:00"), "has no date"),
        (format_time_table("1,234"), "decimals or thousands"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_file_is_refused_in_one_paragraph_that_names_the_cause(
    read_content, content, message
):
    with pytest.raises(InputError, match=message) as caught:
        read_content(content)
    assert "trips.csv" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_missing_file_and_an_empty_directory_are_refused(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_trips(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="no file of trips"):
        read_trips(tmp_path)


def test_damage_anywhere_in_a_zip_is_refused_or_harmless(read_content):
    content_bytes = make_zip_bytes({"t.csv": POINTS})
    for offset in range(len(content_bytes)):
        try:
            file = read_content(
                content_bytes[:offset]
                + bytes([content_bytes[offset] ^ 0xFF])
                + content_bytes[offset + 1 :]
            )
        except InputError:
            continue
        assert get_points_by_trip_id(file) == POINT_TRIPS


def test_a_day_in_a_later_block_settles_the_dates_before_it(read_content, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 50)
    file = read_content(format_time_table(*["01/02/2024 08:30"] * 9, "31/01/2024 08:30"))
    assert file.times_s.tolist() == [START_S + 86_400] * 9 + [START_S]


def test_rows_and_line_numbers_carry_across_blocks(read_content, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 50)
    text = "trip_id,t,lon,lat,note\n" + "".join(f'a,{i},{i},0,"x\ny"\n' for i in range(40))
    assert get_points_by_trip_id(read_content(text + "\n" * 200)) == {
        "a": [(i, 0, i) for i in range(40)]
    }
    with pytest.raises(InputError, match="Line 82 "):
        read_content(text + "a,41,999,0,\n")


def test_projecting_gives_metres(read_content):
    trips = read_content("trip_id,t,lon,lat\na,0,0,0\na,9,0.001,0\n").project_trips(
        Projection(0.0, 0.0)
    )
    # A degree of the equator is 6,378,137 m times pi / 180.
    np.testing.assert_allclose(trips.lines[0], [[0, 0], [111.3195, 0]], atol=1e-3)
    assert list(trips.ids) == ["a"]
    assert trips.times_of(0).tolist() == [0, 9]


@given(
    shapes=st.dictionaries(
        st.text("0179aNé,;#-", min_size=1, max_size=20),
        st.lists(st.tuples(st.floats(-180, 180), st.floats(-90, 90)), min_size=1, max_size=4),
        min_size=1,
        max_size=4,
    ),
    separator=st.sampled_from(",;\t"),
    time_format=st.sampled_from(
        ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%b %d %Y %I:%M:%S %p"]
    ),
    start_s=st.integers(10**9, 2 * 10**9),
    as_polylines=st.booleans(),
    random=st.randoms(),
)
def test_written_trips_come_back_exactly(
    tmp_path_factory, shapes, separator, time_format, start_s, as_polylines, random
):
    def format_time(time_s):
        return datetime.fromtimestamp(time_s, UTC).strftime(time_format)

    trips = {
        name: [(*point, start_s + 15 * i) for i, point in enumerate(points)]
        for name, points in shapes.items()
    }
    if as_polylines:
        header = ["TRIP_ID", "TIMESTAMP", "POLYLINE"]
        rows = [[name, format_time(start_s), json.dumps(points)] for name, points in shapes.items()]
    else:
        header = ["trip_id", "time", "lon", "lat"]
        rows = [[name, format_time(t), lon, lat] for name in trips for lon, lat, t in trips[name]]
    random.shuffle(rows)
    path = tmp_path_factory.mktemp("round_trip") / "trips.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([header, *rows])
    assert get_points_by_trip_id(read_trips(path)) == trips
