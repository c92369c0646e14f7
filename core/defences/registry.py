"""The registry of defences, and the strengths at which a frontier evaluates them."""

import math
from typing import NamedTuple

from trajleak.core.errors import InputError


class DefenceSpec(NamedTuple):
    """The description of one defence.

    Attributes
    ----------
    label
        The display name.
    strength_description
        The meaning and unit of the strength, for end users.
    phrase
        A format string that describes a setting, given its strength.
    strengths
        The strengths of the default frontier, in order of increasing distortion.
    applies_to_embeddings
        True if it transforms embeddings, False if it transforms trips before they are embedded.
    """

    label: str
    strength_description: str
    phrase: str
    strengths: tuple[float, ...]
    applies_to_embeddings: bool = True


class _StrengthRange(NamedTuple):
    """The inclusive range of the valid strengths of a defence."""

    minimum: float
    maximum: float
    is_integer: bool

    def contains(self, strength: float) -> bool:
        if self.is_integer and not float(strength).is_integer():
            return False
        return self.minimum <= strength <= self.maximum

    def __str__(self) -> str:
        kind = "a whole number" if self.is_integer else "a number"
        upper_bound = f" to {self.maximum:g}" if math.isfinite(self.maximum) else ""
        return f"{kind} from {self.minimum:g}{upper_bound}"


DEFENCES = {
    "noise": DefenceSpec(
        label="Noise",
        strength_description="the noise's standard deviation, as a multiple of the clip norm",
        phrase="adding noise of {:g} × the clip norm",
        strengths=(0.03, 0.1, 0.3, 2),
    ),
    "quantise": DefenceSpec(
        label="Quantising",
        strength_description="the bits kept of each number",
        phrase="rounding each number to {:g} bits",
        strengths=(1,),
    ),
    "project": DefenceSpec(
        label="Projection",
        strength_description="the dimensions kept",
        phrase="keeping {:g} dimensions",
        strengths=(8, 4, 2),
    ),
    "blur": DefenceSpec(
        label="Blurring the trip",
        strength_description="the mean distance in metres by which each point moves",
        phrase="moving each point by about {:g} m",
        strengths=(1500,),
        applies_to_embeddings=False,
    ),
    "trim": DefenceSpec(
        label="Trimming the ends",
        strength_description="the mean distance in metres cut from each end",
        phrase="cutting about {:g} m off each end",
        strengths=(300, 1000),
        applies_to_embeddings=False,
    ),
}
NO_DEFENCE = "none"
DEFAULT_CLIP_NORM = 1.0
#: The default maximum fraction of starts, or of ends, that an attack may locate.
DEFAULT_RISK_LIMIT = 0.1
_MIN_CLIP_NORM = 1e-12
_MAX_CLIP_NORM = 1e12
_STRENGTH_RANGES = {
    "noise": _StrengthRange(1e-6, 1e6, is_integer=False),
    "quantise": _StrengthRange(1, 16, is_integer=True),
    "project": _StrengthRange(1, math.inf, is_integer=True),
}
_DEFENCE_ALIASES = {"quantize": "quantise", "gaussian": "noise"}


class DefenceSetting(NamedTuple):
    """A defence name and its strength. The default, `NO_DEFENCE`, is the identity."""

    defence: str = NO_DEFENCE
    strength: float = 0.0

    @property
    def applies_to_embeddings(self) -> bool:
        """Whether it can be applied to embeddings without their trips."""
        return self.defence == NO_DEFENCE or DEFENCES[self.defence].applies_to_embeddings

    @property
    def phrase(self) -> str:
        """A lower-case description for end users, such as ``keeping 8 dimensions``."""
        if self.defence == NO_DEFENCE:
            return "no defence"
        return DEFENCES[self.defence].phrase.format(self.strength).replace(" 1 bits", " 1 bit")


def list_frontier_settings(dim: int) -> list[DefenceSetting]:
    """Return the default frontier for embeddings of dimension `dim`, starting with no defence."""
    settings = [
        DefenceSetting(name, strength)
        for name, spec in DEFENCES.items()
        for strength in spec.strengths
        if name != "project" or strength < dim
    ]
    return [DefenceSetting(), *settings]


def validate_risk_limit(limit: float, keyword: str = "limit") -> float:
    """Return `limit`, or raise an `InputError` that names `keyword` if it is outside [0, 1]."""
    if not 0 <= limit <= 1:
        raise InputError(f"`{keyword}` must be from 0 to 1, not {limit:g}. For 5%, use 0.05.")
    return limit


def validate_clip_norm(clip_norm: float) -> None:
    """Raise `InputError` unless `clip_norm` is in the supported range."""
    if not _MIN_CLIP_NORM <= clip_norm <= _MAX_CLIP_NORM:
        raise InputError(
            f"`clip` is the maximum norm of an embedding, and must be from {_MIN_CLIP_NORM:g} to "
            f"{_MAX_CLIP_NORM:g}, not {clip_norm:g}."
        )


def parse_embedding_defence(name: str, strength: float) -> DefenceSetting:
    """Return the setting for a defence on embeddings. `name` may be an alias, in any case.

    Raises
    ------
    InputError
        If `name` is not such a defence, or `strength` is outside its range.
    """
    name = _DEFENCE_ALIASES.get(name.lower(), name.lower())
    valid_names = [key for key, spec in DEFENCES.items() if spec.applies_to_embeddings]
    if name not in valid_names:
        raise InputError(
            f"{name!r} is not a defence for a file of embeddings. "
            f"Choose from {', '.join(valid_names)}."
        )
    strength_range = _STRENGTH_RANGES[name]
    if not strength_range.contains(strength):
        raise InputError(
            f"The `strength` of {name} is {DEFENCES[name].strength_description}: "
            f"{strength_range}, not {strength:g}."
        )
    return DefenceSetting(name, strength)
