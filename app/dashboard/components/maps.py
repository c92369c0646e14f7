"""A builder for deck.gl maps of lines, markers and labels over a study's roads."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pydeck
import shapely
from pydeck.bindings.json_tools import serialize

from trajleak.app.colours import TEXT_COLOUR
from trajleak.app.dashboard.components.palette import LAYER_STYLES, parse_hex_colour
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection
from trajleak.core.roads.network import ROAD_CLASSES, Roads
from trajleak.core.study.study import Study
from trajleak.core.utils.typing import Floats

LayerRow = dict[str, Any]
"""One object of a deck.gl layer's JSON data. ``tip`` holds its tooltip."""

ROADS_URL = "streets.json"
JUNCTIONS_URL = "junctions.json"
#: The area to which the camera is fitted: the map in a 1366×768 window, less a margin.
DEFAULT_MAP_SIZE_PX = (700, 440)
_MAX_CLICKABLE_JUNCTIONS = 5000
_MAJOR_ROAD_CLASSES = ("motorway", "trunk", "primary", "secondary")
_EQUATOR_LENGTH_M = 40_075_016.7
#: The width of the Web Mercator world at zoom 0.
_WORLD_WIDTH_PX = 512
_MIN_METRES_PER_PIXEL = 0.7
#: pydeck reads a string as an expression, so a literal needs inner quotes.
_PIXEL_UNITS = "'pixels'"
_LINE_ANIMATION_MS = 4000
_WHITE = [255, 255, 255]
_CLICKABLE_LAYER_TYPES = ("ScatterplotLayer", "SolidPolygonLayer")
_GEOMETRY_CONSTRUCTORS = {
    "path": shapely.linestrings,
    "at": shapely.points,
    "ring": shapely.polygons,
}


def _to_lonlat_paths(lines: Polylines, projection: Projection) -> list[list[list[float]]]:
    lonlat_lines = Polylines(projection.to_degrees(lines.xy).round(5), lines.offsets)
    return [lonlat_lines[index].tolist() for index in range(len(lines))]


def build_road_layer_data(roads: Roads) -> list[LayerRow]:
    """Return the road layer's data, with one row for both directions of a two-way road."""
    sorted_nodes = np.sort([roads.tails, roads.heads], axis=0).T
    undirected_keys = np.column_stack([sorted_nodes, roads.midpoint_xy.round()])
    _, segments = np.unique(undirected_keys, axis=0, return_index=True)
    paths = _to_lonlat_paths(roads.shapes.take(segments), roads.projection)
    return [
        {
            "path": path,
            "width": 2.5 if ROAD_CLASSES[roads.classes[segment]] in _MAJOR_ROAD_CLASSES else 1,
            "tip": roads.names[segment] or "Unnamed street",
        }
        for segment, path in zip(segments, paths, strict=True)
    ]


def build_junction_layer_data(roads: Roads) -> list[LayerRow]:
    """Return the Voronoi cells of at most 5,000 junctions, so that every click selects one."""
    nodes = np.flatnonzero(roads.largest_component_mask)
    _, distinct_indices = np.unique(roads.node_xy[nodes].round(), axis=0, return_index=True)
    nodes = np.random.default_rng(0).permutation(nodes[distinct_indices])[:_MAX_CLICKABLE_JUNCTIONS]
    cells = shapely.voronoi_polygons(shapely.multipoints(roads.node_xy[nodes]), ordered=True)
    rings = Polylines.from_arrays([cell.exterior.coords[:-1] for cell in cells.geoms])
    lonlat_rings = _to_lonlat_paths(rings, roads.projection)
    return [
        {"ring": ring, "node": node, "tip": "Click to add a stop"}
        for node, ring in zip(nodes.tolist(), lonlat_rings, strict=True)
    ]


class _CompactDeck(pydeck.Deck):  # type: ignore[misc]
    def to_json(self) -> str:
        """Serialize without indentation, which is three quarters of the bytes."""
        return serialize(self, compact=True)


