"""The crop around a defect, which is what gets scored and classified."""

from dataclasses import dataclass

import numpy as np

from flawsmith.core.dataset import Sample
from flawsmith.core.geometry import Box, window_of
from flawsmith.core.images import Pixels

CONTEXT, NARROWEST_CROP = 1.5, 48


@dataclass(frozen=True)
class Shot:
    """A whole frame, or a part of one."""

    sample: Sample
    box: Box
    label: str = ""

    @classmethod
    def whole(cls, sample: Sample, label: str = "") -> Shot:
        return cls(sample, (0, 0, sample.width, sample.height), label)

    @classmethod
    def around(cls, sample: Sample, box: Box, label: str) -> Shot:
        return cls(sample, crop_around(box, sample.width, sample.height), label)

    def pixels(self) -> Pixels:
        return self.sample.pixels()[window_of(self.box)]


def crop_around(box: Box, width: int, height: int) -> Box:
    """Square, where the frame allows."""
    frame, corners = np.array([width, height]), np.reshape(box, (2, 2))
    size = np.minimum(max(CONTEXT * np.ptp(corners, axis=0).max(), NARROWEST_CROP), frame).astype(int)
    x, y = np.clip(corners.mean(axis=0) - size / 2, 0, frame - size).astype(int).tolist()
    return x, y, x + int(size[0]), y + int(size[1])
