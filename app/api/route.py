"""`simulate_routing`: compare routing protocols in one mobile network."""

import math
from dataclasses import dataclass
from pathlib import Path

from trajleak.app.api import defaults
from trajleak.app.api.arguments import PathLike, parse_list, validate_arguments
from trajleak.app.api.results import Description
from trajleak.app.api.tables import TableResult
from trajleak.core.errors import InputError
from trajleak.core.io.outputs import OutputKind, validate_output
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
lazy from trajleak.app.api.studies import StudyLike, list_study_paths, load_study
lazy from trajleak.core.routing.scenario import Settings
lazy from trajleak.core.routing.simulation import compare, validate_protocols

_METRIC_FORMATTERS = {
    # Rounded down, so that 100% means that no packet was lost.
    "delivery_ratio": lambda ratio: f"{math.floor(1000 * ratio) / 1000:.1%}",
    "control_per_delivered": "{:,.2f}".format,
    "forwards_per_delivered": "{:,.2f}".format,
    "exposure_rate": "{:.0%}".format,
}


@dataclass(frozen=True, eq=False, repr=False)
class RoutingResult(TableResult):
    """A row of scores for each protocol."""

    output_kind = OutputKind.ROUTING_RESULTS
    node_count: int
    duration_s: int

    def describe(self) -> Description:
        """Return the scenario, and the main metrics of each protocol."""
        cells = self.table[["protocol"]].copy()
        for name, format_metric in _METRIC_FORMATTERS.items():
            formatted = self.table[name].map(format_metric, na_action="ignore")
            cells[name] = formatted.astype(object).fillna("-")
        movement, range_m = self.table[["movement", "range_m"]].iloc[0]
        return Description(
            f"{self.node_count:,} nodes on {movement} for {self.duration_s:,} s, "
            f"at a range of {range_m:g} m",
            notes=["Collisions are not modelled, which flatters the protocols that flood."],
            table=cells,
        )


@validate_arguments
def simulate_routing(
    *,
    nodes: int = defaults.NODE_COUNT,
    seconds: int = defaults.DURATION_S,
    protocols: str | list[str] = defaults.PROTOCOLS,
    max_speed: float | None = None,
    max_rate: float = defaults.ROUTING_MAX_RATE,
    skip: float = defaults.SKIP_PROBABILITY,
    flows: int = defaults.FLOW_COUNT,
    movement: defaults.MovementName | None = None,
    study: StudyLike = None,
    radio_range: float | None = None,
    seed: int = defaults.SEED,
    out: PathLike | None = None,
    progress: ProgressCallback = ignore_progress,
) -> RoutingResult:
    """Simulate routing protocols, and measure the location exposure that each causes.

    Parameters
    ----------
    nodes, seconds, flows
        The number of nodes, of scored seconds, and of streams of 2 packets a second.
    max_speed
        The top speed of random waypoint movement, in m/s.
    max_rate
        MoRPTE's cap on exposure, from 0 to 1.
    skip
        The probability that a node skips an advertisement.
    movement, study
        ``"waypoint"``, or ``"trips"`` to follow the targets of `study`, which defaults to the
        demo. Giving `study` implies ``"trips"``.
    radio_range
        In metres. It defaults to 250 or, on trips, to a range that gives as many neighbours.
    out
        A CSV file to write, which is checked before any work.
    """
    follows_trips = movement == "trips" or (movement is None and study is not None)
    if follows_trips and max_speed is not None:
        raise InputError("Nodes on trips keep the trips' own speeds. Leave out `max_speed`.")
    if study is not None and not follows_trips:
        raise InputError("Random waypoint uses no study. Leave out `study` or `movement`.")
    settings = Settings(
        n_nodes=nodes,
        seconds=seconds,
        n_flows=flows,
        max_speed_m_s=defaults.MAX_SPEED_MPS if max_speed is None else max_speed,
        max_rate=max_rate,
        skip_probability=skip,
        range_m=radio_range,
        seed=seed,
    )
    protocol_names = [str(name) for name in parse_list("protocols", protocols)]
    validate_protocols(protocol_names)
    trip_study = load_study(study) if follows_trips else None
    input_paths = () if trip_study is None else list_study_paths(trip_study)
    if out is not None:
        validate_output(Path(out), RoutingResult.output_kind, *input_paths)
    if trip_study is None:
        scenario = settings.on_field()
        movement_label = "random waypoints"
    else:
        scenario = settings.make_trip_scenario(trip_study.targets.trips, trip_study.kernel())
        movement_label = f"{trip_study.data_origin} trips"
    table = compare(scenario, protocol_names, progress).assign(movement=movement_label)
    result = RoutingResult(table, input_paths, node_count=nodes, duration_s=seconds)
    if out is not None:
        result.save(out)
    return result
