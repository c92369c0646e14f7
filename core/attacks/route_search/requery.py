"""Compare candidate routes with a target by simulating trips on them and embedding those."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from trajleak.core.attacks.base import AuxiliaryDataset
from trajleak.core.attacks.whitening import Whitening
from trajleak.core.encoders.base import Encoder, embed_all
from trajleak.core.nn.training import StoredModule
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.demand import get_departure_times_s
from trajleak.core.trips.simulation import sample_gps_points
from trajleak.core.utils.typing import Floats

_DEPARTURE_SAMPLE_SIZE = 256
_MAX_RESIMULATED_TRIPS = 3000
#: Added to each distance so that its logarithm is finite.
_MIN_DISTANCE = 1e-3


class RequeryMetric(StoredModule):
    """A Mahalanobis distance under the covariance between two trips on the same route.

    It downweights embedding directions that vary with the time of day or with waits at junctions.

    Attributes
    ----------
    departures_s, interval_s
        A sample of the auxiliary trips' departure times, and their GPS sampling interval.
    """

    stored_names: ClassVar = {"whitening": "whiten"}
    departures_s: Tensor
    interval_s: Tensor

    def __init__(self, roads: Roads, dim: int) -> None:
        super().__init__()
        self._roads = roads
        self.whitening = Whitening(dim)
        self.register_buffer("departures_s", torch.zeros(_DEPARTURE_SAMPLE_SIZE).double())
        self.register_buffer("interval_s", torch.zeros(1).double())

    def fit(self, pairs: AuxiliaryDataset, encoder: Encoder, rng: np.random.Generator) -> None:
        """Resimulate up to 3,000 real routes, and whiten the differences of their embeddings."""
        real_indices = rng.permutation(np.flatnonzero(pairs.real))[:_MAX_RESIMULATED_TRIPS]
        real_pairs = pairs.take(real_indices)
        departures_s = rng.choice(get_departure_times_s(real_pairs.trips), _DEPARTURE_SAMPLE_SIZE)
        self.departures_s[:] = torch.tensor(departures_s)
        self.interval_s[:] = real_pairs.trips.compute_interval_s()
        resimulated_embeddings = embed_all(encoder, self._simulate_trips(real_pairs.routes))
        self.whitening.fit(real_pairs.vectors - resimulated_embeddings)

    def _simulate_trips(self, routes: Routes) -> Trips:
        rng = np.random.default_rng(0)
        lines, times_s = sample_gps_points(
            self._roads, routes, self.departures_s.numpy(), self.interval_s.item(), rng
        )
        return Trips(np.full(len(routes), "candidate", dtype=object), lines, times_s)

    def compute_embedding_distances(
        self, embeddings: Floats, routes: Routes, encoder: Encoder
    ) -> Floats:
        """Return the ``(n, route_count)`` distances from `n` embeddings to their candidate routes.

        `routes` is in row-major order, and each costs one query of `encoder`.
        """
        route_indices = np.arange(len(routes)).reshape(len(embeddings), -1)
        # Each target is simulated separately, so its random draws do not depend on the batch.
        trips = [self._simulate_trips(routes.take(indices)) for indices in route_indices]
        candidate_embeddings = embed_all(encoder, Trips.concatenate(trips))
        differences = embeddings[:, None] - candidate_embeddings[route_indices]
        whitened = self.whitening(torch.tensor(differences).float())
        return whitened.square().mean(dim=2).sqrt().numpy() + _MIN_DISTANCE
