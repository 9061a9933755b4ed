"""What placement needs to know about a frame: where the part is, what is free, and how it looks there."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from flawsmith.core.dataset import Sample, boxes_of, coverage
from flawsmith.core.geometry import Floats, Mask
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import as_grey, to_log
from flawsmith.generators.layers import blur, fill

MAP_SIDE = 128
"""About how many cells a side the coarse maps have."""
BACKDROP_DARKNESS = 0.2
"""A backdrop is at most this bright, as a share of the frame's bright parts…"""
BACKDROP_WHITE = 0.96
"""…or it is lit from behind, and surrounds the part."""
NEIGHBOURHOOD = 48
"""The least width, in pixels, over which the surroundings of two places are compared."""
AROUND = np.array([(0, 0), (0.5, 0), (1, 0), (0, 0.5), (1, 0.5), (0, 1), (0.5, 1), (1, 1), *[(0.5, 0.5)] * 3])
"""The corners and the middles of the sides of a box, and its centre, which counts thrice."""


def find_part(grey: Floats, white: int) -> Mask:
    """Everything but a dark or backlit backdrop."""
    smooth = cv2.blur(grey, (3, 3))
    dark = smooth < BACKDROP_DARKNESS * np.quantile(smooth[::4, ::4], 0.95)
    backlit = smooth > BACKDROP_WHITE * white
    if border_of(backlit).mean() > 0.6:
        return ~backlit
    # A dark region that reaches no border and is narrow is a groove or a shadow on the part.
    count, regions, stats, _ = cv2.connectedComponentsWithStats(dark.view(np.uint8))
    solid = stats[:, cv2.CC_STAT_AREA] > 0.6 * stats[:, cv2.CC_STAT_WIDTH] * stats[:, cv2.CC_STAT_HEIGHT]
    backdrop = solid & (stats[:, cv2.CC_STAT_AREA] > 100) | np.isin(np.arange(count), border_of(regions))
    backdrop[0] = False
    return ~backdrop[regions]


def border_of(image: Floats) -> Floats:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


@dataclass(frozen=True, eq=False)
class Surface:
    sample: Sample
    white: int
    cell: int
    """The side, in pixels, of a cell of the coarse maps."""
    part: Floats
    """Coarse: the share of each cell that is on the part."""
    look: Floats
    """Coarse: log brightness above the part's median, with labelled defects filled in."""
    character: Floats
    """The log brightness and log grain of the clean surface, for telling like surfaces from unlike."""
    edges: tuple[Floats, Floats, Floats, Floats]
    """Where the part starts and ends: left for each row, top for each column, right, bottom."""
    taken: Floats
    """The boxes of its labels."""

    @classmethod
    def of(cls, sample: Sample, pixels: Pixels, white: int) -> Self:
        grey = as_grey(pixels)
        height, width = grey.shape
        covered = coverage(sample.defects, width, height)
        part = find_part(grey, white) | covered
        if not part.any():
            part[:] = True
        clean = part & ~covered if (part & ~covered).any() else part
        signal = to_log(grey, white)
        level = float(np.median(signal[clean]))
        grain = float(np.abs(signal - blur(signal))[clean].mean())

        cell = max(2, round(np.sqrt(width * height) / MAP_SIDE))

        def coarse(image: Floats) -> Floats:
            size = -(-width // cell), -(-height // cell)
            return cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)

        known = coarse(covered) == 0
        look = blur(fill(coarse(signal) - level, known if known.any() else ~known), 1)
        edges = (
            part.argmax(axis=1),
            part.argmax(axis=0),
            width - part[:, ::-1].argmax(axis=1),
            height - part[::-1].argmax(axis=0),
        )
        character = np.array([level, np.log(grain + 1e-3)])
        return cls(sample, white, cell, coarse(part), look, character, edges, boxes_of(sample.defects))

    def at(self, coarse: Floats, points: Floats) -> Floats:
        """A coarse map's values at points given as x and y in pixels."""
        cells = (points / self.cell).astype(np.intp)
        rows, columns = coarse.shape
        return coarse[
            np.minimum(np.maximum(cells[..., 1], 0), rows - 1),
            np.minimum(np.maximum(cells[..., 0], 0), columns - 1),
        ]

    def edge(self, side: int, along: Floats) -> Floats:
        """The part's left (0), top (1), right (2) or bottom (3) end, at places along that side."""
        return self.edges[side].take(along.astype(np.intp), mode="clip")

    def gaps(self, box: Floats) -> Floats:
        """From each side of a box to the part's end on that side."""
        middle = (box[:2] + box[2:]) / 2
        ends = np.array([self.edge(side, middle[1 - side % 2]) for side in range(4)])
        return (box - ends) * [1, 1, -1, -1]

    def surroundings(self, corners: Floats, size: Floats) -> Floats:
        """How the surface looks just outside each box and under it."""
        return self.at(
            self.look, (corners + size / 2)[:, None] + (AROUND - 0.5) * np.maximum(size + 6, NEIGHBOURHOOD)
        )
