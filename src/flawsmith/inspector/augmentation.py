"""From a prepared frame to a crop that looks new: zoomed, flipped, relit, and laid over another."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from flawsmith.core.geometry import Box, Floats, box_areas, window_of

LEAST_VISIBLE = 0.3


@dataclass(frozen=True, eq=False)
class Patch:
    """A prepared frame, or a window of one."""

    image: Floats
    labels: Floats
    boxes: Floats
    """Rows of corners and class, for the box head."""

    def cut(self, box: Box) -> Patch:
        rows, columns = window = window_of(box)
        shift = [columns.start, rows.start, columns.start, rows.start, 0]
        return Patch(self.image[window].copy(), self.labels[window].copy(), self.boxes - shift)


class Batch(NamedTuple):
    """Or one crop of it."""

    images: Floats
    labels: Floats
    boxes: Floats


@dataclass(frozen=True)
class Augmentation:
    size: int
    count: int
    """The side of a crop, and how many make a batch."""
    zoom: float
    stretch: float
    contrast: float
    """The most that each changes, as a logarithm."""
    unzoomed: float
    """Resampling softens the grain, so this share of the crops stays as sharp as the frames on the line."""
    overlaid: float = 0

    def crop(self, patch: Patch, around: Floats | None, rng: np.random.Generator) -> Batch:
        size, extent = self.size, np.array(patch.labels.shape[::-1])
        zoom = np.exp(rng.uniform(-self.zoom, self.zoom) + rng.uniform(-self.stretch, self.stretch, 2))
        zoom = np.ones(2) if rng.random() < self.unzoomed else zoom
        span = size / zoom
        if around is None:
            centre = rng.uniform(0, extent)
        else:
            centre = rng.uniform(around[:2], around[2:]) + rng.uniform(-0.4, 0.4, 2) * span
        # A crop may run a little past the frame, as padded frames do.
        slack = extent - span + rng.integers(0, 12, 2)
        low = np.clip(centre - span / 2, 0, np.maximum(slack, 0)).astype(int)
        high = np.minimum(low + np.round(span).astype(int), extent)
        width, height = np.clip(np.round((high - low) * zoom), 1, size).astype(int)
        window = slice(low[1], high[1]), slice(low[0], high[0])

        *colours, nearness = cv2.split(cv2.resize(patch.image[window].astype(np.float32), (width, height)))
        image: Floats = np.zeros((size, size, len(colours) + 1), np.float32)
        image[:height, :width] = cv2.merge([*self._relit(colours, rng), nearness])
        labels: Floats = np.zeros((size, size), np.uint8)
        labels[:height, :width] = cv2.resize(
            patch.labels[window], (width, height), interpolation=cv2.INTER_NEAREST_EXACT
        )
        whole = (patch.boxes[:, :4] - np.tile(low, 2)) * np.tile((width, height) / (high - low), 2)
        cut = whole.clip(0, [width, height, width, height])
        visible = box_areas(cut) > LEAST_VISIBLE * np.minimum(box_areas(whole), width * height)
        boxes = np.column_stack([cut, patch.boxes[:, 4]])[visible]
        for axis, sides in ((1, [0, 2]), (0, [1, 3])):
            if rng.random() < 0.5:
                image, labels = cv2.flip(image, axis), cv2.flip(labels, axis)
                boxes[:, sides] = size - boxes[:, sides[::-1]]
        return Batch(image, labels, boxes)

    def _relit(self, colours: list[Floats], rng: np.random.Generator) -> list[Floats]:
        """Another exposure, tint and contrast. In log intensity, the first two are sums."""
        gain, exposure = float(np.exp(rng.uniform(-self.contrast, self.contrast))), rng.normal(0, 0.3)
        return [colour * gain + rng.normal(exposure, 0.08) for colour in colours]


def overlay(first: Batch, second: Batch) -> Batch:
    """Two crops in one, with the boxes of both. Averaging flattens them, which is made up for."""
    image = (first.images + second.images) / 2
    colours = image[..., :-1]
    colours += (2**0.5 - 1) * (colours - colours.mean())
    return Batch(image, first.labels, np.vstack([first.boxes, second.boxes]))


FOR_MASKS = Augmentation(size=128, count=12, zoom=0.4, stretch=0.25, contrast=0.6, unzoomed=0.3)
FOR_LONG_MASKS = replace(FOR_MASKS, size=176, count=6)
"""Long defects need their surroundings. Small ones gain more from twice as many crops a step."""
FOR_BOXES = Augmentation(
    size=160, count=8, zoom=0.35, stretch=0.25, contrast=0.15, unzoomed=0.15, overlaid=0.3
)
"""A box must be seen whole to be learned, and says so little that a network soon knows each by heart."""
