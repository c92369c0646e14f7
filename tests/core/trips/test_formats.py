import gzip
import json
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import writers
from helpers.writers import WRITERS_BY_FILE_NAME, get_points_by_trip_id, make_zip_bytes
from trajleak.core.errors import InputError
from trajleak.core.io import archives
from trajleak.core.io.formats import arrow, delimited, json_records, workbook
from trajleak.core.trips import reading
from trajleak.core.trips.options import ReadOptions, SamplingOptions
from trajleak.core.trips.readers import tracks
from trajleak.core.trips.reading import read_trips

START_S = 1_706_689_800
TRIPS = {
    "007": [(-8.61, 41.14, START_S), (-8.62, 41.15, START_S + 10), (-8.63, 41.15, START_S + 30)],
    "<b>2</b>": [(-8.5, 41.25, START_S + 60), (-8.51, 41.26, START_S + 70)],
}
UNTIMED = {name: [(x, y, None) for x, y, _ in points] for name, points in TRIPS.items()}


def make_degrees_strategy(max_value):
    return st.integers(-max_value * 10**6, max_value * 10**6).map(lambda micro: micro / 10**6)


@st.composite
def draw_trips(draw):
    names = st.one_of(
        st.text("0179aé,;'<&-", min_size=1, max_size=8),
        st.sampled_from(["007", "NA", "2024-01-31", "<script>", "1e5", "+1", "São João"]),
    )
    steps = st.lists(
        st.tuples(make_degrees_strategy(180), make_degrees_strategy(90), st.integers(1, 900)),
        min_size=1,
        max_size=4,
    )
    trips = draw(st.dictionaries(names, steps, min_size=1, max_size=4))
    start_s = draw(st.integers(10**9, 2 * 10**9))
    return {
        name: [
            (x, y, start_s + sum(p[2] for p in points[: i + 1]))
            for i, (x, y, _) in enumerate(points)
        ]
        for name, points in trips.items()
    }


