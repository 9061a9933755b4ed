"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from flawsmith.core.errors import FlawsmithError

WARM_UP_SHARE = 0.05


def optimise(
    parameter_groups: list[dict[str, Any]],
    loss_at: Callable[[int], Tensor],
    steps: int,
    weight_decay: float = 0.05,
) -> Iterator[float]:
    """AdamW with a warm-up and a cosine decay. Each `next` takes one step and gives its loss."""
    optimiser = torch.optim.AdamW(parameter_groups, weight_decay=weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda step: (
            min(1, (step + 1) / (WARM_UP_SHARE * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
        ),
    )
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    for step in range(steps):
        loss = loss_at(step)
        if not loss.isfinite():
            raise FlawsmithError(f"the loss stopped being finite at step {step}", fix="Try another --seed")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 5.0, foreach=True)
        optimiser.step()
        schedule.step()
        yield loss.item()
