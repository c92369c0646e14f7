"""The Muon optimiser: Nesterov momentum with orthogonalised updates (Jordan et al., 2024).

`torch.optim.Muon` always computes in bfloat16, which many CPUs only emulate. This implementation
uses the dtype that autocast selects.
"""

from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
#: The quintic whose iterates take each singular value of a unit-norm matrix close to 1.
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEP_COUNT = 5
#: Typical root mean square of an AdamW update, per unit of learning rate.
_ADAMW_UPDATE_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """Optimiser for 2-D parameters.

    Updates are scaled to the root mean square of AdamW's, so both take similar learning rates.
    """

    def __init__(self, matrices: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:  # noqa: ANN401, ARG002
        """Update each matrix that has a gradient. `closure` is ignored."""
        group = self.param_groups[0]
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            update = orthogonalize_matrix(matrix.grad.lerp(momentum, _MOMENTUM))
            step_size = group["lr"] * _ADAMW_UPDATE_RMS * max(matrix.shape) ** 0.5
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(update, alpha=step_size)


def orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Return a matrix with the same singular vectors, and singular values close to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    iterate = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEP_COUNT):
        gram = iterate @ iterate.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        iterate = torch.addmm(iterate, polynomial, iterate, beta=linear)
    return iterate