@pytest.fixture
def read_content(tmp_path):
    def read_content(name, content, sample=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trips(path, ReadOptions(**options), sample=sample)

    return read_content


def format_collection(*parts, **extra_fields):
    features = [{"type": "Feature", "properties": p, "geometry": g} for p, g in parts]
    return json.dumps({"type": "FeatureCollection", "features": features} | extra_fields)


def make_line(*points):
    return {"type": "LineString", "coordinates": points}


@pytest.mark.parametrize("name", WRITERS_BY_FILE_NAME)
@settings(max_examples=6)
@given(trips=draw_trips())
def test_any_trips_read_back_the_same_from_every_format(tmp_path_factory, name, trips):
    path = tmp_path_factory.mktemp("saved") / name
    WRITERS_BY_FILE_NAME[name](trips, path)
    file = read_trips(path)
    assert list(get_points_by_trip_id(file).items()) == list(trips.items())
    assert (file.source_summary.n_trips, file.source_summary.n_points) == (
        len(trips),
        sum(map(len, trips.values())),
    )


@pytest.mark.parametrize("name", [name for name in WRITERS_BY_FILE_NAME if name != "directory"])
def test_a_damaged_file_is_read_or_refused_in_one_paragraph(tmp_path, name):
    path = tmp_path / name
    WRITERS_BY_FILE_NAME[name](TRIPS, path)
    content_bytes = path.read_bytes()
    rng = np.random.default_rng(0)
    refusal_count = 0
    for trial in range(10):
        offset = rng.integers(len(content_bytes))
        flipped = (
            content_bytes[:offset] + rng.bytes(1 + trial) + content_bytes[offset + 1 + trial :]
        )
        path.write_bytes(
            flipped if trial % 2 else content_bytes[: len(content_bytes) * trial // 10]
        )
        try:
            file = read_trips(path)
        except InputError as error:
            refusal_count += 1
            message = str(error)
        else:
            assert (np.abs(file.lonlat) <= (180, 90)).all()
            continue
        assert name in message
        assert "\n" not in message
    assert refusal_count >= 3


@pytest.mark.parametrize(
    "make_frame",
    [
        writers.make_point_table,
        writers.make_datetime_point_table,
        writers.make_point_geodataframe,
        writers.make_line_geodataframe,
    ],
)
def test_a_data_frame_reads_as_its_file_would(make_frame):
    frame = make_frame(TRIPS)
    assert (
        get_points_by_trip_id(read_trips(frame))
        == get_points_by_trip_id(read_trips(frame.set_index("trip_id")))
        == TRIPS
    )


def test_typed_columns_are_taken_as_they_are():
    frame = pd.DataFrame(
        {
            "Trip": pd.Categorical([7, 7]),
            "timestamp_ms": pd.to_datetime([START_S, START_S + 1], unit="s", utc=True).tz_convert(
                "Asia/Tokyo"
            ),
            "lon": np.float32([1.5, 2.5]),
            "lat": [1, 2],
        }
    )
    assert get_points_by_trip_id(read_trips(frame)) == {
        "7": [(1.5, 1, START_S), (2.5, 2, START_S + 1)]
    }


def test_lists_in_parquet_are_trips(tmp_path):
    porto = pd.DataFrame({"TIMESTAMP": START_S, "POLYLINE": [[[1.0, 2], [3, 4]], []]})
    porto.set_index(pd.RangeIndex(5, 7, name="TRIP_ID")).to_parquet(tmp_path / "a.parquet")
    assert get_points_by_trip_id(read_trips(tmp_path / "a.parquet")) == {
        "5": [(1, 2, START_S), (3, 4, START_S + 15)],
        "6": [],
    }
    assert (
        get_points_by_trip_id(
            read_trips(writers.make_point_table(TRIPS).groupby("trip_id").agg(list))
        )
        == TRIPS
    )


@pytest.mark.parametrize("name", ["a.gpkg", "a.parquet", "a.geojson", "a.shp"])
def test_a_files_own_coordinate_system_is_used(tmp_path, name):
    projected = writers.make_point_geodataframe(TRIPS).drop(columns="time").to_crs(32629)
    (projected.to_parquet if name == "a.parquet" else projected.to_file)(tmp_path / name)
    expected = writers.make_point_table(TRIPS)[["lon", "lat"]]
    np.testing.assert_allclose(read_trips(tmp_path / name).lonlat, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("easting,northing\n500000,0\n", {"crs": "EPSG:32629"}),
        ("geom\nSRID=32629;POINT(500000 0)\n", {}),
        ("lon,lat\n0,-9\n", {"swap": True}),
    ],
)
def test_positions_become_longitude_and_latitude(read_content, text, options):
    # UTM zone 29 has its middle, 500 km east, on 9° west.
    np.testing.assert_allclose(read_content("a.csv", text, **options).lonlat, [[-9, 0]], atol=1e-9)


def test_options_name_unusual_columns_and_times(read_content):
    text = "Fahrt;Wer;Zeit;Ost;Nord;lat\n007;ann;01/02/2024 00:00;1,5;2,5;0\n"
    names = {"id": "fahrt", "person": "Wer", "time": "Zeit", "lon": "Ost", "lat": "Nord"}
    file = read_content("a.csv", text, **names, time_format="%d/%m/%Y %H:%M")
    assert get_points_by_trip_id(file) == {"007": [(1.5, 2.5, START_S + 15.5 * 3600)]}
    assert file.person_ids.tolist() == ["ann"]


def test_columns_without_a_header_are_selected_by_number(read_content):
    file = read_content(
        "a.txt", "9,1500,1,2\n", id="1", time="2", lon="3", lat="4", time_format="ms"
    )
    assert get_points_by_trip_id(file) == {"9": [(1, 2, 1.5)]}


def test_every_id_keeps_its_index_even_without_points(read_content):
    file = read_content("a.csv", "trip_id,t,lon,lat\nb,1,,\na,1,1,1\nc,1,,\nExported today,,,\n")
    assert get_points_by_trip_id(file) == {"b": [], "a": [(1, 1, 1)], "c": []}
    file = read_content(
        "a.csv", 'id,wkt\nb,\na,LINESTRING(1 1)\nc,LINESTRING EMPTY\nd,"POINT(1 2)"\n'
    )
    assert get_points_by_trip_id(file) == {"b": [], "a": [(1, 1, None)], "c": []}


def test_a_vehicle_keeps_its_index_if_its_first_row_has_no_position(read_content):
    file = read_content("a.csv", "taxi_id,lon,lat\nb,,\na,1,1\nb,2,2\n")
    assert file.ids.tolist() == ["b", "a"]


def test_areas_and_empty_lines_among_points_are_not_trips(read_content):
    area = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}
    point = ({"trip_id": "a"}, {"type": "Point", "coordinates": [5, 5]})
    text = format_collection(({"trip_id": "zone"}, area), ({}, make_line()), point, point)
    assert get_points_by_trip_id(read_content("a.geojson", text)) == {"a": [(5, 5, None)] * 2}


