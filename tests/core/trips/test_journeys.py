import numpy as np
import pandas as pd
import pytest

from trajleak.core.geometry.projection import Projection
from trajleak.core.trips.journeys import find_journeys
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.reading import read_trips
from trajleak.core.trips.repairs import mend


def find_journeys_along_x(x_m, times_s=None, occupancy=None):
    lonlat = Projection(10, 50).to_degrees(np.column_stack([x_m, np.zeros(len(x_m))]))
    times_s = 15.0 * np.arange(len(x_m)) if times_s is None else np.array(times_s, dtype=float)
    journeys = find_journeys(lonlat, times_s, occupancy)
    return [(span.start, span.stop) for span in journeys.spans], journeys.endpoint_indices.tolist()


def test_constant_motion_is_one_journey():
    assert find_journeys_along_x(150.0 * np.arange(20)) == ([(0, 20)], [0, 19])


def test_stop_splits_and_all_its_points_are_endpoints():
    x_m = [*range(0, 1000, 200), *[1000] * 22, *range(1200, 2000, 200)]
    assert find_journeys_along_x(x_m) == ([(0, 6), (26, 31)], [0, *range(5, 27), 30])


def test_gap_and_occupancy_change_split():
    times_s = [0, 15, 30, 1000, 1015, 1030, 1045]
    occupancy = np.array([0, 0, 0, 0, 0, 1, 1])
    spans, endpoints = find_journeys_along_x(90.0 * np.arange(7), times_s, occupancy)
    assert spans == [(0, 3), (3, 5), (5, 7)]
    assert endpoints == [0, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("offset_m", [400, 3000])
@pytest.mark.parametrize("outlier_count", [1, 2, 5])
def test_true_ends_beside_outliers_are_endpoints(offset_m, outlier_count):
    drive_m = list(range(0, 2400, 120))
    x_m = [-offset_m] * outlier_count + drive_m + [drive_m[-1] + offset_m] * outlier_count
    _, endpoints = find_journeys_along_x(x_m)
    assert {outlier_count, outlier_count + 19} <= set(endpoints)


@pytest.mark.parametrize(("name", "option"), [("Occupied", None), ("state", "state")])
def test_occupancy_stays_aligned_through_sorting_repairs_and_concatenation(tmp_path, name, option):
    table = pd.DataFrame({"taxi_id": "cab", "time": 1.7e9 + 15 * np.arange(6), "lat": 50.0})
    table["lon"] = 10 + np.arange(6) / 1000
    table[name] = ["no", "no", "yes", "yes", "yes", "no"]
    table.iloc[[3, 0, 0]].to_csv(tmp_path / "a.csv", index=False)
    table.iloc[[5, 1, 4, 2]].to_csv(tmp_path / "b.csv", index=False)
    trip_file = mend(read_trips(tmp_path, ReadOptions(occupancy=option)))
    assert pd.factorize(trip_file.occupancy)[0].tolist() == [0, 0, 1, 1, 1, 0]


def test_both_sides_of_a_jump_within_a_journey_are_endpoints():
    x_m = 150.0 * np.arange(40)
    x_m[20:] += 5000
    assert find_journeys_along_x(x_m) == ([(0, 40)], [0, 19, 20, 39])
