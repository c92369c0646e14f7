import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import pytest

from helpers.factories import START_TIME_S, make_grid_roads, make_simulated_trips, save_trips
from trajleak.core.defences.point_release import build_point_release
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.driving import RoadAttacker
from trajleak.core.exposure.strategies import Policy
from trajleak.core.geometry.projection import Projection
from trajleak.core.trips.reading import read_trips
from trajleak.core.trips.repairs import mend

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "expose"
CITY = make_grid_roads(14, 350.0)
UNCAPPED_POLICY = Policy(1.0)


@pytest.fixture(scope="module")
def city_file(tmp_path_factory):
    """120 simulated trips that start at different seconds of one hour."""
    trips = make_simulated_trips(CITY, 120)[0]
    first_times_s = trips.times_s[trips.lines.offsets[:-1]]
    shifts_s = 1_700_002_801 + 29 * np.arange(120) - first_times_s
    trips.times_s[:] = (trips.times_s + shifts_s.repeat(trips.lines.counts)).round()
    path = tmp_path_factory.mktemp("city") / "trips.csv"
    return read_trips(save_trips(path, trips, CITY.projection))


def make_file(x_m, y_m=0.0, times_s=None):
    x_m = np.asarray(x_m, dtype=float)
    lon, lat = Projection(10, 50).to_degrees(np.column_stack([x_m, y_m + 0 * x_m])).T
    times_s = 15.0 * np.arange(len(x_m)) if times_s is None else times_s
    table = {"trip_id": "log", "time": START_TIME_S + times_s, "lon": lon, "lat": lat}
    return read_trips(pd.DataFrame(table))


def compute_min_distance_m(lonlat, other_lonlat):
    first = np.repeat(lonlat, len(other_lonlat), axis=0)
    second = np.tile(other_lonlat, (len(lonlat), 1))
    return pyproj.Geod(ellps="WGS84").inv(*first.T, *second.T)[2].min(initial=np.inf)


def compute_road_rates(trip_file, release):
    trips = trip_file.project_trips(CITY.projection)
    attackers = Attackers(roads=RoadAttacker(CITY))
    rates = []
    for row in range(len(trips)):
        trip = AttackedTrip(trips.lines[row], trips.times_of(row), attackers)
        indices = np.searchsorted(trip.times_s, release.points.times_of(row))
        rates.append(trip.compute_rate("roads", indices))
    return np.array(rates)


def test_public_file_has_no_true_time_or_rate_and_the_mapping_restores_both(city_file, tmp_path):
    exact = build_point_release(city_file, Policy(endpoint_margin_m=0), CITY, keep_ids=True)
    build_point_release(city_file, Policy(endpoint_margin_m=0), CITY).save(tmp_path / "out.geojson")
    features = json.loads((tmp_path / "out.geojson").read_bytes())["features"]
    mapping = pd.read_csv(tmp_path / "out.geojson.ids.csv", dtype={"original_id": str})
    published = [feature["properties"] for feature in features]
    assert {tuple(properties) for properties in published} == {("trip_id", "times")}
    assert {properties["times"][0] for properties in published if properties["times"]} == {
        1_700_002_800
    }
    for properties, private in zip(published, mapping.itertuples(), strict=True):
        row = exact.points.ids.tolist().index(private.original_id)
        true_times_s = np.array(properties["times"]) + private.time_shift_s
        assert true_times_s.tolist() == exact.points.times_of(row).tolist()
        assert private.exposure_rate == pytest.approx(exact.rates[row])


def test_cap_holds_against_a_road_network_that_was_not_given(city_file):
    with_roads = build_point_release(city_file, Policy(endpoint_margin_m=0), CITY, keep_ids=True)
    without_roads = build_point_release(city_file, Policy(endpoint_margin_m=0), keep_ids=True)
    assert compute_road_rates(city_file, with_roads).max() <= 0.5
    assert np.count_nonzero(compute_road_rates(city_file, without_roads) > 0.5) <= 1
    gain = len(with_roads.points.times_s) - len(without_roads.points.times_s)
    assert len(without_roads.points.times_s) > 50
    assert 0 < gain <= without_roads.extra_point_count
    assert with_roads.extra_point_count == 0


def test_path_attacker_caps_a_trip_that_leaves_the_network():
    # Eight-point sides of a staircase, at 10 m/s: anyone with its map recovers all of it.
    is_eastward = np.arange(64) // 8 % 2 == 0
    trip_file = make_file(4400 + 150 * is_eastward.cumsum(), 150.0 * (~is_eastward).cumsum())
    release = build_point_release(trip_file, Policy(), CITY)
    assert release.needs_roads.tolist() == [True]
    assert release.points.lines.counts.tolist() == [0]
    assert release.extra_point_count > 10


@pytest.mark.parametrize("parked_count", [16, 120])
def test_parked_points_do_not_dilute_the_cap(parked_count):
    rng = np.random.default_rng(0)
    x_m = np.append(np.cumsum(rng.choice([20.0, 700], 40)), np.zeros(parked_count))
    x_m[40:] = x_m[39]
    release = build_point_release(make_file(x_m), Policy(endpoint_margin_m=0), keep_ids=True)
    driving_count = np.count_nonzero(release.points.times_s < START_TIME_S + 40 * 15)
    assert 0 < driving_count <= 20
    assert driving_count / 40 <= release.rates[0] <= 0.5


