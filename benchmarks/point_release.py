"""Attack the default release of Porto's raw trips: relinking, the cap, and pooled addresses.

It reads the published file as a recipient would, and uses the id mapping only to score.
"""

import argparse
import json
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GroupKFold, cross_val_predict

from trajleak.core.defences.point_release import build_point_release
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.driving import RoadAttacker
from trajleak.core.exposure.strategies import Policy, assess
from trajleak.core.exposure.zones import CELL_SIZE_M, DEFAULT_ENDPOINT_MARGIN_M, find_cell_centres
from trajleak.core.roads.network import Roads
from trajleak.core.roads.reading import read_roads
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.reading import read_trips
from trajleak.core.trips.repairs import mend
from trajleak.core.trips.tripfile import TripFile
from trajleak.core.utils.typing import Floats, Ints

#: An address is found if its estimate is within this distance.
FOUND_RADIUS_M = 200.0
#: A caller's top address is the start with the most of their starts within this distance.
ADDRESS_RADIUS_M = 100.0
#: Callers with more trips than this are hotels and switchboards.
MAX_CALLER_TRIP_COUNT = 80
#: How long before its first released point a trip is assumed to have started.
LEAD_TIMES_S = np.array([240.0, 160, 120, 90, 60, 40, 20])
#: The weights tried for a cell whose zone the first point only just clears. The best is reported.
EDGE_WEIGHTS = (1.0, 4.0)


@dataclass(frozen=True, eq=False)
class PublishedJourney:
    """A feature with points, and the true trip and point indices that it came from."""

    xy: Floats
    times_s: Floats
    trip_index: int
    point_indices: Ints


def publish_journeys(
    trip_file: TripFile, roads: Roads, *, use_roads: bool
) -> list[PublishedJourney]:
    """Write the default release, and read back the features that have points."""
    start_s = time.process_time()
    release = build_point_release(trip_file, Policy(), roads if use_roads else None)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "released.geojson")
        release.save(path)
        features = json.loads(path.read_bytes())["features"]
        mapping = pd.read_csv(f"{path}.ids.csv", dtype={"original_id": str})
    print(f"Released in {time.process_time() - start_s:.0f} CPU s")
    print(f"Estimated gain from streets: {release.extra_point_count:,} points")
    trip_indices = pd.Index(trip_file.ids).get_indexer(mapping["original_id"])
    journeys = []
    shifts_s = mapping["time_shift_s"]
    for feature, index, shift_s in zip(features, trip_indices, shifts_s, strict=True):
        times_s = np.array(feature["properties"]["times"])
        if len(times_s) == 0:
            continue
        xy = roads.projection.to_metres(np.array(feature["geometry"]["coordinates"]))
        true_times_s = trip_file.times_s[trip_file.offsets[index] : trip_file.offsets[index + 1]]
        point_indices = np.searchsorted(true_times_s, times_s + shift_s)
        journeys.append(PublishedJourney(xy, times_s, index, point_indices))
    return journeys


def measure_cap(journeys: list[PublishedJourney], trips: Trips, attacker: RoadAttacker) -> None:
    """Print how often an attacker passes the cap, given all the released points of each trip."""
    indices_by_trip: dict[int, list[Ints]] = {}
    for journey in journeys:
        indices_by_trip.setdefault(journey.trip_index, []).append(journey.point_indices)
    attackers = Attackers(roads=attacker, knows_path=False)
    rates = []
    for index, parts in indices_by_trip.items():
        trip = AttackedTrip(trips.lines[index], trips.times_of(index), attackers)
        rates.append(assess(trip, np.concatenate(parts)).rates["roads"])
    over_count = np.count_nonzero(np.array(rates) > Policy().max_rate)
    point_count = sum(len(journey.xy) for journey in journeys)
    print(f"{point_count:,} points of {len(rates):,} of the {len(trips):,} trips")
    print(f"The road attacker passes the cap on {over_count} ({over_count / len(rates):.2%})")


