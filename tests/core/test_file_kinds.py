"""Detecting the kind of a file."""

import gzip
from pathlib import Path

import pytest

from trajleak.core.file_kinds import KindDetection, detect_file_kind

DATA = Path(__file__).parents[1] / "data"
LINE = '"LINESTRING (-8.6 41.1, -8.6 41.2)"'
OTHER_NAMES = {".gitattributes", "expected.csv", "pandas_index_pairing"}


@pytest.mark.parametrize("kind", ["trips", "embeddings", "roads"])
def test_every_sample_file_is_detected(kind):
    paths = [path for path in (DATA / kind).iterdir() if path.name not in OTHER_NAMES]
    detected_kinds = {path.name: detect_file_kind(path).kind for path in paths}
    assert detected_kinds == dict.fromkeys(detected_kinds, kind)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"wkt,class\n{LINE},business\n", KindDetection("trips", "roads")),
        (f"wkt,class\n{LINE},primary\n", KindDetection("roads")),
        (f"trip_id,wkt,highway\na,{LINE},primary\n", KindDetection("trips")),
        ("wkt,mode\nPOINT (-8.6 41.1),walk\n", KindDetection("trips")),
        ("lon,lat,highway,e0,e1\n-8.6,41.1,primary,1,2\n", KindDetection("trips")),
        ("37.75 -122.39 0 1213084687\n37.76 -122.38 1 1213084747\n", KindDetection("trips")),
        ("a,-8.6,41.1\nb,-8.7,41.2\n", KindDetection("trips")),
        ("0.5,1.5,2.5,3.5\n0.1,0.2,0.3,0.4\n", KindDetection("embeddings", "trips")),
        ("trip_id,e0,e1\na,broken,2\n", KindDetection("embeddings")),
    ],
)
def test_a_table_is_detected_by_its_columns(tmp_path, text, expected):
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress(text.encode()))
    assert detect_file_kind(path) == expected


def test_a_directory_of_trips_may_also_hold_streets(tmp_path):
    (tmp_path / "roads.graphml").touch()
    assert detect_file_kind(tmp_path).kind == "roads"
    (tmp_path / "ride.gpx").touch()
    assert detect_file_kind(tmp_path).kind == "trips"
