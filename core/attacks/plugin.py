"""An adapter for a user's attack, referenced as ``module:name``."""

from dataclasses import dataclass

import numpy as np

from trajleak.core.attacks.base import AttackerKnowledge, AttackSpec
from trajleak.core.errors import InputError
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.imports import Plugin, wrap_plugin_errors
from trajleak.core.utils.typing import Floats


@dataclass(frozen=True, eq=False)
class _PluginAttack:
    plugin: Plugin
    roads: Roads

    def reconstruct(self, embeddings: Floats, _progress: object = None) -> Reconstructions:
        reference = self.plugin.reference
        with wrap_plugin_errors(reference):
            predictions = self.plugin.function(embeddings.copy())
            if not isinstance(predictions, Routes | Polylines):
                predictions = Polylines.from_arrays(predictions)
        if len(predictions) != len(embeddings):
            raise InputError(
                f"{reference} returned {len(predictions)} reconstructions for {len(embeddings)} "
                "embeddings; expected one for each embedding."
            )
        if isinstance(predictions, Routes):
            return Reconstructions.from_routes(predictions, self.roads)
        if not np.isfinite(predictions.xy).all():
            raise InputError(f"{reference} returned NaN or infinite coordinates.")
        return Reconstructions(predictions)

    def export_weights(self) -> Weights:
        return {}


def make_plugin_attack_spec(plugin: Plugin) -> AttackSpec:
    """Adapt a plugin function that takes `AttackerKnowledge` and returns a prediction function.

    The prediction function maps ``(n, dim)`` embeddings to `Routes`, `Polylines`, or `n` arrays
    of shape ``(point_count, 2)`` in metres.
    """

    def fit(knowledge: AttackerKnowledge, _config: TrainingConfig) -> _PluginAttack:
        with wrap_plugin_errors(plugin.reference):
            predict = plugin.function(knowledge)
        return _PluginAttack(Plugin(plugin.reference, predict), knowledge.roads)

    return AttackSpec(fit, plugin_source=plugin.source)
