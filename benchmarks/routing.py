"""Time the routing simulator in CPU seconds or, with --sweeps, rebuild the bundled sweeps."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import platformdirs
from timing import measure_cpu_time_s

from trajleak.app.cli.terminal import track_progress
from trajleak.core.routing import sweeps, taxi
from trajleak.core.routing.scenario import DRAIN_S, WARM_UP_S, Settings
from trajleak.core.routing.simulation import PROTOCOLS, simulate_protocol
from trajleak.core.study.study import Study, demo_folder

SWEEPS_PATH = Path(__file__).parents[1] / "assets" / "routing" / "sweeps.csv"


def rebuild_sweeps() -> None:
    """Run the jobs that are not cached, and write all results to `SWEEPS_PATH`."""
    cache_directory = platformdirs.user_cache_path("trajleak") / "routing"
    runs = sweeps.run_sweeps(sweeps.list_sweep_jobs(), cache_directory, track_progress)
    runs.to_csv(SWEEPS_PATH, index=False, float_format="%.5g", lineterminator="\n")


def run_and_score(protocol: str, settings: Settings) -> None:
    """Generate a scenario, simulate it and compute its scores."""
    simulate_protocol(settings.on_field(), protocol).compute_scores()


def run_case_study(study: Study) -> None:
    """Run the taxi case study under the three caps that the page shows."""
    scenario = taxi.build_taxi_scenario(
        study.targets.trips,
        taxi.select_median_trip(study.targets.trips),
        study.roads,
        study.kernel(),
    )
    for max_rate in (0.1, 0.5, 1.0):
        _ = taxi.simulate_taxi(scenario, max_rate).metrics


def time_simulator(node_counts: list[int], seconds: int, max_speed_m_s: float) -> None:
    """Print each protocol's CPU time, and how many times faster than real time that is."""
    run_s = WARM_UP_S + seconds + DRAIN_S
    print(f"CPU time for {run_s} simulated seconds, with 30 flows at up to {max_speed_m_s:g} m/s")
    print("| Protocol |", *(f"{n_nodes:,} nodes |" for n_nodes in node_counts))
    for protocol, max_rate in [*((name, 1.0) for name in PROTOCOLS), ("morpte", 0.5)]:
        base_settings = replace(sweeps.DEFAULT_SETTINGS, seconds=seconds, max_rate=max_rate)
        runs = (
            replace(base_settings, n_nodes=node_count, max_speed_m_s=max_speed_m_s)
            for node_count in node_counts
        )
        times_s = [
            measure_cpu_time_s(partial(run_and_score, protocol, settings)) for settings in runs
        ]
        name = f"`{protocol}`"
        if max_rate < 1:
            name += f", cap of {max_rate:.0%}"
        print(
            f"| {name} |",
            *(f"{cpu_s:.1f} s ({run_s / cpu_s:.0f}×) |" for cpu_s in times_s),
            flush=True,
        )
    case_study_s = measure_cpu_time_s(partial(run_case_study, Study(demo_folder())))
    print(f"The case study at three caps: {case_study_s:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", action="store_true")
    parser.add_argument("--nodes", type=int, nargs="+", default=[250, 1000, 4000])
    parser.add_argument("--seconds", type=int, default=sweeps.DEFAULT_SETTINGS.seconds)
    parser.add_argument("--max-speed", type=float, default=sweeps.DEFAULT_SETTINGS.max_speed_m_s)
    options = parser.parse_args()
    if options.sweeps:
        rebuild_sweeps()
    else:
        time_simulator(options.nodes, options.seconds, options.max_speed)
