"""Time every page, the commands, and the main library calls on one study. Needs a Unix system.

Commands and calls run on 2,000 of the study's training trips, and on ten times as many.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import commands
import numpy as np
import page
import timing

from trajleak.core.encoders.base import embed_all
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.roads.matching import Matcher
from trajleak.core.study.attacking import reconstruct
from trajleak.core.study.keys import Pair
from trajleak.core.study.study import Study, demo_folder
from trajleak.core.trips.demand import fit_demand
from trajleak.core.trips.simulation import simulate
from trajleak.models.catalogue import family


def time_library(study: Study, trip_count: int) -> dict[str, float]:
    """Return the seconds that each step takes, from `trip_count` trips to their scores."""
    roads = study.roads
    encoder_key = Pair("t2vec", 128)
    factory = family(encoder_key.model)
    durations_s = {}

    def run_timed[T](function: Callable[..., T], *arguments: object) -> T:
        result, duration_s = timing.time_call(function, *arguments)
        durations_s[function.__name__] = round(duration_s, 2)
        return result

    trips = study.training.trips.take(np.arange(trip_count) % len(study.training.trips))
    routes = run_timed(Matcher(roads).match, trips.lines)
    demand = fit_demand(roads, trips, routes)
    run_timed(simulate, roads, demand, trip_count, np.random.default_rng(0))
    encoder = factory.load(roads, study.weights(encoder_key))
    embeddings = run_timed(embed_all, encoder, trips)
    method = "route-search-offline"
    reconstructions = run_timed(reconstruct, study, encoder_key, factory, method, embeddings)
    run_timed(score, GroundTruth(roads, trips.lines, routes), reconstructions)
    return durations_s


def main() -> None:
    """Time the dashboard, the commands and the library, in that order."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, default=demo_folder())
    parser.add_argument("--roads", type=Path, help="The study's streets, to time `match`.")
    arguments = parser.parse_args()
    page.benchmark_dashboard(arguments.study)
    commands.benchmark_commands(arguments.study, arguments.roads)
    # The first, small pass loads the compiled code.
    for trip_count in (100, commands.TRIP_COUNT, 10 * commands.TRIP_COUNT):
        durations_s = time_library(Study(arguments.study), trip_count)
        print(f"Library, {trip_count:,} trips, in seconds: {durations_s}")


if __name__ == "__main__":
    main()
