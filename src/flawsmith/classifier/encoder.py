"""From an image to its features."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import timm
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from flawsmith.classifier.answers import check_pixels
from flawsmith.classifier.recipe import Recipe
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import DARK_OFFSET, as_grey, as_shares
from flawsmith.core.progress import track
from flawsmith.core.seeds import random_stream
from flawsmith.nets.backbone import best_device, pretrained
from flawsmith.nets.cache import cached, weights_digest
from flawsmith.nets.embedding import normalised, square
from flawsmith.nets.training import optimise, seeded

DEPTHS = (1 / 3, 1 / 2, 3 / 4, 1)
"""The layers whose statistics are taken. Texture shows in the early ones, and shape in the late."""
ROTATION_RATE, ROTATION_BATCH, LOWER_LAYERS_RATE = 1.5e-4, 8, 0.1


class Blueprint(BaseModel, frozen=True):
    """What it takes to build the encoder again, without the hub."""

    architecture: str
    mean: tuple[float, ...]
    std: tuple[float, ...]


class Encoder:
    def __init__(self, network: Any, recipe: Recipe) -> None:
        network.reset_classifier(0)
        if hasattr(network, "set_input_size"):
            network.set_input_size(img_size=(recipe.side, recipe.side))
        self.network, self.recipe = network.eval().to(best_device()), recipe

    @classmethod
    def pretrained(cls, recipe: Recipe) -> Self:
        network = pretrained(recipe.encoder, "--set encoder=")
        try:
            encoder = cls(network, recipe)
            encoder.features(np.zeros((1, recipe.side, recipe.side, 3), np.float32))
        except (RuntimeError, AssertionError, AttributeError, TypeError) as error:
            cause = f"{recipe.encoder} gives no {recipe.features} at {recipe.side} pixels ({error})"
            raise FlawsmithError(cause, fix="Try another side, or --set features=pooled") from error
        return encoder

    @classmethod
    def restored(cls, blueprint: Blueprint, weights: dict[str, Tensor], recipe: Recipe) -> Self:
        if not timm.is_model(blueprint.architecture) or ":" in blueprint.architecture:
            raise ValueError(f"timm has no architecture named {blueprint.architecture}")
        overlay = blueprint.model_dump(exclude={"architecture"})
        encoder = cls(
            timm.create_model(blueprint.architecture, num_classes=0, pretrained_cfg_overlay=overlay), recipe
        )
        encoder.network.load_state_dict(weights)
        return encoder

    @property
    def blueprint(self) -> Blueprint:
        return Blueprint.model_validate(self.network.pretrained_cfg)

    def prepared(self, pixels: Pixels, bits: int) -> Floats:
        """`bits` is the depth of 16-bit images."""
        check_pixels(pixels, bits)
        image = square(as_shares(pixels, bits), self.recipe.side)
        return evenly_lit(image) if self.recipe.even_light else image

    def encode(self, images: Iterable[Floats]) -> Floats:
        """Of prepared images, each of which is computed once and then found on disk."""
        return np.array(list(cached(images, self.features, self._name)), np.float32)

    def encode_turned(self, images: Iterable[Floats]) -> Floats:
        """Of the same, mirrored about their diagonal; none if the recipe has no use for them."""
        if self.recipe.network or not self.recipe.graph:
            return np.zeros((0, 0), np.float32)
        return self.encode(image.swapaxes(0, 1) for image in images)

    @cached_property
    def _name(self) -> str:
        return f"classifier-{self.recipe.features}-{weights_digest(self.network)}"

    @torch.inference_mode()
    def features(self, images: Floats) -> Floats:
        return self.of_batch(normalised(images, self.network)).cpu().numpy()

    def of_batch(self, batch: Tensor) -> Tensor:
        if self.recipe.features == "pooled":
            return self.network(batch)
        layers = sorted({max(round(len(self.network.feature_info) * depth) - 1, 0) for depth in DEPTHS})
        maps = self.network.forward_intermediates(batch, layers, norm=True, intermediates_only=True)
        statistics = (part for layer in maps for part in torch.std_mean(layer, dim=(2, 3), correction=0))
        return torch.cat(list(statistics), dim=1)

    def learn_rotations(self, images: Sequence[Floats], seed: int) -> list[float]:
        """The pretext task, which needs no labels. The lower half of the layers learns more slowly."""
        with seeded("rotation", seed):
            head = nn.Linear(self.network.head_hidden_size, 4).to(best_device())

        def loss_at(step: int) -> Tensor:
            rng = random_stream("rotation", seed, step)
            turns, chosen = (
                rng.integers(4, size=ROTATION_BATCH),
                rng.integers(len(images), size=ROTATION_BATCH),
            )
            turned = [np.rot90(images[index], turn) for index, turn in zip(chosen, turns, strict=True)]
            lit = np.stack(turned) * rng.uniform(0.8, 1.2, (ROTATION_BATCH, 1, 1, 1)).astype(np.float32)
            logits = head(self.network(normalised(lit, self.network)))
            return nn.functional.cross_entropy(logits, torch.from_numpy(turns).to(logits.device))

        layers = list(self.network.parameters())
        groups = [
            {"params": layers[: len(layers) // 2], "lr": LOWER_LAYERS_RATE * ROTATION_RATE},
            {"params": [*layers[len(layers) // 2 :], *head.parameters()], "lr": ROTATION_RATE},
        ]
        steps = self.recipe.rotation_steps
        return list(track(optimise(groups, loss_at, steps, weight_decay=1e-4), "Tuning the encoder", steps))


@cache
def light_model(side: int) -> tuple[Floats, Floats]:
    """The slopes and bends that light may have across an image, and what fits them to one."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].reshape(2, -1)
    shapes = np.column_stack([x, y, x * x, y * y, x * y])
    shapes = (shapes - shapes.mean(axis=0)).astype(np.float32)
    return shapes, np.linalg.pinv(shapes)


def evenly_lit(image: Floats) -> Floats:
    shapes, fit = light_model(len(image))
    light = shapes @ (fit @ np.log(as_grey(image) + DARK_OFFSET).ravel())
    return ((image + DARK_OFFSET) * np.exp(-light).reshape(*image.shape[:2], 1) - DARK_OFFSET).clip(0, 1)
