"""The ways in which inspectors' networks differ, beyond their backbones."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from flawsmith.inspector.maps import BOX_STRIDE, MASK_STRIDE


class Turn(NamedTuple):
    """How the second look is taken."""

    stride: int
    """The frame is padded to this before it is turned, so that the cells of both looks coincide."""
    boxes: bool
    """Whether the box map is averaged, as the mask map always is."""


class Layout(BaseModel, frozen=True):
    """The defaults are those of format 1, which stored none of this."""

    slim: bool = False
    """Whether the convolutions after the backbone are separable."""
    relayed: bool = False
    """Whether a box's sides are passed on from the cells that are nearer to them."""
    second_look: Literal["never", "for masks", "always"] = "for masks"

    def turn(self, masks: bool, boxes: bool) -> Turn | None:
        """For a network with these heads."""
        if boxes and self.second_look == "always":
            return Turn(BOX_STRIDE, boxes=True)
        return Turn(MASK_STRIDE, boxes=False) if masks and self.second_look != "never" else None


ACCURATE = Layout(relayed=True, second_look="always")
FAST = Layout(slim=True, relayed=True, second_look="never")
