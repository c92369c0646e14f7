import numpy as np
import pandas as pd
import pytest

from trajleak.core.audit.pairing import pair_embeddings, read_paired
from trajleak.core.errors import InputError
from trajleak.core.trips.options import ReadOptions, SamplingOptions
from trajleak.core.trips.reading import read_trips
from trajleak.core.vectors import EmbeddingFile, write_vectors

TRIP_IDS = [f"{number:03}" for number in np.random.default_rng(0).permutation(100)]


@pytest.fixture
def trips_path(tmp_path):
    """Trip n lies at longitude n / 100, pauses for a day, and has its rows out of order."""
    rows = [
        (trip_id, time_s, int(trip_id) / 100, 50 + time_s / 1e8)
        for time_s in (86_400, 0, 15)
        for trip_id in TRIP_IDS
    ]
    table = pd.DataFrame(rows, columns=["trip_id", "time", "lon", "lat"])
    table.to_csv(tmp_path / "trips.csv", index=False)
    return tmp_path / "trips.csv"


@pytest.fixture(params=["file", "array"])
def pair(request, trips_path, tmp_path):
    """Pair the trips with embeddings that each repeat their own trip's number."""

    def pair_trips(ids, sample, *, has_ids=True):
        embeddings = np.array([[int(trip_id)] * 2 for trip_id in ids])
        if request.param == "array":
            trip_file = read_trips(trips_path)
            return pair_embeddings(trip_file, embeddings, sample, ids=ids if has_ids else None)
        if has_ids:
            path = tmp_path / "embeddings.parquet"
            write_vectors(path, ids, embeddings)
        else:
            path = tmp_path / "embeddings.npy"
            np.save(path, embeddings)
        return read_paired(trips_path, EmbeddingFile(path), sample)

    return pair_trips


def assert_aligned(dataset, trip_count):
    assert dataset.trip_file.counts.tolist() == [3] * trip_count
    np.testing.assert_allclose(dataset.trip_file.lonlat[::3, 0] * 100, dataset.embeddings[:, 0])


def test_rows_pair_by_id_in_any_order_and_no_trip_is_split(pair):
    assert_aligned(pair(sorted(TRIP_IDS), SamplingOptions(500)), 100)


def test_rows_without_ids_pair_by_order_within_a_sampled_bbox(pair):
    dataset = pair(TRIP_IDS, SamplingOptions(9, bbox=(0.5, 49, 2, 51)), has_ids=False)
    assert_aligned(dataset, 9)
    assert dataset.embeddings.min() >= 50


@pytest.mark.parametrize(
    ("ids", "expected_count"),
    [(TRIP_IDS[:20], 20), ([*TRIP_IDS, "555", "556"], 100), ([*TRIP_IDS, "007"], 99)],
)
def test_sample_is_drawn_from_trips_with_exactly_one_embedding(pair, ids, expected_count):
    dataset = pair(ids, SamplingOptions(20))
    assert_aligned(dataset, 20)
    assert dataset.embedded_trip_count == expected_count


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([str(int(trip_id)) for trip_id in TRIP_IDS], "only 0 are shared .* leading zeros"),
        ([*TRIP_IDS[:50], *map(str, range(500, 550))], "only 50 are shared"),
        (TRIP_IDS * 2, "200 of the 200 rows .* share their id"),
    ],
)
def test_mismatched_ids_are_rejected(pair, ids, message):
    with pytest.raises(InputError, match=message):
        pair(ids, SamplingOptions(500))


def test_too_few_rows_without_ids_are_rejected(pair):
    with pytest.raises(InputError, match="99 rows, and there are 100 trips"):
        pair(TRIP_IDS[:99], SamplingOptions(500), has_ids=False)


@pytest.mark.parametrize(
    ("embeddings", "ids", "message"),
    [
        (np.zeros(100), None, r"shape \(row_count, dim\), not \(100,\)"),
        ([[0.0], [np.nan]], None, "Row 2 of `embeddings`"),
        ([[1e300]], None, "Row 1 of `embeddings`"),
        (np.zeros((100, 2)), TRIP_IDS[:99], "100 rows, but 99 ids"),
    ],
)
def test_invalid_array_is_rejected(trips_path, embeddings, ids, message):
    with pytest.raises(InputError, match=message):
        pair_embeddings(read_trips(trips_path), embeddings, SamplingOptions(500), ids=ids)


def test_sample_by_person_keeps_all_trips_of_each_person():
    rows = [
        (number, f"p{number % 500}", time_s, number / 1e4, 50 + time_s / 1e5)
        for number in range(1500)
        for time_s in (0, 15)
    ]
    table = pd.DataFrame(rows, columns=["trip_id", "rider", "time", "lon", "lat"])
    dataset = read_paired(table, None, SamplingOptions(600), ReadOptions(person="rider"))
    _, trip_counts = np.unique(dataset.trip_file.person_ids, return_counts=True)
    assert trip_counts.tolist() == [3] * 200
