"""Validating the workflows' arguments. A keyword has the same type in every workflow."""

import functools
import inspect
import os
import reprlib
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any, cast, get_args

lazy import numpy as np
lazy import pyproj

from trajleak.app.api import defaults
from trajleak.app.api.read_options import READ_OPTION_FIELDS
from trajleak.core.errors import InputError

type PathLike = str | os.PathLike[str]
#: West, south, east and north in degrees: four numbers, or a string with commas between them.
type BboxLike = str | Iterable[float]

_INTEGER_KEYWORDS = {"dim", "flows", "nodes", "sample", "seconds", "seed", "simulate"}
_FLOAT_KEYWORDS = {
    "clip",
    "ends",
    "fail_above",
    "limit",
    "max_rate",
    "max_speed",
    "radio_range",
    "skip",
    "strength",
}
_BOOLEAN_KEYWORDS = {
    "defences",
    "download_roads",
    "include_trips",
    "keep_ids",
    "refit",
    "swap_lon_lat",
}
_STRING_KEYWORDS = {"defence", "device", "name", "place", "preset", *READ_OPTION_FIELDS}
_PATH_KEYWORDS = {"out", "path", "transform"}
_CALLBACK_KEYWORDS = {"log", "progress"}
_KEYWORD_CHOICES = {
    "dataset": get_args(defaults.DatasetName),
    "kernel": get_args(defaults.KernelName),
    "kind": get_args(defaults.KindName),
    "matcher": get_args(defaults.MatcherName),
    "movement": get_args(defaults.MovementName),
    "strategy": get_args(defaults.StrategyName),
}


def validate_arguments[**P, T](workflow: Callable[P, T]) -> Callable[P, T]:
    """Decorate `workflow` to check its scalar arguments, and to raise `InputError` for `OSError`.

    NumPy scalars are converted to Python's, which JSON can store. None is accepted only where it
    is the default.
    """

    @functools.wraps(workflow)
    def call_workflow(*args: P.args, **kwargs: P.kwargs) -> T:
        # Evaluating the annotations would resolve the lazy imports that they name.
        signature = inspect.signature(workflow, annotation_format=Format.STRING)
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise InputError(f"Cannot call `{workflow.__name__}`: {error}.") from None
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                bound.arguments[name] = _parse_read_keywords(workflow.__name__, value)
            elif value is not parameter.default:
                bound.arguments[name] = _parse_argument(name, value)
        try:
            return workflow(*bound.args, **bound.kwargs)
        except OSError as error:
            raise InputError(str(error)) from error

    return call_workflow


def _parse_read_keywords(workflow_name: str, keywords: Mapping[str, object]) -> dict[str, object]:
    for name in keywords:
        if name not in READ_OPTION_FIELDS:
            raise InputError(
                f"Cannot call `{workflow_name}`: got an unexpected keyword argument {name!r}."
            )
    return {
        name: _parse_argument(name, value) for name, value in keywords.items() if value is not None
    }


def _parse_argument(name: str, value: object) -> object:
    if name in _BOOLEAN_KEYWORDS:
        if not isinstance(value, bool) and not isinstance(value, np.bool_):
            raise build_type_error(name, "True or False", value)
        return bool(value)
    if name in _INTEGER_KEYWORDS:
        return _parse_integer(name, value)
    if name in _FLOAT_KEYWORDS:
        if isinstance(value, Real) and not isinstance(value, bool):
            with suppress(OverflowError):
                return float(value)
        raise build_type_error(name, "a number", value)
    if name in _PATH_KEYWORDS:
        return parse_path(name, value)
    if name == "crs":
        return _parse_crs(value)
    if name in _STRING_KEYWORDS and not isinstance(value, str):
        raise build_type_error(name, "a string", value)
    if name in _CALLBACK_KEYWORDS and not callable(value):
        raise build_type_error(name, "a callable", value)
    choices = _KEYWORD_CHOICES.get(name)
    if choices and not (isinstance(value, str) and value in choices):
        raise build_type_error(name, f"one of {', '.join(choices)}", value)
    return value


def _parse_integer(name: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 0:
        raise build_type_error(name, "a non-negative integer", value)
    return int(value)


def _parse_crs(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return f"EPSG:{value}"
    if isinstance(value, pyproj.CRS):
        return value.to_string()
    raise build_type_error("crs", "a string, an EPSG code or a pyproj.CRS", value)


def build_type_error(name: str, expected: str, value: object) -> InputError:
    """Return the error for a `value` of the keyword `name` that is not as `expected` describes."""
    is_scalar = value is None or isinstance(value, str | Real)
    actual = reprlib.repr(value) if is_scalar else f"an object of type {type(value).__name__}"
    return InputError(f"`{name}` must be {expected}, not {actual}.")


def require_range(name: str, value: int, low: int, high: int) -> None:
    """Raise `InputError` unless `value`, of the keyword `name`, is from `low` to `high`."""
    if not low <= value <= high:
        raise InputError(f"`{name}` must be from {low:,} to {high:,}, not {value:,}.")


def is_path(value: object) -> bool:
    """Return whether `value` is a string or a path object."""
    return isinstance(value, str | os.PathLike)


def parse_path(name: str, value: object) -> Path:
    """Return `value`, of the keyword `name`, as a `Path`, with a leading ``~`` expanded."""
    text = os.fsdecode(cast(PathLike, value)) if is_path(value) else ""
    if not text or "\0" in text:
        raise build_type_error(name, "a path", value)
    # `Path.expanduser` raises for a file name such as ``~trips.csv``, which names no user.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def parse_bbox(bbox: BboxLike | None) -> tuple[float, float, float, float] | None:
    """Return west, south, east and north.

    Examples
    --------
    >>> parse_bbox("-8.70,41.13,-8.55,41.19")
    (-8.7, 41.13, -8.55, 41.19)
    """
    if bbox is None:
        return None
    sides = bbox.strip("[]() ").split(",") if isinstance(bbox, str) else bbox
    try:
        west, south, east, north = (float(side) for side in sides)
    except TypeError, ValueError, OverflowError:
        raise InputError(
            "`bbox` takes west,south,east,north, such as -8.70,41.13,-8.55,41.19, "
            f"not {reprlib.repr(bbox)}."
        ) from None
    return west, south, east, north


def normalize_name(text: str) -> str:
    """Strip and lowercase a name. The case of a ``module:name`` reference is kept."""
    return text.strip() if ":" in text else text.strip().lower()


def parse_list(name: str, value: object) -> list[Any]:
    """Return the distinct items of a comma-separated string, an iterable or a single item.

    Examples
    --------
    >>> parse_list("models", "T2vec, start,t2vec")
    ['t2vec', 'start']
    >>> parse_list("dims", 64)
    [64]
    """
    items: list[object] = [value]
    if isinstance(value, str):
        items = [part for part in value.split(",") if part.strip()]
    elif isinstance(value, Iterable) and not callable(value):
        with suppress(TypeError):  # A 0-dimensional array cannot be iterated.
            items = list(value)
    if not items:
        raise InputError(f"`{name}` needs at least one item, not {reprlib.repr(value)}.")
    for item in items:
        if not isinstance(item, str | Integral) and not callable(item):
            raise InputError(f"`{name}` cannot hold an object of type {type(item).__name__}.")
    names = [normalize_name(item) if isinstance(item, str) else item for item in items]
    return [item for index, item in enumerate(names) if item not in names[:index]]
