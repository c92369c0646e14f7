"""Assigning roles to a table's columns.

Every column gets a role or is reported as ignored. If two columns have an equal claim to a role
and their values differ, the table is refused.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from trajleak.core.errors import InputError
from trajleak.core.io.columns import Column, format_names, truncate_repr
from trajleak.core.io.table import Table


def are_cells_equal(first: Column, second: Column) -> bool:
    """Return whether two columns have the same text in every row."""
    return first.as_text().cells.equals(second.as_text().cells)


@dataclass(frozen=True)
class Role:
    """A meaning that a column can have.

    Attributes
    ----------
    name
        The role's key in a `ColumnMapping`.
    synonyms
        Normalized column names, separated by spaces, in order of precedence. Names that are
        joined by ``=`` have equal precedence.
    option
        The API keyword with which a user names the column, if there is one.
    are_equivalent
        Whether reading either of two columns in this role gives the same result.
    matches_nested_names
        Whether the last part of a name, such as ``lat`` in ``position.lat``, may be a synonym.
    """

    name: str
    synonyms: str
    option: str | None = None
    are_equivalent: Callable[[Column, Column], bool] = are_cells_equal
    matches_nested_names: bool = True

    @cached_property
    def ranks(self) -> dict[str, int]:
        """The rank of each synonym. The lowest has precedence."""
        ranks: dict[str, int] = {}
        for rank, group in enumerate(self.synonyms.split()):
            for name in group.split("="):
                ranks.setdefault(name, rank)
        return ranks


@dataclass(frozen=True)
class ColumnUsage:
    """Which columns were used and which were ignored, for display to the user.

    Attributes
    ----------
    used
        Pairs of a role and a column name.
    ignored
        The names of all other columns.
    """

    used: tuple[tuple[str, str], ...] = ()
    ignored: tuple[str, ...] = ()

    def merge(self, other: ColumnUsage) -> ColumnUsage:
        """Return the usage of two files together, without repeats."""
        return ColumnUsage(
            tuple(dict.fromkeys(self.used + other.used)),
            tuple(dict.fromkeys(self.ignored + other.ignored)),
        )

    def describe(self) -> str:
        """Return a sentence on the used columns, and one on any ignored columns.

        >>> ColumnUsage((("trip", "id"), ("geometry", "wkt")), ("fare",)).describe()
        "Columns used: 'id' as trip, 'wkt' as geometry. Ignored: 'fare'."
        """
        used = ", ".join(f"{truncate_repr(name)} as {role}" for role, name in self.used)
        ignored = f" Ignored: {format_names(self.ignored)}." if self.ignored else ""
        return f"Columns used: {used or 'none'}.{ignored}"


@dataclass(frozen=True)
class ColumnMapping:
    """The result of `resolve_columns`.

    Attributes
    ----------
    indices
        The column index of each role that was found.
    alternatives
        Pairs of a role and the index of another column with an equal claim to it.
    """

    column_names: Sequence[str]
    indices: Mapping[str, int]
    alternatives: Sequence[tuple[Role, int]] = ()

    @property
    def ignored_indices(self) -> list[int]:
        """The indices of the columns that have no role."""
        return sorted(set(range(len(self.column_names))) - set(self.indices.values()))

    @property
    def usage(self) -> ColumnUsage:
        """The names of the used and the ignored columns."""
        return ColumnUsage(
            tuple((role, self.column_names[index]) for role, index in self.indices.items()),
            tuple(self.column_names[index] for index in self.ignored_indices),
        )

    def drop_roles(self, *roles: str) -> ColumnMapping:
        """Return the mapping with the columns of `roles` ignored."""
        return replace(
            self,
            indices={role: index for role, index in self.indices.items() if role not in roles},
            alternatives=[pair for pair in self.alternatives if pair[0].name not in roles],
        )


@lru_cache(maxsize=1 << 14)
def normalize_column_name(name: str) -> str:
    """Return `name` in lower case, without punctuation or a unit in brackets."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", name.lower())


def find_column_index(name: str, column_names: Sequence[str]) -> int | None:
    """Return the index of the column with this exact name, normalized name or 1-based number."""
    if name in column_names:
        return column_names.index(name)
    keys = list(map(normalize_column_name, column_names))
    key = normalize_column_name(name)
    if key and key in keys:
        return keys.index(key)
    is_number = re.fullmatch("[1-9][0-9]{0,5}", name) and int(name) <= len(keys)
    # Where names are numbers, one option must not be read as a name and another as a position.
    return int(name) - 1 if is_number and not all(map(str.isdecimal, keys)) else None