def test_a_footnote_below_list_columns_is_not_a_trip(read_content):
    file = read_content("a.csv", "Year,2024,x\ntrip_id,lon,lat\na,[1],[2]\nExported today,,\n")
    assert file.ids.tolist() == ["a"]


def test_geojson_lines_take_their_times_from_properties_or_fourth_coordinates(read_content):
    parts = {"type": "MultiLineString", "coordinates": [[[1, 2]], [[3, 4, 50]]]}
    file = read_content(
        "a.geojson",
        format_collection(
            ({"name": "a", "time": "x", "coordTimes": [[START_S], [START_S + 5]]}, parts),
            (
                {
                    "name": "b",
                    "coordinateProperties": {"times": [writers.format_iso_timestamp(START_S)]},
                },
                make_line([1, 2]),
            ),
            ({"name": "home"}, {"type": "Point", "coordinates": [5, 5]}),
            ({"name": "c"}, make_line([1, 2, 0, START_S], [3, 4, 0, START_S + 1])),
            ({"name": "d"}, None),
        ),
    )
    assert get_points_by_trip_id(file) == {
        "a": [(1, 2, START_S), (3, 4, START_S + 5)],
        "b": [(1, 2, START_S)],
        "c": [(1, 2, START_S), (3, 4, START_S + 1)],
        "d": [],
    }
    assert "1 feature" in file.repairs[0]


def test_kml_from_gdal_keeps_its_ids(tmp_path):
    writers.make_line_geodataframe(TRIPS).drop(columns="times").to_file(
        tmp_path / "a.kml", driver="LIBKML"
    )
    assert get_points_by_trip_id(read_trips(tmp_path / "a.kml")) == UNTIMED


def test_gpx_gives_tracks_or_else_routes_and_never_waypoints(read_content):
    other_elements = '<wpt lon="9" lat="9"/><trk/><rte><rtept lon="1" lat="2"/></rte>'
    assert get_points_by_trip_id(read_content("walk.gpx", f"<gpx>{other_elements}</gpx>")) == {
        "walk": [(1, 2, None)]
    }
    segments = '<trkseg><trkpt lon="3" lat="4"/></trkseg>' * 2
    file = read_content("walk.gpx", f"<gpx>{other_elements}<trk>{segments}</trk></gpx>")
    assert get_points_by_trip_id(file) == {"walk": [(3, 4, None)] * 2}


def test_geolife_has_a_trip_in_each_file_and_a_person_in_each_directory(read_content):
    members = {
        f"Data/{user}/Trajectory/1.plt": writers.make_plt_text(points)
        for user, points in zip(("000", "001"), TRIPS.values(), strict=True)
    }
    file = read_content(
        "geolife.zip", make_zip_bytes(members | {"Data/000/labels.txt": "x"}), person="user"
    )
    names = ["Data/000/Trajectory/1", "Data/001/Trajectory/1"]
    assert get_points_by_trip_id(file) == dict(zip(names, TRIPS.values(), strict=True))
    assert file.person_ids.tolist() == ["000", "001"]


@pytest.mark.parametrize(
    ("header", "first", "second", "counts"),
    [
        ("trip_id", "ab", "bc", {"a": 1, "b": 2, "c": 1}),
        ("trip_id", "12", "1", {"x/1": 1, "x/2": 1, "y": 1}),
        ("taxi_id", "12", "12", {"1": 2, "2": 2}),
        ("speed", "12", "1", {"x": 2, "y": 1}),
    ],
)
def test_files_share_trips_unless_each_restarts_its_numbering(
    tmp_path, header, first, second, counts
):
    for name, ids in (("x", first), ("y", second)):
        rows = "".join(f"{points},1,2\n" for points in ids)
        (tmp_path / f"{name}.csv").write_text(f"{header},lon,lat\n{rows}", encoding="utf-8")
    (tmp_path / "fares.csv").write_text("trip_id,fare\na,5\n", encoding="utf-8")
    (tmp_path / "run.fit").write_bytes(b"x")
    file = read_trips(tmp_path)
    assert "Did not read 1 file, such as run.fit." in file.repairs
    assert dict(zip(file.ids, file.counts, strict=True)) == counts
    assert "In fares.csv: Found no trips" in " ".join(file.repairs)


