import numpy as np
import pytest

from helpers.toy_city import KNOWLEDGE
from trajleak.core.attacks.plugin import make_plugin_attack_spec
from trajleak.core.errors import InputError
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.utils.imports import Plugin


def fit_plugin_attack(predict):
    spec = make_plugin_attack_spec(Plugin("custom:attack", lambda _knowledge: predict))
    return spec.fit(KNOWLEDGE, TrainingConfig())


def test_plugin_cannot_modify_the_callers_embeddings():
    def predict(embeddings):
        embeddings += 1
        return embeddings.reshape(-1, 2, 2)

    embeddings = np.zeros((3, 4))
    reconstructions = fit_plugin_attack(predict).reconstruct(embeddings)
    assert reconstructions.lines[2].tolist() == [[1, 1], [1, 1]]
    assert not embeddings.any()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (np.zeros((2, 5, 2)), "custom:attack returned 2 reconstructions for 3 embeddings"),
        (np.full((3, 5, 2), np.nan), "custom:attack returned NaN or infinite coordinates"),
    ],
)
def test_invalid_plugin_output_is_rejected(output, message):
    with pytest.raises(InputError, match=message):
        fit_plugin_attack(lambda _embeddings: output).reconstruct(np.zeros((3, 4)))
