import json
from pathlib import Path

import pytest

from helpers.cli import run_cli
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.coverage import measure_coverage

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "match"
STRAIGHT_TRIP = [(x, 10) for x in range(0, 1001, 100)]


@pytest.mark.parametrize(
    ("trip", "route", "expected_fraction"),
    [
        (STRAIGHT_TRIP, [(0, 0), (1000, 0)], 1.0),
        (STRAIGHT_TRIP, [(0, 0), (400, 0)], 0.4),
        (STRAIGHT_TRIP, [(0, 200), (1000, 200)], 0.0),
        (STRAIGHT_TRIP, [(500, 0), (500, 0)], 0.0),
        (STRAIGHT_TRIP, [], 0.0),
        ([(0, 0), (500, 500)], [(0, 0), (500, 0), (500, 500)], 1.0),
        ([(0, 0), (500, 0), (0, 0)], [(0, 0), (500, 0)], 0.5),
        ([(0, 10)], [(0, 0)], 1.0),
        ([], [], 0.0),
    ],
)
def test_coverage_is_a_fraction_of_the_trip_length(trip, route, expected_fraction):
    fractions = measure_coverage(
        Polylines.from_arrays([trip, STRAIGHT_TRIP]), Polylines.from_arrays([route, STRAIGHT_TRIP])
    )
    assert fractions == pytest.approx([expected_fraction, 1.0])


@pytest.mark.parametrize(
    ("case", "expected_fraction"), [("wrong_way", 0.0), ("islands", 0.43), ("leaves_streets", 0.12)]
)
def test_match_does_not_count_a_fragment(tmp_path, capsys, case, expected_fraction):
    directory = DATA_DIRECTORY / case
    inputs = ["--trips", directory / "trips.csv", "--roads", directory / "roads.graphml"]
    run_cli("match", *inputs, "--out", tmp_path / "routes.geojson")
    assert "Matched 0 of" in capsys.readouterr().err
    for feature in json.loads((tmp_path / "routes.geojson").read_bytes())["features"]:
        assert feature["properties"]["share_covered"] == pytest.approx(expected_fraction, abs=0.03)
        assert feature["properties"]["matched"] is False
