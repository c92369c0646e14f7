import json
import re

import numpy as np
import pandas as pd
import pytest

from helpers.cli import run_cli
from helpers.factories import (
    make_grid_roads,
    make_simulated_trips,
    make_trips,
    save_roads,
    save_trips,
)
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.driving import RoadAttacker
from trajleak.core.exposure.strategies import STRATEGIES, assess, mark_withheld_points
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.reading import read_roads
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.reading import read_trips

CITY = make_grid_roads(12, 350.0)
TRIPS = make_simulated_trips(CITY, 30)[0]
TRIPS.ids[:] = [f"=taxi {row}" for row in range(len(TRIPS))]
TRIPS.times_s[:] = TRIPS.times_s.round()


@pytest.fixture
def run_expose(tmp_path):
    """Return a function that runs `expose`, and returns the features that it wrote."""

    def run_command(*flags, trips=TRIPS, with_roads=True):
        output_path = tmp_path / "out.geojson"
        trips_path = save_trips(tmp_path / "trips.csv", trips, CITY.projection)
        if with_roads:
            flags += ("--roads", save_roads(tmp_path / "roads.graphml", CITY))
        run_cli("expose", "--trips", trips_path, "--out", output_path, *flags)
        return json.loads(output_path.read_text(encoding="utf-8"))["features"]

    return run_command


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_file_holds_only_the_chosen_points_at_their_true_rate(
    run_expose, tmp_path, capsys, strategy
):
    features = run_expose("--strategy", strategy)
    mapping = pd.read_csv(tmp_path / "out.geojson.ids.csv", index_col="trip_id")
    assert mapping.index.tolist() == [feature["properties"]["trip_id"] for feature in features]
    rows = [int(name.removeprefix("'=taxi ")) for name in mapping["original_id"]]
    assert rows != sorted(rows) == list(range(len(TRIPS)))
    assert "taxi" not in json.dumps(features)
    # A grid has equally quick routes, and ties depend on the order of the segments as read.
    roads = read_roads(tmp_path / "roads.graphml")
    trips = read_trips(tmp_path / "trips.csv").project_trips(roads.projection)
    attackers = Attackers(roads=RoadAttacker(roads))
    exceeded_count = 0
    for row, feature in zip(rows, features, strict=True):
        trip = AttackedTrip(trips.lines[row], trips.times_of(row), attackers)
        mapping_row = mapping.loc[feature["properties"]["trip_id"]]
        true_times_s = np.array(feature["properties"]["times"]) + mapping_row["time_shift_s"]
        outcome = assess(trip, np.searchsorted(trip.times_s, true_times_s))
        points = roads.projection.to_degrees(trip.xy[outcome.indices]).round(7)
        assert np.ravel(feature["geometry"]["coordinates"]) == pytest.approx(
            points.ravel(), abs=1e-9
        )
        assert not mark_withheld_points(trip)[outcome.indices].any()
        rates = {"paper": outcome.rates["gp"], "causal": outcome.rate}
        rate = rates.get(strategy, outcome.worst_rate)
        assert mapping_row["exposure_rate"] == pytest.approx(rate)
        assert mapping_row["exposure_rate"] <= 0.5 or strategy == "causal"
        assert mapping_row.get("worst_rate", 0.5) >= outcome.rate - 1e-9
        exceeded_count += mapping_row.get("worst_rate", 0) > 0.5
    assert (exceeded_count > 0) == (strategy in ("paper", "causal"))
    assert (f" on {exceeded_count} of the 30 journeys" in capsys.readouterr().err) == (
        exceeded_count > 0
    )


def test_keeping_ids_keeps_the_order_and_writes_no_mapping(run_expose, tmp_path, capsys):
    features = run_expose("--keep-ids", "--max-rate", 1, "--ends", 0, with_roads=False)
    assert [f["properties"]["trip_id"] for f in features] == TRIPS.ids.tolist()
    assert [len(f["geometry"]["coordinates"]) for f in features] == TRIPS.lines.counts.tolist()
    assert np.concatenate([f["properties"]["times"] for f in features]) == pytest.approx(
        TRIPS.times_s, abs=0
    )
    assert {f["properties"]["exposure_rate"] for f in features} == {1}
    assert {path.name for path in tmp_path.glob("out*")} == {"out.geojson"}
    assert "can show where trips start and end" in capsys.readouterr().err


def test_summary_says_how_many_points_streets_would_add(run_expose, capsys):
    run_expose(with_roads=False)
    assert re.search(r"would allow up to about [1-9]\d* more points", capsys.readouterr().err)


def test_trips_that_leave_the_streets_are_counted(run_expose, capsys):
    run_expose(
        trips=Trips.concatenate(
            [TRIPS, make_trips([(2000 + 150 * i, 200 * (i // 4)) for i in range(40)])]
        )
    )
    assert "No streets cover 1 of the 31 journeys" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["out", "out.ids.csv"])
def test_neither_output_replaces_the_trips(tmp_path, capsys, name):
    source = save_trips(tmp_path / name, TRIPS, CITY.projection)
    before = source.read_bytes()
    run_cli("expose", "--trips", source, "--out", tmp_path / "out", expected_status=1)
    assert "an input" in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_no_point_is_released_near_a_long_stop(run_expose):
    x = np.concatenate([np.arange(20) * 100.0, np.full(30, 2000), 2000 + np.arange(20) * 100.0])
    log = Trips(
        TRIPS.ids[:1],
        Polylines.from_arrays([np.column_stack([x, 0 * x])]),
        1.7e9 + 15.0 * np.arange(70),
    )
    first, second = run_expose("--max-rate", 1, trips=log, with_roads=False)
    points = first["geometry"]["coordinates"] + second["geometry"]["coordinates"]
    distances_m = np.abs(CITY.projection.to_metres(np.array(points))[:, 0] - 2000)
    assert len(points) > 10
    assert distances_m.min() > 199


def test_a_second_release_archives_the_first_id_mapping(run_expose, tmp_path):
    first = {feature["properties"]["trip_id"] for feature in run_expose(with_roads=False)}
    run_expose(with_roads=False)
    assert set(pd.read_csv(tmp_path / "out.geojson.ids.1.csv")["trip_id"]) == first
