"""What `import trajleak` loads, and what a wheel holds."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import trajleak

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("module_name", "heavy_modules"),
    [
        ("trajleak", {"numpy", "pandas", "typer"}),
        ("trajleak.app.cli.main", {"numpy", "streamlit"}),
        ("trajleak.app.dashboard.application", {"torch", "numba"}),
    ],
)
def test_import_loads_no_heavy_module(module_name, heavy_modules):
    script = f"import sys, {module_name}; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert heavy_modules.isdisjoint(loaded_modules)


def test_every_export_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in trajleak.__all__:
        assert getattr(trajleak, name).__name__ == name
        assert name in reference


def test_package_data_covers_every_source_file_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    patterns = project["tool"]["setuptools"]["package-data"]["trajleak"]
    packaged = {path for pattern in patterns for path in ROOT.glob(pattern) if path.is_file()}
    expected = {
        path
        for directory in ("app", "assets", "core", "models")
        for path in (ROOT / directory).rglob("*")
        if path.is_file() and path.suffix != ".gif" and "__pycache__" not in path.parts
        if not path.name.startswith(".")
    }
    assert packaged == expected
    assert list(ROOT.glob("*.py")) == [ROOT / "__init__.py"]
