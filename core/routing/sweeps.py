"""The bundled 1,000-node experiments: their definition, execution and summaries."""

import hashlib
import json
from dataclasses import replace
from importlib import resources
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from trajleak.core.io.atomic import atomic_write_path
from trajleak.core.io.schema import RecordSchema
from trajleak.core.routing.scenario import Settings
from trajleak.core.routing.simulation import PROTOCOLS, simulate_protocol
from trajleak.core.utils.progress import ProgressCallback, ignore_progress

DEFAULT_SETTINGS = Settings(n_nodes=1000, seconds=120, n_flows=30, max_speed_m_s=20.0)
SEED_COUNT = 5
SPEEDS_MPS = (0.0, 10.0, 20.0, 35.0, 50.0)
EXPOSURE_CAPS = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
#: The cap under which MoRPTE is run at every speed, as well as with none.
SPEED_SWEEP_CAP = 0.5
SKIP_PROBABILITY = 0.5
SWEEP_METRICS = (
    "delivery_ratio",
    "control_per_delivered",
    "forwards_per_delivered",
    "exposure_rate",
)
_GROUP_COLUMNS = ["protocol", "max_rate", "max_speed_m_s"]

#: The columns of ``sweeps.csv`` that hold a run's `Settings`, as ``{column: attribute}``.
SETTINGS_SCHEMA = RecordSchema(
    {
        "n_nodes": "n_nodes",
        "seconds": "seconds",
        "n_flows": "n_flows",
        "max_speed_m_s": "max_speed_m_s",
        "max_rate": "max_rate",
        "skip_probability": "skip_probability",
        "seed": "seed",
    }
)


class SweepJob(NamedTuple):
    """The protocol and settings of one run."""

    protocol: str
    settings: Settings


def list_sweep_jobs() -> list[SweepJob]:
    """List each run of the speed sweep and the cap sweep once, ordered by seed."""
    points = [(protocol, 1.0, speed) for speed in SPEEDS_MPS for protocol in PROTOCOLS]
    points += [("morpte", SPEED_SWEEP_CAP, speed) for speed in SPEEDS_MPS]
    points += [("morpte", cap, DEFAULT_SETTINGS.max_speed_m_s) for cap in EXPOSURE_CAPS]
    jobs = []
    for seed, skip_probability in product(range(SEED_COUNT), (0.0, SKIP_PROBABILITY)):
        for protocol, max_rate, max_speed_mps in dict.fromkeys(points):
            settings = replace(
                DEFAULT_SETTINGS,
                max_rate=max_rate,
                max_speed_m_s=max_speed_mps,
                skip_probability=skip_probability,
                seed=seed,
            )
            jobs.append(SweepJob(protocol, settings))
    return jobs


def run_sweeps(
    jobs: list[SweepJob], cache_directory: Path, progress: ProgressCallback = ignore_progress
) -> pd.DataFrame:
    """Return a row per job. Results are cached in `cache_directory` until the code changes."""
    core_directory = Path(__file__).parents[1]
    source_paths = sorted(
        [
            *core_directory.glob("routing/*.py"),
            *core_directory.glob("exposure/*.py"),
            core_directory / "trips/timestamps.py",
        ]
    )
    source_code = b"".join(path.read_bytes() for path in source_paths)
    rows = []
    for protocol, settings in progress(jobs, "Running the sweeps"):
        # Skipping advertisements changes nothing where there are none, so those runs are shared.
        has_no_advertisements = protocol == "aodv" or settings.max_rate == 0
        effective_settings = (
            replace(settings, skip_probability=0.0) if has_no_advertisements else settings
        )
        cache_key = hashlib.sha256(
            source_code + repr((protocol, effective_settings)).encode()
        ).hexdigest()
        path = cache_directory / f"{cache_key}.json"
        if not path.exists():
            scores = simulate_protocol(effective_settings.on_field(), protocol).compute_scores()
            with atomic_write_path(path) as temporary_path:
                temporary_path.write_text(json.dumps(scores), encoding="utf-8")
        scores = json.loads(path.read_text(encoding="utf-8"))
        rows.append({"protocol": protocol} | SETTINGS_SCHEMA.dump_record(settings) | scores)
    return pd.DataFrame(rows)


def load_bundled_sweeps() -> pd.DataFrame:
    """Return the stored result of `run_sweeps` on `list_sweep_jobs`."""
    with (resources.files("trajleak.assets") / "routing" / "sweeps.csv").open("rb") as file:
        return pd.read_csv(file)


def summarize_by_speed(runs: pd.DataFrame, skip_probability: float) -> pd.DataFrame:
    """Summarise each protocol, and MoRPTE at `SPEED_SWEEP_CAP`, at every speed."""
    return summarize_runs(runs[runs["max_rate"].isin([SPEED_SWEEP_CAP, 1])], skip_probability)


def summarize_by_cap(runs: pd.DataFrame, skip_probability: float) -> pd.DataFrame:
    """Summarise MoRPTE at every cap, and the others, which have none, at the default speed."""
    return summarize_runs(
        runs[runs["max_speed_m_s"] == DEFAULT_SETTINGS.max_speed_m_s], skip_probability
    )


def summarize_runs(runs: pd.DataFrame, skip_probability: float) -> pd.DataFrame:
    """Return each metric's mean over `n_seeds`, with `_low` and `_high` ends of its 95% interval.

    The interval is Student's, since a bootstrap of five values would be too narrow. It is clipped
    to the metric's range.
    """
    groups = runs[runs["skip_probability"] == skip_probability].groupby(_GROUP_COLUMNS)
    table = groups.size().to_frame("n_seeds")
    for metric in SWEEP_METRICS:
        mean = groups[metric].mean()
        half_width = stdtrit(table["n_seeds"] - 1, 0.975) * groups[metric].sem()
        upper_bound = np.inf if metric.endswith("_per_delivered") else 1
        table[metric] = mean
        table[f"{metric}_low"] = (mean - half_width).clip(lower=0)
        table[f"{metric}_high"] = (mean + half_width).clip(upper=upper_bound)
    return table.reset_index()
