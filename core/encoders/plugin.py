"""Adapters for a user's encoder, referenced as ``module:name``."""

from dataclasses import dataclass

import numpy as np

from trajleak.core.encoders.base import EncoderTrainingData, validate_embeddings
from trajleak.core.nn.config import LossHistory, TrainingConfig, Weights
from trajleak.core.roads.network import Roads
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.imports import Plugin, wrap_plugin_errors
from trajleak.core.utils.typing import Floats


@dataclass(frozen=True, eq=False)
class PluginEncoder:
    """Adapts a plugin function to `Encoder`.

    The function takes a list with a ``(point_count, 3)`` array per trip, whose columns are
    longitude, latitude and time in seconds, and returns one embedding per trip.
    """

    plugin: Plugin
    roads: Roads

    def embed(self, trips: Trips) -> Floats:
        """Return a ``(trip_count, dim)`` float32 array."""
        lonlat = self.roads.projection.to_degrees(trips.lines.xy)
        points = np.column_stack([lonlat, trips.times_s])
        with wrap_plugin_errors(self.plugin.reference):
            output = self.plugin.function(np.split(points, trips.lines.offsets[1:-1]))
            embeddings = np.asarray(output, dtype=np.float32)
        return validate_embeddings(embeddings, len(trips), self.plugin.reference)

    def export_weights(self) -> Weights:
        """Return no weights: a study does not store a plugin's model."""
        return {}


@dataclass(frozen=True)
class PluginEncoderFactory:
    """Adapts a pretrained plugin encoder to `EncoderFactory`."""

    plugin: Plugin

    def fit(
        self, corpus: EncoderTrainingData, _dim: int, _config: TrainingConfig, /
    ) -> tuple[PluginEncoder, LossHistory]:
        """Return the plugin encoder, without training, and an empty loss history."""
        return PluginEncoder(self.plugin, corpus.roads), LossHistory(steps=[], losses=[])

    def load(self, roads: Roads, _weights: Weights, _device: str = "cpu", /) -> PluginEncoder:
        """Return the plugin encoder, which has no stored weights."""
        return PluginEncoder(self.plugin, roads)
