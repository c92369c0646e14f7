"""The MLC baseline: multi-label classification of the road nodes that a trip visits."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trajleak.core.attacks import decoder
from trajleak.core.attacks.base import AttackerKnowledge, sample_batch_indices
from trajleak.core.attacks.whitening import Whitening, get_embedding_dim
from trajleak.core.evaluation.overlap import compute_overlap_metrics
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.nn.training import Float16Module, train_network
from trajleak.core.roads.network import Roads
from trajleak.core.utils.ragged import counts_to_offsets, offsets_to_row_indices, take_rows
from trajleak.core.utils.typing import Floats, Ints

_CANDIDATE_THRESHOLDS = np.arange(0.1, 0.75, 0.05)
_LEARNING_RATE = 0.006
_WEIGHT_DECAY = 0.1
_INFERENCE_BATCH_SIZE = 1024


class MlcAttack(Float16Module):
    """An MLP with two hidden layers of ``2 * dim`` units and one logit per road node."""

    stored_names: ClassVar = {
        "whitening": "whiten",
        "hidden_layers": "hidden",
        "node_head": "nodes",
    }
    threshold: Tensor

    def __init__(self, dim: int, node_count: int) -> None:
        super().__init__()
        self.whitening = Whitening(dim)
        self.hidden_layers = nn.Sequential(
            nn.Linear(dim, 2 * dim), nn.ReLU(), nn.Linear(2 * dim, 2 * dim), nn.ReLU()
        )
        self.node_head = nn.Linear(2 * dim, node_count)
        self.register_buffer("threshold", torch.tensor([0.5]))

    def forward(self, embeddings: Tensor) -> Tensor:
        """Return the ``(n, node_count)`` logits."""
        return self.node_head(self.hidden_layers(self.whitening(embeddings)))

    @torch.no_grad()
    def predict_nodes(self, embeddings: Floats) -> tuple[Ints, Ints]:
        """Return the nodes whose probability exceeds `threshold`, flat, and their row offsets."""
        batches = self.to_tensor(embeddings).split(_INFERENCE_BATCH_SIZE)
        masks = [(self(batch).sigmoid() > self.threshold).numpy() for batch in batches]
        nodes = np.concatenate([mask.nonzero()[1] for mask in masks])
        counts = np.concatenate([mask.sum(axis=1) for mask in masks])
        return nodes, counts_to_offsets(counts)

    def reconstruct(self, embeddings: Floats, _progress: object = None) -> Reconstructions:
        """Predict an unordered set of nodes, and no polyline, for each embedding."""
        return Reconstructions(lines=None, nodes=self.predict_nodes(embeddings))


def fit(knowledge: AttackerKnowledge, config: TrainingConfig) -> MlcAttack:
    """Train with ARA-1's batches and step count, then tune the threshold for validation F1."""
    roads = knowledge.roads
    pairs = knowledge.pairs
    torch.manual_seed(config.seed)
    network = MlcAttack(pairs.vectors.shape[1], roads.n_nodes)
    network.whitening.fit(pairs.vectors)
    nodes, offsets = pairs.routes.to_nodes(roads)
    node_priors = (np.bincount(nodes, minlength=roads.n_nodes) + 1) / (len(pairs) + 2)
    network.node_head.bias.data = network.to_tensor(np.log(node_priors))

    def compute_loss(rng: np.random.Generator) -> Tensor:
        indices = sample_batch_indices(pairs.real, decoder.BATCH_SIZE, rng)
        flat_indices, batch_offsets = take_rows(offsets, indices)
        logits = network(network.to_tensor(pairs.vectors[indices])).float()
        row_indices = network.to_tensor(offsets_to_row_indices(batch_offsets))
        labels = torch.zeros_like(logits)
        labels[row_indices, network.to_tensor(nodes[flat_indices])] = 1.0
        return functional.binary_cross_entropy_with_logits(logits, labels) * roads.n_nodes

    train_network(
        network,
        compute_loss,
        config,
        step_count=decoder.compute_training_steps(pairs, config),
        learning_rate=_LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY,
        description="Training MLC",
    )
    # An attacker with a query budget has no validation set.
    tuning_pairs = knowledge.validation if len(knowledge.validation) else pairs
    true_nodes = tuning_pairs.routes.to_nodes(roads)

    def compute_mean_f1(threshold: float) -> float:
        network.threshold.fill_(threshold)
        predicted_nodes = network.predict_nodes(tuning_pairs.vectors)
        return float(compute_overlap_metrics(true_nodes, predicted_nodes)["f1"].mean())

    network.threshold.fill_(max(_CANDIDATE_THRESHOLDS, key=compute_mean_f1))
    return network


def load(roads: Roads, weights: Weights, _encoder: object = None) -> MlcAttack:
    """Restore the attack from the output of `MlcAttack.export_weights`."""
    network = MlcAttack(get_embedding_dim(weights), roads.n_nodes)
    network.load_weights(weights)
    return network