@dataclass
class Canvas:
    """A map's layers, bottom first. Coordinates are in metres of `projection`.

    Each ``add_*`` method takes a `key` of `LAYER_STYLES`.

    Attributes
    ----------
    visible_layers
        The keys to draw. Adding a layer with any other key does nothing.
    clickable_layers
        If not empty, only the markers and polygons with these keys are pickable.
    click_count
        The number of clicks so far. It is part of each clickable layer's id, because Streamlit
        dims the unselected objects until that id changes.
    name
        Distinguishes the maps of one page.
    """

    projection: Projection
    visible_layers: Sequence[str]
    clickable_layers: Sequence[str] = ()
    click_count: int = 0
    is_simulated: bool = False
    name: str = "map"
    _layers: list[tuple[str, pydeck.Layer]] = field(default_factory=list)
    _viewport_points: list[Floats] = field(default_factory=list)

    @staticmethod
    def from_study(study: Study, visible_layers: Sequence[str], name: str = "map") -> Canvas:
        """Return an empty canvas in the study's projection."""
        return Canvas(
            study.roads.projection, visible_layers, is_simulated=study.is_simulated, name=name
        )

    def _add_layer(
        self, layer_type: str, key: str, data: str | list[LayerRow], **properties: object
    ) -> None:
        """Append a layer if `key` is visible. `data` is its rows, or the URL that serves them."""
        if key not in self.visible_layers:
            return
        if isinstance(data, list):
            for row in data:
                # deck.gl evaluates a string that starts with @@, and a tooltip may be user input.
                if row["tip"].startswith("@@"):
                    row["tip"] = f" {row['tip']}"
        id_prefix = f"{key}-{layer_type}"
        ordinal = sum(layer.id.startswith(id_prefix) for _, layer in self._layers)
        layer_id = f"{id_prefix}-{ordinal}"
        is_clickable = key in self.clickable_layers and layer_type in _CLICKABLE_LAYER_TYPES
        if is_clickable:
            layer_id += f".{self.click_count}"
            properties["auto_highlight"] = True
        is_pickable = is_clickable or not self.clickable_layers
        layer = pydeck.Layer(layer_type, data, id=layer_id, pickable=is_pickable, **properties)
        self._layers.append((key, layer))

    def include_in_viewport(self, xy: Floats, key: str | None = None) -> None:
        """Extend the viewport to ``(..., 2)`` points or, given `key`, only if it is visible."""
        if key is None or key in self.visible_layers:
            self._viewport_points.append(xy.reshape(-1, 2))

    def add_roads(self, *, translucent: bool = False) -> None:
        """Add the roads, which the browser fetches once from `ROADS_URL`."""
        alpha = "70" if translucent else ""
        self._add_layer(
            "PathLayer",
            "streets",
            ROADS_URL,
            get_path="path",
            get_width="width",
            get_color=parse_hex_colour(LAYER_STYLES["streets"].colour + alpha),
            width_units=_PIXEL_UNITS,
        )

    def add_junction_targets(self) -> None:
        """Add the transparent click targets of `build_junction_layer_data`."""
        self._add_layer(
            "SolidPolygonLayer",
            "junctions",
            JUNCTIONS_URL,
            get_polygon="ring",
            get_fill_color=[0, 0, 0, 0],
            highlight_color=[0, 0, 0, 40],
        )

    def add_polygons(
        self, key: str, rings: Polylines, tooltips: Iterable[str], colours: Iterable[str]
    ) -> None:
        """Add filled polygons, each given as a closed ring."""
        lonlat_rings = _to_lonlat_paths(rings, self.projection)
        rows = [
            {"ring": ring, "tip": tooltip, "colour": parse_hex_colour(colour)}
            for ring, tooltip, colour in zip(lonlat_rings, tooltips, colours, strict=True)
        ]
        self._add_layer("SolidPolygonLayer", key, rows, get_polygon="ring", get_fill_color="colour")

    def add_animated_line(
        self, key: str, xy: Floats, tooltip: str, width_px: float, *, is_revealed: bool
    ) -> None:
        """Add a line that the browser animates when `is_revealed` changes to true."""
        line = Polylines.from_arrays([xy])
        # Timestamps run from 1 to 2 along the line, and `current_time` is on either side of them.
        timestamps = 1 + line.arc_lengths_m / max(line.arc_lengths_m[-1], 1)
        [path] = _to_lonlat_paths(line, self.projection)
        self._add_layer(
            "TripsLayer",
            key,
            [{"path": path, "times": timestamps.round(4).tolist(), "tip": tooltip}],
            get_path="path",
            get_timestamps="times",
            get_width=width_px,
            get_color=parse_hex_colour(LAYER_STYLES[key].colour),
            width_units=_PIXEL_UNITS,
            joint_rounded=True,
            cap_rounded=True,
            fade_trail=False,
            current_time=2.01 if is_revealed else 0.8,
            transitions={"currentTime": _LINE_ANIMATION_MS if is_revealed else 0},
        )

    def add_lines(
        self,
        key: str,
        lines: Polylines,
        tooltips: Iterable[str],
        width_px: float,
        colours: Sequence[str] = (),
    ) -> None:
        """Add polylines, in the colour of `key` unless `colours` gives one for each."""
        paths = _to_lonlat_paths(lines, self.projection)
        colours = colours or [LAYER_STYLES[key].colour] * len(paths)
        rows = [
            {"path": path, "tip": tooltip, "colour": parse_hex_colour(colour)}
            for path, tooltip, colour in zip(paths, tooltips, colours, strict=True)
        ]
        self._add_layer(
            "PathLayer",
            key,
            rows,
            get_path="path",
            get_color="colour",
            get_width=width_px,
            width_units=_PIXEL_UNITS,
            cap_rounded=True,
            joint_rounded=True,
        )

    def add_line(self, key: str, xy: Floats, tooltip: str, width_px: float) -> None:
        """Add one polyline through ``(n, 2)`` points."""
        self.add_lines(key, Polylines.from_arrays([xy]), [tooltip], width_px)

    def _build_point_rows(self, xy: Floats, **columns: Iterable[object]) -> list[LayerRow]:
        [positions] = _to_lonlat_paths(Polylines.from_arrays([xy]), self.projection)
        rows = zip(positions, *columns.values(), strict=True)
        return [dict(zip(["at", *columns], row, strict=True)) for row in rows]

    def add_markers(
        self,
        key: str,
        xy: Floats,
        tooltips: Iterable[str],
        radius_px: float | str,
        **columns: Iterable[object],
    ) -> None:
        """Add outlined circular markers.

        `columns` are extra values for each marker, which a click returns. `radius_px` is a number
        or the name of one of them.
        """
        self._add_layer(
            "ScatterplotLayer",
            key,
            self._build_point_rows(xy, tip=tooltips, **columns),
            get_position="at",
            get_radius=radius_px,
            radius_units=_PIXEL_UNITS,
            get_fill_color=parse_hex_colour(LAYER_STYLES[key].colour),
            stroked=True,
            get_line_color=_WHITE,
            line_width_min_pixels=2,
        )

    def add_discs(self, key: str, xy: Floats, radii_m: Floats, tooltips: Iterable[str]) -> None:
        """Add filled discs whose radii are in ground metres."""
        self._add_layer(
            "ScatterplotLayer",
            key,
            self._build_point_rows(xy, tip=tooltips, radius=radii_m.round().tolist()),
            get_position="at",
            get_radius="radius",
            get_fill_color=parse_hex_colour(LAYER_STYLES[key].colour),
        )

    def add_labels(
        self, key: str, xy: Floats, labels: Sequence[str], *, on_markers: bool = False
    ) -> None:
        """Add white text, on a dark background above each point or else directly `on_markers`."""
        background = {
            "background": True,
            "get_background_color": parse_hex_colour(TEXT_COLOUR),
            "background_padding": [5, 2],
            "get_pixel_offset": [0, -24],
        }
        tooltips = [f"{LAYER_STYLES[key].label}: {label}" for label in labels]
        self._add_layer(
            "TextLayer",
            key,
            self._build_point_rows(xy, text=labels, tip=tooltips),
            get_position="at",
            get_text="text",
            get_size=14 if on_markers else 16,
            get_color=_WHITE,
            font_family="'sans-serif'",
            font_weight=700,
            **({} if on_markers else background),
        )

    def iter_geojson_features(self) -> Iterator[dict[str, Any]]:
        """Yield a GeoJSON feature for each object, except labels and layers served by URL."""
        for key, layer in self._layers:
            if isinstance(layer.data, str) or layer.type == "TextLayer":
                continue
            for row in layer.data:
                [column] = row.keys() & _GEOMETRY_CONSTRUCTORS
                geometry = _GEOMETRY_CONSTRUCTORS[column](row[column])
                yield {
                    "type": "Feature",
                    "properties": {
                        "layer": LAYER_STYLES[key].label,
                        "note": row["tip"],
                        "simulated": self.is_simulated,
                    },
                    "geometry": shapely.geometry.mapping(geometry),
                }

    def _fit_camera(self, size_px: tuple[int, int]) -> pydeck.ViewState:
        xy = np.concatenate(self._viewport_points)
        min_xy = xy.min(axis=0)
        max_xy = xy.max(axis=0)
        lon, lat = self.projection.to_degrees((min_xy + max_xy)[None] / 2)[0].tolist()
        metres_per_pixel = max(float(((max_xy - min_xy) / size_px).max()), _MIN_METRES_PER_PIXEL)
        parallel_length_m = _EQUATOR_LENGTH_M * math.cos(math.radians(lat))
        zoom = math.log2(parallel_length_m / _WORLD_WIDTH_PX / metres_per_pixel)
        # Streamlit applies only the fields that changed, so a new extent must change them all.
        offset = float((min_xy + max_xy * math.pi).sum() % 1) * 1e-7
        return pydeck.ViewState(longitude=lon + offset, latitude=lat + offset, zoom=zoom + offset)

    def build_deck(
        self,
        size_px: tuple[int, int] = DEFAULT_MAP_SIZE_PX,
        font_scale: float = 1.0,
        *,
        basemap: bool = False,
    ) -> pydeck.Deck:
        """Return the map, fitted to `size_px`. Only `basemap` causes requests to another host."""
        layers = [layer for _, layer in self._layers]
        for layer in layers:
            if layer.type == "TextLayer":
                layer.size_scale = font_scale
        # `map_style=None` would enable CARTO, so it is left unset without a basemap.
        provider_options = (
            {"map_provider": "carto", "map_style": "light"} if basemap else {"map_provider": None}
        )
        return _CompactDeck(
            layers,
            initial_view_state=self._fit_camera(size_px),
            tooltip={"text": "{tip}"},
            **provider_options,
        )
