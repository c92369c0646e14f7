"""Deeply nested input gets an error. Unchecked, most of these cases end the process."""

import json
import sqlite3
import struct
from contextlib import closing

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from trajleak.core.errors import InputError
from trajleak.core.io.crs import transform_to_wgs84
from trajleak.core.io.nesting import MAX_DEPTH, is_text_too_deep, is_wkb_too_deep
from trajleak.core.roads.reading import read_roads
from trajleak.core.trips.reading import read_trips
from trajleak.core.vectors import read_vectors

DEPTH = 40_000
LINE = shapely.LineString([(10, 50), (10.01, 50)])
COLLECTION_HEADER = struct.pack("<BII", 1, 7, 1)
DEEP_WKT = "GEOMETRYCOLLECTION(" * DEPTH + LINE.wkt + ")" * DEPTH
DEEP_WKB = COLLECTION_HEADER * DEPTH + LINE.wkb
DEEP_LIST = "[" * DEPTH + "10,50" + "]" * DEPTH
DEEP_GEOJSON = '{"type":"GeometryCollection","geometries":[' * 10_000 + "]}" * 10_000


def write_csv(directory, cell):
    path = directory / "input.csv"
    table = pd.DataFrame({"id": ["a", "b"], "geometry": [LINE.wkt, cell]})
    table.to_csv(path, index=False)
    return path


def write_geoparquet(directory, wkb, crs="null"):
    path = directory / "input.parquet"
    columns = f'{{"geometry": {{"encoding": "WKB", "crs": {crs}}}}}'
    metadata = f'{{"version": "1.0.0", "primary_column": "geometry", "columns": {columns}}}'
    pq.write_table(pa.table({"id": ["a"], "geometry": [wkb]}, metadata={"geo": metadata}), path)
    return path


def write_geojson(directory, coordinates):
    path = directory / "input.geojson"
    path.write_text(f'{{"type": "LineString", "coordinates": {coordinates}}}')
    return path


def write_geopackage(directory, wkb):
    path = directory / "input.gpkg"
    frame = gpd.GeoDataFrame({"id": ["a", "b"]}, geometry=[LINE, LINE], crs=4326)
    frame.to_file(path, layer="lines", SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(path)) as database, database:
        blob = b"GP\0\1" + struct.pack("<i", 4326) + wkb
        database.execute("UPDATE lines SET geom = ? WHERE id = 'b'", [blob])
    return path


@pytest.mark.parametrize("read", [read_trips, read_roads])
@pytest.mark.parametrize(
    "write",
    [
        pytest.param(lambda directory: write_csv(directory, DEEP_WKT), id="wkt"),
        pytest.param(lambda directory: write_csv(directory, DEEP_WKB.hex()), id="hex"),
        pytest.param(lambda directory: write_csv(directory, DEEP_GEOJSON), id="geojson cell"),
        pytest.param(lambda directory: write_geoparquet(directory, DEEP_WKB), id="wkb"),
        pytest.param(lambda directory: write_geopackage(directory, DEEP_WKB), id="geopackage"),
        pytest.param(lambda directory: write_geojson(directory, DEEP_LIST), id="geojson"),
        pytest.param(
            lambda directory: write_geoparquet(directory, LINE.wkb, f'{{"a": {DEEP_LIST}}}'),
            id="metadata",
        ),
    ],
)
def test_a_deep_file_is_refused(tmp_path, read, write):
    with pytest.raises(InputError, match="levels deep"):
        read(write(tmp_path))


def test_a_deep_street_in_graphml_is_refused(tmp_path):
    path = tmp_path / "roads.graphml"
    path.write_text(
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        '<key id="g" for="edge" attr.name="geometry" attr.type="string"/>'
        '<graph edgedefault="directed"><node id="a"/><node id="b"/>'
        f'<edge source="a" target="b"><data key="g">{DEEP_WKT}</data></edge></graph></graphml>'
    )
    with pytest.raises(InputError, match="levels deep"):
        read_roads(path)


def test_a_deep_list_in_a_data_frame_is_refused():
    cell = [10.0, 50.0]
    for _ in range(DEPTH):
        cell = [cell]
    cells = pd.Series([None], dtype=object)
    cells.array[0] = cell
    with pytest.raises(InputError, match=r"column 'geometry' is nested"):
        read_trips(cells.to_frame("geometry"))


def test_deep_metadata_beside_embeddings_is_refused(tmp_path):
    table = pa.table({"trip_id": ["a"], "embedding": [[1.0]]}, metadata={"pandas": DEEP_LIST})
    pq.write_table(table, tmp_path / "embeddings.parquet")
    with pytest.raises(InputError, match="levels deep"):
        read_vectors(tmp_path / "embeddings.parquet")


def test_a_deep_coordinate_system_is_refused():
    with pytest.raises(InputError, match="levels deep"):
        transform_to_wgs84(shapely.get_coordinates(LINE), f'{{"a": {DEEP_LIST}}}')


@pytest.mark.parametrize("flavor", ["iso", "extended"])
@pytest.mark.parametrize("byte_order", [0, 1])
@pytest.mark.parametrize(
    "wkt",
    [
        "POINT ZM (1 2 3 4)",
        "LINESTRING Z (1 2 3, 4 5 6)",
        "POLYGON ((0 0, 1 0, 1 1, 0 0), (0 0, 1 0, 1 1, 0 0))",
        f"MULTIPOINT ({', '.join(['(1 2)'] * 2 * MAX_DEPTH)})",
    ],
    ids=lambda wkt: wkt.split()[0],
)
def test_wkb_depth_is_found_after_any_sibling(wkt, byte_order, flavor):
    geometry = shapely.set_srid(shapely.from_wkt(wkt), 4326)
    sibling = shapely.to_wkb(
        geometry, byte_order=byte_order, flavor=flavor, include_srid=flavor == "extended"
    )
    prefix = struct.pack("<BII", 1, 7, 2) + sibling
    assert not is_wkb_too_deep(prefix + LINE.wkb)
    assert is_wkb_too_deep(prefix + COLLECTION_HEADER * MAX_DEPTH + LINE.wkb)


def test_brackets_in_strings_do_not_count():
    assert not is_text_too_deep(json.dumps({"name": '"' + "[" * 100}).encode())
    assert is_text_too_deep(b'["]",' * 100)
