"""Muon, which trains a small network in fewer steps than AdamW.

torch's own takes no convolutions, and works in bfloat16, which most CPUs emulate slowly.
"""

from functools import reduce
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ, ROUNDS = (3.4445, -4.775, 2.0315), 5
SMALLEST_SIDE = 16


class Muon(torch.optim.AdamW):
    """Matrices step along their orthogonalised momentum, at the size of an AdamW step. The rest use AdamW."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in filter(is_matrix, group["params"]):
                if (gradient := parameter.grad) is None:
                    continue
                if not (state := self.state[parameter]):  # AdamW expects a step in any state that it loads
                    state.update(momentum=torch.zeros_like(parameter), step=torch.zeros(()))
                momentum = state["momentum"].lerp_(gradient, 1 - MOMENTUM)
                update = orthogonalised(gradient.lerp(momentum, MOMENTUM).flatten(1))
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(update.view_as(parameter), alpha=0.2 * group["lr"] * max(update.shape) ** 0.5)
                parameter.grad = None  # so that AdamW passes over it
        return super().step(closure)


def is_matrix(parameter: Tensor) -> bool:
    return parameter.ndim > 1 and min(parameter.shape[:2]) >= SMALLEST_SIDE


def orthogonalised(matrix: Tensor) -> Tensor:
    """With all its singular values brought near to one."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    # The rounds work on square matrices of the shorter side, and the wide one is multiplied only once.
    gram, factors = matrix @ matrix.T, list[Tensor]()
    for _ in range(ROUNDS):
        if factors:
            gram = factors[-1] @ gram @ factors[-1]
        factors.append(torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic))
        factors[-1].diagonal().add_(linear)
    return reduce(torch.mm, factors) @ matrix