def match_columns(
    column_names: Sequence[str],
    roles: Sequence[Role],
    explicit_names: Mapping[str, str | None],
    shared_roles: Collection[str] = (),
) -> ColumnMapping:
    """Do the work of `resolve_columns` without raising, as is needed to score a header."""
    explicit = {
        role: find_column_index(name, column_names)
        for role, name in explicit_names.items()
        if name is not None
    }
    taken = {index for role, index in explicit.items() if role not in shared_roles}
    keys = {
        index: (normalize_column_name(name), normalize_column_name(name.rpartition(".")[2]))
        for index, name in enumerate(column_names)
        if index not in taken
    }
    indices = {}
    alternatives = []
    for role in roles:
        if role.name in explicit:
            matches = [index for index in [explicit[role.name]] if index is not None]
        else:
            matches = _find_best_matches(keys, role)
        if matches:
            indices[role.name] = matches[0]
            alternatives += [(role, index) for index in matches[1:]]
    return ColumnMapping(column_names, indices, alternatives)


def _find_best_matches(keys: Mapping[int, tuple[str, str]], role: Role) -> list[int]:
    """Match whole names or, failing that, the last parts of names such as ``position.lat``."""
    for part in (0, 1) if role.matches_nested_names else (0,):
        found = {index: key[part] for index, key in keys.items() if key[part] in role.ranks}
        if found:
            best_rank = min(role.ranks[name] for name in found.values())
            matches = [index for index, name in found.items() if role.ranks[name] == best_rank]
            return sorted(matches, key=lambda index: list(role.ranks).index(found[index]))
    return []


def resolve_columns(
    column_names: Sequence[str],
    roles: Sequence[Role],
    explicit_names: Mapping[str, str | None],
    shared_roles: Collection[str] = (),
) -> ColumnMapping:
    """Give each role the column that the user names, or else the one with its best synonym.

    Parameters
    ----------
    explicit_names
        By role, the name or 1-based number of the column that the user gave, or None.
    shared_roles
        Roles whose explicitly named column may have another role too.

    Raises
    ------
    InputError
        If a column in `explicit_names` is absent, or two columns have a used column's name.
    """
    mapping = match_columns(column_names, roles, explicit_names, shared_roles)
    for role in roles:
        name = explicit_names.get(role.name)
        if name is not None and role.name not in mapping.indices:
            raise InputError(
                f"It has no column {truncate_repr(name)}, which `{role.option}` names. "
                f"Its columns are {format_names(column_names)}."
            )
    for index in mapping.indices.values():
        if column_names.count(column_names[index]) > 1:
            raise InputError(
                f"It has two columns named {truncate_repr(column_names[index])}. "
                "Rename or remove the one that should not be used."
            )
    return mapping


def make_ambiguity_error(role: Role, first_name: str, second_name: str) -> InputError:
    """Return the refusal of a table in which either of two columns could have `role`."""
    remedy = f"Name one with `{role.option}`" if role.option else "Rename or remove one"
    return InputError(
        f"Either {truncate_repr(first_name)} or {truncate_repr(second_name)} could be its "
        f"{role.name} column, and their values differ. {remedy}."
    )


def iter_role_columns(
    table: Table, mapping: ColumnMapping, number_roles: Collection[str] = ()
) -> Iterator[tuple[dict[str, Column], float]]:
    """Yield each batch's columns by role, and the fraction of the file read so far.

    Columns of `number_roles` are parsed as numbers where possible. A batch in which one of
    `mapping.alternatives` is not equivalent to its role's column raises `InputError`.
    """
    pairs = [*mapping.indices.items(), *((role.name, i) for role, i in mapping.alternatives)]
    indices = {index for _, index in pairs}
    number_indices = indices - {index for role, index in pairs if role not in number_roles}
    for batch in table.iter_batches(sorted(indices), number_indices):
        columns = {role: table.get_column(batch, index) for role, index in mapping.indices.items()}
        for role, index in mapping.alternatives:
            other = table.get_column(batch, index)
            if not (other.mark_missing().all() or role.are_equivalent(columns[role.name], other)):
                raise make_ambiguity_error(role, columns[role.name].name, other.name)
        yield columns, batch.fraction_read
