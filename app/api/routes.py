"""The result of the workflows that give a route for each trip."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

lazy import geopandas as gpd
lazy import shapely

from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.results import Result
from trajleak.core.geojson import write_lines
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection
from trajleak.core.io.outputs import OutputKind, validate_output
from trajleak.core.utils.typing import Array


@dataclass(frozen=True, eq=False, repr=False)
class RouteResult(Result):
    """A route for each trip.

    Attributes
    ----------
    ids
        ``(n,)`` trip ids.
    lines
        The routes, in metres on `projection`. A trip without a route has no points.
    properties
        ``(n,)`` arrays, by the name of their column.
    input_paths
        The files that `save` must not replace.
    """

    ids: Array
    lines: Polylines
    projection: Projection
    properties: Mapping[str, Array]
    input_paths: tuple[Path, ...]

    def to_frame(self) -> gpd.GeoDataFrame:
        """Return the ids, properties and routes in EPSG:4326. A missing route is None."""
        geometries = [self._build_line_string(index) for index in range(len(self.ids))]
        columns = {"trip_id": self.ids, **self.properties}
        return gpd.GeoDataFrame(columns, geometry=geometries, crs="EPSG:4326")

    @validate_arguments
    def save(self, path: PathLike) -> None:
        """Write a GeoJSON file, replacing only an earlier file of routes."""
        validate_output(Path(path), OutputKind.ROUTES, *self.input_paths)
        write_lines(Path(path), self.ids, self.lines, self.projection, self.properties)

    def _build_line_string(self, index: int) -> shapely.LineString | None:
        xy = self.lines[index]
        if len(xy) == 0:
            return None
        if len(xy) == 1:
            xy = xy.repeat(2, axis=0)
        return shapely.LineString(self.projection.to_degrees(xy))
