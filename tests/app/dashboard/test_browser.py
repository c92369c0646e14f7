"""The Explore and Benchmark pages on the grid city's study, in Chromium."""

import urllib.error
import urllib.request
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from helpers.browser import click_control, run_server, wait_for_layer, wait_until_idle
from trajleak.app.dashboard.components import text
from trajleak.app.formatting import format_distance
from trajleak.core.study.case import Case, pick
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import ARA1, ROUTE_SEARCH, rank_main_attacks

DEFAULT_ENCODER = Pair("transformer", 32)


@pytest.fixture(scope="module")
def server(study, tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("server"), "--study", study.store.directory) as server:
        yield server


def assert_case_is_displayed(page, study, encoder_key, target_index):
    case = Case(study, encoder_key, target_index)
    expect(page.locator("h1.headline")).to_have_text(text.describe_strongest_attack(case))
    distances = [format_distance(result.scores["hd_m"]) for result in case.guesses.values()]
    expect(page.locator(".scoreboard td:nth-of-type(4)")).to_have_text(distances)
    wait_until_idle(page)
    for method in ("ara1", "route-search", "few-shot"):
        expected_path = study.roads.projection.to_degrees(case.guesses[method].xy).round(5).tolist()
        assert wait_for_layer(page, f"{method}-PathLayer")[0]["path"] == expected_path


def test_selectors_change_the_trip_model_and_dimension(page, study):
    with page.expect_response("**/streets.json") as response:
        page.goto("/explore")
    assert len(response.value.json()) == study.roads.n_segments // 2
    strongest_attack = rank_main_attacks(study, DEFAULT_ENCODER)[0]
    typical_index = pick(study, DEFAULT_ENCODER, strongest_attack, "typical")
    assert_case_is_displayed(page, study, DEFAULT_ENCODER, typical_index)
    click_control(page, "Worst")
    worst_index = pick(study, DEFAULT_ENCODER, strongest_attack, "worst")
    assert_case_is_displayed(page, study, DEFAULT_ENCODER, worst_index)
    page.get_by_role("combobox").click()
    page.get_by_role("combobox").fill(study.targets.trips.ids[2])
    page.get_by_role("option", name=study.targets.trips.ids[2]).first.click()
    click_control(page, "t2vec")
    assert_case_is_displayed(page, study, Pair("t2vec", 32), 2)
    click_control(page, "16")
    assert_case_is_displayed(page, study, Pair("t2vec", 16), 2)
    click_control(page, "START")
    assert_case_is_displayed(page, study, Pair("start", 32), 2)
    expect(page.locator(".masthead .place")).to_have_text("<i>Toy</i> town")
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollHeight <= main.clientHeight")


def test_legend_and_chart_selections_change_the_map(page, study):
    page.goto("/explore?" + urlencode({"trip": study.targets.trips.ids[1]}))
    assert_case_is_displayed(page, study, DEFAULT_ENCODER, 1)
    click_control(page, "1")
    click_control(page, "Landmarks")
    assert len(wait_for_layer(page, "landmarks-ScatterplotLayer")) == 2 * 4
    click_control(page, "Routes considered")
    details = study.reconstructions(DEFAULT_ENCODER, ROUTE_SEARCH, [1]).details
    alternative_count = (details["alternative_percents"] > 0).sum()
    assert len(wait_for_layer(page, "glow-PathLayer")) == 1 + alternative_count
    click_control(page, "90% circles")
    assert len(wait_for_layer(page, "radii-PathLayer")) == 2
    click_control(page, "ARA-2")
    wait_for_layer(page, "ara2-ScatterplotLayer", present=False)

    box = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.7, box["y"] + 45, steps=4)
    page.mouse.up()
    segment_count = len(Case(study, DEFAULT_ENCODER, 1).route_segments.lines)
    assert 0 < len(wait_for_layer(page, "selection-PathLayer")) < segment_count
    click_control(page, "Colour the trip by error")
    assert len(wait_for_layer(page, "trip-PathLayer")) == segment_count

    click_control(page, "Deletion sensitivity")
    wait_for_layer(page, "selection-PathLayer", present=False)
    page.locator(".barlayer .trace").nth(1).locator(".point").last.click(force=True)
    selected_path = wait_for_layer(page, "selection-PathLayer")[0]["path"]
    assert selected_path[-1] == wait_for_layer(page, "trip-PathLayer")[0]["path"][-1]

    click_control(page, "Exposure curve")
    capped_marker_count = len(wait_for_layer(page, "released-ScatterplotLayer"))
    page.get_by_role("slider").press("End")
    expect(page.locator("h1.headline")).to_contain_text("cap of 100%")
    wait_until_idle(page)
    markers = wait_for_layer(page, "released-ScatterplotLayer")
    released_count = sum(len(marker["points"]) for marker in markers)
    assert capped_marker_count < released_count == study.targets.trips.lines.counts[1]


def test_benchmark_renders_every_section_and_opens_a_clicked_trip(page, study):
    errors_m = study.scores(DEFAULT_ENCODER, ARA1)["hd_m"]
    page.goto("/benchmark")
    ara1_cell = page.locator(".results tr.main").nth(1).locator("td").nth(3)
    expect(ara1_cell).to_contain_text(f"{errors_m.mean():,.0f} ")
    with page.expect_download() as download:
        page.get_by_role("button", name="results.csv").click()
    assert download.value.path().read_text().startswith("model,dim,method")
    content_selectors = {
        "Porto: real taxi trips": ".results, .js-plotly-plot",
        "This study": ".results, .js-plotly-plot, [data-testid=stAlert]",
    }
    for source, selector in content_selectors.items():
        click_control(page, source)
        for tab_label in reversed(page.get_by_role("tab").all_inner_texts()):
            click_control(page, tab_label.strip())
            expect(page.locator(selector).first).to_be_visible()
    worst_index = int(errors_m.argmax())
    page.locator(".scatterlayer .trace").first.locator(".point").nth(worst_index).click(force=True)
    assert_case_is_displayed(page, study, DEFAULT_ENCODER, worst_index)


def test_server_binds_to_loopback_and_rejects_another_host_header(server):
    assert "socket.bind 127.0.0.1" in server.socket_log_path.read_text()
    request = urllib.request.Request(f"{server.url}/streets.json", headers={"Host": "other.test"})
    with pytest.raises(urllib.error.HTTPError, match="400"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
