"""The `nearest` baseline: predict the route of the auxiliary trip with the nearest embedding."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from trajleak.core.attacks.base import AttackerKnowledge
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.typing import Floats


@dataclass(frozen=True, eq=False)
class NearestNeighbourAttack:
    """One-nearest-neighbour lookup, where ``embeddings[i]`` belongs to ``routes[i]``."""

    roads: Roads
    embeddings: Floats
    routes: Routes

    def reconstruct(self, embeddings: Floats, _progress: object = None) -> Reconstructions:
        """Return the route of each embedding's nearest neighbour by Euclidean distance."""
        indices = pairwise_distances_argmin(embeddings.astype(np.float32), self.embeddings)
        return Reconstructions.from_routes(self.routes.take(indices), self.roads)

    def export_weights(self) -> Weights:
        """Return no weights: the table is large, and refitting needs only the pairs."""
        return {}


def fit(knowledge: AttackerKnowledge, _config: TrainingConfig) -> NearestNeighbourAttack:
    """Build the lookup table from ``knowledge.pairs``."""
    return NearestNeighbourAttack(knowledge.roads, knowledge.pairs.vectors, knowledge.pairs.routes)
