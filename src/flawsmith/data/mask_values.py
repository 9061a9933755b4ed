"""What the values in a set of mask files mean: defect or not, soft edges, or class numbers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from flawsmith.core.images import Pixels, open_image, orientation_of, turn_upright

MOST_LEVELS = 16
"""More values than this, with no class list to explain them, are shades and not classes."""


@dataclass(frozen=True)
class MaskFile:
    """A mask, cut down to the part that is not background so that a whole set fits in memory."""

    path: Path
    size: tuple[int, int]
    left: int
    top: int
    values: Pixels
    levels: frozenset[int]
    """Its values other than 0."""
    coloured: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        values = read_values(path)
        coloured = values.ndim == 3 and bool((values != values[..., :1]).any())
        if values.ndim == 3:
            values = values.max(axis=2)
        left, top, width, height = cv2.boundingRect(values)
        drawn = values[top : top + height, left : left + width].copy()
        levels = frozenset(np.flatnonzero(np.bincount(drawn.ravel())).tolist()) - {0}
        return cls(path, (values.shape[1], values.shape[0]), left, top, drawn, levels, coloured)

    def has_flat_grey(self) -> bool:
        """Whether a value between black and white fills an area, as a class does and a soft edge does not."""
        block = np.ones((3, 3), np.uint8)
        return any(
            cv2.erode((self.values == level).astype(np.uint8), block, borderValue=0).any()
            for level in self.levels - {255}
        )


def read_values(path: Path) -> Pixels:
    """8-bit values as stored: a palette gives its indices, and a transparent layer gives its opacity."""
    with open_image(path) as image:
        orientation = orientation_of(image)
        # An optimiser may have put white first in a palette, and then the colours are the truth.
        white_first = (image.getpalette() or [])[:6] == [255, 255, 255, 0, 0, 0]
        values = np.array(image.convert("L") if image.mode == "1" or white_first else image)
        if image.mode in ("LA", "RGBA"):
            values = values[..., :-1] if values[..., -1].all() else values[..., -1]
    if values.dtype != np.uint8:
        values = (values // 257 if values.max() > 255 else values).astype(np.uint8)
    return turn_upright(values, orientation)


def holds_class_numbers(masks: list[MaskFile], names: dict[int, str]) -> bool:
    """Decided for the set as a whole: one mask of 0 and 1 could be either."""
    levels = set().union(*(mask.levels for mask in masks))
    greys = levels - {255}
    if not greys or any(mask.coloured for mask in masks):
        return False
    if greys <= names.keys():
        return True
    if len(levels) == 1 or len(levels) > max(MOST_LEVELS, len(names)):
        return False
    if levels == {1, 255} and all(len(mask.levels) < 2 for mask in masks):
        return False  # 0/1 masks from one tool and 0/255 masks from another
    return max(greys) <= MOST_LEVELS or 255 not in levels or any(mask.has_flat_grey() for mask in masks)
