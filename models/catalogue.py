"""The built-in encoders by name. They are imported lazily, because importing torch is slow."""

from importlib import import_module

from trajleak.core.encoders.base import EncoderFactory
from trajleak.core.encoders.plugin import PluginEncoderFactory
from trajleak.core.errors import InputError
from trajleak.core.utils.imports import Plugin, is_plugin_reference
lazy from trajleak.models.base import NeuralEncoderFactory

#: The class of each model, by model name. The model name is also the module name.
_CLASS_NAMES = {
    "transformer": "Transformer",
    "t2vec": "T2vec",
    "neutraj": "NeuTraj",
    "start": "Start",
}
MODEL_NAMES = tuple(_CLASS_NAMES)


def family(name: str) -> EncoderFactory:
    """Return the factory of a model in `MODEL_NAMES`, or of a ``module:name`` plugin."""
    if is_plugin_reference(name):
        return PluginEncoderFactory(Plugin.from_reference(name))
    if name not in _CLASS_NAMES:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODEL_NAMES)}.")
    module = import_module(f"trajleak.models.{name}")
    return NeuralEncoderFactory(getattr(module, _CLASS_NAMES[name]))
