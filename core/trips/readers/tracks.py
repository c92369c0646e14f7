"""Loading the formats that only hold tracks as tables: GPX, KML and GeoLife's PLT.

GDAL loses the times of a KML track and can be made to open other files, so XML is parsed by the
standard library, which follows no link, address or external entity.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

import pyarrow as pa

from trajleak.core.errors import InputError, NoTripsError
from trajleak.core.io.archives import ArchiveMember
from trajleak.core.io.formats.delimited import load_delimited
from trajleak.core.io.formats.frames import GEOMETRY_KEY, TIMES_KEY, Record, load_records
from trajleak.core.io.formats.layout import Layout
from trajleak.core.io.table import Batch, Table, TableOptions
from trajleak.core.trips.tripfile import format_count

MAX_XML_BYTES = 500 * 10**6
_PLT_LAYOUT = Layout(",", ["lat", "lon", "zero", "altitude", "days", "date", "time"], 6)


def load_plt(member: ArchiveMember) -> Table:
    """Load a GeoLife file as one trip. Its ``user`` is the directory that holds ``Trajectory``."""
    table = load_delimited(member, TableOptions(), _PLT_LAYOUT)
    directories = [part for part in member.name.parts[:-1] if part.lower() != "trajectory"]
    width = len(table.column_names)
    constants = {width: member.stem, width + 1: directories[-1] if directories else "user"}

    def iter_batches(indices: Sequence[int], number_indices: Collection[int]) -> Iterator[Batch]:
        for batch in table.iter_batches([i for i in indices if i < width], number_indices):
            row_count = len(batch.row_numbers)
            arrays = {index: pa.repeat(text, row_count) for index, text in constants.items()}
            yield replace(batch, arrays={**batch.arrays, **arrays})

    names = [*table.column_names, "track_id", "user"]
    return replace(table, column_names=names, iter_batches=iter_batches)


def load_gpx(member: ArchiveMember, repairs: list[str]) -> Table:
    """Load a row for each track that has points or, if there is none, for each route."""
    records: dict[str, list[Record]] = {"trk": [], "rte": [], "wpt": []}
    for element in _iter_elements(member, records):
        points = [point for point in element.iter() if point.tag in ("trkpt", "rtept")]
        record: Record = {field.tag: _get_text(field) for field in element.iterfind("extensions/*")}
        record["name"] = _get_text(element.find("name"))
        record[GEOMETRY_KEY] = [[point.get("lon"), point.get("lat")] for point in points]
        record[TIMES_KEY] = [point.findtext("time", "").strip() for point in points]
        records[element.tag].append(record)
    tracks = [record for record in records["trk"] if record[GEOMETRY_KEY]]
    routes = [record for record in records["rte"] if record[GEOMETRY_KEY]]
    _report_skipped(len(records["trk"]) - len(tracks), "empty track", repairs)
    _report_skipped(len(routes) if tracks else 0, "planned route", repairs)
    _report_skipped(len(records["wpt"]), "waypoint", repairs)
    return _load_tracks(tracks or routes, "Track")


def load_kml(member: ArchiveMember, repairs: list[str]) -> Table:
    """Load a row for each track and line or, if there is none, for each point placemark."""
    lines = []
    points = []
    for placemark in _iter_elements(member, ["Placemark"]):
        fields: Record = {"name": _get_text(placemark.find("name"))}
        for field in (*placemark.iter("Data"), *placemark.iter("SimpleData")):
            value = field.find("value") if field.tag == "Data" else field
            fields[field.get("name", "")] = _get_text(value)
        for shape in placemark.iter():
            tuples = re.sub(r"\s*,\s*", ",", shape.findtext("coordinates", "")).split()
            positions = [point.split(",")[:2] for point in tuples]
            if shape.tag == "Track":
                positions = [_get_text(point).split()[:2] for point in shape.iterfind("coord")]
                times = list(map(_get_text, shape.iterfind("when")))
                lines.append(fields | {GEOMETRY_KEY: positions, TIMES_KEY: times})
            elif shape.tag == "LineString":
                lines.append(fields | {GEOMETRY_KEY: positions})
            elif shape.tag == "Point" and positions:
                time = _get_text(placemark.find("TimeStamp/when"))
                time_field = {"timestamp": time} if time else {}
                points.append(fields | time_field | {GEOMETRY_KEY: positions[0]})
    _report_skipped(len(points) if lines else 0, "point placemark", repairs)
    return _load_tracks(lines or points, "Track" if lines else "Placemark")


def _get_text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


def _load_tracks(records: list[Record], row_label: str) -> Table:
    if not records:
        raise NoTripsError("It holds no track, route or line. Export the trips as tracks.")
    return load_records(records, row_label)


def _iter_elements(member: ArchiveMember, tags: Collection[str]) -> Iterator[Element]:
    """Yield the elements with one of `tags`, without namespaces, and then clear them."""
    parser: XMLPullParser[Element] = XMLPullParser()
    try:
        for index, chunk in enumerate(member.iter_chunks(MAX_XML_BYTES)):
            parser.feed(chunk if index else chunk.lstrip())
            for event in parser.read_events():
                element: Any = event[-1]
                element.tag = element.tag.rpartition("}")[2]
                if element.tag in tags:
                    yield element
                    element.clear()
        parser.close()
    except InputError:
        raise
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"It is not XML, or is cut short ({error}). Export it again.") from error


def _report_skipped(count: int, noun: str, repairs: list[str]) -> None:
    if count:
        repairs.append(f"Left out {format_count(count, noun)}.")
