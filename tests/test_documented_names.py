"""Every name in the README and docs/ of version 0.1.0 stays importable from its module."""

from dataclasses import fields
from pkgutil import resolve_name

import pytest

from trajleak.core.attacks.base import AttackerKnowledge, AuxiliaryDataset

DOCUMENTED_NAMES = {
    "core.attacks.ara2": ["fit"],
    "core.audit.auditing": ["audit"],
    "core.audit.figures": ["figures_of"],
    "core.audit.pairing": ["read_paired"],
    "core.defences.on_trips": ["blurred", "trimmed"],
    "core.errors": ["InputError", "TrajleakError"],
    "core.evaluation.scoring": ["score"],
    "core.evaluation.statistics": ["estimate"],
    "core.exposure.attackers": ["AttackedTrip", "Attackers"],
    "core.exposure.curve": ["exposure_curve"],
    "core.exposure.driving": ["RoadAttacker"],
    "core.exposure.rate": ["Measure"],
    "core.exposure.release": ["release_trips"],
    "core.exposure.strategies": ["Policy", "assess", "choose"],
    "core.geojson": ["write_lines", "write_points"],
    "core.roads.matching": ["Matcher", "Matcher.match"],
    "core.roads.reading": ["read_roads"],
    "core.roads.routes": ["Routes", "Routes.take"],
    "core.roads.sources": ["load_roads"],
    "core.routing.scenario": ["Settings"],
    "core.routing.simulation": ["compare"],
    "core.study.attacking": ["reconstruct"],
    "core.study.building": ["Builder"],
    "core.study.case": ["Case", "pick"],
    "core.study.defending": ["measure_frontier"],
    "core.study.districts": ["end_risk"],
    "core.study.keys": ["Pair"],
    "core.study.live": ["LiveAttacker", "LiveAttacker.play"],
    "core.study.report": ["Report", "Report.of"],
    "core.study.starting": ["Recorded", "Simulated", "start"],
    "core.study.strongest": ["ARA1", "FEW_SHOT", "ROUTE_SEARCH"],
    "core.study.study": [
        "Study",
        "Study.frontier",
        "Study.kernel",
        "Study.roads",
        "Study.scores",
        "Study.targets",
        "Study.validation",
        "Study.weights",
        "demo_folder",
    ],
    "core.trips.logs": ["for_study"],
    "core.trips.options": ["ReadOptions"],
    "core.trips.reading": ["read_trips"],
    "core.trips.repairs": ["mend"],
    "core.trips.simulation": ["simulate"],
    "core.trips.tripfile": ["TripFile"],
    "core.vectors": ["read_vectors", "write_vectors"],
    "models.catalogue": ["family"],
}


@pytest.mark.parametrize(
    ("module_name", "name"),
    [(module_name, name) for module_name, names in DOCUMENTED_NAMES.items() for name in names],
)
def test_documented_name_is_importable(module_name, name):
    assert resolve_name(f"trajleak.{module_name}:{name}") is not None


@pytest.mark.parametrize(
    ("record_type", "expected_fields"),
    [
        (AttackerKnowledge, {"roads", "pairs", "validation", "encoder"}),
        (AuxiliaryDataset, {"trips", "routes", "vectors", "real"}),
    ],
)
def test_attack_plugin_argument_has_documented_fields(record_type, expected_fields):
    assert expected_fields <= {field.name for field in fields(record_type)}