def measure_relinking(journeys: list[PublishedJourney], trips: Trips) -> None:
    """Print the fraction of journeys matched to their row in a log of starts and durations.

    The attacker knows the scheme, and even which rows were released in each period. It learns a
    trip's duration from the other periods' true pairs, then solves each period's assignment.
    """
    features = np.array([compute_features(journey) for journey in journeys])
    trip_indices = np.array([journey.trip_index for journey in journeys])
    periods_s = np.array([journey.times_s[0] for journey in journeys])
    log_durations = np.log(trips.lines.counts[trip_indices])
    model = HistGradientBoostingRegressor(loss="absolute_error", max_iter=300, random_state=0)
    predicted = cross_val_predict(model, features, log_durations, groups=periods_s, cv=GroupKFold())
    residuals = np.abs(predicted - log_durations)
    scales = cross_val_predict(model, features, residuals, groups=periods_s, cv=GroupKFold())
    scales = scales.clip(min=0.01)
    rng = np.random.default_rng(0)
    linked_count = 0
    for period_s in np.unique(periods_s):
        rows = np.flatnonzero(periods_s == period_s)
        # Shuffled, so that a tie between equal durations is not broken by the true order.
        log_rows = rng.permutation(rows)
        errors = (predicted[rows, None] - log_durations[log_rows]) / scales[rows, None]
        _, assigned = linear_sum_assignment(np.log1p(errors**2))
        linked_count += np.count_nonzero(trip_indices[log_rows[assigned]] == trip_indices[rows])
    median_period_h = np.median(np.diff(np.unique(periods_s))) / 3600
    print(f"Relinked: {linked_count / len(journeys):.1%}; median period {median_period_h:.0f} h")


def compute_features(journey: PublishedJourney) -> list[float]:
    """Return what a published journey shows of its trip's duration."""
    steps_m = np.hypot(*np.diff(journey.xy, axis=0).T)
    return [
        len(journey.xy),
        journey.times_s[-1] - journey.times_s[0],
        np.count_nonzero(steps_m > 15),
        steps_m.sum(),
        steps_m[:3].sum(),
        steps_m[-3:].sum(),
        *journey.xy[0],
        *journey.xy[-1],
    ]


def measure_pooling(
    journeys: list[PublishedJourney], trip_file: TripFile, roads: Roads, attacker: RoadAttacker
) -> None:
    """Print how often a caller's top address is found from one of their trips, and from all.

    The attacker is told which released journeys are the caller's trips from that address.
    """
    first_indices = trip_file.offsets[:-1].clip(max=len(trip_file.lonlat) - 1)
    starts = roads.projection.to_metres(trip_file.lonlat[first_indices])
    # Where a trip has several journeys, its first comes last here, and is the one that is kept.
    journeys = sorted(journeys, key=lambda journey: -journey.point_indices[0])
    first_journeys = {journey.trip_index: journey for journey in journeys}
    address_attacker = AddressAttacker(roads, attacker)
    hits: dict[float, list[tuple[float, bool]]] = {weight: [] for weight in EDGE_WEIGHTS}
    for caller, indices in (
        pd.Series(trip_file.person_ids).groupby(trip_file.person_ids).indices.items()
    ):
        if not caller or not 3 <= len(indices) <= MAX_CALLER_TRIP_COUNT:
            continue
        neighbours = KDTree(starts[indices]).query_ball_point(starts[indices], ADDRESS_RADIUS_M)
        from_address = indices[max(neighbours, key=len)]
        if len(from_address) < 2:
            continue
        address = starts[from_address].mean(axis=0)
        released = [first_journeys[index] for index in from_address if index in first_journeys]
        for weight in EDGE_WEIGHTS:
            journey_scores = [
                address_attacker.score_candidates(journey, weight) for journey in released
            ]
            single_count = sum(
                address_attacker.is_address_found(scores, address) for scores in journey_scores
            )
            pooled = np.prod(np.array(journey_scores) + 1e-5, axis=0)
            is_pooled_hit = bool(journey_scores) and address_attacker.is_address_found(
                pooled, address
            )
            hits[weight].append((single_count / len(from_address), is_pooled_hit))
    single_fraction, pooled_fraction = np.mean(list(hits.values()), axis=1).max(axis=0)
    print(
        f"Top address found for {len(hits[EDGE_WEIGHTS[0]])} callers: "
        f"{single_fraction:.1%} from one trip, {pooled_fraction:.1%} pooled"
    )


