"""Saving a fitted defence, so that later releases are transformed in the same way."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import safetensors
import safetensors.numpy

from trajleak.core.defences.embedding_transforms import PrincipalProjection, Quantiser
from trajleak.core.defences.registry import DefenceSetting, parse_embedding_defence
from trajleak.core.errors import InputError
from trajleak.core.io.outputs import SideFile, SideFileKind
from trajleak.core.utils.typing import Floats

# One key, because safetensors writes several in random order, and equal files must be equal bytes.
_METADATA_KEY = "trajleak.transform"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class SavedTransform:
    """A fitted defence, with the embeddings that it is valid for.

    It holds statistics, or values, of unprotected embeddings, and is as private as they are.

    Attributes
    ----------
    dim, encoder_name
        The dimension of the fitted embeddings, and their encoder's name, or ``""`` if unknown.
    """

    setting: DefenceSetting
    dim: int
    encoder_name: str
    defence: Quantiser | PrincipalProjection

    def find_mismatch(self, setting: DefenceSetting, dim: int, encoder_name: str) -> str | None:
        """Return the reason why the transform does not match these arguments, or None."""
        if setting != self.setting:
            return f"it was fitted for {self.setting.phrase}, not for {setting.phrase}"
        if dim != self.dim:
            return f"it was fitted to {self.dim} dimensions, and the embeddings have {dim}"
        if encoder_name and self.encoder_name and encoder_name != self.encoder_name:
            return f"it was fitted to the encoder {self.encoder_name!r}, not to {encoder_name!r}"
        return None

    def build_side_file(self) -> SideFile:
        """Return the safetensors file that `read_transform` reads, for a writer's `side_files`."""
        if isinstance(self.defence, Quantiser):
            tensors = {"quantiles": self.defence.quantiles}
        else:
            tensors = {"mean": self.defence.mean, "axes": self.defence.components}
        description = json.dumps(
            [_FORMAT_VERSION, self.setting.defence, int(self.setting.strength), self.encoder_name]
        )
        header = f"{_compute_checksum(description, tensors)} {description}"
        content = safetensors.numpy.save(tensors, {_METADATA_KEY: header})
        return SideFile(SideFileKind.TRANSFORM, lambda path: path.write_bytes(content))


def read_transform(path: Path) -> SavedTransform:
    """Read the transform that was saved beside a release.

    Raises
    ------
    InputError
        If `path` is missing, damaged or another kind of file.
    """
    if not path.is_file():
        raise InputError(f"There is no transform file {path}. Check the path.")
    try:
        return _parse_transform(path)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not a transform that this version of trajleak saved. Set "
            f"`transform` to the OUT{SideFileKind.TRANSFORM.value} of an earlier release, or "
            "use `refit`."
        ) from error


def _parse_transform(path: Path) -> SavedTransform:
    with safetensors.safe_open(path, framework="numpy") as file:
        header = (file.metadata() or {})[_METADATA_KEY]
        tensor_names = file.keys()
        tensors = {name: file.get_tensor(name) for name in tensor_names}
    checksum, description = header.split(" ", 1)
    if checksum != _compute_checksum(description, tensors):
        raise ValueError("The checksum does not match the content.")
    version, name, strength, encoder_name = json.loads(description)
    if version != _FORMAT_VERSION:
        raise ValueError(f"The format version is {version}, not {_FORMAT_VERSION}.")
    setting = parse_embedding_defence(name, strength)
    if setting.defence == "quantise":
        quantiles = tensors["quantiles"]
        return SavedTransform(setting, len(quantiles), encoder_name, Quantiser(quantiles, strength))
    projection = PrincipalProjection(tensors["mean"], tensors["axes"])
    return SavedTransform(setting, len(projection.mean), encoder_name, projection)


def _compute_checksum(description: str, tensors: dict[str, Floats]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, values in sorted(tensors.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode())
        digest.update(values.tobytes())
    return digest.hexdigest()
