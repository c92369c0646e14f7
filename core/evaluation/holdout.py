"""Map-match the three splits of a study or an audit."""

from typing import NamedTuple

import numpy as np

from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.roads.matching import Matcher
from trajleak.core.roads.network import Roads
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.splitting import Split
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Ints

#: A training trip further than this from its matched route (Hausdorff) has unreliable labels.
MAX_MISMATCH_M = 500.0
#: Further trips add little accuracy, and each costs memory in every stage.
MAX_TRAINING_TRIPS = 100_000
MAX_VALIDATION_TRIPS = 10_000


class Holdout(NamedTuple):
    """The matched splits, under the keys ``targets``, ``validation`` and ``training``.

    Attributes
    ----------
    trip_indices
        Each split's rows in the trips that were split.
    ground_truths
        Each split's polylines and matched routes. Outside ``training``, a route may be empty.
    n_mismatched
        The number of training trips dropped for exceeding `MAX_MISMATCH_M`.
    """

    trip_indices: dict[str, Ints]
    ground_truths: dict[str, GroundTruth]
    n_mismatched: int

    @staticmethod
    def from_split(
        trips: Trips, split: Split, roads: Roads, progress: ProgressCallback = ignore_progress
    ) -> Holdout:
        """Match each split to `roads`, and drop the training trips that match badly."""
        trip_indices = {
            "targets": split.targets,
            "validation": split.validation[:MAX_VALIDATION_TRIPS],
            "training": split.training[:MAX_TRAINING_TRIPS],
        }
        matcher = Matcher(roads)
        ground_truths = {}
        for name, indices in trip_indices.items():
            lines = trips.lines.take(indices)
            ground_truths[name] = GroundTruth(roads, lines, matcher.match(lines, progress))

        training = ground_truths["training"]
        mismatches_m = score(training, Reconstructions.from_routes(training.routes, roads))["hd_m"]
        kept_rows = np.flatnonzero(mismatches_m <= MAX_MISMATCH_M)
        trip_indices["training"] = trip_indices["training"][kept_rows]
        ground_truths["training"] = training.take(kept_rows)
        return Holdout(trip_indices, ground_truths, len(mismatches_m) - len(kept_rows))
