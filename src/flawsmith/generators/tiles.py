"""From a place in a frame to what a learned method sees, and back.

A tile is log intensity with the light divided out. So a model learns contrast, and what it paints takes
on the light of any frame.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from flawsmith.core.dataset import Defect
from flawsmith.core.geometry import Box, Floats, Window, grow, window_of
from flawsmith.core.intensity import as_colour, to_log
from flawsmith.generators.exemplar import dilate
from flawsmith.generators.layers import blur, fill, like
from flawsmith.generators.shapes import RIM, Shape
from flawsmith.generators.spot import Spot

GAIN = 0.7
"""From log contrast to a tile's range of −1 to 1."""
FILLS = 0.7
"""A defect is zoomed towards this share of a tile's side."""


@dataclass(frozen=True)
class Optics:
    """How a base looks at frames."""

    tile: int
    stride: int
    """Tile sides are multiples of this."""
    zoom: float
    """The most that a small defect is enlarged. A large one is shown at half of it, if it fits."""
    widest: float = 1.7
    longest: float = 6
    """In tile sides. A defect that would exceed either is shrunk further."""

    def zoom_for(self, size: Floats) -> float:
        side = math.sqrt(size.prod())
        wanted = np.clip(FILLS * self.tile / side, self.zoom / 2, self.zoom)
        return float(min(wanted, self.widest * self.tile / side, self.longest * self.tile / size.max()))


@dataclass(frozen=True)
class Framing:
    """The part of a frame that a tile shows. Beyond the frame's edges, the tile shows its mirror image."""

    window: Window
    padding: tuple[int, int, int, int]
    """Top, bottom, left and right."""
    size: tuple[int, int]
    """The tile's width and height."""

    @classmethod
    def around(cls, box: Box, frame: tuple[int, int], optics: Optics, stretch: Floats | float = 1.0) -> Self:
        corners = np.reshape(box, (2, 2))
        extent = corners[1] - corners[0] + 2 * RIM
        zoom = optics.zoom_for(extent) * stretch
        needed = np.ceil((extent * zoom + optics.tile / 8) / optics.stride) * optics.stride
        size = np.maximum(needed, optics.tile).astype(int)
        span = np.ceil(size / zoom).astype(int)
        x0, y0 = np.round(corners.mean(axis=0) - span / 2).astype(int).tolist()
        x1, y1 = x0 + int(span[0]), y0 + int(span[1])
        rows, columns = window = window_of(grow((x0, y0, x1, y1), 0, *frame))
        padding = rows.start - y0, y1 - rows.stop, columns.start - x0, x1 - columns.stop
        return cls(window, padding, (int(size[0]), int(size[1])))

    def to_tile(self, crop: Floats) -> Floats:
        padded = cv2.copyMakeBorder(crop, *self.padding, cv2.BORDER_REFLECT)
        shrinks = padded.shape[1] > self.size[0]
        return cv2.resize(padded, self.size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)

    def to_crop(self, tile: Floats) -> Floats:
        (rows, columns), (top, bottom, left, right) = self.window, self.padding
        height, width = rows.stop - rows.start, columns.stop - columns.start
        span = left + width + right, top + height + bottom
        grows = span[0] > self.size[0]
        whole = cv2.resize(tile, span, interpolation=cv2.INTER_CUBIC if grows else cv2.INTER_AREA)
        return whole[top : top + height, left : left + width]

    def mask(self, defects: Iterable[Defect]) -> Floats:
        """The share of each of the tile's pixels that the defects cover."""
        rows, columns = self.window
        covered = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.float32)
        for defect in defects:
            if shared := overlap(self.window, defect.window):
                drawn = 1 if defect.mask is None else defect.mask[inside(shared, defect.window)]
                covered[inside(shared, self.window)] += drawn
        return self.to_tile(np.minimum(covered, 1))

    def flattened(self, signal: Floats, mask: Floats, optics: Optics) -> Floats:
        """The colour tile of a log-intensity crop, whose light is read from outside the mask."""
        tile = self.to_tile(signal)
        known = ~dilate(mask > 0.25, 1)
        light = blur(fill(tile, known if known.any() else ~known), optics.tile / 12)
        return as_colour(((tile - light) * np.float32(GAIN)).clip(-1, 1))


def painted_in_tile(
    shape: Shape, spot: Spot, optics: Optics, change: Callable[[Floats, Floats], Floats], contrast: float
) -> Floats:
    """The spot's crop after a `change` to one tile and its mask, so the cost does not grow with the frame."""
    rows, columns = spot.window
    planned = Defect.from_mask(shape.exemplar.label, shape.alpha > 0, columns.start, rows.start)
    # The whole window must be in the tile, and a box label's window may be wider than what is painted.
    box = columns.start, rows.start, columns.stop, rows.stop
    framing = Framing.around(box, (spot.frame.shape[1], spot.frame.shape[0]), optics)
    mask = framing.mask([planned])
    # The surface under the mask is still clean, so its light can be read there too.
    before = framing.flattened(to_log(spot.frame[framing.window], spot.white), 0 * mask, optics)
    added = framing.to_crop(np.ascontiguousarray(change(before, mask)))[inside(spot.window, framing.window)]
    return spot.background + like(added, spot.background) * np.float32(contrast / GAIN)


def overlap(first: Window, second: Window) -> Window | None:
    rows, columns = (
        slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True)
    )
    return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None


def inside(part: Window, whole: Window) -> Window:
    """Where a window of the frame lies in a crop of it."""
    rows, columns = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(part, whole, strict=True))
    return rows, columns
