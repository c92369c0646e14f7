"""The output of an attack, and the input of scoring."""

from dataclasses import dataclass, field

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.typing import Array, Ints


@dataclass(frozen=True, eq=False)
class Reconstructions:
    """The predictions of an attack, one per embedding.

    Attributes
    ----------
    lines
        The predicted polylines, or None if the attack predicts none. An empty line is a failure.
    nodes, cells
        The predicted road nodes or grid cell ids, as the ``(values, offsets)`` of a ragged array.
    routes
        The routes from which `lines` and `nodes` derive, if the attack predicts routes.
    details
        Attack-specific arrays with one row per prediction, such as ``confidence``.
    """

    lines: Polylines | None
    nodes: tuple[Ints, Ints] | None = None
    cells: tuple[Ints, Ints] | None = None
    routes: Routes | None = None
    details: dict[str, Array] = field(default_factory=dict)

    @staticmethod
    def from_routes(
        routes: Routes, roads: Roads, details: dict[str, Array] | None = None
    ) -> Reconstructions:
        """Wrap predicted `routes`, deriving their `lines` and `nodes`."""
        return Reconstructions(
            lines=routes.to_polylines(roads),
            nodes=routes.to_nodes(roads),
            routes=routes,
            details=details or {},
        )
