"""The length, width, area and place of a defect."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flawsmith.core.dataset import Defect
from flawsmith.core.geometry import Floats, Mask
from flawsmith.inspector.answers import Size
from flawsmith.line.station import Pitch


class Piece(NamedTuple):
    defect: Defect
    top: int = 0
    """The row of the strip at which its frame starts."""

    @property
    def corners(self) -> Floats:
        return np.add(np.reshape(self.defect.box, (2, 2)), (0, self.top))

    @property
    def centre(self) -> Floats:
        if self.defect.mask is None:
            return self.corners.mean(axis=0)
        moments = cv2.moments(self.defect.mask.astype(np.uint8), binaryImage=True)
        return self.corners[0] + 0.5 + np.divide([moments["m10"], moments["m01"]], moments["m00"])


def size_of(pieces: Sequence[Piece], pitch: Pitch | None) -> Size:
    """Of one defect. Without masks, it is measured as its box."""
    step = np.array([pitch.x, pitch.y] if pitch else [1.0, 1.0])
    areas = [piece.defect.area for piece in pieces]
    centre = np.average([piece.centre for piece in pieces], axis=0, weights=areas)
    masks = [
        (piece.defect.mask, piece.corners[0] - centre) for piece in pieces if piece.defect.mask is not None
    ]
    if masks:
        inner, outer = (np.vstack([rim(mask, grown) + at for mask, at in masks]) * step for grown in (0, 1))
        sides = calipers(inner, outer)
    else:
        sides = np.ptp(np.vstack([piece.corners for piece in pieces]), axis=0) * step
    # Rounded, so that a defect of just the limit is not rejected for 3 × 0.1 > 0.3.
    values = sides.max(), sides.min(), sum(areas) * step.prod(), *(centre * step)
    return Size("mm" if pitch else "px", *(float(f"{value:.10g}") for value in values))


def rim(mask: Mask, grown: int) -> Floats:
    """The outermost pixels of the mask, or those just outside it."""
    kernel = np.ones((2 * grown + 1,) * 2, np.uint8)
    contours, _ = cv2.findContours(
        cv2.dilate(np.pad(mask, 1).astype(np.uint8), kernel), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    return np.vstack(contours)[:, 0] - 1


def calipers(inner: Floats, outer: Floats) -> Floats:
    """The extent in the narrowest direction, and square to it.

    The true edge lies between the last pixel inside and the first beyond it, so each jaw is set halfway.
    Pixels' corners would add a pixel and a half to a slanting scratch.
    """
    hull = inner[cv2.convexHull(inner.astype(np.float32), returnPoints=False).ravel().astype(int)]
    edges = np.vstack([[1, 0], np.diff(hull, axis=0, append=hull[:1])])
    edges = edges[edges.any(axis=1)]
    normals = edges[:, ::-1] * (-1, 1) / np.linalg.norm(edges, axis=1, keepdims=True)
    x, y = normals[np.ptp(hull @ normals.T, axis=0).argmin()]

    def reach(direction: Floats) -> float:
        last, around = (hull @ direction).max(), outer @ direction
        return (last + around[around > last + 1e-6 * np.ptp(around)].min()) / 2

    return np.array([reach(axis) + reach(-axis) for axis in np.array([[x, y], [-y, x]])])
