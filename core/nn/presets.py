"""Build presets. A preset fixes trip and step counts, never durations, so it is reproducible."""

from dataclasses import dataclass

from trajleak.core.errors import InputError


@dataclass(frozen=True)
class Preset:
    """The training budget and data sizes of a build.

    Attributes
    ----------
    encoder_step_multiplier, attack_step_multiplier
        Multipliers of each network's step count in the `quick` preset.
    auxiliary_trip_count
        The number of auxiliary trips of an attacker with unlimited queries. Simulated trips make
        up any shortfall of real ones.
    max_target_count
        The maximum number of target trips.
    """

    name: str
    encoder_step_multiplier: float
    attack_step_multiplier: float
    auxiliary_trip_count: int
    max_target_count: int = 10_000

    @property
    def is_smoke_test(self) -> bool:
        """Whether attacks are trained for too few steps to estimate a risk."""
        return self.attack_step_multiplier < 1


PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            "tiny",
            encoder_step_multiplier=0.03,
            attack_step_multiplier=0.08,
            auxiliary_trip_count=1000,
            max_target_count=200,
        ),
        Preset(
            "quick",
            encoder_step_multiplier=1.0,
            attack_step_multiplier=1.0,
            auxiliary_trip_count=50_000,
        ),
        Preset(
            "standard",
            encoder_step_multiplier=2.0,
            attack_step_multiplier=2.0,
            auxiliary_trip_count=100_000,
        ),
    )
}


def get_preset(name: str) -> Preset:
    """Return the preset called `name`, or raise `InputError`."""
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name]
