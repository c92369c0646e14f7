from helpers.dashboard import extract_text, get_page_html, render_page
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import FEW_SHOT, ROUTE_SEARCH


def test_headline_names_only_what_differs_between_the_panels(demo_study):
    trip_id = demo_study.targets.trips.ids[5]
    app = render_page(demo_study, "Compare", trip=trip_id, left_model="START", right_model="t2vec")
    left = demo_study.scores(Pair("start", 128), ROUTE_SEARCH)["route_recovered"][5]
    right = demo_study.scores(Pair("t2vec", 128), FEW_SHOT)["route_recovered"][5]
    expected = f"{left:.0%} with Route search, START, and {right:.0%} with Few-shot, t2vec."
    assert expected in extract_text(get_page_html(app))