class AddressAttacker:
    """Estimates a journey's start on the road network, using the grid of the endpoint zones."""

    def __init__(self, roads: Roads, road_attacker: RoadAttacker) -> None:
        self._road_attacker = road_attacker
        self._projection = roads.projection
        self._candidates = np.unique((roads.shapes.densify(40.0).xy / 40).round(), axis=0) * 40
        centres = find_cell_centres(roads.projection.to_degrees(self._candidates), CELL_SIZE_M)
        self._cells, self._cell_indices = np.unique(centres, axis=0, return_inverse=True)

    def score_candidates(self, journey: PublishedJourney, edge_weight: float) -> Floats:
        """Return the probability that each street point is the journey's start.

        It drives backwards from the first point, rules out the cells whose zone holds a released
        point, and gives `edge_weight` to those whose zone the first point only just clears.
        """
        times_s = np.concatenate([journey.times_s[0] - LEAD_TIMES_S, journey.times_s])
        indices = len(LEAD_TIMES_S) + np.arange(len(journey.xy))
        predicted_xy = self._road_attacker.predict_positions(journey.xy, indices, times_s)
        lead_xy = predicted_xy[: len(LEAD_TIMES_S)]
        spreads_m = 120 + 0.45 * np.hypot(*(lead_xy - journey.xy[0]).T)
        squared_m2 = ((self._candidates[:, None] - lead_xy) ** 2).sum(axis=2)
        scores = (np.exp(-squared_m2 / (2 * spreads_m**2)) / spreads_m**2).sum(axis=1)
        offsets_m = np.abs(self._projection.to_metres(self._cells)[:, None] - journey.xy)
        distances_m = np.linalg.norm((offsets_m - CELL_SIZE_M / 2).clip(min=0), axis=2)
        weights = np.where(distances_m[:, 0] < 2.5 * DEFAULT_ENDPOINT_MARGIN_M, edge_weight, 1.0)
        weights[distances_m.min(axis=1) < DEFAULT_ENDPOINT_MARGIN_M] = 0
        scores *= weights[self._cell_indices]
        return scores / max(scores.sum(), 1e-30)

    def is_address_found(self, scores: Floats, address: Floats) -> bool:
        """Return whether the disc with the highest total of `scores` contains `address`."""
        top_indices = np.argsort(-scores)[:300]
        xy = self._candidates[top_indices]
        is_near = np.linalg.norm(xy[:, None] - xy, axis=2) < FOUND_RADIUS_M
        estimate_xy = xy[(is_near @ scores[top_indices]).argmax()]
        return bool(np.hypot(*(estimate_xy - address)) < FOUND_RADIUS_M)


def main() -> None:
    """Measure the release with the streets, and without them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trips", type=Path, required=True)
    parser.add_argument("--roads", type=Path, required=True)
    arguments = parser.parse_args()
    trip_file = mend(read_trips(arguments.trips, ReadOptions(person="ORIGIN_CALL")))
    roads = read_roads(arguments.roads)
    trips = trip_file.project_trips(roads.projection)
    attacker = RoadAttacker(roads)
    for use_roads in (True, False):
        print("\nWith streets" if use_roads else "\nWithout streets")
        journeys = publish_journeys(replace(trip_file, person_ids=None), roads, use_roads=use_roads)
        measure_cap(journeys, trips, attacker)
        measure_relinking(journeys, trips)
        measure_pooling(journeys, trip_file, roads, attacker)


if __name__ == "__main__":
    main()
