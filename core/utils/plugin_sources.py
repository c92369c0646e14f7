"""Detecting an edit to a plugin's source file without importing it."""

import ast
import hashlib
from dataclasses import dataclass
from pathlib import Path

_MAX_SOURCE_BYTES = 10**7
_DEFINITION_NODE_TYPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class PluginSource:
    """The source of a plugin function when a result was computed.

    Attributes
    ----------
    reference
        The plugin's ``module:name``.
    path
        The absolute path of the module's file.
    sha256
        The output of `hash_function_source`.
    """

    reference: str
    path: str
    sha256: str

    def is_edited(self) -> bool:
        """Return whether the file has changed. A file that is absent has not."""
        # `path` comes from a manifest, and on Windows a UNC path would contact its host.
        if self.path.replace("\\", "/").startswith(("//", "/??/")):
            return False
        function_name = self.reference.rpartition(":")[2]
        return hash_function_source(Path(self.path), function_name) not in (None, self.sha256)


def hash_function_source(path: Path, function_name: str) -> str | None:
    """Return the SHA-256 of the top-level statements in `path` that `function_name` depends on.

    Comments, formatting and unrelated definitions do not affect it, so an encoder and an attack can
    share a file. Returns None if `path` is not a readable ``.py`` file.
    """
    try:
        if path.suffix != ".py" or not path.is_file() or path.stat().st_size > _MAX_SOURCE_BYTES:
            return None
        source = path.read_bytes()
    except OSError:
        return None
    try:
        statements = _select_dependencies(ast.parse(source).body, function_name)
        source = "\n".join(map(ast.unparse, statements)).encode()
    except SyntaxError, ValueError, RecursionError, MemoryError:
        # Invalid Python has no dependency graph, so all of it is hashed.
        pass
    return hashlib.sha256(source).hexdigest()


def _select_dependencies(statements: list[ast.stmt], function_name: str) -> list[ast.stmt]:
    """Return the statements that bind a required name, and all that bind none, such as calls."""
    bound_names = [_find_bound_names(statement) for statement in statements]
    required_names = {function_name}
    while True:
        selected = [
            statement
            for statement, names in zip(statements, bound_names, strict=True)
            if not names or names & required_names
        ]
        nodes = (node for statement in selected for node in ast.walk(statement))
        used_names = {node.id for node in nodes if isinstance(node, ast.Name)}
        if used_names <= required_names:
            return selected
        required_names |= used_names


def _find_bound_names(statement: ast.stmt) -> set[str]:
    """Return the names that a definition, an import or an assignment to plain names binds."""
    if isinstance(statement, _DEFINITION_NODE_TYPES):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names} - {"*"}
    if isinstance(statement, ast.Assign):
        names = [target.id for target in statement.targets if isinstance(target, ast.Name)]
        if len(names) == len(statement.targets):
            return set(names)
    return set()
