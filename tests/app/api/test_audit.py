"""`audit_embeddings` on objects in memory."""

import json
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from helpers.factories import make_rotated_embeddings
from trajleak import TrajleakError, audit_embeddings

pytestmark = pytest.mark.usefixtures("short_few_shot_training")

PLUGIN_EXAMPLES = Path(__file__).parents[2] / "data" / "released_examples" / "own-code.txt"


def save_and_read_report(result, directory):
    result.save_report(str(directory / "report.html"))
    assert result.to_dict() == json.loads((directory / "report.json").read_bytes())
    return (directory / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["noise", "misordered"])
def test_unrelated_embeddings_are_inconclusive(files, tmp_path, kind):
    _, vectors = make_rotated_embeddings(files.trips)
    rng = np.random.default_rng(0)
    if kind == "noise":
        embeddings = torch.tensor(rng.normal(size=vectors.shape), requires_grad=True)
    else:
        embeddings = rng.permutation(vectors)
    messages = []
    result = audit_embeddings(
        str(files.trips),
        embeddings,
        roads=str(files.roads),
        preset="tiny",
        defences=True,
        fail_above=0.9,
        log=messages.append,
    )
    assert result.level == "no relation"
    assert result.gate_failure
    assert messages[-1].startswith("No defence was tried")
    assert "<h1>Inconclusive: check the pairing</h1>" in save_and_read_report(result, tmp_path)


def test_callables_people_and_maps(files, tmp_path):
    plugins = {}
    exec(PLUGIN_EXAMPLES.read_text(encoding="utf-8"), plugins)
    trips = pd.read_csv(files.trips)
    drivers = trips["trip_id"].str[5:7]
    result = audit_embeddings(
        trips.assign(driver=drivers.where(drivers < "50")),
        roads=nx.read_graphml(files.roads, force_multigraph=True),
        encoder=plugins["embed"],
        methods=plugins["attack"],
        person_column="driver",
        include_trips=True,
        preset="tiny",
        seed=np.int64(0),
    )
    figures = result.to_dict()
    assert [row["kind"] for row in figures["recipients"]] == ["100", "many", "query"]
    for row in figures["recipients"]:
        scores = {attack.pop("attack"): attack for attack in row["attacks"]}
        assert scores["callable:attack"] == pytest.approx(scores["nearest"], abs=0.02)
    assert figures["people"]["n"] >= figures["people"]["n_found"] > figures["people"]["n_blind"]
    assert figures["excluded"]["share"] < 0.3
    assert figures["people"]["n"] > figures["people"]["named"]["n"] == 10
    page = save_and_read_report(result, tmp_path)
    assert len(re.findall(r"trip &lt;b&gt;\*\d{3}\*&lt;/b&gt;", page)) == 4
    assert repr(result) == f"<AuditResult: {figures['verdict']}>"
    assert "People found" in result._repr_html_()
    assert not re.search(r"\*\d{3}\*", result._repr_html_())


def test_save_report_never_replaces_an_input(files, tmp_path):
    trips_path = tmp_path / "trips" / "trips.csv"
    trips_path.parent.mkdir()
    trips_path.write_bytes(files.trips.read_bytes())
    result = audit_embeddings(trips_path.parent, np.eye(660), roads=files.roads, sample=50)
    assert result.level == "too little data"
    assert "too little data" in result._repr_html_()
    with pytest.raises(TrajleakError, match="is an input"):
        result.save_report(trips_path.with_name("report.html"))
