"""Labels and colours shared by the maps and the charts.

The hues come from the colour-blind-safe palettes of Okabe and Ito, and of Tol. Streamlit stores a
widget's labels in the URL, so changing a label breaks existing links.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from markupsafe import Markup

from trajleak.app.colours import TEXT_COLOUR
from trajleak.app.dashboard.components.templating import load_macros
lazy from trajleak.core.exposure.strategies import Strategy

HIGHLIGHT_COLOUR = "#f0e442"


class LegendStyle(NamedTuple):
    """The label and the ``#rrggbb`` colour of one legend entry."""

    label: str
    colour: str


LAYER_STYLES = {
    "trip": LegendStyle("True trip", TEXT_COLOUR),
    "route-search": LegendStyle("Route search", "#cc3311"),
    "ara1": LegendStyle("ARA-1", "#e69f00"),
    "few-shot": LegendStyle("Few-shot", "#009988"),
    "ara2": LegendStyle("ARA-2", "#0072b2"),
    "glow": LegendStyle("Routes considered", "#f4a582"),
    "radii": LegendStyle("90% circles", "#5b6470"),
    "landmarks": LegendStyle("Landmarks", "#cc79a7"),
    "candidates": LegendStyle("Candidate roads", "#56b4e9"),
    "blind": LegendStyle("Blind guess", "#8c8c8c"),
    "selection": LegendStyle("Selection", HIGHLIGHT_COLOUR),
    "released": LegendStyle("Released points", "#882255"),
    "hidden": LegendStyle("Hidden points", "#7d8793"),
    "path": LegendStyle("Knows the path", "#aa4499"),
    "roads": LegendStyle("Knows the streets", "#e69f00"),
    "gp": LegendStyle("Smooth curve", "#44aa99"),
    "lines": LegendStyle("Straight lines", "#0072b2"),
    "uncertainty": LegendStyle("Curve’s 95% band", "#d5efe6"),
    "ends": LegendStyle("Ends withheld", "#e4dff0"),
    "endpoint_radius": LegendStyle("Near an end", "#e4dff0"),
    "undefended": LegendStyle("No defence", "#cc3311"),
    "defended": LegendStyle("Defended", "#0072b2"),
    "unaware": LegendStyle("Unaware attacker", "#e69f00"),
    "choices": LegendStyle("Routes to choose from", "#0072b2"),
    "relays": LegendStyle("Relays", "#8c8c8c"),
    "messages": LegendStyle("Messages' paths", "#0072b2"),
    "stops": LegendStyle("Your stops", TEXT_COLOUR),
    "squares": LegendStyle("Starts and ends found", "#cc3311"),
    "streets": LegendStyle("Streets", "#cfd4da"),
}
#: Models never share a chart with layers, and have markers as well as colours.
MODEL_STYLES = {
    "transformer": LegendStyle("Transformer", "#332288"),
    "t2vec": LegendStyle("t2vec", "#44aa99"),
    "neutraj": LegendStyle("NeuTraj", "#aa4499"),
    "start": LegendStyle("START", "#999933"),
}
STRATEGY_LABELS: dict[Strategy, str] = {
    "stretch": "One stretch",
    "paper": "Paper’s",
    "uniform": "Evenly spaced",
    "random": "At random",
    "causal": "As it happens",
}
ATTACK_ORIGINS = {"route-search": "ours", "few-shot": "ours", "ara1": "paper’s", "ara2": "paper’s"}
METHOD_LABELS = {
    **{name: LAYER_STYLES[name].label for name in ATTACK_ORIGINS},
    "route-search-offline": "Route search, no queries",
    "mlc": "MLC",
    "eia": "EIA",
    "nearest": "Nearest",
    "ridge": "Ridge",
    "blind": "Blind guess",
    "floor": "Floor",
}
#: The upper bound, in metres, of each error bin, and its colour.
ERROR_COLOURS = {25.0: "#fbb4c9", 50.0: "#f768a1", 200.0: "#ae017e", float("inf"): "#5e2ca5"}
#: The upper bound of each bin of the endpoint hit rate, and its colour.
RISK_COLOURS = {0.2: "#fee5d9", 0.4: "#fcae91", 0.6: "#fb6a4a", 0.8: "#de2d26", 1.0: "#8c0d12"}


def sort_models(models: Iterable[str]) -> list[str]:
    """Return the distinct model names: built-in ones in `MODEL_STYLES` order, then plugins."""
    names = set(models)
    return [name for name in MODEL_STYLES if name in names] + sorted(names - set(MODEL_STYLES))


def get_model_style(name: str) -> LegendStyle:
    """Return a model's style.

    A plugin's label is its name without the characters that Markdown or Plotly would interpret.
    """
    return MODEL_STYLES.get(name) or LegendStyle(re.sub(r"[^\w.:-]", "", name), "#882255")


def get_method_label(name: str) -> str:
    """Return a method's label as plain text. A plugin's label is its name."""
    return METHOD_LABELS.get(name, name)


def format_legend_html(styles: Iterable[LegendStyle], title: str = "") -> Markup:
    """Return a row of labelled swatches."""
    return load_macros("common").legend(styles, title)


def parse_hex_colour(colour: str) -> list[int]:
    """Convert ``#rrggbb`` or ``#rrggbbaa`` to deck.gl's list of channel values."""
    return list(bytes.fromhex(colour[1:]))
