"""A defect as one polygon that, filled, gives back exactly its pixels."""

import cv2
import numpy as np

from flawsmith.core.dataset import Defect
from flawsmith.core.geometry import Floats, Mask

LOOSE_BOX = "A polygon has no box of its own, so a box that was larger than its mask now fits it"


def outline_of(defect: Defect) -> Floats:
    """Its corners, as rows of x and y. Holes and further pieces hang on seams that have no width."""
    x0, y0, x1, y1 = defect.box
    if defect.mask is None:
        return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
    path, *rings = sorted(_rings(defect.mask), key=lambda ring: ring[0, ::-1].tolist())
    for ring in rings:
        at = np.abs(path - ring[0]).sum(axis=1).argmin()
        bend = [ring[0, 0], path[at, 1]]  # a slanted seam would cover a pixel on one way and not on the other
        path = np.vstack([path[: at + 1], bend, ring, ring[0], bend, path[at:]])
    rows, columns = defect.window
    return np.add(path[(path != np.roll(path, -1, axis=0)).any(axis=1)], (columns.start, rows.start))


def has_loose_box(defect: Defect) -> bool:
    rows, columns = defect.window
    return (
        defect.mask is not None
        and Defect.from_mask("", defect.mask, columns.start, rows.start).box != defect.box
    )


def _rings(mask: Mask) -> list[Floats]:
    """OpenCV follows the centres of pixels. At twice the size, those lie next to the edges that we want."""
    doubled = mask.astype(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [(contour[:, 0] + 1) // 2 for contour in contours]
