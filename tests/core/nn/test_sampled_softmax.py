import numpy as np
import pytest
import torch
from torch.nn import functional

from trajleak.core.nn.sampled_softmax import SampledSoftmaxHead


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


def assert_same_loss_and_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected)
    # The factor checks that the backward pass applies the output gradient.
    actual_gradients = torch.autograd.grad(3 * actual, inputs)
    torch.testing.assert_close(actual_gradients, torch.autograd.grad(3 * expected, inputs))


def compute_exact_multilabel_loss(logits, row_indices, labels):
    targets = torch.zeros_like(logits).index_put((row_indices, labels), torch.tensor(1.0))
    return functional.binary_cross_entropy_with_logits(logits, targets) * logits.shape[1]


def test_blockwise_loss_matches_autograd():
    head = SampledSoftmaxHead(torch.randn(30, 8))
    features = torch.randn(600, 8, requires_grad=True)
    labels = torch.rand(600, 30).topk(3).indices
    label_weights = torch.rand(600, 3).softmax(dim=1)
    actual = head.compute_soft_label_loss(features, labels, label_weights)
    targets = torch.zeros(600, 30).scatter(1, labels, label_weights)
    expected = functional.cross_entropy(head(features), targets)
    assert_same_loss_and_gradients(actual, expected, [features, *head.parameters()])


def test_sampled_loss_estimates_the_exact_loss():
    head = SampledSoftmaxHead(0.3 * torch.randn(3000, 8))
    features = torch.randn(50, 8)
    labels = torch.randint(3000, (50,))
    estimates = [head.compute_sampled_loss(features, labels, 200).item() for _ in range(20)]
    expected = functional.cross_entropy(head(features), labels).item()
    assert np.mean(estimates) == pytest.approx(expected, abs=0.03)


def test_sampled_multilabel_loss_estimates_the_exact_loss():
    head = SampledSoftmaxHead(0.3 * torch.randn(3000, 8))
    features = torch.randn(50, 8)
    row_indices = torch.arange(50).repeat(3)
    labels = torch.randperm(3000)[:150]
    estimate = head.compute_sampled_multilabel_loss(features, row_indices, labels).item()
    expected = compute_exact_multilabel_loss(head(features), row_indices, labels).item()
    assert estimate == pytest.approx(expected, rel=0.01)


def test_multilabel_loss_matches_autograd_when_every_token_is_sampled():
    head = SampledSoftmaxHead(torch.randn(40, 8))
    features = torch.randn(6, 8, requires_grad=True)
    row_indices = torch.tensor([0, 0, 0, 3, 5])
    labels = torch.tensor([7, 7, 1, 7, 39])
    actual = head.compute_sampled_multilabel_loss(features, row_indices, labels)
    expected = compute_exact_multilabel_loss(head(features), row_indices, labels)
    assert_same_loss_and_gradients(actual, expected, [features, *head.parameters()])
