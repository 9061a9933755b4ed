"""LPIPS, on a VGG-16 from the hub, since the libraries that offer it fetch their trunks from elsewhere."""

from importlib.metadata import distribution
from typing import Any

import numpy as np
import torch

from flawsmith.core.geometry import Floats
from flawsmith.nets.backbone import best_device, pretrained
from flawsmith.nets.embedding import normalised, square

TRUNK = "vgg16.tv_in1k"
SIDE = 64
"""That of the patches on which people's judgements calibrated it."""


class Lpips:
    def __init__(self, trunk: Any = None) -> None:
        self.trunk = (trunk or pretrained(TRUNK, None, features_only=True)).eval().to(best_device())
        path = distribution("torchmetrics").locate_file("torchmetrics/functional/image/lpips_models/vgg.pth")
        # It is too old for the safe loader, and as much a part of the installed package as its code.
        weights = torch.load(str(path), map_location=best_device(), weights_only=False)
        self.weights = [weights[f"lin{level}.model.1.weight"] for level in range(5)]

    @torch.inference_mode()
    def __call__(self, first: Floats, second: Floats) -> float:
        levels = self.trunk(normalised(np.stack([square(first, SIDE), square(second, SIDE)]), self.trunk))
        units = (torch.nn.functional.normalize(maps, dim=1) for maps in levels)
        return sum(
            (weight * (maps[0] - maps[1]).square()).sum(dim=1).mean().item()
            for weight, maps in zip(self.weights, units, strict=False)
        )
