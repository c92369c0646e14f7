"""Compare the release strategies on a study's targets, and time the exposure curve.

Times are CPU times, so run it with OMP_NUM_THREADS=1.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from timing import measure_cpu_time_s

from trajleak.core.evaluation.geometry import compute_polyline_metrics
from trajleak.core.evaluation.statistics import estimate
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.critical import argsort_by_critical_value
from trajleak.core.exposure.curve import exposure_curve
from trajleak.core.exposure.driving import RoadAttacker
from trajleak.core.exposure.gp import Kernel
from trajleak.core.exposure.offline import select_prefix
from trajleak.core.exposure.rate import compute_exposure_rate
from trajleak.core.exposure.strategies import (
    STRATEGIES,
    Policy,
    ReleaseResult,
    assess,
    choose,
    mark_withheld_points,
)
from trajleak.core.exposure.utility import compute_usefulness
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import ROAD_CLASSES
from trajleak.core.study.study import Study
from trajleak.core.utils.typing import Floats, Ints

CAPS = (0.25, 0.5, 0.75)
MAIN_CAP = 0.5
#: The paper's order, capped against every attacker: the baseline for the default strategy.
BASELINE = "paper, all attackers"
MIN_MOVING_SPEED_MPS = 1.0


def run_strategies(
    trip: AttackedTrip, cap: float, rng: np.random.Generator
) -> dict[str, ReleaseResult]:
    """Run every strategy on a trip, and the variants that the docs compare them with."""
    order = argsort_by_critical_value(trip.xy, trip.times_s)
    is_withheld = mark_withheld_points(trip)
    results: dict[str, ReleaseResult] = {
        name: choose(trip, Policy(cap, name), rng) for name in STRATEGIES
    }
    results[BASELINE] = assess(trip, select_prefix(trip, order[~is_withheld[order]], cap))
    without_roads = AttackedTrip(trip.xy, trip.times_s, replace(trip.attackers, roads=None))
    indices = choose(without_roads, Policy(cap), rng, is_withheld).indices
    results["stretch, no streets"] = assess(trip, indices)
    return results


def compute_metrics(trip: AttackedTrip, result: ReleaseResult, cap: float) -> dict[str, float]:
    """Return the metrics of one release, by column name."""
    indices = result.indices
    is_stationary = np.hypot(*np.diff(trip.xy, axis=0).T) < MIN_MOVING_SPEED_MPS * np.diff(
        trip.times_s
    )
    return result.rates | {
        "points": len(indices),
        "moving": len(indices) - np.append(False, is_stationary)[indices].sum(),
        "useful": result.usefulness,
        **{
            f"useful_{age_s}s": compute_usefulness(trip.times_s, indices, age_s)
            for age_s in (60, 120)
        },
        "rate": result.rate,
        "over": result.rate > cap,
        "gp_over": result.rates["gp"] > cap,
        "ever_over": result.worst_rate > cap,
        "overshoot": max(result.worst_rate - cap, 0),
        "empty": len(indices) == 0,
        "end_300m": (np.linalg.norm(trip.xy[indices, None] - trip.xy[[0, -1]], axis=2) < 300).any(),
    }


def run_held_out_attackers(
    trip: AttackedTrip, indices: Ints, held_out: Attackers
) -> dict[str, float]:
    """Score attackers that were not used to select `indices`, and the route recovered."""
    if len(indices) == 0:
        return {}
    observations = (trip.xy[indices], indices, trip.times_s)
    smoother_xy = held_out.predict_positions("gp", *observations)
    fastest_xy = trip.attackers.predict_positions("roads", *observations)
    predictions = {
        "smoother": smoother_xy,
        "shortest": held_out.predict_positions("roads", *observations),
        "blend": 0.4 * smoother_xy + 0.6 * fastest_xy,
    }
    rates = {name: compute_exposure_rate(trip.xy, xy) for name, xy in predictions.items()}
    metrics = compute_polyline_metrics(
        Polylines.from_arrays([trip.xy]),
        Polylines.from_arrays([trip.predict_path("roads", indices)]),
    )
    highest_rate = max(rates.values())
    return rates | {
        "over": highest_rate > MAIN_CAP,
        "over_5": highest_rate > MAIN_CAP + 0.05,
        "route": metrics["route_recovered"][0],
    }


def measure_strategies(study: Study, trips: list[AttackedTrip]) -> None:
    """Print each strategy's means under each cap, and the default's gain over `BASELINE`."""
    uniform_speed_roads = replace(
        study.roads, classes=np.full_like(study.roads.classes, ROAD_CLASSES.index("secondary"))
    )
    held_out = Attackers(Kernel("matern", 600, 2000, 10), RoadAttacker(uniform_speed_roads))
    for cap in CAPS:
        rng = np.random.default_rng(0)
        runs = [(trip, run_strategies(trip, cap, rng)) for trip in trips]
        tables = {
            name: pd.DataFrame(
                [compute_metrics(trip, run[name], cap) for trip, run in runs], dtype=float
            )
            for name in runs[0][1]
        }
        print(f"\nCap {cap}, {len(trips):,} trips of {np.mean([*map(len, trips)]):.1f} points")
        print(
            pd.DataFrame({name: table.mean() for name, table in tables.items()})
            .T.round(3)
            .to_string()
        )
        print(
            "Trips over the cap:",
            {name: int(table["over"].sum()) for name, table in tables.items()},
        )
        gains = ["points", "moving", "useful", "useful_60s", "useful_120s"]
        print(
            "stretch over",
            BASELINE,
            (tables["stretch"].mean() / tables[BASELINE].mean())[gains].round(2).to_dict(),
        )
        if cap != MAIN_CAP:
            continue
        intervals = {
            name: estimate(table[["points", "useful", "rate"]]) for name, table in tables.items()
        }
        print(pd.concat(intervals).unstack().round(3).to_string())
        held_out_tables = {
            name: pd.DataFrame(
                [run_held_out_attackers(trip, run[name].indices, held_out) for trip, run in runs],
                dtype=float,
            )
            for name in ("stretch", BASELINE, "uniform")
        }
        print(
            pd.DataFrame(
                {name: table.fillna(0).mean() for name, table in held_out_tables.items()}
            ).T.round(3)
        )


def refit_curve(trip: AttackedTrip) -> Floats:
    """Compute the GP's exposure curve naively, with a scikit-learn fit after each release."""
    kernel = trip.attackers.kernel
    order = argsort_by_critical_value(trip.xy, trip.times_s)
    times = trip.times_s[:, None]
    covariance = kernel.amplitude_m**2 * Matern(kernel.length_s, nu=1.5)
    model = GaussianProcessRegressor(covariance, alpha=kernel.noise_m**2, optimizer=None)
    columns = np.column_stack([trip.xy, np.ones(len(trip))])
    rates = [0.0]
    for count in range(1, len(trip) + 1):
        indices = order[:count]
        fitted = model.fit(times[indices], columns[indices]).predict(times)
        sums = model.alpha_.sum(axis=0)
        predicted_xy = fitted[:, :2] + (1 - fitted[:, 2:]) * sums[:2] / sums[2]
        predicted_xy[indices] = trip.xy[indices]
        rates.append(compute_exposure_rate(trip.xy, predicted_xy))
    return np.array(rates)


