import numpy as np
import pytest

from helpers.toy_city import TARGETS, CoordinateEncoder
from trajleak.core.encoders.base import EncoderOracle, validate_embeddings
from trajleak.core.errors import InputError, QueryBudgetError


def test_oracle_rejects_a_batch_over_budget_without_counting_it():
    oracle = EncoderOracle(CoordinateEncoder(), budget=5)
    oracle.embed(TARGETS.trips.take(range(3)))
    with pytest.raises(QueryBudgetError, match="may make 5 queries and has made 3"):
        oracle.embed(TARGETS.trips.take(range(3)))
    oracle.embed(TARGETS.trips.take(range(2)))
    assert oracle.query_count == 5


@pytest.mark.parametrize(
    ("embeddings", "message"),
    [
        ([1.0, 2, 3], r"returned shape \(3,\); expected \(3, dim\)"),
        ([[1.0], [2]], r"returned shape \(2, 1\); expected \(3, dim\)"),
        ([[1.0, 1], [np.nan, 1], [1, np.inf]], r"in 2 of 3 rows \(first at row 1\)"),
    ],
)
def test_invalid_embeddings_are_rejected(embeddings, message):
    with pytest.raises(InputError, match=message):
        validate_embeddings(np.array(embeddings), 3, "custom:embed")
