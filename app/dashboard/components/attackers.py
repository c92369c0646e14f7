"""A study's attackers on released points, cached across pages and visitors."""

from functools import lru_cache

import numpy as np
import streamlit as st

from trajleak.core.exposure.attackers import Attackers
from trajleak.core.exposure.gp import KernelFamily
from trajleak.core.roads.network import Roads
from trajleak.core.study.study import Study
lazy from trajleak.core.exposure.driving import RoadAttacker


def get_exposure_attackers(study: Study, kernel_family: KernelFamily = "matern") -> Attackers:
    """Return the study's attackers. The first call after installation runs numba's compiler."""
    with st.spinner("Preparing the attacker who knows the streets. This is slow only once."):
        return Attackers(study.kernel(kernel_family), _get_road_attacker(study.roads))


@lru_cache(maxsize=1)
def _get_road_attacker(roads: Roads) -> RoadAttacker:
    attacker = RoadAttacker(roads)
    # One prediction triggers compilation while the spinner is visible.
    attacker.predict_positions(roads.node_xy[:1], np.zeros(1, dtype=np.int64), np.zeros(1))
    return attacker
