"""Importing a plugin: a user's encoder or attack, referenced as ``module:name``.

Only a reference that the caller passes is imported. One that is stored in a study never is.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from traceback import extract_tb
from typing import Any

from trajleak.core.errors import InputError, TrajleakError
from trajleak.core.utils.plugin_sources import PluginSource, hash_function_source

_REFERENCE_PATTERN = re.compile(r"([\w-]+(?:\.\w+)*?)(?:\.py)?:(\w+)")
#: The source of each plugin when it was last imported, by reference.
_imported_sources: dict[str, PluginSource] = {}


def is_plugin_reference(name: str) -> bool:
    """Return whether the model or method `name` refers to a plugin."""
    return ":" in name


@contextmanager
def wrap_plugin_errors(reference: str) -> Iterator[None]:
    """Convert an exception in plugin code to an `InputError` with its file and line."""
    try:
        yield
    except TrajleakError:
        raise
    except Exception as error:
        message = f"{reference} raised {type(error).__name__}: {error}"
        if not isinstance(error, ImportError):
            frame = extract_tb(error.__traceback__)[-1]
            message += f" ({frame.filename}, line {frame.lineno})"
        raise InputError(f"{message}.") from error


@dataclass(frozen=True)
class Plugin:
    """A user's function, and its `source` if that is a Python file."""

    reference: str
    function: Callable[[Any], Any]
    source: PluginSource | None = None

    @staticmethod
    def from_reference(reference: str) -> Plugin:
        """Import ``module:name``, from the installed packages or else the current directory."""
        match = _REFERENCE_PATTERN.fullmatch(reference)
        if match is None:
            raise InputError(
                f"{reference!r} is not module:name. For the function embed in mine.py, in the "
                "current directory, give mine:embed."
            )
        module_name, function_name = match.groups()
        sys.path.append(str(Path.cwd()))
        previous_source = _imported_sources.get(reference)
        if previous_source is not None and previous_source.is_edited():
            # Otherwise a long-lived process would run the old code and store the new hash.
            sys.modules.pop(module_name, None)
        with wrap_plugin_errors(reference):
            module = import_module(module_name)
        function = getattr(module, function_name, None)
        if not callable(function):
            raise InputError(f"{module.__file__} has no function named {function_name}.")
        path = Path(module.__file__ or "").resolve()
        sha256 = hash_function_source(path, function_name)
        if sha256 is None:
            return Plugin(reference, function)
        source = PluginSource(reference, str(path), sha256)
        _imported_sources[reference] = source
        return Plugin(reference, function, source)
