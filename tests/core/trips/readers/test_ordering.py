import numpy as np
import pandas as pd
import pytest

from trajleak.core.trips.readers import ordering
from trajleak.core.trips.reading import read_trips


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_untimed_ends_are_kept_and_untimed_interior_points_are_dropped(step):
    times_s = [None, 100, 110, None, 130, 140, None]
    frame = pd.DataFrame({"time": times_s, "lon": 1, "lat": 0.001 * np.arange(7)})[::step]
    file = read_trips(frame)
    assert (1000 * file.lonlat[:, 1]).round().tolist() == [0, 1, 2, 4, 5, 6]
    # A thousandth of a degree is 111 m, which takes 13.9 s at 8 m/s.
    np.testing.assert_allclose(file.times_s, [86.1, 100, 110, 130, 140, 153.9], atol=0.1)


def test_an_untimed_row_of_a_shuffled_trip_is_not_taken_for_its_end():
    frame = pd.DataFrame({"time": [2, 1, 3, None], "lon": 1, "lat": [2, 1, 3, 9]})
    assert read_trips(frame).lonlat[:, 1].tolist() == [1, 2, 3]


def test_sorting_in_chunks_moves_positions_and_occupancy_with_their_times(monkeypatch):
    monkeypatch.setattr(ordering, "_SORT_CHUNK_POINTS", 16)
    times_s = np.random.default_rng(0).permutation(70)
    columns = {"trip_id": np.arange(70) // 10, "time": times_s, "occupied": times_s % 2}
    frame = pd.DataFrame(columns | {"lon": times_s, "lat": 1})
    file = read_trips(frame)
    assert file.times_s.tolist() == np.sort(times_s.reshape(7, 10)).ravel().tolist()
    assert file.lonlat[:, 0].tolist() == file.times_s.tolist()
    assert (
        (file.occupancy == file.occupancy[0]) == (file.times_s % 2 == file.times_s[0] % 2)
    ).all()
    assert file.repairs == ["Put the points of 7 trips in order."]
    assert frame["time"].tolist() == times_s.tolist()
