"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.seeds import derive_seed
from flawsmith.nets.averaging import LAST_RATE, Average
from flawsmith.nets.checkpoint import Checkpoint, parameters_of
from flawsmith.nets.muon import Muon

WARM_UP_SHARE = 0.05


@contextmanager
def seeded(*key: int | str) -> Iterator[None]:
    """For the first weights of a network, without touching the caller's random state."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(*key))
        yield


@contextmanager
def repeatable() -> Iterator[None]:
    """A GPU's fastest kernels add in no fixed order, so that no two trainings would end alike."""
    if not torch.cuda.is_available() or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True, warn_only=True)  # a user's network may have no such kernels
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def optimise(
    parameter_groups: list[dict[str, Any]],
    loss_at: Callable[[int], Tensor],
    steps: int,
    *,
    weight_decay: float = 0.05,
    decay: bool = True,
    muon: bool = False,
    average: Average | None = None,
    checkpoint: Checkpoint | None = None,
    scaler: torch.amp.GradScaler | None = None,
) -> Iterator[float]:
    """AdamW or Muon, with a warm-up and a decay. Each `next` takes a step and gives its loss.

    `loss_at` must draw its randomness from the step's number alone, so that a checkpoint resumes exactly.
    """
    scaler = scaler or torch.amp.GradScaler(enabled=False)
    fused = not (muon and scaler.is_enabled())  # a scaler leaves it to a fused step to skip an overflow
    optimiser = (Muon if muon else torch.optim.AdamW)(
        parameter_groups, weight_decay=weight_decay, fused=fused
    )
    rates = [group["lr"] for group in optimiser.param_groups]
    for step in range(checkpoint.restore(optimiser, scaler) if checkpoint else 0, steps):
        left = 1 - (1 - LAST_RATE) * step / steps if average else (1 + math.cos(math.pi * step / steps)) / 2
        factor = min(1, (step + 1) / (WARM_UP_SHARE * steps)) * left
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * factor if decay else rate
        optimiser.zero_grad()
        with repeatable():
            scaler.scale(loss := loss_at(step)).backward()
        if not math.isfinite(value := loss.item()):
            fix = "Try another --seed or, for a generator, --set a lower rate; for diffusion, precision=fp32"
            raise FlawsmithError(f"the loss stopped being finite at step {step}", fix=fix)
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(parameters_of(optimiser), 5.0, foreach=True)
        scaler.step(optimiser)
        scaler.update()
        if average:
            average.note(step + 1)
        if checkpoint:
            checkpoint.save_if_due(step + 1, optimiser, scaler)
        yield value
