"""The EIA baseline: ARA-1's decoder over grid cells, without the road network."""

from dataclasses import dataclass

import torch

from trajleak.core.attacks.base import AttackerKnowledge
from trajleak.core.attacks.decoder import SequenceDecoder
from trajleak.core.attacks.whitening import get_embedding_dim
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.geometry.grid import GridVocabulary, encode_cell_ids
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.roads.network import Roads
from trajleak.core.utils.typing import Floats

_CELL_COORDINATES_KEY = "squares"


@dataclass(frozen=True, eq=False)
class EiaAttack:
    """Reconstructs a trip as the polyline through the centres of up to 20 cells."""

    vocabulary: GridVocabulary
    decoder: SequenceDecoder

    def reconstruct(self, embeddings: Floats, _progress: object = None) -> Reconstructions:
        """Predict a sequence of cells for each embedding."""
        tokens, offsets = self.decoder.decode(embeddings)
        lines = Polylines(self.vocabulary.centre_xy[tokens], offsets)
        cell_ids = encode_cell_ids(self.vocabulary.cell_coordinates[tokens])
        return Reconstructions(lines, cells=(cell_ids, offsets))

    def export_weights(self) -> Weights:
        """Return the decoder's weights and the vocabulary's cell coordinates."""
        weights = self.decoder.export_weights()
        return weights | {_CELL_COORDINATES_KEY: self.vocabulary.cell_coordinates}


def fit(knowledge: AttackerKnowledge, config: TrainingConfig) -> EiaAttack:
    """Train the decoder on a vocabulary built as t2vec's is, from the real auxiliary trips."""
    pairs = knowledge.pairs
    vocabulary = GridVocabulary.from_polylines(pairs.trips.lines.take(pairs.real))
    tokens, offsets = vocabulary.tokenize(pairs.trips.lines)
    torch.manual_seed(config.seed)
    decoder = SequenceDecoder(vocabulary.centre_xy, pairs.vectors.shape[1])
    decoder.fit(pairs, tokens, offsets, config, description="Training EIA")
    return EiaAttack(vocabulary, decoder)


def load(_roads: Roads, weights: Weights, _encoder: object = None) -> EiaAttack:
    """Restore the attack from the output of `EiaAttack.export_weights`."""
    vocabulary = GridVocabulary(weights[_CELL_COORDINATES_KEY])
    decoder = SequenceDecoder(vocabulary.centre_xy, get_embedding_dim(weights))
    decoder.load_weights(weights)
    return EiaAttack(vocabulary, decoder)
