"""What the user may ask of a generated image."""

from dataclasses import dataclass, field
from typing import Literal

from flawsmith.core.dataset import Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Mask

Range = tuple[float, float]
Position = Literal["edge", "interior"] | tuple[float, float]

MOST_PER_IMAGE = 100


@dataclass(frozen=True, eq=False)
class Controls:
    """Whatever is left as None follows the labelled examples of the class. Ranges include both ends."""

    per_image: tuple[int, int] | None = None
    """How many defects each image gets. By default up to three, as many as fit."""
    size: Range | None = None
    """The longer side of a defect's box, in pixels."""
    position: Position | None = None
    """A zone of the part, or a defect's centre as shares of the frame's width and height."""
    angle: Range | None = None
    """Of the long axis, in degrees anticlockwise from the x axis."""
    contrast: Range | None = None
    """A factor on the real defect's contrast."""
    mask: Mask | None = field(default=None, repr=False)
    """The exact pixels to paint, in a frame of the mask's own size."""
    mix_classes: bool = False
    """Whether an image's further defects may be of other classes."""

    def __post_init__(self) -> None:
        limits = {
            "per_image": (1, MOST_PER_IMAGE),
            "size": (2, 8192),
            "angle": (-360, 360),
            "contrast": (0.01, 10),
        }
        for name, (least, most) in limits.items():
            if (given := getattr(self, name)) and not least <= given[0] <= given[1] <= most:
                raise FlawsmithError(
                    f"{name} is {given[0]:g} to {given[1]:g}",
                    fix=f"Give the low end first, and keep both from {least} to {most}",
                )
        if not (self.position in (None, "edge", "interior") or _is_point(self.position)):
            raise FlawsmithError(
                f"the position is {self.position}", fix="Give edge, interior, or X,Y with both from 0 to 1"
            )
        if self.mask is not None:
            if not self.mask.any():
                raise FlawsmithError("the mask is empty", fix="Draw the defect in white on black")
            if self.per_image or self.size or self.position or self.angle:
                raise FlawsmithError(
                    "a mask already fixes the count, size, position and angle", fix="Leave those options out"
                )


def _is_point(position: object) -> bool:
    return isinstance(position, tuple) and len(position) == 2 and all(0 <= share <= 1 for share in position)


@dataclass(frozen=True, eq=False)
class Request:
    """One image. Its seed is its own, so the result depends on no other request."""

    label: str
    seed: int
    name: str = "synthetic.png"
    controls: Controls = field(default_factory=Controls)
    background: Sample | None = None
    """By default, one that resembles the surfaces on which the class was seen."""
