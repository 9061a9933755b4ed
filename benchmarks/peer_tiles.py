"""Training images for other people's detectors, at the inspector's own resolution."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from flawsmith import Sample
from flawsmith.core.dataset import boxes_of
from flawsmith.core.geometry import box_areas
from flawsmith.core.intensity import as_colour

LARGEST_TILE = 192
LEAST_VISIBLE = 0.3


def shrunk(pixels: np.ndarray, scale: float) -> np.ndarray:
    return (
        pixels if scale == 1 else cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    )


def tile_side(samples: list[Sample], scale: float) -> int:
    """Small frames are taken whole."""
    return min(32 * -(-round(max(max(s.width, s.height) for s in samples) * scale) // 32), LARGEST_TILE)


def tiles_of(sample: Sample, scale: float, side: int, classes: list[str]) -> Iterator[tuple[np.ndarray, str]]:
    """Each with its YOLO labels: some around each defect, and of a real image some from anywhere."""
    image, rng = shrunk(sample.pixels(), scale), np.random.default_rng(int(sample.digest[:8], 16))
    size, boxes = np.array(image.shape[1::-1]), boxes_of(sample.defects) * scale
    around = [*boxes_of(sample.own_defects) * scale] * (1 if sample.provenance else 8)
    around += [] if sample.provenance else [np.array([0, 0, *size])] * 4
    for box in around if size.max() > side else [np.array([0, 0, *size])]:
        centre = rng.uniform(box[:2], box[2:]) + rng.uniform(-0.3, 0.3, 2) * side
        x, y = np.clip(centre - side / 2, 0, np.maximum(size - side, 0)).astype(int)
        tile = image[y : y + side, x : x + side]
        cut = (boxes - (x, y, x, y)).clip(0, tile.shape[1::-1] * 2)
        visible = box_areas(cut) > LEAST_VISIBLE * np.minimum(box_areas(boxes), side**2)
        rows = np.hstack([(cut[:, :2] + cut[:, 2:]) / 2, cut[:, 2:] - cut[:, :2]]) / side
        lines = (
            f"{classes.index(defect.label)} {' '.join(map(str, row))}\n"
            for defect, row, seen in zip(sample.defects, rows, visible, strict=True)
            if seen
        )
        yield padded(as_colour(tile), side), "".join(lines)


def padded(image: np.ndarray, multiple: int) -> np.ndarray:
    below, beside = (-length % multiple for length in image.shape[:2])
    return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(114,) * 3)


def write_tiles(
    folder: Path, real: list[Sample], synthetic: list[Sample], scale: float, classes: list[str]
) -> int:
    """The real tiles are repeated until they are as many as the synthetic ones. Returns their side."""
    side = tile_side(real, scale)
    ours, made = (
        [t for s in samples for t in tiles_of(s, scale, side, classes)] for samples in (real, synthetic)
    )
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for number, (tile, labels) in enumerate([*islice(cycle(ours), max(len(ours), len(made))), *made]):
        cv2.imwrite(folder / f"images/{number}.png", tile[..., ::-1])
        (folder / f"labels/{number}.txt").write_text(labels)
    return side
