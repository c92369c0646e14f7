"""Data augmentation with simulated trips, for an attacker with unlimited queries."""

from dataclasses import replace

import numpy as np

from trajleak.core.attacks.base import AttackerKnowledge, AuxiliaryDataset
from trajleak.core.encoders.base import embed_all
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.demand import fit_demand
from trajleak.core.trips.simulation import simulate
from trajleak.core.utils.progress import ProgressCallback, ignore_progress


def augment_with_simulated_trips(
    knowledge: AttackerKnowledge,
    pair_count: int,
    seed: int,
    progress: ProgressCallback = ignore_progress,
) -> AttackerKnowledge:
    """Extend ``knowledge.pairs`` to `pair_count` pairs by simulating and embedding similar trips.

    `knowledge` is returned unchanged if it has that many pairs already, or has no encoder.
    """
    pairs = knowledge.pairs
    simulated_count = pair_count - len(pairs)
    if simulated_count <= 0 or knowledge.encoder is None:
        return knowledge
    demand = fit_demand(knowledge.roads, pairs.trips, pairs.routes)
    rng = np.random.default_rng(seed)
    trips, routes = simulate(knowledge.roads, demand, simulated_count, rng, progress)
    embeddings = embed_all(knowledge.encoder, trips, progress)
    augmented_pairs = AuxiliaryDataset(
        trips=Trips.concatenate([pairs.trips, trips]),
        routes=Routes.concatenate([pairs.routes, routes]),
        vectors=np.concatenate([pairs.vectors, embeddings]),
        real=np.append(pairs.real, np.zeros(simulated_count, dtype=bool)),
    )
    return replace(knowledge, pairs=augmented_pairs)
