"""The Draw page on the demo study, in Chromium."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
from playwright.sync_api import expect

from helpers.browser import click_map_marker, open_page, wait_for_layer, wait_until_idle
from helpers.dashboard import to_map_path
from trajleak.app.dashboard.components.text import describe_reconstruction
from trajleak.core.study.keys import Pair
from trajleak.core.study.live import LiveAttacker
from trajleak.models.catalogue import family


def test_clicked_trip_is_attacked_and_its_url_reopens_it(page, browser, server, demo_study):
    page.goto("/draw?model=Transformer&dim=64&theme=Dark")
    expect(page.locator(".aside")).to_contain_text("Switched to d = 128")
    node_xy = demo_study.roads.node_xy
    clicks_xy = np.median(node_xy, axis=0) + np.array([(-700, -900), (600, 800)])
    for click_count, position in enumerate(to_map_path(demo_study, clicks_xy), 1):
        wait_until_idle(page)
        click_map_marker(page, {"at": position, "tip": "Click to add a stop"})
        expect(page).to_have_url(re.compile("stops=" + "-".join([r"\d+"] * click_count)))
    [stops_param] = parse_qs(urlsplit(page.url).query)["stops"]
    waypoints = [int(node) for node in stops_param.split("-")]
    assert np.hypot(*(node_xy[waypoints[1]] - clicks_xy[1])) < 300

    attacker = LiveAttacker(demo_study, Pair("transformer", 128), family("transformer"))
    result = attacker.play(waypoints)
    expected_headline = describe_reconstruction(result.scores, 128)
    with open_page(browser, server) as second_page:
        second_page.goto(page.url)
        for browser_page in (page, second_page):
            expect(browser_page.locator("h1.headline")).to_have_text(expected_headline)
            [line] = wait_for_layer(browser_page, "route-search-PathLayer")
            assert line["path"] == to_map_path(demo_study, result.reconstruction_xy)
            css_filter = browser_page.evaluate("getComputedStyle(document.documentElement).filter")
            assert "invert" in css_filter

    with page.expect_download() as download:
        page.get_by_role("button", name="GeoJSON").click()
    features = json.loads(download.value.path().read_bytes())["features"]
    assert features[0]["geometry"]["coordinates"] == to_map_path(demo_study, result.xy)
    assert all(feature["properties"]["simulated"] for feature in features)
