import pandas as pd
import pytest

from helpers.cli import run_cli
from trajleak.core.routing.scenario import Settings
from trajleak.core.routing.simulation import PROTOCOLS, compare

SMALL_ROUTE_COMMAND = ["route", "--nodes", 25, "--seconds", 3, "--flows", 4]
COLUMNS = ["protocol", "delivery_ratio", "control_per_delivered", "forwards_per_delivered"]


def test_route_writes_the_librarys_scores_for_every_protocol(tmp_path):
    options = ["--max-speed", 35, "--max-rate", 0.8, "--skip", 0.2, "--range", 220, "--seed", 3]
    run_cli(*SMALL_ROUTE_COMMAND, *options, "--out", tmp_path / "results.csv")
    table = pd.read_csv(tmp_path / "results.csv")
    assert table.columns[:4].tolist() == COLUMNS
    assert table["protocol"].tolist() == list(PROTOCOLS)
    settings = Settings(
        n_nodes=25,
        seconds=3,
        n_flows=4,
        max_speed_m_s=35,
        max_rate=0.8,
        skip_probability=0.2,
        range_m=220,
        seed=3,
    )
    expected = compare(settings.on_field())
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, rtol=1e-5)


def test_nodes_on_the_demos_trips_are_labelled_as_simulated(tmp_path, capsys):
    run_cli(
        *SMALL_ROUTE_COMMAND,
        "--movement",
        "trips",
        "--protocols",
        "GPSR,aodv",
        "--out",
        tmp_path / "r.csv",
    )
    assert "25 nodes on simulated trips" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "r.csv")
    assert table["protocol"].tolist() == ["gpsr", "aodv"]
    assert (table["movement"] == "simulated trips").all()
    assert (table["delivery_ratio"] > 0.5).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--protocols", "olsr"], "no protocol 'olsr'"),
        (["--nodes", 10**9], "from 2 to 10,000"),
        (["--max-rate", 50], "use 0.5"),
        (["--movement", "trips", "--max-speed", 5], "own speeds. Leave out --max-speed"),
        (["--movement", "waypoint", "--study", "."], "uses no study"),
        (["--out", "."], "is a directory"),
    ],
)
def test_invalid_input_gives_one_error_line(options, message, capsys):
    run_cli("route", *options, expected_status=1)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_results_replace_only_earlier_results(tmp_path, capsys):
    out = tmp_path / "r.csv"
    out.write_bytes(b"name,salary\n")
    run_cli(*SMALL_ROUTE_COMMAND, "--protocols", "gpsr", "--out", out, expected_status=1)
    assert "Simulating" not in capsys.readouterr().err
    assert out.read_bytes() == b"name,salary\n"
    out.unlink()
    for protocol in ("aodv", "gpsr"):
        run_cli(*SMALL_ROUTE_COMMAND, "--protocols", protocol, "--out", out)
    assert pd.read_csv(out)["protocol"].tolist() == ["gpsr"]
