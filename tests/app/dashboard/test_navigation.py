import subprocess
import sys
from pathlib import Path

import helpers

RENDER_STORED_VIEWS_SCRIPT = """
import sys
from helpers.dashboard import render_page
from trajleak.core.study.study import Study, demo_folder

study = Study(demo_folder())
for title in ("Explore", "Compare", "City", "Benchmark", "Glossary"):
    render_page(study, title)
render_page(study, "Story", step="7")
render_page(study, "Protect", release="Embeddings")
render_page(study, "Routing", view="1,000 nodes: speed")
print(sorted({"torch", "numba"} & set(sys.modules)))
"""


def test_stored_views_import_neither_torch_nor_numba():
    output = subprocess.check_output(
        [sys.executable, "-c", RENDER_STORED_VIEWS_SCRIPT],
        cwd=Path(helpers.__file__).parents[1],
        text=True,
    )
    assert output.strip() == "[]"
