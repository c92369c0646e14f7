"""The built-in attacks by name. Each module is imported on first use, since torch loads slowly."""

from importlib import import_module
from typing import NamedTuple

from trajleak.core.attacks.base import AttackSpec
from trajleak.core.attacks.plugin import make_plugin_attack_spec
from trajleak.core.errors import InputError
from trajleak.core.utils.imports import Plugin, is_plugin_reference

LIMITED_QUERY_BUDGET = 100
#: The baseline that uses no embedding. Every study has it.
BLIND_BASELINE = "blind"


class _Registration(NamedTuple):
    """An attack's module in `trajleak.core.attacks`, and its query budget (None if unlimited)."""

    module_name: str
    query_budget: int | None = None


_REGISTRATIONS = {
    "ara1": _Registration("ara1"),
    "ara2": _Registration("ara2", LIMITED_QUERY_BUDGET),
    "route-search": _Registration("route_search.attack"),
    "route-search-offline": _Registration("route_search.attack"),
    "few-shot": _Registration("few_shot.attack", LIMITED_QUERY_BUDGET),
    "mlc": _Registration("baselines.mlc"),
    "eia": _Registration("baselines.eia"),
    "nearest": _Registration("baselines.nearest"),
    "ridge": _Registration("baselines.ridge"),
}
#: Each attack's query budget in a study, or None if it is unlimited.
QUERY_BUDGETS = {name: entry.query_budget for name, entry in _REGISTRATIONS.items()}
#: Each key loads the weights of its value, and then runs without the encoder.
OFFLINE_VARIANTS = {"route-search-offline": "route-search"}


def get_attack_spec(name: str) -> AttackSpec:
    """Return the built-in attack `name`, or import the plugin ``module:name``."""
    if is_plugin_reference(name):
        return make_plugin_attack_spec(Plugin.from_reference(name))
    if name not in _REGISTRATIONS:
        choices = ", ".join([*_REGISTRATIONS, BLIND_BASELINE])
        raise InputError(f"There is no method {name!r}. Choose from {choices}.")
    registration = _REGISTRATIONS[name]
    module = import_module(f"trajleak.core.attacks.{registration.module_name}")
    return AttackSpec(module.fit, getattr(module, "load", None), registration.query_budget)
