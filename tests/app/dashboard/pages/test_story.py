"""The Story page and the Display menu on the demo study, in Chromium."""

import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from helpers.browser import click_control, wait_for_layer, wait_until_idle
from helpers.dashboard import extract_text, get_page_html, render_page, to_map_path
from trajleak.core.study.analysis.bundled_results import get_porto_result
from trajleak.core.study.analysis.story import Story
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import FEW_SHOT, ROUTE_SEARCH


def press_next_step_key(page, expected_title):
    page.keyboard.press("ArrowRight")
    expect(page.locator(".story h1")).to_contain_text(expected_title)
    wait_until_idle(page)


def test_mouse_and_keyboard_advance_through_every_step(page, demo_study):
    story = Story.from_study(demo_study)
    quiz_case = story.quiz_case
    encoder_key = quiz_case.encoder_key
    story_text = page.locator(".story")

    page.goto("/")
    expect(story_text).to_contain_text(f"{len(story.example_case.xy)} GPS points")
    expect(page.get_by_role("link", name="Skip the story")).to_be_visible()

    click_control(page, "Next")
    expect(page.locator(".numbers span")).to_have_count(encoder_key.dim)
    cells = page.locator(".numbers span").all_inner_texts()
    embedding = demo_study.get_embeddings(encoder_key)[story.example_case.target_index]
    values = [float(cell.replace("−", "-")) for cell in cells]
    np.testing.assert_allclose(values, embedding, atol=0.051)
    term = page.locator("dfn", has_text="embedding")
    term.focus()
    assert "A list of numbers" in term.evaluate("e => getComputedStyle(e, '::after').content")

    press_next_step_key(page, "Which route")
    paths = [row["path"] for row in wait_for_layer(page, "choices-PathLayer")]
    correct_answer = "ABCD"[paths.index(to_map_path(demo_study, quiz_case.xy))]
    click_control(page, "A" if correct_answer != "A" else "B")
    expect(page.locator(".verdict")).to_have_text(f"No: it is {correct_answer}.")

    click_control(page, "Next")
    reconstruction = quiz_case.guesses["route-search"]
    [animated_line] = wait_for_layer(page, "route-search-TripsLayer")
    assert animated_line["path"] == to_map_path(demo_study, reconstruction.xy)
    recovered = reconstruction.scores["route_recovered"]
    expect(story_text).to_contain_text(f"recovers {recovered:.0%} of this")

    press_next_step_key(page, "100 queries")
    few_shot_mean = demo_study.scores(encoder_key, FEW_SHOT)["route_recovered"].mean()
    expect(story_text).to_contain_text(f"{few_shot_mean:.0%} on average")

    press_next_step_key(page, "The ends")
    hit_rate = demo_study.scores(encoder_key, ROUTE_SEARCH)["end_within_200m"].mean()
    expect(story_text).to_contain_text(f"{hit_rate:.0%} of ends")

    press_next_step_key(page, "What helps")
    defended_path = wait_for_layer(page, "defended-PathLayer")[0]["path"]
    assert defended_path != wait_for_layer(page, "undefended-PathLayer")[0]["path"]

    press_next_step_key(page, "Real trips")
    porto_mean = get_porto_result(Pair("transformer", 128), ROUTE_SEARCH)["route_recovered"]
    expect(page.locator(".bars div").first).to_have_text(f"{porto_mean:.0%}")
    expect(page.locator(".masthead .badge")).to_be_hidden()


@pytest.mark.parametrize(
    ("study_fixture", "expected"),
    [("demo_study", "with no queries per trip"), ("bounded_study", "with queries per trip")],
)
def test_defence_step_states_whether_the_attacker_made_queries(request, study_fixture, expected):
    app = render_page(request.getfixturevalue(study_fixture), "Story", step="7")
    assert expected in extract_text(get_page_html(app))


def test_basemap_is_requested_only_from_carto_and_only_after_the_toggle(browser, server):
    page = browser.new_page(base_url=server.url)
    requested_hosts = set()
    style_layer = {"id": "ground", "type": "background", "paint": {"background-color": "#cfe8cf"}}

    def fulfill_with_mock_style(route):
        requested_hosts.add(urlsplit(route.request.url).hostname)
        route.fulfill(json={"version": 8, "sources": {}, "layers": [style_layer]})

    page.context.route(
        lambda url: not url.startswith((server.url, "blob:")), fulfill_with_mock_style
    )
    page.goto("/?basemap=true")
    canvases = page.get_by_test_id("stDeckGlJsonChart").locator("canvas")
    expect(canvases).to_have_count(1)
    wait_until_idle(page)
    assert requested_hosts == set()
    click_control(page, "Display")
    with page.expect_response(re.compile("cartocdn")):
        click_control(page, "Basemap")
    expect(canvases).to_have_count(2)
    wait_until_idle(page)
    page.close()
    assert requested_hosts == {"basemaps.cartocdn.com"}
