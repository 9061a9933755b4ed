"""Every way of painting a defect. Shapes, placement, blending and filtering are shared by all."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.generators.shapes import Shape
from flawsmith.generators.spot import Spot
from flawsmith.generators.transplant import paste, transplant


class Painter(Protocol):
    def __call__(self, shape: Shape, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
        """The spot's crop with the defect in it, in log intensity. Only the shape is kept."""


@runtime_checkable
class TilePainter(Protocol):
    def whole_tile(self, label: str, rng: np.random.Generator) -> Floats:
        """The log contrast of a picture of the class, made with no mask and no background."""


@dataclass(frozen=True)
class Method:
    name: str
    needs: str
    summary: str
    paint: Painter | None = None
    """None if it must be fitted first."""
    varied: bool = True
    """Whether shape and size vary by default, and edges are feathered."""
    contrast: tuple[float, float] = (1, 1)

    @property
    def per_image(self) -> tuple[int, int]:
        """By default. A learned method's cost is all in its defects, so each gets a background of its own."""
        return 1, 3 if self.paint else 1

    def check_needs_no_fit(self) -> None:
        if self.paint is None:
            fix = f"Run flawsmith fit --method {self.name}, and generate from the folder that it writes"
            raise FlawsmithError(f"{self.name} must be fitted first", fix=fix)


EXAMPLES = "a few defects of each class, labelled with boxes or masks"
BASE = f"{EXAMPLES}; a base: Stable Diffusion 1.x, or one from pretrain"
METHODS = (
    Method(
        "transplant",
        EXAMPLES,
        "real defects, reshaped, under the new light and grain",
        transplant,
        contrast=(0.65, 1.35),
    ),
    Method(
        "paste",
        EXAMPLES,
        "real defects, flipped and pasted as they are: the plain control",
        paste,
        varied=False,
    ),
    Method("stableidg", BASE, "diffusion, with a LoRA, a rare word for each class and a mask channel"),
    Method("lora", BASE, "diffusion, with a LoRA alone, which stock diffusers can load"),
    Method("dreambooth", BASE, "diffusion, with the whole U-Net tuned and its prior preserved"),
    Method("textual-inversion", BASE, "diffusion, with new words for each class and the base left as it is"),
    Method("controlnet", BASE, "diffusion, with a LoRA and a ControlNet that reads the mask"),
    Method("ddpm", EXAMPLES, "diffusion, with a small model trained from nothing on the defects alone"),
)


def method_named(name: str) -> Method:
    for method in METHODS:
        if method.name == name:
            return method
    raise FlawsmithError(
        f"there is no method named {name}", fix=f"Choose from {', '.join(method.name for method in METHODS)}"
    )
