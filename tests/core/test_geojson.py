import json

import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from helpers.factories import START_TIME_S, make_trips
from trajleak.core.geojson import write_lines, write_points
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection

EQUATOR = Projection(10.0, 0.0)
#: At the equator, 100 m east is 100 / 111,319.49 degrees and 100 m north is 100 / 110,574.28.
ORIGIN, EAST, NORTH = [10.0, 0.0], [10.0008983, 0.0], [10.0, 0.0009044]


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.geojson"


def read_features(output_path):
    document = json.loads(output_path.read_text(encoding="utf-8"), parse_constant=pytest.fail)
    assert document["type"] == "FeatureCollection"
    return document["features"]


def test_lines_are_in_degrees_with_single_points_duplicated_and_empty_lines_null(output_path):
    write_lines(
        output_path,
        ["a", "b", "c"],
        Polylines.from_arrays([[(0, 0), (100, 0)], [(0, 100)], []]),
        EQUATOR,
    )
    assert [feature["geometry"] for feature in read_features(output_path)] == [
        {"type": "LineString", "coordinates": [ORIGIN, EAST]},
        {"type": "LineString", "coordinates": [NORTH, NORTH]},
        None,
    ]


def test_properties_are_strict_json(output_path):
    properties = {"error_m": np.array([1.5, np.nan], np.float32), "n": [np.int64(3), None]}
    write_lines(
        output_path, ["007", 'Sé "x"'], Polylines.from_arrays([[(0, 0)]] * 2), EQUATOR, properties
    )
    assert [feature["properties"] for feature in read_features(output_path)] == [
        {"trip_id": "007", "error_m": 1.5, "n": 3},
        {"trip_id": 'Sé "x"', "error_m": None, "n": None},
    ]


def test_points_have_ids_times_and_exposure_rates(output_path):
    trips = make_trips([(0, 0), (100, 0)], [(0, 100)], [])
    trips.times_s[2] = np.nan
    write_points(output_path, ["x", "y", "z"], trips, EQUATOR, np.array([0.5, 0.25, 0.0]))
    assert [feature["properties"] for feature in read_features(output_path)] == [
        {"trip_id": "x", "times": [START_TIME_S, START_TIME_S + 15], "exposure_rate": 0.5},
        {"trip_id": "y", "times": [], "exposure_rate": 0.25},
        {"trip_id": "z", "times": [], "exposure_rate": 0.0},
    ]
    frame = geopandas.read_file(output_path)
    assert frame.crs.to_epsg() == 4326
    assert list(frame.geom_type) == ["MultiPoint"] * 3
    assert [shapely.get_coordinates(geometry).tolist() for geometry in frame.geometry] == [
        [ORIGIN, EAST],
        [NORTH],
        [],
    ]


def test_points_may_be_in_degrees_and_without_rates(output_path):
    write_points(output_path, ["x"], make_trips([(-8.61234567, 41.1), (139.7, 35.6)]), None, None)
    (feature,) = read_features(output_path)
    assert feature["properties"] == {"trip_id": "x", "times": [START_TIME_S, START_TIME_S + 15]}
    assert feature["geometry"]["coordinates"] == [[-8.6123457, 41.1], [139.7, 35.6]]


def test_zero_trips_give_an_empty_collection(output_path):
    write_lines(output_path, [], Polylines.from_arrays([]), EQUATOR)
    assert read_features(output_path) == []


def test_failed_write_leaves_the_old_file(output_path):
    write_lines(output_path, ["old"], Polylines.from_arrays([[(0, 0)]]), EQUATOR)
    old_content = output_path.read_bytes()
    with pytest.raises(ValueError, match="shorter"):
        write_lines(output_path, ["a", "b"], Polylines.from_arrays([[(0, 0)]]), EQUATOR)
    assert output_path.read_bytes() == old_content
    assert list(output_path.parent.iterdir()) == [output_path]


coordinates_m = st.floats(-50_000, 50_000)


@given(
    st.lists(
        st.lists(st.tuples(coordinates_m, coordinates_m), min_size=2, max_size=5),
        min_size=1,
        max_size=4,
    )
)
def test_geopandas_reads_lines_back_within_one_centimetre(tmp_path_factory, shapes):
    output_path = tmp_path_factory.mktemp("round_trip") / "routes.geojson"
    ids = [f"00{i}" for i in range(len(shapes))]
    lines = Polylines.from_arrays(shapes)
    write_lines(output_path, ids, lines, Projection(-8.6, 41.1))
    frame = geopandas.read_file(output_path).to_crs(
        "+proj=tmerc +lon_0=-8.6 +lat_0=41.1 +datum=WGS84"
    )
    assert list(frame.trip_id) == ids
    assert list(frame.count_coordinates()) == list(lines.counts)
    np.testing.assert_allclose(frame.get_coordinates(), lines.xy, atol=0.01, rtol=0)
