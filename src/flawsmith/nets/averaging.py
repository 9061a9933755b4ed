"""Weights averaged along a training, which depend less on the luck of its last batches."""

import torch
from torch import nn

EVERY = 10
LAST_RATE = 0.3
"""As a share of the first. The steps stay large, and the averaging does the settling."""


class Average:
    """Over the second half of the steps. After the last, it takes the place of the network's own weights."""

    def __init__(self, network: nn.Module, steps: int) -> None:
        self._steps = steps
        self._live = [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
        self.means = [tensor.clone() for tensor in self._live]

    def note(self, done: int) -> None:
        left, into_second_half = self._steps - done, done - self._steps // 2
        if into_second_half > 0 and left % EVERY == 0:
            torch._foreach_lerp_(self.means, self._live, 1 / -(-into_second_half // EVERY))
        if not left:
            torch._foreach_copy_(self._live, self.means)
