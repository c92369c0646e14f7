"""Functions that add released GPS points and the attacks on them to a `Canvas`."""

import math

import numpy as np

from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.palette import LAYER_STYLES
from trajleak.app.formatting import format_count, format_distance
from trajleak.core.exposure.attackers import AttackedTrip, AttackerName
from trajleak.core.exposure.gp import PathPrediction
from trajleak.core.exposure.strategies import find_endpoints_lonlat
from trajleak.core.exposure.zones import compute_zone_outlines
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.typing import Floats, Ints

_ATTACKER_LINE_WIDTHS_PX: dict[AttackerName, float] = {"roads": 7, "gp": 4, "lines": 2}
#: Far from a released point the GP's 95% radius reaches kilometres, and would cover the map.
_MAX_UNCERTAINTY_RADIUS_M = 300.0
_CLUSTER_DISTANCE_M = 15.0
_CLUSTER_MARKER_RADIUS_PX = 12


def draw_uncertainty_band(canvas: Canvas, prediction: PathPrediction) -> None:
    """Draw the GP's 95% discs of radius up to 300 m. Call this before any other layer is added."""
    radii_m = prediction.compute_radii_m()
    is_drawn = radii_m <= _MAX_UNCERTAINTY_RADIUS_M
    tooltips = [
        f"The curve is 95% sure to within {format_distance(radius_m)}"
        for radius_m in radii_m[is_drawn]
    ]
    canvas.add_discs("uncertainty", prediction.xy[is_drawn], radii_m[is_drawn], tooltips)


def draw_endpoint_zones(canvas: Canvas, trip: AttackedTrip, margin_m: float) -> None:
    """Draw the trip's endpoint zones. Call this before any other layer is added."""
    outlines = compute_zone_outlines(find_endpoints_lonlat(trip), margin_m)
    if not outlines:
        return
    rings = Polylines.from_arrays([canvas.projection.to_metres(outline) for outline in outlines])
    tooltips = ["No point is released in this fixed zone around an end or a stop"] * len(rings)
    canvas.add_polygons("ends", rings, tooltips, [LAYER_STYLES["ends"].colour] * len(rings))
    canvas.include_in_viewport(rings.xy)


def draw_point_release(canvas: Canvas, trip: AttackedTrip, released_indices: Ints) -> None:
    """Draw a trip, each visible attacker's predicted path, and the hidden and released points."""
    tooltip = f"The trip: {format_count(len(trip))} GPS points"
    canvas.include_in_viewport(trip.xy)
    canvas.add_line("trip", trip.xy, tooltip, width_px=12)
    for name, width_px in _ATTACKER_LINE_WIDTHS_PX.items():
        if name in canvas.visible_layers and len(released_indices):
            tooltip = f"{LAYER_STYLES[name].label}: this attacker's guess"
            canvas.add_line(name, trip.predict_path(name, released_indices), tooltip, width_px)
    hidden_indices = np.setdiff1d(np.arange(len(trip)), released_indices)
    _draw_gps_points(canvas, "hidden", trip.xy, hidden_indices, radius_px=6)
    _draw_gps_points(canvas, "released", trip.xy, released_indices, radius_px=9)
    canvas.add_labels("trip", trip.xy[[0, -1]], ["Start", "End"])


def _cluster_stationary_points(xy: Floats, indices: Ints) -> list[list[int]]:
    """Split ascending `indices` into consecutive runs that stay within 15 m of their first."""
    clusters: list[list[int]] = []
    for index in indices.tolist():
        is_consecutive = bool(clusters) and clusters[-1][-1] == index - 1
        if is_consecutive and math.dist(xy[clusters[-1][0]], xy[index]) < _CLUSTER_DISTANCE_M:
            clusters[-1].append(index)
        else:
            clusters.append([index])
    return clusters


def _draw_gps_points(canvas: Canvas, key: str, xy: Floats, indices: Ints, radius_px: float) -> None:
    """Draw the points at `indices`. Overlapping points share a marker that shows their count."""
    clusters = _cluster_stationary_points(xy, indices)
    tooltips = [
        f"A wait of {len(cluster)} points" if len(cluster) > 1 else f"Point {cluster[0] + 1}"
        for cluster in clusters
    ]
    markers_xy = xy[[cluster[0] for cluster in clusters]]
    counts = np.array([len(cluster) for cluster in clusters])
    is_shared = counts > 1
    radii_px = np.where(is_shared, _CLUSTER_MARKER_RADIUS_PX, radius_px).tolist()
    canvas.add_markers(key, markers_xy, tooltips, "size", size=radii_px, points=clusters)
    labels = counts[is_shared].astype(str).tolist()
    canvas.add_labels(key, markers_xy[is_shared], labels, on_markers=True)
