"""Inputs and outputs of a training run. This module must not import torch."""

from dataclasses import dataclass
from typing import TypedDict

from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Array

#: Arrays by safetensors key.
Weights = dict[str, Array]


@dataclass(frozen=True)
class TrainingConfig:
    """Settings of one training run.

    Attributes
    ----------
    step_multiplier
        Factor applied to each network's step count in the `quick` preset.
    seed
        Seed for weight initialisation and batch sampling.
    device
        ``"auto"``, ``"cpu"`` or ``"cuda"``.
    progress
        Callback that reports the progress of long loops.
    """

    step_multiplier: float = 1.0
    seed: int = 0
    device: str = "auto"
    progress: ProgressCallback = ignore_progress

    def scale_step_count(self, base_step_count: int) -> int:
        """Return `base_step_count` times `step_multiplier`, rounded."""
        return round(base_step_count * self.step_multiplier)


class LossHistory(TypedDict):
    """Validation loss ``losses[i]`` after ``steps[i]`` training steps, starting at step 0."""

    steps: list[int]
    losses: list[float]
