"""Every way of painting a defect. Shapes, placement, blending and filtering are shared by all."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.generators.shapes import Shape
from flawsmith.generators.transplant import paste, transplant


class Painter(Protocol):
    def __call__(self, shape: Shape, background: Floats, contrast: float, rng: np.random.Generator) -> Floats:
        """The background's crop with the defect in it, both in log intensity. Only the shape is kept."""


@dataclass(frozen=True)
class Method:
    name: str
    needs: str
    summary: str
    paint: Painter
    varied: bool
    """Whether shape, size and strength vary by default, and edges are feathered."""


EXAMPLES = "a few defects of each class, labelled with boxes or masks"
METHODS = (
    Method("transplant", EXAMPLES, "real defects, reshaped, under the new light and grain", transplant, True),
    Method(
        "paste", EXAMPLES, "real defects, flipped and pasted as they are: the plain control", paste, False
    ),
)


def method_named(name: str) -> Method:
    for method in METHODS:
        if method.name == name:
            return method
    raise FlawsmithError(
        f"there is no method named {name}", fix=f"Choose from {', '.join(method.name for method in METHODS)}"
    )
