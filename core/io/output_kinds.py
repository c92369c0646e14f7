"""The kinds of file that trajleak writes, and their recognition by content."""

import json
import re
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

#: The first line of every GeoJSON output. Each feature follows on its own line.
GEOJSON_HEADER = '{"type":"FeatureCollection","features":['
#: Parquet metadata: the encoder's name, and the defence applied (empty if there is none).
ENCODER_KEY = b"trajleak.encoder"
DEFENCE_KEY = b"trajleak.defence"

_HEAD_BYTES = 1 << 16
_MAX_JSON_BYTES = 1 << 28
_PSEUDONYM_PATTERN = re.compile(r"trip-[0-9a-f]{16}")
_REPORT_KEYS = {"level", "verdict", "recipients", "settings"}


class OutputKind(Enum):
    """A kind of output file. The value names it in error messages."""

    RELEASED_POINTS = "released points"
    ROUTES = "routes"
    EMBEDDINGS = "unprotected embeddings"
    PROTECTED_EMBEDDINGS = "protected embeddings"
    RESULTS_TABLE = "a results table"
    FRONTIER_TABLE = "a frontier table"
    ROUTING_RESULTS = "routing results"
    STUDY_TABLE = "a table of a study's report"
    HTML_REPORT = "an audit report"
    REPORT_JSON = "an audit report's JSON"


_REQUIRED_COLUMNS = {
    OutputKind.RESULTS_TABLE: {"model", "dim", "method", "queries", "hd_m_low", "leak"},
    OutputKind.FRONTIER_TABLE: {"defence", "strength", "route_recovered_low", "unaware_n"},
    OutputKind.ROUTING_RESULTS: {"protocol", "delivery_ratio", "control_per_delivered"},
}


def detect_kinds(path: Path) -> set[OutputKind]:
    """Return each kind that the regular file `path` can be, from its content alone.

    The set is empty for an id mapping, a saved transform or an unrelated file. It has every kind
    for a blank file, whose replacement loses nothing.
    """
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if len(head) < _HEAD_BYTES and not head.strip():
        return set(OutputKind)
    if head.startswith(b"PAR1"):
        return _detect_parquet_kinds(path)
    if head.startswith(f"{GEOJSON_HEADER}\n".encode()):
        return _detect_geojson_kinds(path)
    if head.startswith(b"{"):
        return {OutputKind.REPORT_JSON} if _is_report_json(path) else set()
    if head.lstrip().startswith(b"<!doctype html>") and b"<title>trajleak audit" in head:
        return {OutputKind.HTML_REPORT}
    header = head.splitlines()[0].decode(errors="replace")
    return _detect_csv_kinds(header.split(","))


def classify_table(columns: Iterable[str]) -> OutputKind:
    """Return the kind of a result table that has `columns`."""
    names = set(columns)
    matches = (kind for kind, required in _REQUIRED_COLUMNS.items() if required <= names)
    return next(matches, OutputKind.STUDY_TABLE)


def _detect_csv_kinds(columns: list[str]) -> set[OutputKind]:
    kinds = {classify_table(columns)} - {OutputKind.STUDY_TABLE}
    if columns[:2] in (["model", "dim"], ["finding", "model"]):
        kinds.add(OutputKind.STUDY_TABLE)
    if columns == ["model", "dim"]:
        # The report of a study without a frontier saves this header as its frontier.
        kinds.add(OutputKind.FRONTIER_TABLE)
    return kinds


def _detect_geojson_kinds(path: Path) -> set[OutputKind]:
    with path.open("rb") as file:
        file.readline()
        first_feature = file.readline(_MAX_JSON_BYTES)
    if first_feature == b"]}\n":
        return {OutputKind.RELEASED_POINTS, OutputKind.ROUTES}
    if not first_feature.startswith(b'{"type":"Feature","properties":{"trip_id":'):
        return set()
    if b'"geometry":{"type":"MultiPoint"' in first_feature:
        return {OutputKind.RELEASED_POINTS}
    if re.search(rb'"geometry":(null|\{"type":"LineString")', first_feature):
        return {OutputKind.ROUTES}
    return set()


def _detect_parquet_kinds(path: Path) -> set[OutputKind]:
    try:
        with pa.OSFile(str(path)) as stream, pq.ParquetFile(stream, pre_buffer=False) as file:
            schema = file.schema_arrow
            metadata = schema.metadata or {}
            if schema.names != ["trip_id", "embedding"] or ENCODER_KEY not in metadata:
                return set()
            if metadata.get(DEFENCE_KEY):
                return {OutputKind.PROTECTED_EMBEDDINGS}
            if DEFENCE_KEY in metadata or metadata[ENCODER_KEY]:
                return {OutputKind.EMBEDDINGS}
            first_batch = next(file.iter_batches(1, columns=["trip_id"]), None)
    except pa.ArrowException, OSError, UnicodeDecodeError:
        return set()
    # Version 0.1.0 marked no protected file, so only its pseudonyms identify one.
    if first_batch is not None and _PSEUDONYM_PATTERN.fullmatch(str(first_batch[0][0])):
        return {OutputKind.PROTECTED_EMBEDDINGS}
    return {OutputKind.EMBEDDINGS, OutputKind.PROTECTED_EMBEDDINGS}


def _is_report_json(path: Path) -> bool:
    if path.stat().st_size > _MAX_JSON_BYTES:
        return False
    try:
        document = json.loads(path.read_bytes())
    except ValueError, RecursionError:
        return False
    return document.keys() >= _REPORT_KEYS
