"""Time the dashboard: launch to first map, every widget of every view, and concurrent visitors."""

import argparse
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from timing import TRAJLEAK_EXECUTABLE, wait_for_process
from visitor import DashboardClient, RerunMeasurement, open_connection

from trajleak.core.study.study import Study, demo_folder

PORT = 8631
MIN_CHANGES_PER_WIDGET = 6
MIN_CHANGES_PER_VIEW = 24
VISITOR_COUNT = 30
CLICK_INTERVAL_S = 5.0
LOAD_TEST_DURATION_S = 40.0
#: The time allowed for the server to load its attackers in the background.
WARM_UP_S = 25.0
STORED_VIEWS = (
    "story",
    "explore",
    "explore?chart=Deletion+sensitivity",
    "compare",
    "city",
    "protect?release=Embeddings",
    "benchmark",
    "benchmark?section=100+queries",
    "benchmark?section=Deletion",
    "routing?view=1,000+nodes:+speed",
)
COMPUTED_VIEWS = ("explore?chart=Exposure+curve", "protect", "routing", "routing?view=Play+it+back")
DISPLAY_MENU_KEYS = ("theme", "presenter", "basemap")


def print_table_row(name: str, measurements: list[RerunMeasurement]) -> None:
    """Print a Markdown row that summarizes `measurements`."""
    latencies_s, byte_counts, error_counts = np.array(measurements).T
    median_ms, p95_ms = 1000 * np.quantile(latencies_s, [0.5, 0.95])
    print(
        f"| {name} | {len(measurements)} | {median_ms:.0f} ms | {p95_ms:.0f} ms "
        f"| {byte_counts.max() / 1000:.0f} kB | {error_counts.sum():.0f} |",
        flush=True,
    )


def list_widget_keys(client: DashboardClient) -> list[str]:
    """Return the keys of the page's widgets, excluding the Display menu's."""
    return [key for key in client.widgets if key not in DISPLAY_MENU_KEYS]


def time_view(url: str) -> list[RerunMeasurement]:
    """Change each widget of the view at `url` several times, in a new session for each widget."""
    with open_connection(PORT) as connection:
        keys = list_widget_keys(DashboardClient(connection, url))
    measurements = []
    for key in keys:
        change_count = max(MIN_CHANGES_PER_WIDGET, MIN_CHANGES_PER_VIEW // len(keys))
        with open_connection(PORT) as connection:
            client = DashboardClient(connection, url)
            for _ in range(change_count):
                if key not in client.widgets:
                    break
                measurements.append(client.randomize_widget(key))
    print_table_row(url, measurements)
    return measurements


def time_drawn_trips(study: Study) -> None:
    """Open Draw on new random waypoints, which costs the server as much as a click on its map."""
    rng = np.random.default_rng(1)
    nodes = np.flatnonzero(study.roads.largest_component_mask)
    measurements = []
    for model in ("Transformer", "t2vec", "NeuTraj", "START") * 8:
        waypoints = "-".join(map(str, rng.choice(nodes, 3)))
        with open_connection(PORT) as connection:
            client = DashboardClient(connection, f"draw?model={model}&stops={waypoints}")
        measurements.append(client.initial_load)
    print_table_row("A drawn trip", measurements)


def simulate_visitor(visitor_index: int) -> list[RerunMeasurement]:
    """Open one view, assigned round-robin, and change a widget every `CLICK_INTERVAL_S`."""
    rng = np.random.default_rng(visitor_index)
    views = STORED_VIEWS + COMPUTED_VIEWS
    time.sleep(rng.uniform(0, CLICK_INTERVAL_S))
    with open_connection(PORT) as connection:
        client = DashboardClient(connection, views[visitor_index % len(views)], seed=visitor_index)
        measurements = [client.initial_load]
        for _ in range(round(LOAD_TEST_DURATION_S / CLICK_INTERVAL_S)):
            time.sleep(max(CLICK_INTERVAL_S - measurements[-1].latency_s, 0))
            measurements.append(client.randomize_widget(rng.choice(list_widget_keys(client))))
    return measurements


def wait_until_listening(server: subprocess.Popen[bytes]) -> None:
    """Return when `server` accepts connections on `PORT`, or has exited."""
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                return
        time.sleep(0.02)


def launch_server(study_directory: Path) -> subprocess.Popen[bytes]:
    """Start a server, and print the time until it listens and until a browser draws a map."""
    command = [TRAJLEAK_EXECUTABLE, "--no-browser", "--port", str(PORT), "--study", study_directory]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start_s = time.perf_counter()
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until_listening(server)
        print(f"Listening after {time.perf_counter() - start_s:.1f} s")
        with page.expect_response("**/streets.json") as response:
            page.goto(f"http://127.0.0.1:{PORT}")
        response.value.finished()
        for _ in range(3):
            page.evaluate("new Promise(requestAnimationFrame)")
        print(f"The first map is drawn after {time.perf_counter() - start_s:.1f} s")
    return server


def benchmark_dashboard(study_directory: Path) -> None:
    """Print every timing of one study's dashboard."""
    with launch_server(study_directory) as server:
        try:
            time.sleep(WARM_UP_S)
            print("| View | Runs | Median | 95th percentile | Most sent | Errors |")
            measurements = list(chain.from_iterable(map(time_view, STORED_VIEWS)))
            print_table_row("All stored views", measurements)
            for url in COMPUTED_VIEWS:
                time_view(url)
            time_drawn_trips(Study(study_directory))
            with ThreadPoolExecutor(VISITOR_COUNT) as pool:
                sessions = pool.map(simulate_visitor, range(VISITOR_COUNT))
                measurements = list(chain.from_iterable(sessions))
            print_table_row(f"{VISITOR_COUNT} visitors", measurements)
        finally:
            server.kill()
        _, peak_memory_gb, _ = wait_for_process(server)
        print(f"The server's peak memory: {peak_memory_gb:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, default=demo_folder())
    benchmark_dashboard(parser.parse_args().study)
