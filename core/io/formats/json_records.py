"""JSON and JSON Lines, holding either plain records or GeoJSON features.

GDAL is not used, since it would fetch a coordinate system from an address in the file, and convert
ids that look like dates to dates.
"""

import json
import re
import struct
from typing import Any

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.io.archives import ArchiveMember
from trajleak.core.io.formats.frames import GEOMETRY_KEY, TIMES_KEY, Record, load_records
from trajleak.core.io.nesting import DEPTH_ERROR, is_text_too_deep
from trajleak.core.io.table import EmptyTableError, Table

#: The file is parsed whole, which takes about ten times this much memory.
MAX_BYTES = 500 * 10**6
_DOCUMENT_START_PATTERN = re.compile(r"[^\s\x1e]")
_GEOJSON_TYPE_PATTERN = re.compile(r"(?i)feature(collection)?|(multi)?(point|linestring|polygon)")
_WKB_POINT = 1
_WKB_LINESTRING = 2
_WKB_MULTIPOINT = 4
_WKB_MULTILINESTRING = 5
_WKB_COLLECTION = 7


def load_json(member: ArchiveMember) -> Table:
    """Return a row for each record or feature. A feature's geometry becomes WKB.

    Nested objects become columns such as ``position.lat``.
    """
    documents = _parse_documents(member)
    if not any(isinstance(document, dict) and document for document in documents):
        raise EmptyTableError("It holds no JSON objects. Give an object for each row.")
    try:
        first = documents[0]
        if not _is_geojson(first):
            records = _unwrap_records(first) if len(documents) == 1 else documents
            return load_records(list(map(_flatten_record, records)), "Record")
        features = [item for document in documents for item in document.get("features", [document])]
        crs = json.dumps(next((item["crs"] for item in documents if item.get("crs")), None))
        code = re.search(r"(?i)epsg\D+(?:[\d.]+[:/])?(\d{4,6})\b", crs)
        records = list(map(_convert_feature, features))
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            "Its records are not all objects, or a feature's coordinates are not a list of "
            "points. Export it again."
        ) from error
    if not records:
        raise EmptyTableError("It holds no features. Export it again.")
    return load_records(records, "Feature", f"EPSG:{code[1]}" if code else None)


def _parse_documents(member: ArchiveMember) -> list[Any]:
    """Return the consecutive JSON values in a file, with the items of any top-level array."""
    content = b"".join(member.iter_chunks(MAX_BYTES))
    if is_text_too_deep(content):
        raise InputError(f"Its JSON {DEPTH_ERROR}")
    text = content.decode("utf-8-sig", errors="replace")
    decoder = json.JSONDecoder()
    documents = []
    offset = 0
    try:
        while start := _DOCUMENT_START_PATTERN.search(text, offset):
            document, offset = decoder.raw_decode(text, start.start())
            documents += document if isinstance(document, list) else [document]
    except ValueError as error:
        raise InputError(
            f"It is not JSON, or is cut short ({error}). Export it again, in UTF-8."
        ) from error
    return documents


def _is_geojson(document: Record) -> bool:
    if _is_record_list(document.get("features")) or type(document.get("geometry")) is dict:
        return True
    has_geojson_type = bool(_GEOJSON_TYPE_PATTERN.fullmatch(str(document.get("type"))))
    return has_geojson_type and bool({"features", "geometry", "coordinates"} & document.keys())


def _is_record_list(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(type(item) is dict for item in value)


def _unwrap_records(document: Record) -> list[Record]:
    """Return the rows of a lone object that wraps or maps records, or that pandas wrote."""
    keys = [key for key, value in document.items() if _is_record_list(value)]
    if len(keys) == len(document) > 1:
        return [{"id": key} | record for key in keys for record in document[key]]
    if len(keys) == 1:
        shared = {key: value for key, value in document.items() if type(value) in (str, int)}
        return [shared | record for record in document[keys[0]]]
    if {"columns", "data"} <= document.keys():
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    columns = list(document.values())
    if "".join(document).isdecimal() and _is_record_list(columns):
        return [{"": key} | record for key, record in document.items()]
    if all(isinstance(column, dict) and "".join(column).isdecimal() for column in columns):
        return [{name: document[name].get(row) for name in document} for row in columns[0]]
    return [document]


def _flatten_record(record: Record) -> Record:
    """Replace nested objects, and lists of objects, with keys such as ``points.lat``."""
    flattened = {}
    for key, value in record.items():
        if type(value) is dict and "coordinates" not in value:
            nested = _flatten_record(value)
        elif type(value) is list and _is_record_list(value):
            items = list(map(_flatten_record, value))
            names = {name: None for item in items for name in item}
            nested = {name: [item.get(name) for item in items] for name in names}
        else:
            flattened[str(key)] = value
            continue
        flattened |= {f"{key}.{name}": cell for name, cell in nested.items()}
    return flattened


def _convert_feature(feature: Record) -> Record:
    geometry = feature if "coordinates" in feature else feature["geometry"] or {}
    record = {} if feature.get("id") is None else {"id": feature["id"]}
    if "properties" in feature or geometry is feature:
        record |= _flatten_record(feature.get("properties") or {})
    else:
        record |= _flatten_record({key: feature[key] for key in feature if key != "geometry"})
    geometry_type = str(geometry.get("type")).lower()
    coordinates = geometry.get("coordinates") or []
    if geometry_type == "point":
        record[GEOMETRY_KEY] = _encode_point(coordinates) if coordinates else None
    elif geometry_type in ("linestring", "multipoint", "multilinestring"):
        parts = coordinates if geometry_type == "multilinestring" else [coordinates]
        record[GEOMETRY_KEY] = _encode_lines(parts, is_multipoint=geometry_type == "multipoint")
        keys = [key for key in record if "time" in key.lower() and type(record[key]) is list]
        if keys:
            times = [item if type(item) is list else [item] for item in record.pop(keys[0])]
            record[TIMES_KEY] = [time for part in times for time in part]
        elif any(parts) and all(len(point) == 4 for part in parts for point in part):
            record[TIMES_KEY] = [point[3] for part in parts for point in part]
    else:
        record[GEOMETRY_KEY] = _encode_header(_WKB_COLLECTION, 0) if geometry else None
    return record


def _encode_header(type_code: int, count: int) -> bytes:
    return struct.pack("<BII", 1, type_code, count)


def _encode_point(point: list[Any]) -> bytes:
    x, y = (np.nan if value is None else float(value) for value in point[:2])
    return struct.pack("<BIdd", 1, _WKB_POINT, x, y)


def _encode_lines(parts: list[Any], *, is_multipoint: bool) -> bytes:
    """Return WKB. GEOS has no line of one point, so such a geometry becomes a multipoint."""
    if is_multipoint or any(len(part) == 1 for part in parts):
        points = [_encode_point(point) for part in parts for point in part]
        return _encode_header(_WKB_MULTIPOINT, len(points)) + b"".join(points)
    lines = [
        _encode_header(_WKB_LINESTRING, len(part))
        + np.array([point[:2] for point in part], "<f8").reshape(len(part), 2).tobytes()
        for part in parts
    ]
    return _encode_header(_WKB_MULTILINESTRING, len(lines)) + b"".join(lines)
