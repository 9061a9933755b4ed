"""What a GPU needs to train repeatably, and to be kept busy by small networks."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

Function = Callable[..., Tensor]


@contextmanager
def repeatable(strictly: bool = False) -> Iterator[None]:
    """A GPU's fastest kernels add in no fixed order, so that no two trainings would end alike.

    Unless `strictly`, a kernel that has no repeatable form only warns, as one of a user's network may.
    """
    if not torch.cuda.is_available():
        yield
        return
    before = torch.are_deterministic_algorithms_enabled()
    lenient = torch.is_deterministic_algorithms_warn_only_enabled()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=not strictly)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before, warn_only=lenient)


@contextmanager
def uncollected() -> Iterator[None]:
    """Freeing an old recording would spoil one that is being made."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class Replayed:
    """A function of tensors. On a GPU its kernels are recorded, once for each shape, and then replayed.

    Python takes several times as long to launch them as they take to run. The function must not look
    at a value, and the `learned` weights that it uses must stay where they are.
    """

    def __init__(self, function: Function, learned: Iterable[Tensor] = ()) -> None:
        self._function, self._learned = function, list(learned)
        self._recordings: dict[object, Function] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not inputs[0].is_cuda:
            return self._function(*inputs)
        learning = torch.is_grad_enabled() and any(t.requires_grad for t in (*inputs, *self._learned))
        key = learning, *((tensor.shape, tensor.dtype, tensor.requires_grad) for tensor in inputs)
        if key not in self._recordings:
            slots = tuple(t.detach().clone().requires_grad_(t.requires_grad) for t in inputs)
            with uncollected():
                self._recordings[key] = (self._both_ways if learning else self._forwards)(slots)
        return self._recordings[key](*inputs).clone()

    def _both_ways(self, slots: tuple[Tensor, ...]) -> Any:
        module: Any = nn.Module()
        module.learned, module.forward = nn.ParameterList(self._learned), self._function
        return torch.cuda.make_graphed_callables(module, slots, num_warmup_iters=1, allow_unused_input=True)

    @torch.no_grad()
    def _forwards(self, slots: tuple[Tensor, ...]) -> Function:
        self._function(*slots)  # the libraries choose their kernels, and take their memory, at first use
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            output = self._function(*slots)

        def replay(*inputs: Tensor) -> Tensor:
            for slot, tensor in zip(slots, inputs, strict=True):
                slot.copy_(tensor)
            graph.replay()
            return output

        return replay
