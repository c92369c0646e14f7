"""Measure how much of a trip an attacker recovers from its embedding or a few of its points.

Each workflow is imported on first use. ``docs/api.md`` is the reference.
"""

from trajleak.core.errors import TrajleakError
lazy from trajleak.app.api.attack import attack_embeddings
lazy from trajleak.app.api.audit import audit_embeddings
lazy from trajleak.app.api.build import build_study
lazy from trajleak.app.api.defend import evaluate_defences
lazy from trajleak.app.api.embed import embed_trips
lazy from trajleak.app.api.evaluate import evaluate_study
lazy from trajleak.app.api.inspect import inspect_input
lazy from trajleak.app.api.match import match_trips
lazy from trajleak.app.api.protect import protect_embeddings
lazy from trajleak.app.api.release import release_points
lazy from trajleak.app.api.reproduce import reproduce_paper
lazy from trajleak.app.api.route import simulate_routing
lazy from trajleak.app.api.studies import load_study

__all__ = [
    "TrajleakError",
    "attack_embeddings",
    "audit_embeddings",
    "build_study",
    "embed_trips",
    "evaluate_defences",
    "evaluate_study",
    "inspect_input",
    "load_study",
    "match_trips",
    "protect_embeddings",
    "release_points",
    "reproduce_paper",
    "simulate_routing",
]
