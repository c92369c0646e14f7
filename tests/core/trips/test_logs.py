import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from helpers.logs import get_x_m_by_id, make_eastward_file
from trajleak.core.trips.logs import for_study, split_at_stops_and_gaps
from trajleak.core.trips.reading import read_trips
from trajleak.core.trips.repairs import (
    downsample_trips,
    mend,
)


def test_porto_format_drops_only_null_island():
    polyline = "[[10,50],[11,50],[10,50],[0,0],[0,50]]"
    stationary = str([[10, 50]] * 40)
    trip_file = for_study(
        read_trips(pd.DataFrame({"TIMESTAMP": 0, "POLYLINE": [polyline, stationary]}))
    )
    assert trip_file.counts.tolist() == [4, 40]
    assert trip_file.times_s[:4].tolist() == [0, 15, 30, 60]
    assert trip_file.source_summary.bounds == (0, 50, 11, 50)
    assert "Found 1 trip with a spike or a jump" in trip_file.repairs[-1]


def test_log_is_split_at_gaps_and_long_stops_only():
    x_m = [0, 500, *[1000] * 7, 1500, 2000, 2000, 2000, 2500, 9000, 9500]
    times = [*range(0, 14 * 60, 60), 7200, 7260]
    trip_file = split_at_stops_and_gaps(
        make_eastward_file(log=(x_m, times), trip=([0, 500], [0, 60]))
    )
    assert get_x_m_by_id(trip_file) == {
        "log:1": [0, 500, 1000],
        "log:2": [1000, 1500, 2000, 2000, 2000, 2500],
        "log:3": [9000, 9500],
        "trip": [0, 500],
    }
    assert trip_file.source_indices.tolist() == [0, 0, 0, 1]
    assert trip_file.repairs == [
        "Split 1 trip at 1 gap of over 5 minutes and 1 stop of 5 minutes or more, leaving out "
        "5 idle points. That makes 4 trips in all."
    ]


def test_loop_back_to_the_start_is_not_a_stop():
    x_m = [0, 300, 600, 600, 300, 0, 300]
    assert get_x_m_by_id(
        split_at_stops_and_gaps(make_eastward_file(a=(x_m, range(0, 420, 60))))
    ) == {"a": x_m}


_STEPS = st.tuples(
    st.sampled_from([0, 20, 300, 8000, -8000]), st.sampled_from([0, 1, 15, 200, 900])
)


@given(st.lists(st.lists(_STEPS, min_size=1, max_size=12), min_size=1, max_size=4))
def test_repairs_keep_a_subsequence_and_only_splitting_changes_ids(steps):
    trip_file = make_eastward_file(
        **{f"t{i}": np.cumsum(trip_steps, axis=0).T for i, trip_steps in enumerate(steps)}
    )
    assert downsample_trips(mend(trip_file)).ids.tolist() == trip_file.ids.tolist()
    original_x_m = get_x_m_by_id(trip_file)
    preprocessed = for_study(trip_file)
    assert len(set(preprocessed.ids)) == len(preprocessed)
    for source_index, x_m in zip(
        preprocessed.source_indices, get_x_m_by_id(preprocessed).values(), strict=True
    ):
        remaining_x_m = iter(original_x_m[trip_file.ids[source_index]])
        assert all(x in remaining_x_m for x in x_m)
    assert preprocessed.source_summary is trip_file.source_summary