def predict_first_half(trip: AttackedTrip) -> None:
    """Compute what the dashboard does after a click: each attacker's rate and path."""
    indices = np.arange(len(trip) // 2)
    for name in trip.attackers.names:
        trip.compute_rate(name, indices)
        trip.predict_path(name, indices)


def time_library(trips: list[AttackedTrip]) -> None:
    """Time the curve and the strategies, on the study's trips and on one of 2,000 points."""
    attackers = trips[0].attackers
    rng = np.random.default_rng(0)
    xy = np.concatenate([trip.xy for trip in trips])[:2000]
    long_trip = AttackedTrip(xy, 15.0 * np.arange(len(xy)), attackers)
    sample = trips[:200]
    jobs: dict[str, Callable[[AttackedTrip], object]] = {
        "curve, GP and lines": lambda trip: exposure_curve(trip.xy, trip.times_s, attackers.kernel),
        "curve, all three": lambda trip: exposure_curve(
            trip.xy, trip.times_s, attackers.kernel, roads=attackers.roads
        ),
        "predictions after a click": predict_first_half,
    } | {name: partial(choose, policy=Policy(MAIN_CAP, name), rng=rng) for name in STRATEGIES}
    trips[0].compute_attacker_rates(np.arange(2))
    refit_ms = 1000 * np.mean([measure_cpu_time_s(partial(refit_curve, trip)) for trip in sample])
    max_difference = max(
        np.abs(
            refit_curve(trip) - exposure_curve(trip.xy, trip.times_s, attackers.kernel).gp_rates
        ).max()
        for trip in sample[:20]
    )
    print(
        f"\nscikit-learn refits: {refit_ms:.1f} ms a trip; "
        f"the curves differ by {max_difference:.0e}"
    )
    for name, job in jobs.items():
        mean_ms = 1000 * np.mean([measure_cpu_time_s(partial(job, trip)) for trip in sample])
        speedup = f" ({refit_ms / mean_ms:.1f} times faster)" if name.startswith("curve") else ""
        long_trip_s = measure_cpu_time_s(partial(job, long_trip))
        print(f"{name}: {mean_ms:.2f} ms{speedup}; {long_trip_s:.2f} s at {len(long_trip):,}")


def main() -> None:
    """Run one part, or both."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, required=True)
    parser.add_argument("--only", choices=["strategies", "times"])
    arguments = parser.parse_args()
    study = Study(arguments.study)
    attackers = Attackers(study.kernel(), RoadAttacker(study.roads))
    targets = study.targets.trips
    trips = [
        AttackedTrip(targets.lines[row], targets.times_of(row), attackers)
        for row in range(len(targets))
    ]
    parts = {
        "strategies": partial(measure_strategies, study, trips),
        "times": partial(time_library, trips),
    }
    for name in [arguments.only] if arguments.only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
