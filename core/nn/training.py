"""Storable modules, and the training loop that encoders and attack networks share."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from trajleak.core.errors import InputError
from trajleak.core.nn.config import LossHistory, TrainingConfig, Weights
from trajleak.core.nn.muon import Muon
from trajleak.core.utils.typing import Array

#: Samples a batch with the given generator and returns its scalar loss.
LossFunction = Callable[[np.random.Generator], Tensor]

_VALIDATION_COUNT = 12
_VALIDATION_BATCH_COUNT = 4
_MAX_GRADIENT_NORM = 5.0
_MIN_MUON_MATRIX_SIZE = 16
_WARMUP_FRACTION = 0.04
_SCALE_KEY_SUFFIX = ".step"


class StoredModule(nn.Module):
    """A module whose attributes can be renamed without changing the keys of its stored weights.

    Attributes
    ----------
    stored_names
        ``{attribute name: stored name}`` for each of its own parameters, buffers and submodules
        that is stored under another name. It is read from every module in the tree.
    """

    stored_names: ClassVar[Mapping[str, str]] = {}

    def get_stored_key(self, state_key: str) -> str:
        """Translate a key of `state_dict` into its safetensors key."""
        module = self
        stored_parts = []
        for attribute in state_key.split("."):
            stored_parts.append(getattr(module, "stored_names", {}).get(attribute, attribute))
            module = getattr(module, attribute)
        return ".".join(stored_parts)

    def export_weights(self) -> Weights:
        """Return the parameters as float16, and the buffers as they are, by stored key."""
        float16_parameters = {name: value.half() for name, value in self.named_parameters()}
        state = self.state_dict() | float16_parameters
        return {self.get_stored_key(key): value.numpy(force=True) for key, value in state.items()}

    def load_weights(self, weights: Weights) -> None:
        """Load the output of `export_weights`, and switch to evaluation mode."""
        state = {key: torch.tensor(weights[self.get_stored_key(key)]) for key in self.state_dict()}
        self.load_state_dict(state)
        self.eval()


class Float16Module(StoredModule):
    """A network whose parameters are rounded to float16 for both storage and inference."""

    @property
    def device(self) -> torch.device:
        """The device that holds the parameters."""
        return next(self.parameters()).device

    def to_tensor(self, values: Array) -> Tensor:
        """Copy `values` to `device`, converting floats to float32."""
        dtype = torch.float32 if values.dtype.kind == "f" else None
        return torch.tensor(values, dtype=dtype, device=self.device)


class Int8Module(Float16Module):
    """A network whose matrices are quantised to int8 per row, for both storage and inference."""

    def export_weights(self) -> Weights:
        """Return the weights, with each matrix as int8 values and a ``(row_count, 1)`` scale."""
        weights = super().export_weights()
        for name, matrix in self.named_parameters():
            if matrix.ndim == 2:
                scale = matrix.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
                key = self.get_stored_key(name)
                weights[key] = (matrix / scale).round().to(torch.int8).numpy(force=True)
                weights[key + _SCALE_KEY_SUFFIX] = scale.numpy(force=True)
        return weights

    def load_weights(self, weights: Weights) -> None:
        """Dequantise and load the output of `export_weights`, and switch to evaluation mode."""
        keys = map(self.get_stored_key, self.state_dict())
        super().load_weights(
            {key: weights[key] * weights.get(key + _SCALE_KEY_SUFFIX, 1) for key in keys}
        )


def resolve_device(name: str) -> torch.device:
    """Return the available device that ``auto``, ``cpu`` or ``cuda`` selects."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"`device` must be auto, cpu or cuda, not {name!r}.")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA GPU on this machine. Set `device` to cpu.")
    # cuDNN's recurrent layers default to TF32, whose three digits are too few for the attacks.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _has_fast_bfloat16(device: torch.device) -> bool:
    # Without hardware support, bfloat16 is tens of times slower than float32.
    instruction_sets = ("avx512_bf16", "amx_bf16")
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, instruction_sets))


def train_network(
    network: Float16Module,
    loss_function: LossFunction,
    config: TrainingConfig,
    *,
    step_count: int,
    learning_rate: float,
    description: str,
    validation_loss_function: LossFunction | None = None,
    muon_learning_rate: float = 0.0,
    weight_decay: float = 0.01,
) -> LossHistory:
    """Minimise `loss_function` with linear warm-up and linear decay of the learning rates.

    `network` ends on the CPU, in evaluation mode, with its weights rounded to storage precision.

    Parameters
    ----------
    learning_rate
        Peak learning rate of AdamW.
    description
        Label passed to ``config.progress``.
    validation_loss_function
        Evaluated on the same batches at step 0 and at up to 12 evenly spaced later steps. Without
        it, the returned history is empty.
    muon_learning_rate
        If nonzero, Muon trains the hidden matrices at this peak rate, and AdamW the rest.
    """
    device = resolve_device(config.device)
    rng = np.random.default_rng(config.seed)
    network.to(device)
    autocast = partial(
        torch.autocast, device.type, torch.bfloat16, enabled=_has_fast_bfloat16(device)
    )
    optimisers = _make_optimisers(network, learning_rate, muon_learning_rate, weight_decay)
    validation_steps = set(np.linspace(0, step_count, _VALIDATION_COUNT + 1).round().tolist())
    history = LossHistory(steps=[], losses=[])

    def record_validation_loss(step: int) -> None:
        if validation_loss_function is None:
            return
        network.eval()
        with torch.no_grad(), autocast():
            losses = [
                validation_loss_function(np.random.default_rng(seed)).item()
                for seed in range(_VALIDATION_BATCH_COUNT)
            ]
        network.train()
        history["steps"].append(step)
        history["losses"].append(round(float(np.mean(losses)), 5))

    network.train()
    record_validation_loss(0)
    for step in config.progress(range(step_count), description):
        with autocast():
            loss = loss_function(rng)
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
        rate_factor = min((step + 1) / (_WARMUP_FRACTION * step_count), 1 - step / step_count)
        with autocast():
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * rate_factor
                optimiser.step()
        if step + 1 in validation_steps:
            record_validation_loss(step + 1)
    network.cpu()
    network.load_weights(network.export_weights())
    return history


def _make_optimisers(
    network: nn.Module, learning_rate: float, muon_learning_rate: float, weight_decay: float
) -> list[torch.optim.Optimizer]:
    matrices = _get_hidden_matrices(network) if muon_learning_rate else []
    matrix_ids = set(map(id, matrices))
    adamw = torch.optim.AdamW(
        [parameter for parameter in network.parameters() if id(parameter) not in matrix_ids],
        learning_rate,
        betas=(0.9, 0.98),
        weight_decay=weight_decay,
        fused=True,
    )
    if not matrices:
        return [adamw]
    return [adamw, Muon(matrices, muon_learning_rate, weight_decay)]


def _get_hidden_matrices(network: nn.Module) -> list[Tensor]:
    layers = [module for module in network.modules() if isinstance(module, nn.Linear | nn.GRU)]
    return [
        parameter
        for layer in layers
        for parameter in layer.parameters()
        if parameter.ndim == 2 and min(parameter.shape) >= _MIN_MUON_MATRIX_SIZE
    ]
