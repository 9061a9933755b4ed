"""Turns the shapes in a label file into defects that lie inside the frame and have an area."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco_mask

from flawsmith.core.dataset import Defect
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Box, Floats, Mask, window_of
from flawsmith.core.images import open_image, orientation_of, read_header, turn_upright
from flawsmith.data.rle import decode_rle
from flawsmith.data.text import tidy

STROKE_WIDTH = 3
"""Pixels across a line or a point, which have no width of their own."""

FARTHEST = 1e6
"""No frame is this large, and rasterising such a polygon would use up the memory."""


class Canvas:
    """One image and the defects drawn on it so far."""

    def __init__(self, image: Path) -> None:
        self.image = image
        self.size, self.note = read_header(image)
        self.width, self.height = self.size
        self.clipped = 0
        self.problems: list[str] = []
        self._drawn: list[Defect] = []
        self._orientation = 1

    def expect_size(self, width: float | None, height: float | None, file: Path) -> None:
        """Checks the size of the image that the labels were drawn on, where their file states it."""
        if not width or not height or (width, height) == self.size:
            return
        with open_image(self.image) as image:
            self._orientation = orientation_of(image)
            if (width, height) == image.size:  # drawn by a tool that ignores the EXIF rotation
                self.width, self.height = image.size
                return
        cause = f"it is for a {width:g}×{height:g} image, but {self.image} is {self.width}×{self.height}"
        raise FlawsmithError(cause, file=file, fix="Export the image and its labels at one size")

    def add_box(self, label: str, corners: ArrayLike) -> None:
        """A rectangle, from its corners in any order."""
        box = self._clipped_bounds(_points(corners))
        self._add(label, Defect(label, box) if box[0] < box[2] and box[1] < box[3] else None)

    def add_polygons(self, label: str, outlines: Sequence[ArrayLike]) -> None:
        """One defect in one or more pieces. An outline that crosses itself is filled even-odd."""
        polygons = [_points(outline) for outline in outlines]
        rows, columns = window_of(self._clipped_bounds(np.vstack(polygons)))
        height, width = rows.stop - rows.start, columns.stop - columns.start
        pieces = [(p - (columns.start, rows.start)).ravel().tolist() for p in polygons if len(p) > 2]
        if pieces and height and width:
            rle = coco_mask.merge(coco_mask.frPyObjects(pieces, height, width))
            mask = decode_rle(rle["counts"].decode(), width, height)
            if mask.any():
                self.add_mask(label, mask, columns.start, rows.start)
                return
        if self.add_stroke(label, polygons):
            self.problems.append(f"a polygon of '{label}' has no area, and was read as a line")

    def add_stroke(self, label: str, lines: Sequence[ArrayLike]) -> bool:
        mask = np.zeros((self.height, self.width), np.uint8)
        # Repeating the last point lets a single point be drawn too.
        points = [np.vstack([line, line[-1:]]).astype(np.int32) for line in map(_points, lines)]
        cv2.polylines(mask, points, False, 1)
        return self.add_mask(label, cv2.dilate(mask, np.ones((STROKE_WIDTH, STROKE_WIDTH), np.uint8)) > 0)

    def add_boxed_mask(self, label: str, mask: Mask, corners: ArrayLike) -> None:
        """A mask of the whole frame, with its stated box if that holds all of it."""
        box = self._clipped_bounds(_points(corners))
        inside = mask[window_of(box)]
        if 0 < np.count_nonzero(inside) == np.count_nonzero(mask):
            self._add(label, Defect(label, box, inside.copy()))
        else:
            self.add_mask(label, mask)

    def add_mask(self, label: str, mask: Mask, left: int = 0, top: int = 0) -> bool:
        """Returns whether any of the mask lies in the frame."""
        inside = mask[max(-top, 0) : max(self.height - top, 0), max(-left, 0) : max(self.width - left, 0)]
        return self._add(
            label, Defect.from_mask(label, inside, max(left, 0), max(top, 0)) if inside.any() else None
        )

    def defects(self) -> tuple[Defect, ...]:
        """In the orientation in which a viewer shows the image."""
        return tuple(self._drawn if self._orientation == 1 else map(self._upright, self._drawn))

    def _add(self, label: str, defect: Defect | None) -> bool:
        if not (label := tidy(label)):
            raise ValueError("a shape has no class name")
        if defect is None:
            self.problems.append(f"a shape of '{label}' has no area inside the image, and was left out")
        else:
            self._drawn.append(replace(defect, label=label))
        return defect is not None

    def _clipped_bounds(self, points: Floats) -> Box:
        # Rounded, or 0.3 × 200 = 60.00000000000001 would touch one more pixel.
        bounds = np.round([points.min(axis=0), points.max(axis=0)], 3)
        inside = np.clip(bounds, 0, (self.width, self.height))
        self.clipped += bool((inside != bounds).any())
        x0, y0, x1, y1 = inside.ravel().tolist()
        return x0, y0, x1, y1

    def _upright(self, defect: Defect) -> Defect:
        x0, y0, x1, y1 = defect.box
        x0, y0, x1, y1 = y0, x0, y1, x1  # only quarter turns change the size, so only they come here
        width, height = self.size
        if self._orientation in (6, 7):
            x0, x1 = width - x1, width - x0
        if self._orientation in (7, 8):
            y0, y1 = height - y1, height - y0
        mask = None if defect.mask is None else turn_upright(defect.mask, self._orientation)
        return replace(defect, box=(x0, y0, x1, y1), mask=mask)


def _points(coordinates: ArrayLike) -> Floats:
    values = np.asarray(coordinates, float)
    if not values.size or values.size % 2:
        raise ValueError(f"a shape has {values.size} coordinates, where pairs of x and y are expected")
    if not (np.abs(values) < FARTHEST).all():
        raise ValueError("a shape has a coordinate that is not a number or is far outside the image")
    return values.reshape(-1, 2)
