"""The Explore page on the demo study."""

from helpers.dashboard import extract_text, get_page_html, render_page
from trajleak.app.dashboard.components.attackers import get_exposure_attackers
from trajleak.core.exposure.attackers import AttackedTrip
from trajleak.core.exposure.curve import exposure_curve
from trajleak.core.exposure.strategies import assess

CAP = 0.5


def test_exposure_headline_reports_a_moving_rate_above_the_cap(demo_study):
    attackers = get_exposure_attackers(demo_study)
    trips = demo_study.targets.trips

    def assess_target(index):
        trip = AttackedTrip(trips.lines[index], trips.times_of(index), attackers)
        curve = exposure_curve(trip.xy, trip.times_s, attackers.kernel, roads=attackers.roads)
        return assess(trip, curve.select_under_cap(CAP).indices)

    releases = zip(trips.ids, map(assess_target, range(len(trips))), strict=True)
    trip_id, release = next(
        (trip_id, release)
        for trip_id, release in releases
        if release.rate <= CAP < release.worst_rate - 0.01
    )
    app = render_page(demo_study, "Explore", trip=trip_id, chart="Exposure curve")
    expected = f"but {release.worst_rate:.0%} while moving: over the cap"
    assert expected in extract_text(get_page_html(app))


def test_first_trip_stays_in_the_url(demo_study):
    trip_id = demo_study.targets.trips.ids[0]
    app = render_page(demo_study, "Explore", trip=trip_id)
    assert app.selectbox(key="trip").value == trip_id
    assert app.query_params.get("trip") in (trip_id, [trip_id])


def test_default_trip_enters_the_url_on_the_next_run(demo_study):
    app = render_page(demo_study, "Explore")
    trip_id = app.selectbox(key="trip").value
    app.run()
    assert app.query_params.get("trip") in (trip_id, [trip_id])
