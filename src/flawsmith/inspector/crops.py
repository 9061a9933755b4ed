"""Training batches: crops around real defects, around synthetic ones, and from anywhere."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from flawsmith.core.dataset import Sample, boxes_of
from flawsmith.core.geometry import Box, Floats, box_areas, grow, window_of
from flawsmith.core.seeds import random_stream
from flawsmith.inspector.view import View

IGNORED = 255
"""In a label map: a box stands where an outline should."""
REAL_VALUES, SYNTHETIC_VALUES = 200_000_000, 500_000_000
"""Kept in memory. Beyond it, real frames are kept as windows, and further synthetic ones are not used."""
MASK_CROPS, BOX_CROPS = (128, 12), (160, 8)
"""The side of a crop, and how many make a batch. A box must be seen whole to be learned."""
LOOKALIKES = 200
LEAST_VISIBLE = 0.3
ANYWHERE_SHARE, LOOKALIKE_SHARE = 0.15, 0.15
"""Of all crops. The rest are around defects."""
SYNTHETIC_SHARE = 0.65
"""Of the crops around defects."""


@dataclass(frozen=True, eq=False)
class Patch:
    """A prepared frame, or a window of one."""

    image: Floats
    labels: Floats
    boxes: Floats
    """Rows of corners and class, for the box head."""

    def cut(self, box: Box) -> Patch:
        rows, columns = window = window_of(box)
        shift = [columns.start, rows.start, columns.start, rows.start, 0]
        return Patch(self.image[window].copy(), self.labels[window].copy(), self.boxes - shift)


class Anchor(NamedTuple):
    """A defect to crop around."""

    patch: Patch
    box: Floats


class Batch(NamedTuple):
    images: Floats
    labels: Floats
    boxes: Floats


class Crops:
    """Made from real images. The ordinary augmentation is the same with synthetic ones added."""

    def __init__(self, samples: Sequence[Sample], view: View, outlined: list[str], boxed: list[str]) -> None:
        self.view, self.outlined, self.boxed = view, outlined, boxed
        self.size, self.count = BOX_CROPS if boxed else MASK_CROPS
        self.real: dict[str, list[Anchor]] = defaultdict(list)
        self.synthetic: dict[str, list[Anchor]] = defaultdict(list)
        self.surfaces: list[Patch] = []
        self._spots: list[tuple[float, Anchor]] = []
        for sample in samples:
            self._add(sample, REAL_VALUES // len(samples))
        areas = np.array([patch.labels.size for patch in self.surfaces])
        self.surface_odds = areas / areas.sum()
        self.lookalikes = [
            anchor for _, anchor in sorted(self._spots, key=lambda spot: -spot[0])[:LOOKALIKES]
        ]

    def fork(self) -> Self:
        """With the same real patches, held once, and room for synthetic ones of its own."""
        other = copy.copy(self)
        other.synthetic = defaultdict(list)
        return other

    def add_synthetic(self, samples: Sequence[Sample]) -> list[Sample]:
        """Returns those that there was room for."""
        room, added = SYNTHETIC_VALUES, []
        for index in random_stream("synthetic").permutation(len(samples)):
            if room <= 0:
                break
            room -= self._add(samples[index], 0)
            added.append(samples[index])
        return added

    def _add(self, sample: Sample, allowance: int) -> int:
        """Returns how many values its defects' patches hold."""
        frame = self._prepare(sample)
        height, width = frame.labels.shape
        defects = sample.own_defects
        boxes = boxes_of(defects) * self.view.scale
        windows = [np.array(grow(box, 0.75 * self.size, width, height)).round() for box in boxes]
        whole = frame.image.size <= allowance or frame.labels.size <= sum(map(box_areas, windows))
        anchors = self.synthetic if sample.provenance else self.real
        for defect, box, window in zip(defects, boxes, windows, strict=True):
            anchor = (
                Anchor(frame, box) if whole else Anchor(frame.cut(tuple(window)), box - window[[0, 1, 0, 1]])
            )
            anchors[defect.label].append(anchor)
        if not sample.provenance:
            patches = [frame] if whole else list(self._windows(frame, allowance, sample.name))
            self.surfaces += patches
            if sample.good:  # on a defective frame, the most striking spot may be a missed label
                self._spots += (spot for patch in patches for spot in striking_spots(patch))
        return frame.image.size if whole else int(sum(map(box_areas, windows))) * frame.image.shape[2]

    def _windows(self, frame: Patch, allowance: int, name: str) -> Iterator[Patch]:
        rng, (height, width, channels) = random_stream("windows", name), frame.image.shape
        for _ in range(max(allowance // (channels * 4 * self.size**2), 1)):
            x, y = rng.integers((width, height)).tolist()
            yield frame.cut(grow((x, y, x, y), self.size, width, height))

    def _prepare(self, sample: Sample) -> Patch:
        image = self.view.prepare(sample.pixels())
        labels = np.zeros((sample.height, sample.width), np.uint8)
        boxes = []
        for defect in sorted(sample.defects, key=lambda defect: defect.mask is not None):
            if defect.label in self.boxed:
                boxes.append([*np.multiply(defect.box, self.view.scale), self.boxed.index(defect.label)])
            elif defect.mask is None:
                labels[defect.window] = IGNORED
            else:
                labels[defect.window][defect.mask] = 1 + self.outlined.index(defect.label)
        scaled = cv2.resize(labels, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return Patch(image.astype(np.float16), scaled, np.array(boxes).reshape(-1, 5))

    def batch(self, rng: np.random.Generator) -> Batch:
        images, labels, boxes = zip(
            *(self._crop(*self._choose(rng), rng) for _ in range(self.count)), strict=True
        )
        padded = np.zeros((self.count, max(1, *map(len, boxes)), 5), np.float32)
        for row, found in zip(padded, boxes, strict=True):
            row[: len(found)] = found
        return Batch(np.stack(images), np.stack(labels), padded)

    def _choose(self, rng: np.random.Generator) -> tuple[Patch, Floats | None]:
        kind = rng.random()
        if kind < LOOKALIKE_SHARE and self.lookalikes:
            return self.lookalikes[rng.integers(len(self.lookalikes))]
        if kind < LOOKALIKE_SHARE + ANYWHERE_SHARE or not (self.real or self.synthetic):
            return self.surfaces[rng.choice(len(self.surfaces), p=self.surface_odds)], None
        labels = sorted(self.real.keys() | self.synthetic.keys())
        label = labels[rng.integers(len(labels))]
        real, synthetic = self.real.get(label, []), self.synthetic.get(label, [])
        anchors = synthetic if (rng.random() < SYNTHETIC_SHARE and synthetic) or not real else real
        return anchors[rng.integers(len(anchors))]

    def _crop(self, patch: Patch, around: Floats | None, rng: np.random.Generator) -> Batch:
        """One crop, zoomed, flipped and relit."""
        extent = np.array(patch.labels.shape[::-1])
        # Resampling softens the grain, so some crops stay as sharp as the frames on the line.
        zoom = (
            np.exp(rng.uniform(-0.25, 0.25) + rng.uniform(-0.12, 0.12, 2))
            if rng.random() < 0.7
            else np.ones(2)
        )
        span = self.size / zoom
        if around is None:
            centre = rng.uniform(0, extent)
        else:
            centre = rng.uniform(around[:2], around[2:]) + rng.uniform(-0.4, 0.4, 2) * span
        # A crop may run a little past the frame, as padded frames do.
        slack = extent - span + rng.integers(0, 12, 2)
        low = np.clip(centre - span / 2, 0, np.maximum(slack, 0)).astype(int)
        high = np.minimum(low + np.round(span).astype(int), extent)
        width, height = np.clip(np.round((high - low) * zoom), 1, self.size).astype(int)
        window = slice(low[1], high[1]), slice(low[0], high[0])

        seen = cv2.resize(patch.image[window].astype(np.float32), (width, height)).reshape(height, width, -1)
        image = np.zeros((self.size, self.size, seen.shape[2]), np.float32)
        seen[..., :-1] = relight(seen[..., :-1], rng)
        image[:height, :width] = seen
        labels = np.zeros((self.size, self.size), np.uint8)
        labels[:height, :width] = cv2.resize(
            patch.labels[window], (width, height), interpolation=cv2.INTER_NEAREST_EXACT
        )
        whole = (patch.boxes[:, :4] - np.tile(low, 2)) * np.tile((width, height) / (high - low), 2)
        cut = whole.clip(0, [width, height, width, height])
        visible = box_areas(cut) > LEAST_VISIBLE * np.minimum(box_areas(whole), width * height)
        boxes = np.column_stack([cut, patch.boxes[:, 4]])[visible]
        for axis, sides in ((1, [0, 2]), (0, [1, 3])):
            if rng.random() < 0.5:
                image, labels = np.flip(image, axis), np.flip(labels, axis)
                boxes[:, sides] = self.size - boxes[:, sides[::-1]]
        return Batch(image, labels, boxes)


def striking_spots(patch: Patch) -> Iterator[tuple[float, Anchor]]:
    """Blobs such as dust and drops of oil, and how striking each is."""
    smooth = cv2.GaussianBlur(patch.image[..., 0].astype(np.float32), (0, 0), 2)
    xx, yy, xy = (cv2.Sobel(smooth, cv2.CV_32F, x, y) for x, y in ((2, 0), (0, 2), (1, 1)))
    blobness = cv2.blur(np.sqrt(np.maximum(xx * yy - xy**2, 0)), (9, 9))
    for y, x in np.argwhere((blobness > 0) & (blobness == cv2.dilate(blobness, np.ones((65, 65), np.uint8)))):
        yield blobness[y, x], Anchor(patch, np.array([x, y, x, y], float))


def relight(image: Floats, rng: np.random.Generator) -> Floats:
    """Another exposure, tint and contrast. In log intensity, the first two are sums."""
    return image * np.exp(rng.uniform(-0.3, 0.3)) + rng.normal(0, 0.3) + rng.normal(0, 0.08, image.shape[2])