def test_parked_tail_is_never_released():
    trip_file = read_trips(DATA_DIRECTORY / "parked_tail.csv")
    release = build_point_release(trip_file, Policy(1.0, endpoint_margin_m=0), keep_ids=True)
    assert 38 <= len(release.points.times_s) <= 40


def test_true_start_behind_leading_outliers_is_withheld():
    raw = read_trips(DATA_DIRECTORY / "leading_outliers.csv")
    release = build_point_release(mend(raw), UNCAPPED_POLICY, keep_ids=True)
    assert len(release.points.times_s) > 300
    for row, start in enumerate(raw.lonlat[raw.offsets[:-1] + 2]):
        assert compute_min_distance_m(release.points.lines[row], start[None]) >= 200


def test_distances_are_ground_metres_in_each_of_two_cities():
    trip_file = read_trips(DATA_DIRECTORY / "two_cities.csv")
    release = build_point_release(trip_file, UNCAPPED_POLICY, keep_ids=True)
    for row, (first, stop) in enumerate(
        zip(trip_file.offsets, trip_file.offsets[1:], strict=False)
    ):
        endpoints_lonlat = trip_file.lonlat[[first, stop - 1]]
        assert 200 <= compute_min_distance_m(release.points.lines[row], endpoints_lonlat) < 950


def test_each_fare_of_a_shift_has_its_own_pseudonym_and_withheld_ends():
    table = pd.read_csv(DATA_DIRECTORY / "shift_log.csv")
    fares = table["occupied"].diff().ne(0).cumsum()
    is_endpoint = (fares.diff() != 0) | (fares.diff(-1) != 0)
    release = build_point_release(
        read_trips(DATA_DIRECTORY / "shift_log.csv"), Policy(1.0, endpoint_margin_m=50)
    )
    assert len(set(release.pseudonyms.ids)) == fares.max()
    assert release.points.lines.counts.min() > 0
    for row, shift_s in enumerate(release.time_shifts_s):
        is_released = table["time"].isin(release.points.times_of(row) + shift_s)
        assert fares[is_released].unique().tolist() == [row + 1]
    endpoints = table.loc[is_endpoint, ["lon", "lat"]].to_numpy()
    assert compute_min_distance_m(release.points.lines.xy, endpoints) >= 50


def test_linked_journeys_satisfy_the_cap_together():
    # Three fares at one steady speed: a line between their points fills in all that is between.
    x_m = 600.0 * np.arange(60)
    trip_file = replace(make_file(x_m), occupancy=np.arange(60) // 20)
    policy = Policy(0.6, endpoint_margin_m=0)
    unlinked = build_point_release(trip_file, policy)
    linked = build_point_release(trip_file, policy, keep_ids=True)
    trip = AttackedTrip(np.column_stack([x_m, 0 * x_m]), trip_file.times_s)
    unlinked_times_s = unlinked.points.times_s + unlinked.time_shifts_s.repeat(
        unlinked.points.lines.counts
    )
    unlinked_indices = np.searchsorted(trip_file.times_s, unlinked_times_s)
    linked_indices = np.searchsorted(trip_file.times_s, linked.points.times_s)
    assert max(trip.compute_attacker_rates(unlinked_indices).values()) > 0.6
    assert max(trip.compute_attacker_rates(linked_indices).values()) <= 0.6


def test_log_of_23_000_points_is_split_into_journeys():
    index = np.arange(23_000)
    times_s = 15.0 * index + 40_000 * (index // 100)
    release = build_point_release(
        make_file(120.0 * (index % 100), times_s=times_s), UNCAPPED_POLICY
    )
    assert len(release.points) == 230
    assert release.points.lines.counts.min() > 80


def test_journeys_of_one_porto_row_satisfy_the_cap_together():
    xy = np.column_stack([600.0 * np.arange(60), np.zeros(60)])
    polyline = json.dumps(Projection(10, 50).to_degrees(xy).tolist())
    trip_file = read_trips(pd.DataFrame({"TIMESTAMP": [0], "POLYLINE": [polyline]}))
    trip_file = replace(trip_file, occupancy=np.arange(60) // 20)
    release = build_point_release(trip_file, Policy(0.6, endpoint_margin_m=0))
    times_s = release.points.times_s + release.time_shifts_s.repeat(release.points.lines.counts)
    indices = np.searchsorted(trip_file.times_s, times_s)
    rates = AttackedTrip(xy, trip_file.times_s).compute_attacker_rates(indices)
    assert len(release.points) == 3
    assert max(rates.values()) <= 0.6


def test_scattered_points_need_more_journeys_per_period(city_file):
    # 120 journeys fill an hourly period of stretches, but here all are moved to midnight.
    points = build_point_release(city_file, Policy(1.0, "uniform", 0), CITY).points
    assert set(points.times_s[points.lines.first_indices]) == {1_699_920_000}
