"""Writing the same trips in every format, by libraries and templates that the readers do not use.

Trips are a dict of id to a list of (lon, lat, epoch seconds).
"""

import gzip
import io
import json
import zipfile
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely


def get_points_by_trip_id(file):
    """Each trip's (lon, lat, time) triples by id, with None for no time."""
    times = [None if np.isnan(time) else time for time in file.times_s]
    points = list(zip(*file.lonlat.T.tolist(), times, strict=True))
    return {name: points[file.offsets[i] : file.offsets[i + 1]] for i, name in enumerate(file.ids)}


def make_zip_bytes(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def format_iso_timestamp(time_s):
    return datetime.fromtimestamp(time_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def make_point_table(trips):
    rows = [(name, *point) for name, points in trips.items() for point in points]
    return pd.DataFrame(rows, columns=["trip_id", "lon", "lat", "time"])


def make_datetime_point_table(trips):
    return make_point_table(trips).assign(time=lambda rows: pd.to_datetime(rows["time"], unit="s"))


def make_point_geodataframe(trips):
    rows = make_datetime_point_table(trips)
    geometry = gpd.points_from_xy(rows.pop("lon"), rows.pop("lat"))
    return gpd.GeoDataFrame(rows, geometry=geometry, crs=4326)


def make_line_geodataframe(trips):
    """A trip on each row, with a list of times. A trip of one point is a MultiPoint."""
    shapes = [[point[:2] for point in points] for points in trips.values()]
    geometry = [shapely.LineString(xy) if len(xy) > 1 else shapely.MultiPoint(xy) for xy in shapes]
    times = [[point[2] for point in points] for points in trips.values()]
    return gpd.GeoDataFrame({"trip_id": list(trips), "times": times}, geometry=geometry, crs=4326)


def _make_lines_with_json_times(trips):
    return make_line_geodataframe(trips).assign(times=lambda rows: rows["times"].map(json.dumps))


def make_gpx_bytes(trips):
    tracks = "".join(
        f"<trk><name>{escape(name)}</name><trkseg>"
        + "".join(
            f'<trkpt lat="{y}" lon="{x}"><time>{format_iso_timestamp(t)}</time></trkpt>'
            for x, y, t in points
        )
        + "</trkseg></trk>"
        for name, points in trips.items()
    )
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1">{tracks}</gpx>'.encode()


def make_kml_bytes(trips):
    placemarks = "".join(
        f"<Placemark><name>{escape(name)}</name><gx:Track>"
        + "".join(f"<when>{format_iso_timestamp(t)}</when>" for _, _, t in points)
        + "".join(f"<gx:coord>{x} {y} 0</gx:coord>" for x, y, _ in points)
        + "</gx:Track></Placemark>"
        for name, points in trips.items()
    )
    namespaces = (
        'xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2"'
    )
    return f"<kml {namespaces}><Document>{placemarks}</Document></kml>".encode()


def make_plt_text(points):
    header = "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n"
    header += "0,2,255,My Track,0,0,2,8421376\r\n0\r\n"
    return header + "".join(
        f"{y},{x},0,492,{t / 86_400 + 25_569},{format_iso_timestamp(t)[:10]}"
        f",{format_iso_timestamp(t)[11:-1]}\r\n"
        for x, y, t in points
    )


def _write_gpx_directory(trips, path):
    path.mkdir()
    for index, (name, points) in enumerate(trips.items()):
        (path / f"{index}.gpx").write_bytes(make_gpx_bytes({name: points}))


def _write_zipped_shapefile(trips, path):
    directory = path.parent / "parts"
    directory.mkdir()
    make_point_geodataframe(trips).assign(time=make_point_table(trips)["time"]).to_file(
        directory / "trips.shp"
    )
    path.write_bytes(make_zip_bytes({part.name: part.read_bytes() for part in directory.iterdir()}))


def _make_csv_bytes(trips):
    return make_point_table(trips).to_csv(index=False).encode()


def encode_polyline(points, decimals=5):
    """Google's encoded polyline, written from its specification one character at a time."""
    text = ""
    previous = (0, 0)
    for lon, lat, *_ in points:
        current = (round(lat * 10**decimals), round(lon * 10**decimals))
        for value, previous_value in zip(current, previous, strict=True):
            difference = value - previous_value
            bits = ~(difference << 1) if difference < 0 else difference << 1
            while bits >= 32:
                text += chr((32 | bits & 31) + 63)
                bits >>= 5
            text += chr(bits + 63)
        previous = current
    return text


def _make_list_table(trips):
    return make_point_table(trips).groupby("trip_id", sort=False).agg(list).reset_index()


def _make_triple_table(trips):
    return pd.DataFrame({"trip_id": list(trips), "polyline": map(json.dumps, trips.values())})


def _make_nested_records(trips):
    return [
        {"trip_id": name, "points": [{"lat": y, "lon": x, "time": t} for x, y, t in points]}
        for name, points in trips.items()
    ]


def _write_dyna(trips, path):
    rows = make_point_table(trips)
    columns = {
        "type": "trajectory",
        "time": rows["time"].map(format_iso_timestamp),
        "entity_id": 1,
        "traj_id": rows["trip_id"],
        "coordinates": [f"[{x},{y}]" for x, y in zip(rows["lon"], rows["lat"], strict=True)],
    }
    pd.DataFrame(columns).to_csv(path, index_label="dyna_id")


#: Functions that save trips, by the name of the file that they write.
WRITERS_BY_FILE_NAME = {
    "points.csv": lambda trips, path: make_datetime_point_table(trips).to_csv(path),
    "lists.csv": lambda trips, path: _make_list_table(trips).to_csv(path, index=False),
    "triples.csv": lambda trips, path: _make_triple_table(trips).to_csv(path, index=False),
    "points.dyna": _write_dyna,
    "points.json": lambda trips, path: make_point_table(trips).to_json(path, orient="records"),
    "columns.json": lambda trips, path: make_point_table(trips).to_json(path),
    "lists.jsonl": lambda trips, path: _make_list_table(trips).to_json(
        path, orient="records", lines=True
    ),
    "nested.json": lambda trips, path: path.write_text(
        json.dumps({"trips": _make_nested_records(trips)}), encoding="utf-8"
    ),
    "structs.parquet": lambda trips, path: pd.DataFrame(_make_nested_records(trips)).to_parquet(
        path
    ),
    "points.feather": lambda trips, path: make_datetime_point_table(trips).to_feather(path),
    "points.tsv": lambda trips, path: make_point_table(trips).to_csv(path, sep="\t", index=False),
    "points.csv.gz": lambda trips, path: path.write_bytes(gzip.compress(_make_csv_bytes(trips))),
    "points.csv.zip": lambda trips, path: path.write_bytes(
        make_zip_bytes({"a.csv": _make_csv_bytes(trips)})
    ),
    "wkt-points.csv": lambda trips, path: make_point_geodataframe(trips).to_csv(path, index=False),
    "wkt-lines.csv": lambda trips, path: _make_lines_with_json_times(trips).to_csv(
        path, index=False
    ),
    "wkb-lines.csv": lambda trips, path: (
        _make_lines_with_json_times(trips).to_wkb(hex=True).to_csv(path)
    ),
    "points.xlsx": lambda trips, path: make_datetime_point_table(trips).to_excel(
        path, index=False, startrow=2
    ),
    "points.parquet": lambda trips, path: make_datetime_point_table(trips).to_parquet(path),
    "geo-points.parquet": lambda trips, path: make_point_geodataframe(trips).to_parquet(path),
    "geo-lines.parquet": lambda trips, path: make_line_geodataframe(trips).to_parquet(path),
    "geoarrow.parquet": lambda trips, path: make_point_geodataframe(trips).to_parquet(
        path, geometry_encoding="geoarrow"
    ),
    "points.geojson": lambda trips, path: make_point_geodataframe(trips).to_file(path),
    "lines.geojson": lambda trips, path: path.write_text(
        make_line_geodataframe(trips).to_json(), encoding="utf-8"
    ),
    "points.gpkg": lambda trips, path: make_point_geodataframe(trips).to_file(path),
    "lines.gpkg": lambda trips, path: _make_lines_with_json_times(trips).to_file(
        path, promote_to_multi=False
    ),
    "shapefile.zip": _write_zipped_shapefile,
    "tracks.gpx": lambda trips, path: path.write_bytes(make_gpx_bytes(trips)),
    "tracks.kml": lambda trips, path: path.write_bytes(make_kml_bytes(trips)),
    "tracks.kmz": lambda trips, path: path.write_bytes(
        make_zip_bytes({"doc.kml": make_kml_bytes(trips)})
    ),
    "directory": _write_gpx_directory,
}
