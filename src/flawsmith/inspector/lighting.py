"""Whether a frame is lit as the training images were."""

import math
from collections.abc import Iterable
from typing import Self

import cv2
from pydantic import BaseModel

from flawsmith.core.geometry import Floats
from flawsmith.core.intensity import DARK_OFFSET

LATITUDE = 1.25
"""By this factor a frame may go beyond every training image before it counts as drift."""

Range = tuple[float | None, float | None]


class Lighting(BaseModel, frozen=True):
    """The least and the most in training. What is not known is not checked."""

    level: Range
    """The mean, as a share of white."""
    across: Range = (None, None)
    down: Range = (None, None)
    """The brightness of the second half over that of the first."""

    @classmethod
    def of(cls, frames: Iterable[Floats]) -> Self:
        """From pixels that are shares of white. A regular sample of each frame's will do."""
        level, across, down = ((min(values), max(values)) for values in zip(*map(light, frames), strict=True))
        return cls(level=level, across=across, down=down)

    def drift(self, frame: Floats) -> str | None:
        faults = (
            (self.level, "darker", "brighter"),
            (self.across, "darker towards the right", "darker towards the left"),
            (self.down, "darker towards the bottom", "darker towards the top"),
        )
        for value, ((least, most), below, above) in zip(light(frame), faults, strict=True):
            if not (least or 0) / LATITUDE <= value <= (most or math.inf) * LATITUDE:
                return f"{below if least and value < least else above} than any training image"
        return None


def light(frame: Floats) -> tuple[float, float, float]:
    def level(part: Floats) -> float:
        return sum(cv2.mean(part)) / math.prod(part.shape[2:])  # cv2 gives each channel's

    def slope(first: Floats, second: Floats) -> float:
        return (level(second) + DARK_OFFSET) / (level(first) + DARK_OFFSET) if second.size else 1.0

    row, column = ((length + 1) // 2 for length in frame.shape[:2])
    return level(frame), slope(frame[:, :column], frame[:, column:]), slope(frame[:row], frame[row:])
