"""Reading a street network from any supported file or object."""

import os
import re
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

import networkx as nx
import shapely
lazy import geopandas as gpd

from trajleak.core.errors import InputError
from trajleak.core.io import loader
from trajleak.core.io.archives import SIDECAR_SUFFIXES, ArchiveMember, open_members
from trajleak.core.io.nesting import DEPTH_ERROR
from trajleak.core.roads.graphs import convert_graph_to_roads, parse_graphml
from trajleak.core.roads.line_layers import load_line_graph
from trajleak.core.roads.network import Roads
from trajleak.core.roads.osm import build_osm_graph, iter_pbf_elements, iter_xml_elements
from trajleak.core.roads.summary import RoadSummary
from trajleak.core.roads.ways import check_segment_count

#: Unpacked. Most of an OpenStreetMap file is buildings, which take no memory.
MAX_BYTES = 2 * 10**9
_TABLE_SUFFIXES = (*loader.JSON_SUFFIXES, *loader.PARQUET_SUFFIXES, *loader.GDAL_SUFFIXES, ".csv")
SUFFIXES = (".graphml", ".osm", ".xml", ".pbf", ".geo", *_TABLE_SUFFIXES)
#: Bytes that occur once for each street in a text format, so that its size is known unparsed.
_STREET_MARKERS = {
    ".graphml": (b"<edge ",),
    **dict.fromkeys(
        [".osm", ".xml"], (b'"highway" v="residential"', b'"highway" v="unclassified"')
    ),
    **dict.fromkeys(loader.JSON_SUFFIXES, (b'LineString"',)),
}
#: How OSMnx, GMNS and Geofabrik name the streets among their other files.
_STREET_FILE_PATTERN = re.compile(r"(?i)(.*[_-])?(edges|links?)|gis_osm_roads_free_1")
_PARSER_ERRORS = (
    ParseError,
    nx.NetworkXError,
    shapely.errors.ShapelyError,
    ValueError,
    LookupError,
    TypeError,
    OverflowError,
    MemoryError,
)

type RoadsLike = str | os.PathLike[str] | nx.Graph | gpd.GeoDataFrame


def read_roads(path: RoadsLike) -> Roads:
    """Read a street network from a file, a directory, an OSMnx graph or a GeoDataFrame of lines.

    Raises
    ------
    InputError
        If the source is missing, too large, damaged or ambiguous, or holds no street.
    """
    roads, _ = read_roads_with_summary(path)
    return roads


def read_roads_with_summary(source: RoadsLike) -> tuple[Roads, RoadSummary]:
    """Return what `read_roads` does, and a summary of how `source` was interpreted."""
    source_type = type(source).__name__
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if not Path(source).exists():
            raise InputError(f"There is no street file at {name}.")
    elif isinstance(source, nx.Graph | gpd.GeoDataFrame):
        name = f"the given {source_type}"
    else:
        raise InputError(
            f"`roads` must be a path, an OSMnx graph or a GeoDataFrame, not {source_type}."
        )
    try:
        graph, summary = _load_graph(source)
        roads = convert_graph_to_roads(graph)
    except InputError as error:
        raise InputError(f"Cannot read streets from {name}. {error}") from error
    except RecursionError as error:
        raise InputError(f"Cannot read streets from {name}. Part of it {DEPTH_ERROR}") from error
    except _PARSER_ERRORS as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"Cannot read streets from {name}. It is damaged, or is not a street network "
            f"({type(error).__name__}: {reason}). Export it again."
        ) from error
    return roads, replace(summary, node_count=roads.n_nodes, segment_count=roads.n_segments)


def _load_graph(source: RoadsLike) -> tuple[nx.Graph, RoadSummary]:
    if isinstance(source, nx.Graph):
        return source, RoadSummary()
    if isinstance(source, gpd.GeoDataFrame):
        return load_line_graph(source)
    with open_members(Path(source), SUFFIXES + SIDECAR_SUFFIXES) as members:
        member = _select_street_file(members)
        street_count = 0
        for chunk in member.iter_chunks(MAX_BYTES):
            street_count += sum(map(chunk.count, _STREET_MARKERS.get(member.suffix, ())))
            check_segment_count(street_count)
        if member.suffix == ".graphml":
            return parse_graphml(b"".join(member.iter_chunks(MAX_BYTES))), RoadSummary()
        if member.suffix == ".pbf":
            return build_osm_graph(iter_pbf_elements(member))
        if member.suffix in (".osm", ".xml"):
            return build_osm_graph(iter_xml_elements(member))
        return load_line_graph(member, members)


def has_street_file_name(member: ArchiveMember) -> bool:
    """Return whether `member` is named as the streets are in a data set of several files."""
    return _STREET_FILE_PATTERN.fullmatch(member.name.stem) is not None


def _select_street_file(members: list[ArchiveMember]) -> ArchiveMember:
    candidates = [member for member in members if member.suffix in SUFFIXES]
    # A Shapefile often comes with metadata in XML.
    candidates = [member for member in candidates if member.suffix != ".xml"] or candidates
    named = [member for member in candidates if has_street_file_name(member)]
    candidates = named or candidates
    if len(candidates) != 1:
        raise InputError(
            f"It holds {len(candidates)} street files that trajleak reads, where one is needed. "
            "Give GraphML (.graphml), OpenStreetMap (.osm, .osm.pbf), or lines in GeoJSON, "
            "GeoPackage, Shapefile, GeoParquet or CSV."
        )
    return candidates[0]
