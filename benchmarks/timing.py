"""Timing a call or a program. A program's peak memory needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

TRAJLEAK_EXECUTABLE = Path(sys.executable).with_name("trajleak")


def time_call[T](function: Callable[..., T], *arguments: object) -> tuple[T, float]:
    """Return the result of `function`, and its wall time in seconds."""
    start_s = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start_s


def measure_cpu_time_s(function: Callable[[], object]) -> float:
    """Return the CPU time of one call."""
    start_s = time.process_time()
    function()
    return time.process_time() - start_s


class ProcessMeasurement(NamedTuple):
    """The resources that a process used, its exit status, and the last line that it printed."""

    wall_time_s: float
    cpu_time_s: float
    peak_memory_gb: float
    exit_status: int
    last_line: str


def wait_for_process(process: subprocess.Popen[bytes]) -> tuple[float, float, int]:
    """Wait for `process`. Return its CPU seconds, its peak memory in GB, and its exit status."""
    _, status, usage = os.wait4(process.pid, 0)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit / 1e9, status


def measure_process(*command: object) -> ProcessMeasurement:
    """Run `command`. Its peak memory is never reported as less than that of this process."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        usage, wall_time_s = time_call(wait_for_process, process)
        output.seek(0)
        last_line = output.read().decode().strip().rpartition("\n")[2]
    return ProcessMeasurement(wall_time_s, *usage, last_line)


def benchmark_command(*arguments: object) -> str:
    """Run a trajleak command, which must succeed, and format its wall time and peak memory."""
    measurement = measure_process(TRAJLEAK_EXECUTABLE, *arguments)
    if measurement.exit_status:
        sys.exit(measurement.last_line)
    return f"{measurement.wall_time_s:.1f} s, {measurement.peak_memory_gb:.1f} GB"
