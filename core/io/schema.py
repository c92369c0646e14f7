"""The names that study format 1 stores, and the Python attribute that each one maps to.

Each mapping is ``{stored name: attribute name}``. To rename an attribute, change the value here and
leave the key. This module imports none of the classes, so that every layer can import it.
The keys of network weights are mapped in `trajleak.core.nn.training`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trajleak.core.errors import StudyError

#: The attributes of an object by stored name, as `RecordSchema.dump_record` returns them.
type StoredFields = dict[str, Any]


@dataclass(frozen=True)
class RecordSchema:
    """Converts between an object's attributes and a record with stored names, in stored order."""

    attributes: Mapping[str, str]

    def dump_record(self, instance: object) -> StoredFields:
        """Return the attributes of `instance` under their stored names."""
        return {name: getattr(instance, attribute) for name, attribute in self.attributes.items()}

    def load_record[T](self, record_type: Callable[..., T], record: Mapping[str, Any]) -> T:
        """Construct `record_type` from `record`, ignoring keys that are not in the schema."""
        for name in self.attributes:
            if name not in record:
                raise StudyError(f"A stored record has no {name!r} key, so the study is damaged.")
        arguments = {attribute: record[name] for name, attribute in self.attributes.items()}
        return record_type(**arguments)

    def dump_list(self, instance: object) -> list[Any]:
        """Return the attributes of `instance` in stored order."""
        return list(self.dump_record(instance).values())

    def load_list[T](self, record_type: Callable[..., T], values: Sequence[Any]) -> T:
        """Construct `record_type` from the output of `dump_list`."""
        return self.load_record(record_type, dict(zip(self.attributes, values, strict=False)))


#: ``settings.preset`` in the manifest.
PRESET_SCHEMA = RecordSchema(
    {
        "name": "name",
        "encoder_effort": "encoder_step_multiplier",
        "attack_effort": "attack_step_multiplier",
        "n_auxiliary": "auxiliary_trip_count",
        "most_targets": "max_target_count",
    }
)

#: ``settings["reading flags"]`` in the manifest, which omits the options that are unset.
READ_OPTIONS_SCHEMA = RecordSchema(
    {
        "id": "id",
        "time": "time",
        "lon": "lon",
        "lat": "lat",
        "person": "person",
        "crs": "crs",
        "time_format": "time_format",
        "geometry": "geometry",
        "layer": "layer",
        "swap": "swap",
        "occupancy": "occupancy",
    }
)

#: ``results.data.kernels`` in the manifest.
KERNEL_SCHEMA = RecordSchema(
    {
        "family": "family",
        "length_s": "length_s",
        "amplitude_m": "amplitude_m",
        "noise_m": "noise_m",
    }
)

#: An encoder's manifest entry, and the first columns of each report table.
PAIR_SCHEMA = RecordSchema({"model": "model", "dim": "dim"})

#: ``trial`` in an attack's manifest entry, stored as a list.
TRIAL_SCHEMA = RecordSchema({"method": "method", "queries": "queries", "draw": "draw"})

#: The first columns of a frontier row, under ``defence`` in a defence's manifest entry.
SETTING_SCHEMA = RecordSchema({"defence": "defence", "strength": "strength"})

#: The ``offline.`` and ``online.`` keys in the weights of `route-search`.
CALIBRATION_SCHEMA = RecordSchema({"slopes": "coefficients", "stretch": "conformal_scale"})

#: The files of a report directory.
REPORT_SCHEMA = RecordSchema(
    {
        "results.csv": "results",
        "positions.csv": "positions",
        "deletion.csv": "deletion",
        "encoders.csv": "encoders",
        "losses.csv": "losses",
        "gains.csv": "gains",
        "confidence.csv": "confidence",
        "frontier.csv": "frontier",
        "findings.csv": "findings",
    }
)

#: ``plugin`` in the manifest entry of a plugin encoder or attack.
PLUGIN_SOURCE_SCHEMA = RecordSchema({"reference": "reference", "path": "path", "sha256": "sha256"})
