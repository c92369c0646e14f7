"""Turn the matched splits of a study or an audit into an attacker's datasets."""

import numpy as np

from trajleak.core.attacks.base import AuxiliaryDataset
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.typing import Floats


def make_recorded_dataset(trips: Trips, routes: Routes, embeddings: Floats) -> AuxiliaryDataset:
    """Return a dataset of trips that the attacker did not simulate."""
    return AuxiliaryDataset(trips, routes, embeddings, real=np.ones(len(trips), dtype=bool))


def make_validation_dataset(trips: Trips, routes: Routes, embeddings: Floats) -> AuxiliaryDataset:
    """Return `make_recorded_dataset` without the trips that have no route to serve as a label."""
    dataset = make_recorded_dataset(trips, routes, embeddings)
    return dataset.take(np.flatnonzero(routes.is_nonempty))
