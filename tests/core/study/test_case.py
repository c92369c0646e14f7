import numpy as np
import pytest

from trajleak.core.evaluation.deletion import delete_part
from trajleak.core.study.case import Case, pick
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import ARA1

ENCODER_KEY = Pair("t2vec", 16)


def test_pick_ranks_by_route_recovered(study):
    fractions = study.scores(ENCODER_KEY, ARA1)["route_recovered"]
    best, typical, worst = (
        fractions[pick(study, ENCODER_KEY, ARA1, position)]
        for position in ("best", "typical", "worst")
    )
    assert (best, worst) == (fractions.max(), fractions.min())
    assert (fractions > typical).mean() <= 0.5 <= (fractions >= typical).mean()


def test_case_geometry_agrees_with_its_scores(study):
    case = Case(study, ENCODER_KEY, 3, part_count=2)
    reconstruction = case.guesses["ara2"]
    assert reconstruction.details["candidates"].shape == (3, 10)
    assert case.compute_point_errors_m("ara2").mean() == pytest.approx(
        reconstruction.scores["pd_m"], rel=1e-5
    )
    for name, reconstruction in case.guesses.items():
        assert np.hypot(*(reconstruction.xy[-1] - case.xy[-1])) == pytest.approx(
            reconstruction.scores["end_error_m"], rel=1e-5
        ), name


def test_deleted_part_includes_the_adjacent_points(study):
    case = Case(study, ENCODER_KEY, 3)
    kept_xy = delete_part(study.targets.trips.take([3]), 5).lines[0]
    part_xy = case.get_deleted_part_xy(5)
    assert len(part_xy) == len(case.xy) - len(kept_xy) + 2
    assert part_xy[0].tolist() in kept_xy.tolist()
    assert part_xy[-1].tolist() in kept_xy.tolist()
