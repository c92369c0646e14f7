"""The Routing page on the demo study, in Chromium."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from helpers.browser import open_page
from trajleak.app.dashboard.pages.routing import text
from trajleak.app.formatting import format_distance
from trajleak.core.routing import sweeps, taxi
from trajleak.core.routing.scenario import Settings
from trajleak.core.routing.simulation import compare


@pytest.fixture(scope="module")
def page(browser, server):
    with open_page(browser, server) as page:
        page.goto("/routing?view=Play+it+back")
        yield page


@pytest.fixture(scope="module")
def scenario(demo_study):
    trips = demo_study.targets.trips
    target_index = taxi.select_median_trip(trips)
    return taxi.build_taxi_scenario(trips, target_index, demo_study.roads, demo_study.kernel())


def assert_view_is_complete(page, headline):
    """Wait for `headline`, and check that the footnote is present and the page does not scroll."""
    expect(page.locator("h1.headline")).to_have_text([headline])
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator(".note")).to_contain_text("Not modelled: collisions")
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollHeight <= main.clientHeight")


def test_playback_animates_the_relay_estimate_under_the_selected_cap(page, scenario):
    assert_view_is_complete(
        page, text.describe_position_estimate(taxi.simulate_taxi(scenario, 0.5))
    )
    page.get_by_role("slider").press("PageUp")
    result = taxi.simulate_taxi(scenario, 0.6)
    assert_view_is_complete(page, text.describe_position_estimate(result))
    rail = page.locator(".slider-rail-touch-rect")
    rail.click(position={"x": rail.bounding_box()["width"] - 2, "y": 10}, force=True)
    last_s = int(result.list_packets(to_taxi=True)[-1].sent_s)
    label = page.locator(".textpoint").get_by_text("off")
    expect(label).to_have_text(f"{format_distance(result.errors_m[last_s])} off")
    page.locator(".updatemenu-button").first.click()
    expect(label).not_to_have_text(f"{format_distance(result.errors_m[last_s])} off")
    page.locator(".updatemenu-button").last.click()
    page.wait_for_timeout(1000)
    paused_transform = page.locator(".slider-grip-rect").get_attribute("transform")
    page.wait_for_timeout(1000)
    assert page.locator(".slider-grip-rect").get_attribute("transform") == paused_transform


def test_sweeps_use_the_selected_skip_probability(page):
    runs = sweeps.load_bundled_sweeps()
    page.get_by_role("tab", name="1,000 nodes: speed").click()
    assert_view_is_complete(
        page, text.describe_max_speed_results(sweeps.summarize_by_speed(runs, 0))
    )
    expect(page.locator(".trace.scatter .point")).to_have_count(4 * 6 * len(sweeps.SPEEDS_MPS))
    page.get_by_text("50% of the time").click()
    assert_view_is_complete(
        page, text.describe_max_speed_results(sweeps.summarize_by_speed(runs, 0.5))
    )
    page.get_by_role("tab", name="1,000 nodes: cap").click()
    assert_view_is_complete(page, text.describe_cap_cost(sweeps.summarize_by_cap(runs, 0.5), 0.5))
    expect(page.locator(".masthead .badge")).to_be_hidden()


def test_form_simulates_a_small_network(page):
    page.get_by_role("tab", name="Run your own").click()
    page.get_by_role("slider", name=re.compile("^Nodes")).press("Home")
    page.get_by_role("button", name="Run", exact=True).click()
    table = compare(Settings(n_nodes=20, seconds=60, n_flows=10, max_rate=0.5).on_field())
    assert_view_is_complete(page, text.describe_single_run(table, 0.5))
    bar_labels = [
        text.format_routing_metric(metric, value)
        for metric in text.ROUTING_METRIC_LABELS
        for value in table[metric]
    ]
    expect(page.locator(".bartext")).to_have_text(bar_labels)


def test_cap_comparison_has_a_map_and_metrics_for_each_cap(page, scenario):
    page.get_by_role("tab", name="A taxi's messages").click()
    results = [taxi.simulate_taxi(scenario, rate) for rate in (0.1, 0.5, 1)]
    assert_view_is_complete(page, text.describe_taxi_costs(results[0], results[-1]))
    expect(page.get_by_test_id("stDeckGlJsonChart")).to_have_count(3)
    exposure_rates = [
        f"{result.simulation_result.compute_exposure_rate(taxi.TAXI_NODE):.0%}"
        for result in results
    ]
    expect(page.locator(".figures td:first-child")).to_have_text(exposure_rates)
    expect(page.locator(".masthead .badge")).to_have_text("Simulated trips")


@pytest.mark.parametrize(
    ("metric", "value", "expected"),
    [
        ("delivery_ratio", 0.99986, "99.9%"),
        ("delivery_ratio", 1, "100%"),
        ("control_per_delivered", 1234.5, "1,234"),
        ("forwards_per_delivered", float("nan"), "–"),
    ],
)
def test_metric_format_never_rounds_a_packet_loss_to_full_delivery(metric, value, expected):
    assert text.format_routing_metric(metric, value) == expected


def test_cap_cost_compares_capped_with_uncapped_morpte():
    rows = pd.DataFrame(
        {
            "protocol": ["morpte", "morpte", "aodv"],
            "max_rate": [0.5, 1.0, 1.0],
            "exposure_rate": [0.4, 0.9, 0.0],
            "control_per_delivered": [6.0, 2.0, 50.0],
        }
    )
    assert text.describe_cap_cost(rows, 0.5) == (
        "A cap of 50% takes MoRPTE's exposure from 90% to 40%, and costs 3 times the control "
        "messages."
    )
