"""Boxes and masks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1 in pixels, half-open: (0, 0, 1, 1) is the top left pixel."""

Window = tuple[slice, slice]
"""Rows and columns, ready to index an image."""

Mask = NDArray[np.bool_]
Floats = NDArray[Any]


def window_of(box: Box) -> Window:
    """The whole pixels that a box touches."""
    x0, y0, x1, y1 = box
    return slice(math.floor(y0), math.ceil(y1)), slice(math.floor(x0), math.ceil(x1))


def grow(box: Box, margin: float, width: int, height: int) -> Box:
    """The box with a margin all round, kept inside the frame."""
    x0, y0, x1, y1 = box
    return max(x0 - margin, 0), max(y0 - margin, 0), min(x1 + margin, width), min(y1 + margin, height)


def box_areas(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_overlaps(first: Floats, second: Floats) -> Floats:
    """The area that each of n boxes shares with each of m, as n × m."""
    across, down = (
        np.minimum.outer(first[:, axis + 2], second[:, axis + 2])
        - np.maximum.outer(first[:, axis], second[:, axis])
        for axis in (0, 1)
    )
    return np.maximum(across, 0) * np.maximum(down, 0)


def box_ious(first: Floats, second: Floats) -> Floats:
    shared = box_overlaps(first, second)
    return shared / np.maximum(box_areas(first)[:, None] + box_areas(second) - shared, 1e-9)
