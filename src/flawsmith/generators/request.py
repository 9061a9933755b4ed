"""What the user may ask of a generated image."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import ndimage

from flawsmith.core.dataset import Defect, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Mask

Range = tuple[float, float]
Position = Literal["edge", "interior"] | tuple[float, float]

MOST_PER_IMAGE = 100


@dataclass(frozen=True, eq=False)
class Controls:
    """Whatever is left as None follows the labelled examples of the class. A range may be one number."""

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
    whole_tiles: bool = field(default=False, repr=False)
    """Whether a diffusion method draws bare tiles from its prompt, with no background and no true label."""

    def __post_init__(self) -> None:
        limits = {
            "per_image": (1, MOST_PER_IMAGE),
            "size": (2, 8192),
            "angle": (-360, 360),
            "contrast": (0.01, 10),
        }
        for name, (least, most) in limits.items():
            if isinstance(number := getattr(self, name), int | float):
                object.__setattr__(self, name, (number, number))
            if (given := getattr(self, name)) and not least <= given[0] <= given[1] <= most:
                raise FlawsmithError(
                    f"{name} is {given[0]:g} to {given[1]:g}",
                    fix=f"Give the low end first, and keep both from {least} to {most}",
                )
        if not (self.position in (None, "edge", "interior") or _is_point(self.position)):
            raise FlawsmithError(
                f"the position is {self.position}", fix="Give edge, interior, or X,Y with both from 0 to 1"
            )
        if isinstance(self.position, tuple) and self.per_image and self.per_image[1] > 1:
            raise FlawsmithError(
                "several defects cannot share one position", fix="Give edge or interior instead"
            )
        planned = self.per_image, self.size, self.position, self.angle, self.contrast, self.mask
        if self.whole_tiles and (self.mix_classes or any(control is not None for control in planned)):
            raise FlawsmithError("whole tiles cannot be controlled", fix="Leave the other controls out")
        if self.mask is not None:
            object.__setattr__(self, "mask", np.asarray(self.mask) > 0)
            if not self.mask.any():
                raise FlawsmithError("the mask is empty", fix="Draw the defect in white on black")
            if self.mask[[0, 0, -1, -1], [0, -1, 0, -1]].all() and self.mask.mean() > 0.5:
                raise FlawsmithError(
                    "the mask is white or transparent all round", fix="Draw the defect in white on black"
                )
            if len(self.pieces) > MOST_PER_IMAGE:
                raise FlawsmithError(
                    f"the mask has {len(self.pieces)} pieces", fix=f"Keep to {MOST_PER_IMAGE}"
                )
            if self.per_image or self.size or self.position or self.angle:
                raise FlawsmithError(
                    "a mask already fixes the count, size, position and angle", fix="Leave those options out"
                )

    @cached_property
    def pieces(self) -> list[Defect]:
        """The mask's connected pieces, each of which becomes a defect."""
        if self.mask is None:
            return []
        regions, _ = ndimage.label(self.mask, np.ones((3, 3)))
        spans = enumerate(ndimage.find_objects(regions), 1)
        return [Defect.from_mask("", regions[y, x] == index, x.start, y.start) for index, (y, x) in spans]

    @property
    def count(self) -> tuple[int, int] | None:
        """How many defects an image must get, if the controls say."""
        if self.pieces:
            return len(self.pieces), len(self.pieces)
        return (1, 1) if isinstance(self.position, tuple) else self.per_image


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
