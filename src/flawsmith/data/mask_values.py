"""What the values in a set of mask files mean: defect or not, soft edges, or class numbers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from flawsmith.core.images import Pixels, open_image, orientation_of, turn_upright

MOST_LEVELS = 16
"""More values than this, with no class list to explain them, are shades and not classes."""

WHITE_BORDER = 0.75
"""A mostly white mask whose border is whiter than this has a white background."""


@dataclass(frozen=True)
class MaskFile:
    """A mask, cut down to the part that is not background so that a whole set fits in memory."""

    path: Path
    size: tuple[int, int]
    left: int
    top: int
    kept: Pixels | None
    """None where cutting would leave the whole frame."""
    levels: frozenset[int]
    """Its values other than 0."""
    coloured: bool
    whiteness: float
    """The share of its pixels that are nearer to its highest value than to 0."""
    on_white: bool

    @classmethod
    def read(cls, path: Path, inverted: bool = False) -> Self:
        values, coloured = _one_channel(read_values(path))
        if inverted:
            values = values.max() - values
        left, top, width, height = cv2.boundingRect(values)
        drawn = values[top : top + height, left : left + width]
        counts = np.bincount(drawn.ravel(), minlength=1)
        levels = frozenset(np.flatnonzero(counts).tolist()) - {0}
        whiteness = float(counts[(len(counts) - 1) // 2 + 1 :].sum() / values.size)
        on_white = not inverted and whiteness > 0.5 and _has_white_border(values)
        size = values.shape[1], values.shape[0]
        left, top, kept = (0, 0, None) if on_white else (left, top, drawn.copy())
        return cls(path, size, left, top, kept, levels, coloured, whiteness, on_white)

    @property
    def values(self) -> Pixels:
        return _one_channel(read_values(self.path))[0] if self.kept is None else self.kept

    @property
    def has_flat_colours(self) -> bool:
        """Few enough that a dark one is a class, and not a soft edge."""
        return self.coloured and len(self.levels) <= MOST_LEVELS

    def has_flat_grey(self) -> bool:
        """Whether a value between black and white fills an area, as a class does and a soft edge does not."""
        block = np.ones((3, 3), np.uint8)
        return any(
            cv2.erode((self.values == level).astype(np.uint8), block, borderValue=0).any()
            for level in self.levels - {255}
        )


def _has_white_border(values: Pixels) -> bool:
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    return bool(np.mean(border > values.max() / 2) > WHITE_BORDER)


def _one_channel(values: Pixels) -> tuple[Pixels, bool]:
    """Any colour stands out from the background, be that black or white. Also whether there was colour."""
    if values.ndim == 2:
        return values, False
    darkest, lightest = values.min(axis=2), values.max(axis=2)
    return darkest if _has_white_border(darkest) else lightest, bool((darkest != lightest).any())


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
        values = (np.maximum(values // 257, values > 0) if values.max() > 255 else values).astype(np.uint8)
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
