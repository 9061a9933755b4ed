"""One vector for each image, from a pretrained network."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from flawsmith.core.geometry import Floats
from flawsmith.core.intensity import as_colour
from flawsmith.nets.backbone import best_device, placed, pretrained
from flawsmith.nets.cache import cached, weights_digest

EXTRACTORS: dict[str, tuple[str, dict[str, Any]]] = {
    "inception": ("inception_v3.tv_in1k", {}),
    "dinov2": ("vit_small_patch14_dinov2.lvd142m", {"img_size": 224}),
}


def square(image: Floats, side: int) -> Floats:
    shrinks = image.shape[0] * image.shape[1] > side * side
    return as_colour(
        cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    )


def normalised(images: Floats, network: Any) -> Tensor:
    """A stack of colour images from 0 to 1, as the network's weights expect it."""
    mean, spread = (np.float32(network.pretrained_cfg[key]) for key in ("mean", "std"))
    return torch.from_numpy((images - mean) / spread).permute(0, 3, 1, 2).to(best_device())


class Embedder:
    def __init__(self, extractor: str) -> None:
        """`inception`, `dinov2`, or any timm name or folder."""
        self.name, options = EXTRACTORS.get(extractor, (extractor, {}))
        self.network = placed(pretrained(self.name, "--extractor", **options).eval())
        self.side = options.get("img_size", self.network.pretrained_cfg["input_size"][-1])

    def embed(self, images: Iterable[Floats]) -> Floats:
        """The images are float32 from 0 to 1, of any size."""
        name = f"pooled-{self.side}-{weights_digest(self.network)}"
        return np.array(list(cached((square(image, self.side) for image in images), self._pooled, name)))

    @torch.inference_mode()
    def _pooled(self, images: Floats) -> Floats:
        maps = self.network.forward_features(normalised(images, self.network))
        return self.network.forward_head(maps, pre_logits=True).cpu().numpy()

    @torch.inference_mode()
    def class_odds(self, embeddings: Floats) -> Floats | None:
        """None if the network was not trained to classify."""
        if not isinstance(head := self.network.get_classifier(), torch.nn.Linear):
            return None
        return head(torch.from_numpy(embeddings).to(best_device())).double().softmax(dim=1).cpu().numpy()
