"""The one entry point for reading a table of trips, streets or embeddings."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import pandas as pd

from trajleak.core.io.archives import ArchiveMember
from trajleak.core.io.formats import arrow, delimited, frames, json_records
from trajleak.core.io.table import Table, TableOptions
lazy from trajleak.core.io.formats.gdal import open_layer
lazy from trajleak.core.io.formats.workbook import load_workbook

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
JSON_SUFFIXES = (".geojson", ".json", ".geojsonl", ".geojsons", ".ndjson", ".jsonl")
PARQUET_SUFFIXES = (".parquet", ".geoparquet", ".pq")
FEATHER_SUFFIXES = (".feather", ".arrow")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
GDAL_SUFFIXES = (".gpkg", ".shp")
SUFFIXES = (
    TEXT_SUFFIXES
    + JSON_SUFFIXES
    + PARQUET_SUFFIXES
    + FEATHER_SUFFIXES
    + WORKBOOK_SUFFIXES
    + GDAL_SUFFIXES
)


def open_table(
    source: ArchiveMember | pd.DataFrame,
    options: TableOptions,
    siblings: Sequence[ArchiveMember] = (),
) -> AbstractContextManager[Table]:
    """Open a table by its file's suffix. An unknown suffix means delimited text.

    Parameters
    ----------
    source
        A DataFrame, a GeoDataFrame, or a file from `archives.open_members`.
    options
        How to recognize the header and the layer, and the size limit.
    siblings
        The other files from `archives.open_members`, among which are a Shapefile's sidecars.

    Raises
    ------
    InputError
        If the file is damaged, empty or too large, whether on opening or on reading batches.
    """
    if isinstance(source, pd.DataFrame):
        return nullcontext(frames.load_frame(source))
    if source.suffix in PARQUET_SUFFIXES:
        return arrow.open_parquet(source, options)
    if source.suffix in FEATHER_SUFFIXES:
        return arrow.open_feather(source, options)
    if source.suffix in GDAL_SUFFIXES:
        return open_layer(source, options, siblings)
    if source.suffix in WORKBOOK_SUFFIXES:
        return nullcontext(load_workbook(source, options))
    if source.suffix in JSON_SUFFIXES:
        return nullcontext(json_records.load_json(source))
    return nullcontext(delimited.load_delimited(source, options))
