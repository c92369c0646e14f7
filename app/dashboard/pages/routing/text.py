"""The Routing page's labels, colours and headlines."""

import math

import pandas as pd

from trajleak.app.dashboard.components.palette import LAYER_STYLES, LegendStyle
from trajleak.app.formatting import (
    MISSING_VALUE,
    format_count,
    format_distance,
    format_percent,
    format_whole_percent,
)
from trajleak.core.routing.taxi import TaxiSimulationResult

PROTOCOL_STYLES = {
    "morpte": LegendStyle("MoRPTE", "#cc3311"),
    "sogr-hr": LegendStyle("SOGR-HR", "#0072b2"),
    "sogr-last": LegendStyle("SOGR-HR, last position", "#56b4e9"),
    "gpsr": LegendStyle("GPSR", "#009988"),
    "aodv": LegendStyle("AODV", "#5b6470"),
}
CAPPED_COLOUR = "#e69f00"
MARKER_STYLES = {
    "trip": LegendStyle("The taxi's trip", LAYER_STYLES["trip"].colour),
    "released": LegendStyle("Positions it gave out", LAYER_STYLES["released"].colour),
    "relays": LAYER_STYLES["relays"],
    "messages": LAYER_STYLES["messages"],
    "estimate": LegendStyle("Where the relay believes it is", "#e69f00"),
}
#: Each metric's label, and its description for a non-specialist.
ROUTING_METRIC_LABELS = {
    "delivery_ratio": ("Delivery ratio", "Packets that arrive"),
    "control_per_delivered": ("Control overhead", "Control messages per delivery"),
    "forwards_per_delivered": ("Forwards", "Data transmissions per delivery"),
    "exposure_rate": ("Exposure caused", "Share of a node's trip given away"),
}
CAP_HELP = (
    "A node gives out a GPS position only if its trip so far would stay under this exposure rate. "
    "The trip can still pass the cap afterwards, by stopping or going on as predicted."
)


def format_routing_metric(metric: str, value: float) -> str:
    """Format a value of one of `ROUTING_METRIC_LABELS`. Only lossless delivery reads as 100%."""
    if math.isnan(value):
        return MISSING_VALUE
    if metric.endswith("_per_delivered"):
        return f"{value:.1f}" if value < 99.95 else format_count(value)
    if metric == "delivery_ratio" and 0 < value < 1:
        return format_percent(min(value, 0.999), decimals=1)
    return format_whole_percent(value)


def format_routing_metrics(metrics: pd.Series) -> dict[str, str]:
    """Format each of `ROUTING_METRIC_LABELS` in `metrics`."""
    return {name: format_routing_metric(name, metrics[name]) for name in ROUTING_METRIC_LABELS}


def _format_cap(result: TaxiSimulationResult) -> str:
    return format_whole_percent(result.simulation_result.scenario.max_rate)


def describe_taxi_costs(capped: TaxiSimulationResult, uncapped: TaxiSimulationResult) -> str:
    """Describe how a cap changes the taxi's exposure and the control overhead."""
    before = format_routing_metrics(pd.Series(uncapped.metrics))
    after = format_routing_metrics(pd.Series(capped.metrics))
    return (
        f"A cap of {_format_cap(capped)} takes this taxi's exposure from "
        f"{before['exposure_rate']} to {after['exposure_rate']}, and control messages per delivery "
        f"from {before['control_per_delivered']} to {after['control_per_delivered']}."
    )


def describe_position_estimate(result: TaxiSimulationResult) -> str:
    """Describe the median error of the best-informed relay's estimate of the taxi's position."""
    release_count = len(result.release_times_s)
    noun = "position" if release_count == 1 else "positions"
    opening = (
        f"At a cap of {_format_cap(result)}, the taxi gives out "
        f"{format_count(release_count)} {noun}"
    )
    if result.median_error_m == math.inf:
        return f"{opening}, and for most of the trip a relay has no idea where it is."
    error = format_distance(result.median_error_m)
    return f"{opening}, and a relay typically places it {error} off."


def describe_max_speed_results(rows: pd.DataFrame) -> str:
    """Compare uncapped MoRPTE with AODV at the top speed of `sweeps.summarize_by_speed`'s rows."""
    speed_m_s = rows["max_speed_m_s"].max()
    top_speed_rows = rows[(rows["max_speed_m_s"] == speed_m_s) & (rows["max_rate"] == 1)]
    by_protocol = top_speed_rows.set_index("protocol")
    morpte = format_routing_metrics(by_protocol.loc["morpte"])
    aodv = format_routing_metrics(by_protocol.loc["aodv"])
    return (
        f"At {speed_m_s:.0f} m/s, uncapped MoRPTE delivers {morpte['delivery_ratio']} for "
        f"{morpte['control_per_delivered']} control messages each, and AODV "
        f"{aodv['delivery_ratio']} for {aodv['control_per_delivered']}."
    )


def describe_cap_cost(rows: pd.DataFrame, max_rate: float) -> str:
    """Compare MoRPTE under `max_rate` with uncapped MoRPTE, in `sweeps.summarize_by_cap`'s rows."""
    by_cap = rows[rows["protocol"] == "morpte"].set_index("max_rate")
    uncapped = by_cap.loc[1.0]
    capped = by_cap.loc[max_rate]
    overhead_ratio = capped["control_per_delivered"] / uncapped["control_per_delivered"]
    return (
        f"A cap of {format_whole_percent(max_rate)} takes MoRPTE's exposure from "
        f"{format_whole_percent(uncapped['exposure_rate'])} to "
        f"{format_whole_percent(capped['exposure_rate'])}, and costs "
        f"{format_count(overhead_ratio)} times the control messages."
    )


def describe_single_run(table: pd.DataFrame, max_rate: float) -> str:
    """Describe MoRPTE's row of a table from `compare`."""
    row = table.set_index("protocol").loc["morpte"]
    metrics = format_routing_metrics(row)
    delivery = metrics["delivery_ratio"]
    if row["n_delivered"]:
        delivery += f" for {metrics['control_per_delivered']} control messages each"
    return (
        f"At a cap of {format_whole_percent(max_rate)}, MoRPTE delivers {delivery}, and exposes "
        f"{metrics['exposure_rate']}."
    )