def test_a_workbook_keeps_leading_zeros_and_needs_its_sheet_named(tmp_path):
    book = openpyxl.Workbook()
    path = tmp_path / "a.xlsx"
    for title in ("Monday", "Tuesday"):
        sheet = book.create_sheet(title)
        sheet.append(["trip", "date", "time", "lon", "lat"])
        sheet.append([7, pd.Timestamp("2024-01-31"), pd.Timestamp("8:30").time(), 1, len(title)])
        sheet["A2"].number_format = "000"
    book.save(path)
    with pytest.raises(InputError, match=r"'Monday', 'Tuesday'.*`layer`"):
        read_trips(path)
    assert get_points_by_trip_id(read_trips(path, ReadOptions(layer="tuesday"))) == {
        "007": [(1, 7, START_S)]
    }


@pytest.mark.parametrize("is_polyline", [True, False])
def test_a_sample_is_the_same_trips_whatever_the_order_or_the_blocks(
    read_content, monkeypatch, is_polyline
):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 200)

    def read_sample(numbers, sample):
        rows = [f'{i},p{i},"[[{i},1],[{i},2]]"' for i in numbers]
        if not is_polyline:
            rows = [f"{i},p{i},{i},{lat}" for lat in (1, 2) for i in numbers]
        text = "\n".join([f"trip_id,who,{'polyline' if is_polyline else 'lon,lat'}", *rows])
        return read_content("a.csv", text, sample, person="who")

    file = read_sample(range(100), SamplingOptions(10))
    assert (len(file), file.source_summary.n_trips, file.source_summary.n_points) == (10, 100, 200)
    assert get_points_by_trip_id(file) == {
        str(i): [(i, 1, None), (i, 2, None)] for i in file.source_indices
    }
    assert file.person_ids.tolist() == [f"p{i}" for i in sorted(file.source_indices)]
    assert set(read_sample(range(99, -1, -1), SamplingOptions(10)).ids) == set(file.ids)
    assert set(read_sample(range(100), SamplingOptions(10, seed=1)).ids) != set(file.ids)
    assert read_sample(
        range(100), SamplingOptions(10, bbox=(4.5, 1.5, 7, 3))
    ).source_indices.tolist() == [5, 6, 7]
    with pytest.raises(InputError, match="inside the box"):
        read_sample(range(100), SamplingOptions(10, bbox=(0, 50, 1, 51)))


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "lon,lat\n1,2\n", {"time": "when"}, "no column 'when'.*'lon', 'lat'"),
        ("a.csv", "lon,lat\n1,2\n", {"crs": "EPSG:0"}, "not a coordinate system"),
        ("a.csv", "lon,lat\n1,2\n3,4\n", {"crs": "EPSG:3857"}, "look like degrees"),
        ("a.csv", "t,lon,lat\n8h,1,2\n", {"time_format": "%H:%M"}, "Line 2.*does not fit"),
        ("a.csv", "t,lon,lat\n8h,1,2\n", {"time_format": "dd/mm"}, "not a format"),
        ("a.csv", 'id,wkt\n1,"LINESTRING(1 2, 3"\n', {}, "Line 2.*not a whole geometry"),
        ("a.json", '{"locations": [{"latitudeE7": 411}]}', {}, "Trips are read from CSV"),
        (
            "a.geojson",
            format_collection(({"times": [1]}, make_line([1, 2], [3, 4]))),
            {},
            "one time for each",
        ),
        ("a.gpx", '<gpx><wpt lon="1" lat="2"/></gpx>', {}, "no track"),
        ("a.xls", "x", {}, "as .xlsx"),
        ("a.h5", "x", {}, "read_hdf"),
        ("a.fit", "x", {}, "to GPX. Trips are read from CSV"),
        (
            "a.zip",
            make_zip_bytes({"a.csv": "lon,lat\n1,2\n", "b.gpx": "<gpx"}),
            {},
            "In b.gpx.*cut short",
        ),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_refusal_names_the_cause(read_content, name, content, options, message):
    with pytest.raises(InputError, match=message):
        read_content(name, content, **options)


