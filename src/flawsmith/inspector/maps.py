"""What a network says of a frame, in whichever library it runs."""

from typing import NamedTuple, Protocol

from flawsmith.core.geometry import Floats

STRIDE = 16
"""Inputs are a multiple of this in size."""
MASK_STRIDE = 2
BOX_STRIDE = 8


class Maps[Array](NamedTuple):
    """What the network says of each place. A head with no classes gives None."""

    masks: Array | None
    """Logits of the background, then of each outlined class, at `MASK_STRIDE`."""
    boxes: Array | None
    """Distances to the left, top, right and bottom side, then a logit per boxed class, at `BOX_STRIDE`."""


def turned_channels(count: int) -> list[int]:
    """Of a box map: turned half round, left and right change places, as do top and bottom."""
    return [2, 3, 0, 1, *range(4, count)]


class Eye(Protocol):
    def look(self, tile: Floats) -> Maps[Floats]:
        """The maps of one prepared tile. Both have their channels first."""
