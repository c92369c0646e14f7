"""The Protect page's Points view on the demo study."""

import re
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

from helpers.browser import click_map_marker, wait_for_layer, wait_until_idle
from helpers.dashboard import extract_text, get_page_html, render_page, to_map_path
from trajleak.app.formatting import format_capped_rate
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.driving import RoadAttacker
from trajleak.core.exposure.strategies import (
    Policy,
    assess,
    choose,
    compare_strategies,
    mark_withheld_points,
)

CAP = 0.5


@pytest.fixture(scope="module")
def trips(demo_study):
    """Every target of the demo, by id."""
    attackers = Attackers(demo_study.kernel(), RoadAttacker(demo_study.roads))
    targets = demo_study.targets.trips
    return {
        trip_id: AttackedTrip(targets.lines[index], targets.times_of(index), attackers)
        for index, trip_id in enumerate(targets.ids)
    }


def find_trip_id(trips, predicate):
    return next(trip_id for trip_id, trip in trips.items() if predicate(trip))


def release_points(trip, strategy="stretch"):
    return choose(trip, Policy(CAP, strategy), np.random.default_rng(0))


def get_page_text(study, **query_params):
    return extract_text(get_page_html(render_page(study, "Protect", **query_params)))


def test_default_trip_has_a_useful_release(demo_study, trips):
    trip_id = render_page(demo_study, "Protect").selectbox(key="trip").value
    assert release_points(trips[trip_id]).usefulness >= 1 / 3


def test_empty_release_states_its_cause(demo_study, trips):
    trip_id = find_trip_id(trips, lambda trip: mark_withheld_points(trip).all())
    assert "GPS points lie in the zones" in get_page_text(demo_study, trip=trip_id)
    assert "even one point would come too near the cap of 0%" in get_page_text(demo_study, cap="0")


def test_worst_rate_above_the_cap_marks_the_row_and_the_headline(demo_study, trips):
    def exceeds_cap_only_while_moving(trip):
        release = release_points(trip, "paper")
        return release.rate <= CAP < release.worst_rate - 0.01

    trip_id = find_trip_id(trips, exceeds_cap_only_while_moving)
    worst_rate = f"{release_points(trips[trip_id], 'paper').worst_rate:.0%}"
    html = get_page_html(render_page(demo_study, "Protect", trip=trip_id, strategy="Paper’s"))
    assert f"but {worst_rate} while moving: over the cap" in extract_text(html)
    selected_row = re.search(r'<tr class="selected">.*?</tr>', html, re.DOTALL)[0]
    assert re.findall(r'<td class="over"[^>]*>(.*?)<', selected_row) == [worst_rate]


def test_release_near_an_endpoint_is_flagged_without_zones(demo_study):
    assert "points go out near the ends" in get_page_text(demo_study, ends="No", cap="100")


def test_strategy_buttons_and_map_clicks_change_the_release(page, demo_study, trips):
    trip_id = find_trip_id(
        trips, lambda trip: len(trip) == 30 and len(release_points(trip).indices) > 8
    )
    trip = trips[trip_id]
    releases = compare_strategies(trip, CAP, np.random.default_rng(list(trips).index(trip_id)))

    def assert_release_is_displayed(release):
        expect(page.locator("h1.headline")).to_contain_text(
            f"Releasing {len(release.indices)} of this trip's {len(trip)} GPS points exposes "
            f"{format_capped_rate(release.rate, CAP)} of it"
        )
        rates = [format_capped_rate(release.rates[name], CAP) for name in ("roads", "gp", "lines")]
        expect(page.locator(".attackers td:last-child")).to_have_text(rates)
        wait_until_idle(page)
        markers = wait_for_layer(page, "released-ScatterplotLayer")
        drawn_indices = [index for marker in markers for index in marker["points"]]
        assert drawn_indices == release.indices.tolist()
        for name in trip.attackers.names:
            expected_path = to_map_path(demo_study, trip.predict_path(name, release.indices))
            assert wait_for_layer(page, f"{name}-PathLayer")[0]["path"] == expected_path

    page.goto("/protect?" + urlencode({"trip": trip_id}))
    assert_release_is_displayed(releases["stretch"])
    assert wait_for_layer(page, "ends-SolidPolygonLayer")
    counts = [str(len(release.indices)) for release in releases.values()]
    expect(page.locator(".strategies td:nth-of-type(2)")).to_have_text(counts)

    page.locator("button").get_by_text("Evenly spaced").first.click()
    uniform_indices = releases["uniform"].indices
    assert_release_is_displayed(releases["uniform"])
    initial_view = page.view
    last_marker = wait_for_layer(page, "hidden-ScatterplotLayer")[-1]
    click_map_marker(page, last_marker)
    assert_release_is_displayed(assess(trip, [*uniform_indices, *last_marker["points"]]))
    assert page.view == initial_view
    expect(page.locator(".aside")).to_contain_text("in the zone of an end")
    expect(page.locator(".strategies .selected th")).to_have_text("Your choice")
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollHeight <= main.clientHeight")

    first_marker = wait_for_layer(page, "released-ScatterplotLayer")[0]
    click_map_marker(page, first_marker)
    remaining_indices = np.setdiff1d(uniform_indices, first_marker["points"])
    assert_release_is_displayed(assess(trip, [*remaining_indices, *last_marker["points"]]))
    page.get_by_role("button", name="Undo your clicks").click()
    assert_release_is_displayed(releases["uniform"])
