from pathlib import Path
from typing import NamedTuple

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from helpers.browser import launch_chromium, open_page, run_server
from helpers.cli import run_cli
from helpers.factories import make_grid_roads, make_simulated_trips, save_roads, save_trips
from trajleak.core.study.study import Study
from trajleak.core.trips.collection import Trips

# The same examples on every run. No deadline, since the first example may compile with numba.
settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server of the demo study. A test module may override it to serve another."""
    with run_server(tmp_path_factory.mktemp("demo-server")) as server:
        yield server


@pytest.fixture
def page(browser, server):
    with open_page(browser, server) as page:
        yield page


class CityFiles(NamedTuple):
    trips: Path
    roads: Path

    def build(self, output_directory, *flags):
        """Return the arguments of a `build` command with the tiny preset."""
        inputs = ["--trips", self.trips, "--roads", self.roads]
        arguments = ["build", *inputs, "--out", output_directory, "--preset", "tiny", *flags]
        return [str(argument) for argument in arguments]


@pytest.fixture(scope="session")
def shared_directory(request, tmp_path_factory):
    """A directory for this run that all pytest-xdist workers share."""
    directory = tmp_path_factory.getbasetemp()
    is_worker = hasattr(request.config, "workerinput")
    return directory.parent if is_worker else directory


@pytest.fixture(scope="session")
def files(shared_directory):
    """A grid city's files. 60 of its 660 trips are duplicates, and the ids hold markup."""
    directory = shared_directory / "city"
    files = CityFiles(trips=directory / "trips.csv", roads=directory / "roads.graphml")
    with FileLock(shared_directory / "city.lock"):
        if not files.roads.exists():
            directory.mkdir(exist_ok=True)
            roads = make_grid_roads(10, 250.0)
            trips, _ = make_simulated_trips(roads, 600)
            trips = Trips.concatenate([trips, trips.take(range(60))])
            trips.ids[:] = [f"<b>*{row:03}*</b>" for row in range(len(trips))]
            save_trips(files.trips, trips, roads.projection)
            save_roads(files.roads, roads)
    return files


@pytest.fixture(scope="session")
def study(files, shared_directory):
    """The study of `files`, built through the command line. Tests must not modify it.

    A second worker resumes the same build, and so shares the work or finds it done.
    """
    directory = shared_directory / "study"
    run_cli(*files.build(directory, "--dims", "32", "--name", "<i>Toy</i> town"))
    for methods in ("ara1,ara2,mlc,eia,ridge", "route-search,few-shot"):
        run_cli(*files.build(directory, "--models", "t2vec", "--dims", "16", "--methods", methods))
    return Study(directory)


@pytest.fixture(scope="module")
def short_few_shot_training():
    """Cut the kernel training of `few-shot`, which is half the time of a tiny audit."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trajleak.core.attacks.few_shot.surrogate._TRAINING_STEPS", 3)
        yield
