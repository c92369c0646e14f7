"""The examples in docstrings. pytest's own collector would import a second copy of each module."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULE_NAMES = [
    ".".join(["trajleak", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__")
    for package in ("app", "core", "models")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_docstring_examples_give_their_output(module_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(import_module(module_name), optionflags=doctest.ELLIPSIS)
    assert results.attempted > 0
    assert results.failed == 0
