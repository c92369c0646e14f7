"""The `ridge` attack: linear regression from an embedding to the trip's resampled points.

It is weak against learned encoders, and almost exact against linear maps of the coordinates.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from trajleak.core.attacks.base import AttackerKnowledge
from trajleak.core.attacks.mbr import resample_to_array
from trajleak.core.evaluation.geometry import compute_polyline_metrics
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.roads.matching import Matcher
from trajleak.core.roads.network import Roads
from trajleak.core.utils.typing import Floats

_RESAMPLED_POINT_COUNT = 32
_MAX_TRAINING_PAIRS = 20_000
_RIDGE_PENALTIES = np.logspace(-4, 5, 10)
#: The largest Hausdorff distance at which a prediction is replaced by its map-matched route.
_MAX_SNAP_DISTANCE_M = 150.0


@dataclass(frozen=True, eq=False)
class RidgeAttack:
    """A linear map from an embedding to 32 points in metres."""

    roads: Roads
    model: Pipeline

    def reconstruct(self, embeddings: Floats, _progress: object = None) -> Reconstructions:
        """Predict a polyline for each embedding, map-matched if a route lies within 150 m."""
        predicted_xy = self.model.predict(embeddings.astype(np.float64))
        predicted_xy = predicted_xy.reshape(len(embeddings), -1, 2)
        predicted_lines = Polylines.from_arrays(predicted_xy)
        matched_lines = Matcher(self.roads).match(predicted_lines).to_polylines(self.roads)
        matched_indices = np.flatnonzero(matched_lines.counts)
        metrics = compute_polyline_metrics(
            predicted_lines.take(matched_indices), matched_lines.take(matched_indices)
        )
        lines = list(predicted_xy)
        for index in matched_indices[metrics["hd_m"] <= _MAX_SNAP_DISTANCE_M]:
            lines[index] = matched_lines[index]
        return Reconstructions(Polylines.from_arrays(lines))

    def export_weights(self) -> Weights:
        """Return no weights: refitting is fast."""
        return {}


def _resample_by_point_index(lines: Polylines) -> Floats:
    """Return ``(n, 32, 2)`` points, evenly spaced by point index along each line."""
    positions = np.linspace(
        lines.offsets[:-1], lines.offsets[1:] - 1, _RESAMPLED_POINT_COUNT, axis=1
    )
    point_indices = np.arange(len(lines.xy))
    return np.stack([np.interp(positions, point_indices, values) for values in lines.xy.T], axis=2)


def fit(knowledge: AttackerKnowledge, _config: TrainingConfig) -> RidgeAttack:
    """Regress on points spaced by arc length and by index, and select by leave-one-out error."""
    pairs = knowledge.pairs.take_first(_MAX_TRAINING_PAIRS)
    embeddings = pairs.vectors.astype(np.float64)
    models = []
    for target_xy in (
        resample_to_array(pairs.trips.lines, _RESAMPLED_POINT_COUNT),
        _resample_by_point_index(pairs.trips.lines),
    ):
        model = make_pipeline(StandardScaler(), RidgeCV(_RIDGE_PENALTIES))
        models.append(model.fit(embeddings, target_xy.reshape(len(pairs), -1)))
    return RidgeAttack(knowledge.roads, max(models, key=lambda model: model[-1].best_score_))
