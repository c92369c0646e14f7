import json

import numpy as np
import pytest

from trajleak.app.dashboard.components.maps import Canvas
from trajleak.core.geometry.projection import Projection

LINE_XY = np.array([[0.0, 0.0], [7000.0, 100.0]])


@pytest.fixture
def canvas():
    canvas = Canvas(Projection(0.0, 0.0), visible_layers=["trip"], is_simulated=True)
    canvas.include_in_viewport(LINE_XY)
    return canvas


def test_hidden_layers_are_neither_drawn_exported_nor_fitted(canvas):
    canvas.add_line("trip", LINE_XY, "visible", width_px=1)
    canvas.add_line("blind", LINE_XY, "hidden", width_px=1)
    canvas.include_in_viewport(10 * LINE_XY, "blind")
    deck = json.loads(canvas.build_deck((700, 440)).to_json())
    assert [layer["id"] for layer in deck["layers"]] == ["trip-PathLayer-0"]
    # 7,000 m in 700 px is 10 m per pixel, and zoom 0 has 78,272 m per pixel at the equator.
    assert deck["initialViewState"]["zoom"] == pytest.approx(np.log2(7827.2), abs=1e-3)
    [feature] = canvas.iter_geojson_features()
    assert feature["properties"] == {"layer": "True trip", "note": "visible", "simulated": True}


def test_tooltip_is_never_a_deck_gl_expression(canvas):
    canvas.add_line("trip", LINE_XY, "@@=1+1", width_px=1)
    [layer] = json.loads(canvas.build_deck().to_json())["layers"]
    assert layer["data"][0]["tip"] == " @@=1+1"
