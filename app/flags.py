"""Translating the API names in the library's messages to flags, commands or controls' labels.

A message names a keyword or a workflow in backticks, as `crs`, `crs="EPSG:4326"`, `build_study` or
`build_study(methods="ara1")`. Any other backticked text is left as it is.
"""

import re
from collections.abc import Mapping

#: The command that runs each API function.
COMMAND_NAMES = {
    "attack_embeddings": "attack",
    "audit_embeddings": "audit",
    "build_study": "build",
    "embed_trips": "embed",
    "evaluate_defences": "defend",
    "evaluate_study": "evaluate",
    "inspect_input": "inspect",
    "match_trips": "match",
    "protect_embeddings": "protect",
    "release_points": "expose",
    "reproduce_paper": "reproduce",
    "simulate_routing": "route",
}
#: The API keywords that have a flag of the same name.
FLAG_KEYWORDS = frozenset(
    """
    allow_real_trips allow_uploads bbox clip crs defence defences device dim dims download_roads
    embedding_ids embeddings encoder ends fail_above flows geometry_column host id_column
    include_trips keep_ids kernel kind lat_column layer limit lon_column matcher max_rate max_speed
    method methods model models movement name nodes occupancy_column out person_column place port
    preset protocols refit roads sample seconds seed simulate skip strategy strength study
    swap_lon_lat time_column time_format transform trips
    """.split()  # noqa: SIM905
)
#: What the command line has for the other keywords.
_IRREGULAR_FLAGS = {"dataset": "`trajleak build porto`", "radio_range": "--range"}
#: `keyword`, `keyword=value`, `function` or `function(keyword=value)`, with the backticks.
_API_REFERENCE = re.compile(
    r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+)|\((?P<arguments>[^`]*)\))?`",
)
_KEYWORD_ARGUMENT = re.compile(r"""([a-z_]+)=("[^"]*"|'[^']*'|\[[^\]]*\]|[^,]+)""")


def format_flag(keyword: str, value: str = "") -> str:
    """Return the flag for an API keyword, followed by `value`, a Python literal, if there is one.

    Examples
    --------
    >>> format_flag("crs", '"EPSG:4326"')
    '--crs EPSG:4326'
    >>> format_flag("swap_lon_lat", "True")
    '--swap-lon-lat'
    """
    flag = "--" + keyword.replace("_", "-")
    if value in ("", "True"):
        return flag
    if value.startswith("["):
        return flag + " " + re.sub(r"""[][ "']""", "", value)
    if " " not in value:
        value = value.strip("\"'")
    return f"{flag} {value}"


def translate_to_flags(message: str) -> str:
    """Replace the backticked API keywords and functions in `message` by flags and commands.

    Examples
    --------
    >>> translate_to_flags("Give `id_column`, and run `build_study` again.")
    'Give --id-column, and run `trajleak build` again.'
    """
    return _API_REFERENCE.sub(_translate_reference, message)


def find_api_names(message: str) -> set[str]:
    """Return the backticked keywords and functions in `message`."""
    return {match["name"] for match in _API_REFERENCE.finditer(message)}


def translate_to_labels(message: str, labels: Mapping[str, str]) -> str:
    """Replace each backticked API name in `message` by its entry in `labels`, or else its flag."""

    def translate_reference(match: re.Match[str]) -> str:
        if match["name"] not in labels:
            return _translate_reference(match)
        label = f"“{labels[match['name']]}”"
        if match["value"] in (None, "True"):
            return label
        return label + " = " + match["value"].strip("\"'")

    return _API_REFERENCE.sub(translate_reference, message)


def _translate_reference(match: re.Match[str]) -> str:
    name = match["name"]
    if name in COMMAND_NAMES:
        arguments = _KEYWORD_ARGUMENT.findall(match["arguments"] or "")
        flags = [format_flag(keyword, value) for keyword, value in arguments]
        return f"`{' '.join(['trajleak', COMMAND_NAMES[name], *flags])}`"
    if name in FLAG_KEYWORDS:
        return format_flag(name, match["value"] or "")
    return _IRREGULAR_FLAGS.get(name, match[0])
