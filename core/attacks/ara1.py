"""ARA-1: decode up to 20 road nodes from an embedding, and join them by shortest paths."""

from dataclasses import dataclass

import torch

from trajleak.core.attacks.base import AttackerKnowledge
from trajleak.core.attacks.decoder import SequenceDecoder
from trajleak.core.attacks.whitening import get_embedding_dim
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.roads.network import Roads
from trajleak.core.roads.paths import route_through_nodes
from trajleak.core.utils.typing import Floats


@dataclass(frozen=True, eq=False)
class Ara1Attack:
    """The attack of Han et al. (2024) for an unlimited query budget."""

    roads: Roads
    decoder: SequenceDecoder

    def reconstruct(self, embeddings: Floats, _progress: object = None) -> Reconstructions:
        """Predict a legal route for each embedding."""
        nodes, offsets = self.decoder.decode(embeddings)
        routes = route_through_nodes(self.roads, nodes, offsets)
        return Reconstructions.from_routes(routes, self.roads)

    def export_weights(self) -> Weights:
        """Return the decoder's weights."""
        return self.decoder.export_weights()


def fit(knowledge: AttackerKnowledge, config: TrainingConfig) -> Ara1Attack:
    """Train the decoder on the node sequences of the auxiliary routes."""
    roads = knowledge.roads
    pairs = knowledge.pairs
    nodes, offsets = pairs.routes.to_nodes(roads)
    torch.manual_seed(config.seed)
    decoder = SequenceDecoder(roads.node_xy, pairs.vectors.shape[1])
    decoder.fit(pairs, nodes, offsets, config, description="Training ARA-1")
    return Ara1Attack(roads, decoder)


def load(roads: Roads, weights: Weights, _encoder: object = None) -> Ara1Attack:
    """Restore the attack from the output of `Ara1Attack.export_weights`."""
    decoder = SequenceDecoder(roads.node_xy, get_embedding_dim(weights))
    decoder.load_weights(weights)
    return Ara1Attack(roads, decoder)
