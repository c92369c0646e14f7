import numpy as np
import pytest
import torch

from trajleak.core.errors import InputError
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.nn.training import Float16Module, Int8Module, resolve_device, train_network


def test_int8_module_quantises_each_row_with_its_own_scale():
    network = Int8Module()
    network.matrix = torch.nn.Parameter(torch.tensor([[254.0, -2.9], [0.127, 0.0504]]))
    weights = network.export_weights()
    assert weights["matrix"].tobytes() == np.int8([127, -1, 127, 50]).tobytes()
    network.load_weights(weights)
    torch.testing.assert_close(network.matrix.data, torch.tensor([[254, -2], [0.127, 0.05]]))


def test_learning_rate_warms_up_and_decays_linearly():
    network = Float16Module()
    network.position = torch.nn.Parameter(torch.zeros(1))
    positions = []

    def compute_loss(_rng):
        positions.append(network.position.item())
        return -network.position.sum()

    history = train_network(
        network,
        compute_loss,
        TrainingConfig(device="cpu"),
        step_count=100,
        learning_rate=0.1,
        weight_decay=0.0,
        description="Training",
        validation_loss_function=lambda _rng: -network.position.sum(),
    )
    # Under a constant gradient, each AdamW step equals the learning rate.
    step_sizes = np.diff(positions)[[0, 1, 50, 90]]
    np.testing.assert_allclose(step_sizes, [0.025, 0.05, 0.05, 0.01], rtol=1e-3)
    assert history["steps"][::6] == [0, 50, 100]
    assert history["losses"][6] == pytest.approx(-positions[50], abs=1e-4)
    assert not network.training
    assert network.position.item() == network.position.half().item()


def test_unknown_device_is_rejected():
    with pytest.raises(InputError, match="`device` must be auto, cpu or cuda, not 'gpu'"):
        resolve_device("gpu")
