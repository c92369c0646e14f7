"""The City page on the demo study, in Chromium."""

import numpy as np
import pandas as pd

from helpers.browser import wait_for_layer
from trajleak.core.study.districts import end_risk
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import ROUTE_SEARCH


def test_map_and_download_hold_every_cell(page, demo_study):
    page.goto("/glossary")
    page.get_by_role("link", name="City").click()
    cells = end_risk(demo_study, Pair("transformer", 128), ROUTE_SEARCH)
    assert len(wait_for_layer(page, "squares-SolidPolygonLayer")) == len(cells)
    with page.expect_download() as download:
        page.get_by_role("button", name="city.csv").click()
    np.testing.assert_allclose(pd.read_csv(download.value.path())["found"], cells["found"])
