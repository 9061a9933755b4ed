"""Turns the shapes in a label file into defects that lie inside the frame and have an area."""

import math
import re
from collections.abc import Iterable, Sequence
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
from flawsmith.data.names import is_good
from flawsmith.data.rle import decode_rle
from flawsmith.data.text import tidy

STROKE_WIDTH = 3
"""Pixels across a line or a point, which have no width of their own."""

UNNAMED_CLASS = "defect"
NOT_TEXT = re.compile(r"[\x00-\x1f\ufffe\uffff]")

FARTHEST, LONGEST_OUTLINE = 1e6, 1e7
"""In pixels. No frame is this large, and rasterising such a polygon would use up the memory."""


class Canvas:
    """One image and the defects drawn on it so far."""

    def __init__(self, image: Path) -> None:
        self.image = image
        self.size, self.note = read_header(image)
        self.width, self.height = self.size
        self.clipped = 0
        self.stroked = False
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
        box = self._clipped_bounds(corners)
        self._add(label, Defect(label, box) if box[0] < box[2] and box[1] < box[3] else None)

    def add_polygons(self, label: str, outlines: Sequence[ArrayLike]) -> None:
        """One defect in one or more pieces. An outline that crosses itself is filled even-odd."""
        polygons = [_points(outline) for outline in outlines]
        if sum(np.abs(p - np.roll(p, 1, axis=0)).sum() for p in polygons) > LONGEST_OUTLINE:
            raise ValueError(f"an outline of '{label}' is longer than {LONGEST_OUTLINE:,.0f} pixels")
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
        self.stroked = True
        return self.add_mask(label, cv2.dilate(mask, np.ones((STROKE_WIDTH, STROKE_WIDTH), np.uint8)) > 0)

    def add_boxed_mask(self, label: str, mask: Mask, left: int, corners: ArrayLike) -> None:
        """A mask of whole columns from `left`, with its stated box if that holds all of it."""
        box = self._clipped_bounds(corners)
        rows, columns = window_of(box)
        margins = left - columns.start, columns.stop - left - mask.shape[1]
        if min(margins) >= 0 and 0 < np.count_nonzero(mask[rows]) == np.count_nonzero(mask):
            self._add(label, Defect(label, box, np.pad(mask[rows], ((0, 0), margins))))
        else:
            self.add_mask(label, mask, left)

    def add_pieces(self, label: str, mask: Mask, left: int = 0, top: int = 0) -> None:
        """One defect for each connected piece."""
        count, pieces, boxes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8, "C"), connectivity=8)
        for number in range(1, count):
            x, y, width, height = boxes[number, :4].tolist()
            self.add_mask(label, pieces[y : y + height, x : x + width] == number, left + x, top + y)

    def add_tags(self, tags: Iterable[str]) -> None:
        """Labels of the whole image, after its shapes. They may say that it is not good, but not where."""
        if not self._drawn and (named := [tag for tag in tags if not is_good(tag)]):
            self.problems.append(f"it is tagged '{named[0]}' but has no shape, so it is unlabelled")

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
        if NOT_TEXT.search(label):
            raise ValueError(f"the class name {label!r} has a control character")
        if defect is None:
            self.problems.append(f"a shape of '{label}' has no area inside the image, and was left out")
        else:
            self._drawn.append(defect if defect.label == label else replace(defect, label=label))
        return defect is not None

    def _clipped_bounds(self, points: ArrayLike) -> Box:
        xs, ys = _points(points).T.tolist()
        # Rounded, or 0.3 × 200 = 60.00000000000001 would touch one more pixel.
        bounds = x0, y0, x1, y1 = tuple(round(v * 1000) / 1000 for v in (min(xs), min(ys), max(xs), max(ys)))
        if x0 < 0 or y0 < 0 or x1 > self.width or y1 > self.height:
            self.clipped += 1
            x0, y0, x1, y1 = np.clip(bounds, 0, (self.width, self.height) * 2).tolist()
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
    if not all(abs(value) < FARTHEST for value in values.ravel().tolist()):
        raise ValueError("a shape has a coordinate that is not a number or is far outside the image")
    return values.reshape(-1, 2)


def rectangle(box: Box, degrees: float, pivot: ArrayLike) -> Floats:
    """Its corners, after a clockwise turn about the pivot."""
    x0, y0, x1, y1 = box
    return _turned(_points([x0, y0, x1, y0, x1, y1, x0, y1]) - _points(pivot), degrees) + _points(pivot)


def ellipse(centre: ArrayLike, radii: ArrayLike, degrees: float = 0) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    rim = _points(radii) * np.column_stack([np.cos(angles), np.sin(angles)])
    return _turned(rim, degrees) + _points(centre)


def _turned(points: Floats, degrees: float) -> Floats:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return points @ np.array([[cos, sin], [-sin, cos]])
