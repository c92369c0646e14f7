"""Requests to OpenStreetMap's geocoder (Nominatim) and query service (Overpass).

OSMnx's client is not used: it retries a busy server without end, accepts a truncated response,
and sends host names to a public DNS service when they do not resolve.
"""

import json
import os
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import networkx as nx
import osmnx as ox
import requests
import shapely

from trajleak.core.errors import InputError
from trajleak.core.io.nesting import is_text_too_deep
from trajleak.core.roads.osm import Node, build_osm_graph
from trajleak.core.roads.ways import NON_DRIVABLE_CLASSES, Way

USER_AGENT = "trajleak (trajectory privacy audits)"
NOMINATIM_URL_VARIABLE = "TRAJLEAK_NOMINATIM_URL"
OVERPASS_URL_VARIABLE = "TRAJLEAK_OVERPASS_URL"
MAX_RESPONSE_BYTES = 10**9
#: The wait before each retry of a request to a busy server.
RETRY_DELAYS_S = (5, 20)
_BUSY_STATUS_CODES = (429, 502, 503, 504)
_CONNECT_TIMEOUT_S = 20
_QUERY_TIMEOUT_S = 180
#: About 500 m. Streets beyond the boundary show which nodes inside it are junctions.
_MARGIN_DEGREES = 0.005
_PLACE_HINT = (
    'Name a city or district with its country, such as "Porto, Portugal", or give a file as '
    "`roads`."
)


class _Server:
    """A service whose base URL is in the environment `variable`, or else is `default_url`."""

    def __init__(self, variable: str, default_url: str, log: Callable[[str], None]) -> None:
        self._variable = variable
        self._url = (os.environ.get(variable) or default_url).rstrip("/")
        self._log = log

    def make_error(self, cause: str) -> InputError:
        """Return an error that attributes `cause` to this server."""
        return InputError(
            f"The server {urlsplit(self._url).hostname or self._url} {cause}. Nothing was cached. "
            f"Try again later, set {self._variable} to another server, or give a file as `roads`."
        )

    def request_json(self, method: str, endpoint: str, fields: Mapping[str, str]) -> Any:  # noqa: ANN401
        """Return the parsed response to a request, which is retried while the server is busy."""
        status, content = self._send_request(method, endpoint, fields)
        for delay_s in RETRY_DELAYS_S:
            if status not in _BUSY_STATUS_CODES:
                break
            self._log(f"The server is busy (HTTP {status}). Trying again in {delay_s} s.")
            time.sleep(delay_s)
            status, content = self._send_request(method, endpoint, fields)
        if status in _BUSY_STATUS_CODES:
            raise self.make_error(f"is busy or unavailable (HTTP {status})")
        if status != requests.codes.ok:
            raise self.make_error(f"refused the request (HTTP {status})")
        try:
            if is_text_too_deep(content):
                raise ValueError("The JSON is nested too deeply.")
            return json.loads(content)
        except ValueError as error:
            raise self.make_error("gave no streets: its response is not complete JSON") from error

    def _send_request(
        self, method: str, endpoint: str, fields: Mapping[str, str]
    ) -> tuple[int, bytes]:
        content = bytearray()
        try:
            with requests.request(
                method,
                f"{self._url}/{endpoint}",
                params=fields if method == "GET" else None,
                data=fields if method == "POST" else None,
                headers={"User-Agent": USER_AGENT},
                # Overpass sends nothing until its own timeout has passed.
                timeout=(_CONNECT_TIMEOUT_S, _QUERY_TIMEOUT_S + _CONNECT_TIMEOUT_S),
                stream=True,
            ) as response:
                for chunk in response.iter_content(1 << 20):
                    content += chunk
                    if len(content) > MAX_RESPONSE_BYTES:
                        raise self.make_error(f"sent over {MAX_RESPONSE_BYTES:,} bytes, the limit")
        except requests.exceptions.ChunkedEncodingError as error:
            raise self.make_error("sent a response that was cut short") from error
        except requests.RequestException as error:
            cause = f"could not be reached, or did not answer ({type(error).__name__})"
            raise self.make_error(cause) from error
        return response.status_code, bytes(content)


def geocode_boundary(place: str, log: Callable[[str], None]) -> shapely.Geometry:
    """Return the boundary, in degrees, of the most important match for `place` that has one."""
    server = _Server(NOMINATIM_URL_VARIABLE, ox.settings.nominatim_url, log)
    fields = {"q": place, "format": "json", "polygon_geojson": "1", "dedupe": "0", "limit": "50"}
    matches = server.request_json("GET", "search", fields)
    try:
        areas = [match for match in matches if match["geojson"]["type"].endswith("Polygon")]
        if areas:
            best_match = max(areas, key=lambda match: match.get("importance") or 0)
            return shapely.make_valid(shapely.geometry.shape(best_match["geojson"]))
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise server.make_error("sent a response that is not a list of places") from error
    raise InputError(f"OpenStreetMap gave no streets: no boundary matches {place!r}. {_PLACE_HINT}")


def download_graph(area: shapely.Geometry, log: Callable[[str], None]) -> nx.MultiDiGraph:
    """Return the largest connected graph of drivable streets within `area`, in degrees."""
    server = _Server(OVERPASS_URL_VARIABLE, ox.settings.overpass_url, log)
    response = server.request_json("POST", "interpreter", {"data": _build_query(area)})
    try:
        # Overpass reports a timeout as HTTP 200, with a remark after the elements found so far.
        remark = response.get("remark")
        nodes = [Node(e["id"], e["lon"], e["lat"]) for e in response["elements"] if "lon" in e]
        ways = [Way(e["nodes"], e["tags"]) for e in response["elements"] if e["type"] == "way"]
    except (LookupError, TypeError, AttributeError) as error:
        raise server.make_error("sent a response that is not OpenStreetMap data") from error
    if remark:
        raise server.make_error(f"cut its response short ({str(remark)[:150]!r})")
    node_ids = {node.id for node in nodes}
    if not all(node_ids.issuperset(way.point_ids) for way in ways):
        raise server.make_error("cut its response short: some ways lack their nodes")

    graph, _ = build_osm_graph([*nodes, *ways])
    shapely.prepare(area)
    graph.remove_nodes_from(
        [
            key
            for key, node in graph.nodes.items()
            if not shapely.intersects_xy(area, node["x"], node["y"])
        ]
    )
    if graph.number_of_edges() == 0:
        raise InputError(f"OpenStreetMap gave no streets for that area. {_PLACE_HINT}")
    return ox.truncate.largest_component(graph)


def _build_query(area: shapely.Geometry) -> str:
    """Return the Overpass query for a superset of the drivable ways in `area`, and their nodes."""
    outline = area.buffer(_MARGIN_DEGREES, join_style="mitre").simplify(_MARGIN_DEGREES / 5)
    statements = []
    for polygon in shapely.get_parts(outline):
        corners = " ".join(f"{lat:.6f} {lon:.6f}" for lon, lat in polygon.exterior.coords)
        statements.append(
            f'way["highway"]["highway"!~"^({NON_DRIVABLE_CLASSES})$"](poly:"{corners}");'
        )
    return f"[out:json][timeout:{_QUERY_TIMEOUT_S}];({''.join(statements)});(._;>;);out;"
