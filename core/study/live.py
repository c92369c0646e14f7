"""Attacking a new trip that is simulated through user-selected road nodes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trajleak.core.encoders.base import EncoderFactory
from trajleak.core.errors import InputError
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.roads.paths import route_through_nodes
from trajleak.core.study.attacking import load_encoder, load_or_fit_attack
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import rank_main_attacks
from trajleak.core.study.study import Study
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.demand import get_departure_times_s
from trajleak.core.trips.simulation import sample_gps_points
from trajleak.core.utils.ragged import counts_to_offsets
from trajleak.core.utils.typing import Floats


class LiveAttackResult(NamedTuple):
    """The result of `LiveAttacker.play`.

    Attributes
    ----------
    xy
        The simulated GPS points in metres, shape ``(point_count, 2)``.
    vector
        The embedding of the trip, shape ``(dim,)``.
    reconstruction_xy
        The polyline reconstructed from `vector` alone.
    scores
        The scores of that reconstruction, by metric.
    """

    xy: Floats
    vector: Floats
    reconstruction_xy: Floats
    scores: pd.Series


class LiveAttacker:
    """Keeps one encoder of a study and its strongest attack loaded, for repeated calls."""

    def __init__(self, study: Study, encoder_key: Pair, encoder_factory: EncoderFactory) -> None:
        self.attack_key = rank_main_attacks(study, encoder_key)[0]
        self._roads = study.roads
        self._encoder = load_encoder(study, encoder_key, encoder_factory)
        self._attack = load_or_fit_attack(study, encoder_key, self.attack_key, self._encoder)
        self._departure_times_s = get_departure_times_s(study.validation.trips)
        self._interval_s = study.validation.trips.compute_interval_s()

    def play(self, stops: Sequence[int]) -> LiveAttackResult:
        """Simulate the fastest trip through the node indices `stops`, embed it and attack it.

        `stops` also seeds the GPS noise, so equal input gives an equal result.
        """
        roads = self._roads
        nodes = np.array(stops, dtype=np.int64)
        route = route_through_nodes(
            roads,
            nodes,
            counts_to_offsets([len(nodes)]),
            costs=roads.travel_times_s,
            min_cost_per_m=1 / roads.free_flow_mps.max().item(),
        )
        if not route.is_nonempty.all():
            raise InputError("No street leads between these stops. Add one further away.")
        rng = np.random.default_rng(nodes)
        lines, times_s = sample_gps_points(
            roads, route, self._departure_times_s, self._interval_s, rng
        )
        embeddings = self._encoder.embed(Trips(np.array(["drawn"], dtype=object), lines, times_s))
        reconstructions = self._attack.reconstruct(embeddings)
        assert reconstructions.lines is not None
        scores = score(GroundTruth(roads, lines, route), reconstructions).iloc[0]
        return LiveAttackResult(
            xy=lines[0],
            vector=embeddings[0],
            reconstruction_xy=reconstructions.lines[0],
            scores=scores,
        )
