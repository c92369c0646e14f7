"""`release_points` gives the release of the `expose` command."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import trajleak
from helpers.cli import run_cli
from trajleak.core.defences import point_release
from trajleak.core.exposure.attackers import Attackers
from trajleak.core.exposure.log_release import GpsLog, select_log_points
from trajleak.core.exposure.strategies import Policy


@pytest.fixture
def trips_path(files, tmp_path):
    path = tmp_path / "trips.csv"
    pd.read_csv(files.trips).head(150).to_csv(path, index=False)
    return path


def read_release(path):
    """Return each published feature's points and times, by its original id."""
    original_ids = pd.read_csv(f"{path}.ids.csv", index_col="trip_id")["original_id"]
    release = {}
    for feature in json.loads(path.read_bytes())["features"]:
        original_id = original_ids[feature["properties"].pop("trip_id")]
        release[original_id] = feature
    return release


def test_a_geodataframe_gives_the_commands_release(files, trips_path, tmp_path):
    run_cli(
        "expose",
        "--trips",
        trips_path,
        "--roads",
        files.roads,
        "--out",
        tmp_path / "command.geojson",
    )
    table = pd.read_csv(trips_path)
    points = gpd.points_from_xy(table.pop("lon"), table.pop("lat"), crs="EPSG:4326")
    trips = gpd.GeoDataFrame(table, geometry=points)
    trajleak.release_points(trips, roads=files.roads).save(tmp_path / "api.geojson")
    release = read_release(tmp_path / "api.geojson")
    assert release == read_release(tmp_path / "command.geojson")
    assert any(feature["geometry"]["coordinates"] for feature in release.values())
    assert "<b>" not in (tmp_path / "api.geojson").read_text(encoding="utf-8")


def test_save_never_replaces_an_input_after_a_change_of_directory(trips_path, monkeypatch):
    monkeypatch.chdir(trips_path.parent)
    release = trajleak.release_points(trips_path.name)
    monkeypatch.chdir("..")
    with pytest.raises(trajleak.TrajleakError, match="is an input"):
        release.save(trips_path)


def make_steady_drives(trip_count, point_count):
    """Return `trip_count` copies of a winding drive at about 10 m/s, an hour apart."""
    steps = np.arange(point_count)
    drives = [
        pd.DataFrame(
            {
                "trip_id": index,
                "time": 1.7e9 + 3600 * index + 15 * steps,
                "lon": -8.65 + 0.0018 * steps,
                "lat": 41.15 + 0.004 * np.sin(steps * 0.21),
            }
        )
        for index in range(trip_count)
    ]
    return pd.concat(drives, ignore_index=True)


@pytest.mark.parametrize(("strategy", "required_count"), [("stretch", "100"), ("paper", "1,000")])
def test_a_small_release_says_that_too_few_journeys_share_its_period(strategy, required_count):
    release = trajleak.release_points(make_steady_drives(2, 100), strategy=strategy)
    assert f"has only 2 journeys, not the {required_count} " in release.describe().notes[-1]


def test_a_full_period_has_no_caveat(monkeypatch):
    monkeypatch.setattr(point_release, "MIN_JOURNEYS_PER_PERIOD", 2)
    release = trajleak.release_points(make_steady_drives(2, 100))
    assert release.describe().notes[-1].endswith("a period that it shares.")


def test_the_gain_from_streets_respects_the_joint_cap_of_kept_ids():
    table = make_steady_drives(1, 300)
    table["lat"] = 41.15 + 0.0005 * np.sin(table.index * 0.21)
    table["occupied"] = table.index // 100 % 2
    release = trajleak.release_points(table, keep_ids=True).private_details
    log = GpsLog(*(table[key].to_numpy() for key in (["lon", "lat"], "time", "occupied")))
    attackers = Attackers(knows_path=False)
    rng = np.random.default_rng(0)
    selections = select_log_points(log, Policy(0.5), attackers, rng, is_linkable=True)
    expected_count = sum(len(selection.indices) for selection in selections)
    assert len(release.points.times_s) + release.extra_point_count == expected_count
