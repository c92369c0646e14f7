from dataclasses import replace

import pandas as pd
import pytest
from scipy import stats

from trajleak.core.routing import sweeps
from trajleak.core.routing.scenario import Settings
from trajleak.core.routing.simulation import simulate_protocol

SMALL_SETTINGS = Settings(n_nodes=12, seconds=2, n_flows=2)


def test_sweep_reuses_cached_and_equivalent_runs(tmp_path, monkeypatch):
    jobs = [
        sweeps.SweepJob(protocol, replace(SMALL_SETTINGS, skip_probability=skip))
        for skip in (0.0, 0.5)
        for protocol in ("gpsr", "aodv")
    ]
    sweeps.run_sweeps(jobs[:1], tmp_path)
    simulated_protocols = []

    def record_simulation(scenario, protocol):
        simulated_protocols.append(protocol)
        return simulate_protocol(scenario, protocol)

    monkeypatch.setattr(sweeps, "simulate_protocol", record_simulation)
    table = sweeps.run_sweeps(jobs, tmp_path)
    assert simulated_protocols == ["aodv", "gpsr"]
    assert list(table) == list(sweeps.load_bundled_sweeps())
    for (protocol, settings), row in zip(jobs, table.to_dict("records"), strict=True):
        scores = simulate_protocol(settings.on_field(), protocol).compute_scores()
        assert scores.items() <= row.items()
        assert sweeps.SETTINGS_SCHEMA.load_record(Settings, row) == settings


def test_intervals_are_student_t_clipped_to_the_metric_range():
    values = [0.9, 1.0, 1.0, 0.98, 1.0]
    point = {"protocol": "gpsr", "max_rate": 1, "max_speed_m_s": 0, "skip_probability": 0}
    runs = pd.DataFrame(point | dict.fromkeys(sweeps.SWEEP_METRICS, values))
    row = sweeps.summarize_runs(runs, 0).iloc[0]
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert row["n_seeds"] == 5
    assert row["control_per_delivered_high"] == pytest.approx(high)
    assert (row["delivery_ratio_low"], row["delivery_ratio_high"]) == (pytest.approx(low), 1)


def test_bundled_sweeps_contain_every_job_and_count_every_packet():
    runs = sweeps.load_bundled_sweeps()
    bundled = [
        sweeps.SweepJob(row["protocol"], sweeps.SETTINGS_SCHEMA.load_record(Settings, row))
        for row in runs.to_dict("records")
    ]
    assert bundled == sweeps.list_sweep_jobs()
    assert (runs.loc[:, "n_delivered":].sum(axis=1) == runs["n_sent"]).all()


def test_bundled_run_matches_the_current_simulator():
    job = sweeps.SweepJob(
        "morpte", replace(sweeps.DEFAULT_SETTINGS, max_speed_m_s=10.0, skip_probability=0.5)
    )
    bundled = sweeps.load_bundled_sweeps().iloc[sweeps.list_sweep_jobs().index(job)]
    scores = simulate_protocol(job.settings.on_field(), job.protocol).compute_scores()
    for metric in sweeps.SWEEP_METRICS:
        # Rounding differs between platforms, and one changed decision reshuffles all later jitter.
        assert scores[metric] == pytest.approx(bundled[metric], rel=0.03)
