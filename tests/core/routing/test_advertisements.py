import numpy as np
import pytest

from helpers.networks import TEST_KERNEL
from trajleak.core.exposure.gp import Posterior
from trajleak.core.routing.advertisements import (
    extrapolate_linearly,
    make_gp_predictor,
    predict_last_position,
)


def test_predictors_match_their_formulas():
    fixes = ((3, 10 + 5j), (7, 50 - 20j), (9, 70 - 40j))
    assert predict_last_position(fixes, 12) == extrapolate_linearly(fixes[2:], 12) == 70 - 40j
    assert extrapolate_linearly(fixes, 12) == 100 - 70j
    posterior = Posterior.from_observations(
        np.array([(10, 5), (50, -20), (70, -40)]), np.array([3, 7, 9]), TEST_KERNEL
    )
    expected = posterior.predict(np.array([12.0])).xy[0]
    assert make_gp_predictor(TEST_KERNEL)(fixes, 12) == pytest.approx(complex(*expected))
