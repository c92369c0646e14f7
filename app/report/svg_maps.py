"""The report's example maps, as SVG paths."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from trajleak.core.audit.auditing import AuditRun
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.ragged import offsets_to_row_indices
from trajleak.core.utils.typing import Floats

MAP_WIDTH_PX = 400
MAP_HEIGHT_PX = 300
_MAP_SIZE_PX = np.array([MAP_WIDTH_PX, MAP_HEIGHT_PX])
_MARGIN_PX = 22
_SCALE_BAR_LENGTHS_M = (50, 100, 200, 500, 1000, 2000, 5000, 10_000, 50_000)
_MAX_SCALE_BAR_PX = MAP_WIDTH_PX / 4
#: Each title's quantiles of the targets, sorted by the fraction of the route recovered.
_EXAMPLE_QUANTILES = {"Typical": (0.45, 0.55), "Worst for the traveller": (1.0, 0.99)}


@dataclass(frozen=True)
class SvgMap:
    """One trip and its reconstruction. Each path is the ``d`` attribute of an SVG ``path``."""

    title: str
    trip_id: str
    scores: dict[str, float]
    streets_path: str
    trip_path: str
    reconstruction_path: str
    endpoints_px: dict[str, list[float]]
    scale_bar_m: int
    scale_bar_px: float


@dataclass(frozen=True)
class _Viewport:
    """Maps ground metres to the pixels of one map."""

    centre_xy: Floats
    metres_per_pixel: float

    @staticmethod
    def from_points(xy: Floats) -> _Viewport:
        """Return the smallest viewport that shows `xy` inside the margin."""
        centre_xy = (xy.min(axis=0) + xy.max(axis=0)) / 2
        metres_per_pixel = (np.ptp(xy, axis=0) / (_MAP_SIZE_PX - 2 * _MARGIN_PX)).max()
        return _Viewport(centre_xy, metres_per_pixel)

    def project_points(self, xy: Floats) -> Floats:
        offsets_px = (xy - self.centre_xy) * [1, -1] / self.metres_per_pixel
        return (offsets_px + _MAP_SIZE_PX / 2).round(1)

    def format_path(self, lines: Iterable[Floats]) -> str:
        subpaths = (
            "M" + "L".join(f"{x:g} {y:g}" for x, y in self.project_points(xy))
            for xy in lines
            if len(xy) > 0
        )
        return "".join(subpaths)

    def format_streets_path(self, streets: Polylines) -> str:
        """Return the path of the `streets` with a point in view, simplified to half a pixel."""
        half_size_m = _MAP_SIZE_PX / 2 * self.metres_per_pixel
        is_inside = (np.abs(streets.xy - self.centre_xy) < half_size_m).all(axis=1)
        visible_rows = np.unique(offsets_to_row_indices(streets.offsets)[is_inside])
        visible = streets.take(visible_rows).simplify(self.metres_per_pixel / 2)
        return self.format_path(visible[row] for row in range(len(visible)))

    def select_scale_bar_m(self) -> int:
        max_length_m = _MAX_SCALE_BAR_PX * self.metres_per_pixel
        lengths_m = (length_m for length_m in _SCALE_BAR_LENGTHS_M if length_m <= max_length_m)
        return max(lengths_m, default=_SCALE_BAR_LENGTHS_M[0])


def build_example_maps(audit: AuditRun, kind: str) -> list[SvgMap]:
    """Draw typical reconstructions, and the most accurate ones, of the threat model `kind`."""
    if audit.targets is None:
        return []
    trips = audit.targets.trips
    threat_model = audit.get_recipient(kind)
    streets = threat_model.attacker.knowledge.roads.shapes
    best_attack = threat_model.selector.select_best_attacks()["route_recovered"]
    reconstructed_lines = best_attack.reconstructions.lines
    assert reconstructed_lines is not None
    scores = best_attack.scores
    sorted_rows = np.lexsort([-scores["hd_m"], scores["route_recovered"]])

    maps = []
    for title, quantiles in _EXAMPLE_QUANTILES.items():
        for quantile in quantiles:
            row = int(sorted_rows[int(quantile * (len(sorted_rows) - 1))])
            trip_xy = trips.lines[row]
            viewport = _Viewport.from_points(np.vstack([trip_xy, reconstructed_lines[row]]))
            start_px, end_px = viewport.project_points(trip_xy[[0, -1]]).tolist()
            scale_bar_m = viewport.select_scale_bar_m()
            svg_map = SvgMap(
                title=title,
                trip_id=trips.ids[row],
                scores=scores.iloc[row].to_dict(),
                streets_path=viewport.format_streets_path(streets),
                trip_path=viewport.format_path([trip_xy]),
                reconstruction_path=viewport.format_path([reconstructed_lines[row]]),
                endpoints_px={"Start": start_px, "End": end_px},
                scale_bar_m=scale_bar_m,
                scale_bar_px=round(scale_bar_m / viewport.metres_per_pixel, 1),
            )
            maps.append(svg_map)
    return maps
