"""GeoPackages and Shapefiles, read through GDAL without letting it open any other file.

GDAL selects a driver by a file's content, and some drivers follow paths and addresses that the file
names. So GDAL only receives a private copy that starts with the expected format's magic bytes.
"""

import re
import sqlite3
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from trajleak.core.errors import InputError
from trajleak.core.io.archives import SIDECAR_SUFFIXES, ArchiveMember
from trajleak.core.io.formats.arrow import make_arrow_table, translate_errors
from trajleak.core.io.table import Table, TableOptions, select_layer

MAX_BYTES = 4 * 10**9
#: Each has a zero byte, at which the drivers that search a file for text stop.
_MAGIC_BYTES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}
#: Ordinary tables, and the spatial index, which is the one harmless virtual table.
_SAFE_SQL_PATTERN = re.compile(
    r"(?i)CREATE (TABLE|(UNIQUE )?INDEX|TRIGGER)\b"
    r"""|CREATE VIRTUAL TABLE ("[^"]+"|'[^']+'|\w+) USING rtree ?\("""
)


@contextmanager
def open_layer(
    member: ArchiveMember, options: TableOptions, siblings: Sequence[ArchiveMember]
) -> Iterator[Table]:
    """Open the layer that `options` selects. Its geometry is WKB."""
    other_cause = ", or lacks its .shx or .dbf file" if member.suffix == ".shp" else ""
    message = f"It is damaged or cut short{other_cause}. Export it again."
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory,
        translate_errors(message, DataSourceError, DataLayerError, sqlite3.Error),
        warnings.catch_warnings(action="ignore"),
    ):
        path = _make_safe_copy(member, siblings, Path(directory))
        types = dict(pyogrio.list_layers(path))
        names = list(types)
        candidates = [n for n in names if types[n] and options.accepts_geometry_type(types[n])]
        layer = select_layer(candidates or names, names, options.layer)

        def read_batches(_names: list[str]) -> Iterator[pa.RecordBatch]:
            with pyogrio.open_arrow(path, layer, use_pyarrow=True, return_fids=True) as (_, reader):
                yield from reader

        row_count = pyogrio.read_info(path, layer)["features"]
        with pyogrio.open_arrow(path, layer, use_pyarrow=True, return_fids=True) as (meta, reader):
            table = make_arrow_table(reader.schema, read_batches, row_count)
        if types[layer]:
            geometry_index = table.column_names.index(meta["geometry_name"] or "wkb_geometry")
            table = replace(table, geometry_index=geometry_index, crs=meta["crs"])
        yield replace(table, row_label="Feature")


def _make_safe_copy(
    member: ArchiveMember, siblings: Sequence[ArchiveMember], directory: Path
) -> Path:
    stem = member.name.with_suffix("")
    suffixes = SIDECAR_SUFFIXES if member.suffix == ".shp" else ()
    sidecars = [s for s in siblings if s.suffix in suffixes and s.name.with_suffix("") == stem]
    for part in (member, *sidecars):
        with (directory / f"layer{part.suffix}").open("wb") as copy:
            copy.writelines(part.iter_chunks(MAX_BYTES))
    path = directory / f"layer{member.suffix}"
    with path.open("rb") as copy:
        if not copy.read(16).startswith(_MAGIC_BYTES[member.suffix]):
            raise InputError(f"It is not a {member.suffix} file inside. Export it again.")
    if member.suffix == ".gpkg":
        _sanitize_geopackage(path)
    return path


def _sanitize_geopackage(path: Path) -> None:
    """Refuse virtual tables and drop views, since either can read other files."""
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
        for name, sql in rows:
            if str(sql).startswith("CREATE VIEW "):
                quoted = str(name).replace('"', '""')
                database.execute(f'DROP VIEW "{quoted}"')
            elif not _SAFE_SQL_PATTERN.match(str(sql)):
                raise InputError(
                    f"Its table {name!r} is virtual, so it could read other files. "
                    "Export the layer to a new GeoPackage."
                )
        database.commit()
