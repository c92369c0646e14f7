"""Definitions of technical terms, shown as tooltips on every page and on the Glossary page."""

import re

import streamlit as st
from markupsafe import Markup, escape

from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.formatting import format_distance
from trajleak.core.evaluation.metrics import ENDPOINT_RADIUS_M, METRICS

#: Each term maps to a regular expression for its inflections, and to its definition.
_TERMS = {
    "Embedding": (
        "embeddings?|embedded",
        "A list of numbers that stands for a trip. Similar trips get similar lists, which is what "
        "makes them useful, and what gives them away.",
    ),
    "Encoder": ("encoders?", "The neural network that turns a trip into its embedding."),
    "Dimension": ("dimensions?", "How many numbers an embedding has, written d."),
    "Query": ("query|queries", "Giving the encoder a trip of one's own, to see its embedding."),
    "Auxiliary trips": ("auxiliary trips", "The trips that an attacker has, and learns from."),
    "Target": ("targets?", "A trip under attack. No encoder or attack has learned from it."),
    "Route search": (
        "route search",
        "Our attack with unlimited queries. It scores every street, draws routes that fit, and "
        "keeps the best.",
    ),
    "Few-shot": (
        "few-shot",
        "Our attack with 100 queries. It imitates the encoder, and searches for routes that fit.",
    ),
    "ARA-1": ("ARA-1", "The paper's attack with unlimited queries. It names junctions in order."),
    "ARA-2": ("ARA-2", "The paper's attack with 100 queries. It places a few points of the trip."),
    "MLC": ("MLC", "A baseline that guesses which junctions were passed, in no order."),
    "EIA": ("EIA", "A baseline that guesses the grid cells that a trip passed through."),
    "Nearest": ("(?-i:Nearest)", "A baseline: the known trip whose embedding is most like this."),
    "Blind guess": ("blind guess", "The best guess with no embedding: where trips usually go."),
    "Floor": ("floor", "What the true route scores. GPS error keeps it from being perfect."),
    "Route recovered": ("route recovered", METRICS["route_recovered"].description),
    "Found": (
        "(?:starts|ends) found",
        f"Placed within {format_distance(ENDPOINT_RADIUS_M)} of the true start or end.",
    ),
    "F1": ("F1", "From 0 to 1, how well the guessed junctions agree with the route's."),
    **{
        METRICS[name].label: (METRICS[name].label, METRICS[name].description)
        for name in ("hd_m", "nhd", "fd_m", "nfd", "pd_m", "npd")
    },
    "95% interval": ("95% intervals?", "The range that the figure would keep to with other trips."),
    "Exposure": (
        "exposure|exposes|exposed",
        "How much of a trip an attacker can place from its released GPS points. A point placed "
        "exactly counts in full, and one 250 m off not at all.",
    ),
    "At worst": (
        "at worst|while moving",
        "Exposure over the whole trip or only where it moves, whichever is higher. For points "
        "released as they happen, also at any moment on the way.",
    ),
    "Zone": (
        "zones?",
        "Where no point is released: the square of a fixed grid that holds a trip's start, end, "
        "long stop or GPS jump, plus a margin. It is not centred on the address.",
    ),
    "Gaussian process": (
        "Gaussian process",
        "A way of drawing a smooth curve through points, with a measure of its own doubt.",
    ),
    "Nearest neighbours": (
        "(?:nearest )?neighbours",
        "A trip's ten most similar trips. Finding them is what embeddings are shared for.",
    ),
    "Clip norm": ("clip norm", "The length to which embeddings are shrunk before noise is added."),
    "ε": ("ε", "The privacy loss that noise guarantees, per trip and release. Under 1 is strong."),
    "Retraining": ("retrains?", "Learning again from defended embeddings, as an attacker would."),
    "MoRPTE": ("MoRPTE", "Routing by positions predicted from the few given out under a cap."),
    "SOGR-HR": ("SOGR-HR", "Routing by position, asking the neighbours for a next hop on demand."),
    "GPSR": ("GPSR", "Routing by position, with every node announcing its own all the time."),
    "AODV": ("AODV", "Routing with no positions, by flooding the network to find each route."),
    "Relay": ("relays?", "A radio that passes other nodes' messages on."),
    "Control messages": ("control messages", "The calls and answers that find a message's way."),
}
_TERM_NAMES = list(_TERMS)
_TERM_GROUPS = "|".join(f"({pattern})" for pattern, _ in _TERMS.values())
# Tags and code elements match without a group, so that no term is found inside them.
_TERM_PATTERN = re.compile(rf"<code>.*?</code>|<[^>]*>|\b(?:{_TERM_GROUPS})\b", re.IGNORECASE)


def add_glossary_tooltips(html: str) -> Markup:
    """Wrap each term's first occurrence in a focusable tooltip. Plain `str` is escaped first."""
    marked_terms = set()

    def mark_term(match: re.Match[str]) -> str:
        if match.lastindex is None:
            return match[0]
        term = _TERM_NAMES[match.lastindex - 1]
        if term in marked_terms:
            return match[0]
        marked_terms.add(term)
        _, definition = _TERMS[term]
        return load_macros("glossary").tooltip(match[0], term, definition)

    return Markup(_TERM_PATTERN.sub(mark_term, escape(html)))


def render_page() -> None:
    """Render every term in alphabetical order."""
    definitions = {term: definition for term, (_, definition) in _TERMS.items()}
    st.html(load_macros("glossary").page(definitions))