@pytest.mark.parametrize(
    ("name", "module", "limit", "max_value"),
    [
        ("points.csv", archives, "MAX_BYTES", 2000),
        ("points.csv.gz", archives, "MAX_BYTES", 2000),
        ("points.csv.zip", archives, "MAX_BYTES", 2000),
        ("points.xlsx", workbook, "MAX_BYTES", 20_000),
        ("lines.geojson", json_records, "MAX_BYTES", 2000),
        ("points.json", json_records, "MAX_BYTES", 2000),
        ("points.feather", archives, "MAX_BYTES", 2000),
        ("tracks.gpx", tracks, "MAX_XML_BYTES", 2000),
        ("directory", archives, "MAX_FILE_COUNT", 0),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, name, module, limit, max_value):
    WRITERS_BY_FILE_NAME[name]({"a": [(1.0, 2.0, START_S)] * 200}, tmp_path / name)
    monkeypatch.setattr(module, limit, max_value)
    with pytest.raises(InputError, match="the limit"):
        read_trips(tmp_path / name)


def test_too_many_points_are_refused_from_the_first_rows(read_content, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_POINTS", 500)
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 400)
    monkeypatch.setattr(arrow, "MAX_BATCH_ROWS", 100)
    # Reading as far as the 200th row would give another error.
    lons = ["1"] * 199 + ["?"] * 801
    with pytest.raises(InputError, match=r"about 9\d\d points, and the limit is 500"):
        read_content("a.csv.gz", gzip.compress(("lon,lat\n" + ",2\n".join(lons)).encode()))
    pd.DataFrame({"lon": lons, "lat": 2}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="about 1,000 points"):
        read_trips(tmp_path / "a.parquet")


@pytest.fixture
def secret_path(tmp_path):
    """A file that reading another file must never open."""
    WRITERS_BY_FILE_NAME["points.gpkg"]({"secret": TRIPS["007"]}, tmp_path / "other.gpkg")
    return tmp_path / "other.gpkg"


@pytest.mark.parametrize("suffix", [*reading.SUFFIXES, ".kmz", ".vrt"])
def test_a_file_that_points_gdal_at_another_is_refused(read_content, secret_path, suffix):
    source = f"<SrcDataSource>{secret_path}</SrcDataSource>"
    vrt = f'<OGRVRTDataSource><OGRVRTLayer name="other">{source}</OGRVRTLayer></OGRVRTDataSource>'
    command = f"gdal vector pipeline ! read {secret_path.as_posix()}"
    for content in (vrt, json.dumps({"type": "gdal_streamed_alg", "command_line": command})):
        with pytest.raises(InputError):
            read_content(f"a{suffix}", content)


def test_a_geopackage_may_not_have_a_virtual_table(tmp_path):
    path = tmp_path / "a.gpkg"
    WRITERS_BY_FILE_NAME["points.gpkg"](TRIPS, path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE VIRTUAL TABLE more USING fts5(text)")
    with pytest.raises(InputError, match="'more' is virtual"):
        read_trips(path)


def test_xml_entities_and_grid_files_are_not_followed(read_content, secret_path):
    entity = f'<!DOCTYPE gpx [<!ENTITY id SYSTEM "{secret_path.as_uri()}">]>'.encode()
    with pytest.raises(InputError, match="undefined entity"):
        read_content("a.gpx", entity + writers.make_gpx_bytes(TRIPS).replace(b"007", b"&id;"))
    crs = f"+proj=longlat +ellps=WGS84 +nadgrids={secret_path.name} +type=crs"
    gpd.GeoDataFrame(geometry=[shapely.Point(1, 2)], crs=crs).to_parquet(
        secret_path.with_name("a.pq")
    )
    with pytest.raises(InputError, match="refers to another file"):
        read_trips(secret_path.with_name("a.pq"))
