import torch

from trajleak.core.nn.muon import Muon, orthogonalize_matrix


def test_orthogonalisation_brings_singular_values_close_to_one():
    torch.manual_seed(0)
    matrix = torch.randn(40, 12) * torch.logspace(0, 1.5, 12)
    singular_values = torch.linalg.svdvals(orthogonalize_matrix(matrix))
    assert 0.6 < singular_values.min() <= singular_values.max() < 1.25


def test_steps_match_pytorch_muon():
    torch.manual_seed(0)
    actual = torch.randn(20, 8)
    expected = actual.clone()
    optimiser = Muon([actual], learning_rate=0.1, weight_decay=0.5)
    reference = torch.optim.Muon(
        [expected], lr=0.1, weight_decay=0.5, momentum=0.9, adjust_lr_fn="match_rms_adamw"
    )
    for gradient in torch.randn(3, 20, 8):
        actual.grad = gradient.clone()
        expected.grad = gradient.clone()
        optimiser.step()
        reference.step()
    # The reference computes in bfloat16.
    torch.testing.assert_close(actual, expected, atol=0.005, rtol=0)
