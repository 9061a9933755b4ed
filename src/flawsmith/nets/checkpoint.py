"""A training loop's state on disk, from which it goes on exactly as it would have."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from flawsmith.core.images import write_file

INTERVAL_SECONDS = 60.0
PATIENCE = 20
"""A large model is saved less often: after this many times as long as saving it took."""


class Checkpoint:
    """The file's name must tell this training from any other. Of several processes, only one `writes`."""

    def __init__(self, path: Path, writes: bool = True, buffers: Sequence[Tensor] = ()) -> None:
        """`buffers` are what changes in training and is not the optimiser's, such as a batch norm's means."""
        self.path, self.writes = path, writes
        self._buffers = {f"buffer-{index}": buffer for index, buffer in enumerate(buffers)}
        self._due = time.monotonic() + INTERVAL_SECONDS

    @property
    def steps_done(self) -> int:
        return self._notes()["steps"]

    def _notes(self) -> dict[str, Any]:
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                return json.loads(file.metadata()["notes"])
        except FileNotFoundError, safetensors.SafetensorError:  # a power cut may leave half of one
            return {"steps": 0}

    def restore(self, optimiser: torch.optim.Optimizer, scaler: torch.amp.GradScaler) -> int:
        """Returns how many steps are done."""
        if not (notes := self._notes())["steps"]:
            return 0
        tensors, state = safetensors.torch.load_file(self.path), defaultdict[int, dict[str, Tensor]](dict)
        for key, buffer in self._buffers.items():
            buffer.copy_(tensors.pop(key))
        for key, tensor in tensors.items():
            number, name = key.split(".")
            state[int(number)][name] = tensor
        for index, parameter in enumerate(parameters_of(optimiser)):
            parameter.data.copy_(state[index].pop("value"))
            for name, tensor in state[index].items():
                if tensor.shape == parameter.shape:  # a fused step assumes the parameter's memory layout
                    state[index][name] = torch.empty_like(parameter).copy_(tensor)
        optimiser.load_state_dict({**optimiser.state_dict(), "state": dict(state)})
        scaler.load_state_dict(notes["scaler"])
        return notes["steps"]

    def save_if_due(self, steps: int, optimiser: torch.optim.Optimizer, scaler: torch.amp.GradScaler) -> None:
        if not self.writes or (started := time.monotonic()) < self._due:
            return
        tensors = {
            f"{index}.{name}": tensor
            for index, parameter in enumerate(parameters_of(optimiser))
            for name, tensor in {"value": parameter, **optimiser.state[parameter]}.items()
        }
        tensors = {
            key: tensor.detach().cpu().contiguous() for key, tensor in (tensors | self._buffers).items()
        }
        notes = json.dumps({"steps": steps, "scaler": scaler.state_dict()})
        write_file(self.path, safetensors.torch.save(tensors, {"notes": notes}))
        self._due = (now := time.monotonic()) + max(INTERVAL_SECONDS, PATIENCE * (now - started))


def parameters_of(optimiser: torch.optim.Optimizer) -> list[Tensor]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]
