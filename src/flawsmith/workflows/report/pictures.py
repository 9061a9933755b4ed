"""Close-ups of defects, with outlines that stay sharp and can be hidden."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from flawsmith.core.dataset import Defect, Sample
from flawsmith.core.geometry import Box, Floats
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import white_level

SIDE = 176
NARROWEST_VIEW = 88


@dataclass(frozen=True)
class Picture:
    """A JPEG to be centred in a square of `SIDE`, and SVG paths over it."""

    source: str
    width: int
    height: int
    labels: str
    findings: str
    caption: str
    name: str
    count: int = 1
    """How many mistakes it stands for."""


def close_up(
    pixels: Pixels,
    bits: int,
    focus: Box,
    labels: Sequence[Defect],
    findings: Sequence[Defect],
    caption: str,
    name: str,
) -> Picture:
    frame, box = np.array(pixels.shape[1::-1]), np.array(focus)
    size = np.minimum(max(1.5 * (box[2:] - box[:2]).max(), NARROWEST_VIEW), frame).astype(int)
    corner = np.clip((box[:2] + box[2:] - size) / 2, 0, frame - size).astype(int)
    zoom = SIDE / size.max()
    width, height = np.maximum(size * zoom, 1).round().astype(int).tolist()
    crop = pixels[corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]]
    shown = cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    shown = cv2.convertScaleAbs(shown, alpha=255 / white_level(pixels.dtype, bits))
    jpeg = cv2.imencode(
        ".jpg", shown if shown.ndim == 2 else shown[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82]
    )[1]

    def path(defects: Sequence[Defect]) -> str:
        rings = ((ring - corner) * zoom for defect in defects for ring in outlines(defect))
        return "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in ring) + "z" for ring in rings)

    source = "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
    return Picture(source, width, height, path(labels), path(findings), caption, name)


def first_of_class(label: str, samples: Iterable[Sample], most: int) -> Iterator[tuple[Sample, Defect]]:
    """The first few, and not the best few; one from each image."""
    firsts = ((sample, next((d for d in sample.own_defects if d.label == label), None)) for sample in samples)
    return islice(((sample, defect) for sample, defect in firsts if defect), most)


def outlines(defect: Defect) -> list[Floats]:
    """Rings of x and y just outside the defect, so that a thin one is not hidden by its own outline."""
    x0, y0, x1, y1 = defect.box
    if defect.mask is None:
        return [np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])]
    grown = cv2.dilate(np.pad(defect.mask, 2).view(np.uint8), np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [cv2.approxPolyDP(contour, 0.7, True)[:, 0] + np.floor([x0, y0]) - 1.5 for contour in contours]
