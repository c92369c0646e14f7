"""The keys of a study's results, which are also their file names without the suffix."""

from typing import NamedTuple

from trajleak.core.defences.registry import DefenceSetting


def _sanitize_file_name(name: str) -> str:
    # A plugin reference contains a colon, which Windows forbids in file names.
    return name.replace(":", ".")


class Pair(NamedTuple):
    """The key of an encoder: a model name and an embedding dimension."""

    model: str
    dim: int

    @property
    def directory_name(self) -> str:
        """The name of the encoder's subdirectory in a study."""
        return f"{_sanitize_file_name(self.model)}-{self.dim}"


class AttackKey(NamedTuple):
    """The key of one run of an attack.

    Attributes
    ----------
    method
        The name of a registered attack, or a plugin reference.
    queries
        The number of auxiliary trips and of encoder queries, or None if unlimited.
    draw
        The index of the random sample of auxiliary trips.
    """

    method: str
    queries: int | None = None
    draw: int = 0

    def format_result_key(self, encoder_key: Pair) -> str:
        """Return the result key of this attack on `encoder_key`.

        >>> AttackKey("ara2", queries=100, draw=3).format_result_key(Pair("t2vec", 128))
        't2vec-128/ara2-100-draw3'
        """
        budget_suffix = "" if self.queries is None else f"-{self.queries}"
        draw_suffix = f"-draw{self.draw}" if self.draw else ""
        method = _sanitize_file_name(self.method)
        return f"{encoder_key.directory_name}/{method}{budget_suffix}{draw_suffix}"


def format_encoder_result_key(encoder_key: Pair) -> str:
    """Return the result key of the encoder itself."""
    return f"{encoder_key.directory_name}/encoder"


def format_defence_result_key(encoder_key: Pair, setting: DefenceSetting) -> str:
    """Return the result key of the defence `setting` on `encoder_key`."""
    return f"{encoder_key.directory_name}/defence-{setting.defence}-{setting.strength:g}"
