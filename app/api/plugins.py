"""Resolving encoders and attacks that are given as names, ``module:name`` or callables."""

import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from trajleak.app.api.arguments import build_type_error, normalize_name
from trajleak.core.utils.imports import Plugin
lazy from trajleak.core.encoders.base import EncoderFactory
lazy from trajleak.core.encoders.plugin import PluginEncoderFactory
lazy from trajleak.models.catalogue import family

#: A built-in name, a ``module:name`` reference, or the callable itself.
type PluginLike = str | Callable[..., Any]

#: Reports and studies name a callable ``callable:NAME``, since it may not be importable.
_CALLABLE_MODULE_NAME = "callable"
_registration_lock = threading.RLock()


def get_plugin_name(keyword: str, plugin: PluginLike) -> str:
    """Return the name under which `plugin`, the value of `keyword`, is reported and stored.

    Examples
    --------
    >>> get_plugin_name("model", " T2vec"), get_plugin_name("model", lambda trips: trips)
    ('t2vec', 'callable:lambda')
    """
    if isinstance(plugin, str):
        return normalize_name(plugin)
    if not callable(plugin):
        raise build_type_error(keyword, "a name or a callable", plugin)
    name = getattr(plugin, "__name__", type(plugin).__name__)
    identifier = re.sub(r"\W", "", name).strip("_") or "function"
    return f"{_CALLABLE_MODULE_NAME}:{identifier}"


def name_plugins(keyword: str, plugins: Iterable[PluginLike]) -> dict[str, PluginLike]:
    """Return `plugins` by name. Callables with the same name get the suffixes _2, _3 and so on."""
    plugins_by_name: dict[str, PluginLike] = {}
    for plugin in plugins:
        base_name = get_plugin_name(keyword, plugin)
        name = base_name
        number = 1
        while plugins_by_name.get(name, plugin) != plugin:
            number += 1
            name = f"{base_name}_{number}"
        plugins_by_name[name] = plugin
    return plugins_by_name


def load_plugin(name: str, plugin: PluginLike) -> Plugin:
    """Return the callable `plugin` under `name`, importing it if it is a reference."""
    return Plugin.from_reference(name) if isinstance(plugin, str) else Plugin(name, plugin)


def load_encoder_factory(name: str, model: PluginLike) -> EncoderFactory:
    """Return the factory of the built-in or user's encoder `model`, whose name is `name`."""
    return family(name) if isinstance(model, str) else PluginEncoderFactory(Plugin(name, model))


@contextmanager
def register_callables(plugins_by_name: Mapping[str, PluginLike]) -> Iterator[None]:
    """Make the callables importable by their names, through which a study loads its attacks."""
    callables = {
        name.partition(":")[2]: plugin
        for name, plugin in plugins_by_name.items()
        if callable(plugin)
    }
    if not callables:
        yield
        return
    module = ModuleType(_CALLABLE_MODULE_NAME)
    vars(module).update(callables, __file__=None)
    with _registration_lock:
        sys.modules[_CALLABLE_MODULE_NAME] = module
        try:
            yield
        finally:
            sys.modules.pop(_CALLABLE_MODULE_NAME, None)
