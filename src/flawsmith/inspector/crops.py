"""Training batches: crops around real defects, around synthetic ones, and from anywhere."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from flawsmith.core.dataset import Sample, boxes_of
from flawsmith.core.geometry import Floats, box_areas, grow
from flawsmith.core.seeds import random_stream
from flawsmith.inspector.augmentation import FOR_BOXES, FOR_LONG_MASKS, FOR_MASKS, Batch, Patch, overlay
from flawsmith.inspector.view import View, great_length

IGNORED = 255
"""In a label map: a box stands where an outline should."""
REAL_VALUES, SYNTHETIC_VALUES = 200_000_000, 500_000_000
"""Kept in memory. Beyond it, real frames are kept as windows, and further synthetic ones are not used."""
LOOKALIKES = 200
ANYWHERE_SHARE, LOOKALIKE_SHARE = 0.15, 0.15
"""Of all crops. The rest are around defects."""
SYNTHETIC_SHARES = {0.4: 0.65, 0.8: 0.15}
"""Of the crops around defects, by how far the training has come. Ending on real ones misses fewer."""
UNLABELLED_SHARE, MOST_UNLABELLED = 0.4, 2000
"""Only a student has a use for them."""


class Anchor(NamedTuple):
    """A defect to crop around."""

    patch: Patch
    box: Floats


class Crops:
    """Made from real images. The ordinary augmentation is the same with synthetic ones added."""

    def __init__(self, samples: Sequence[Sample], view: View, outlined: list[str], boxed: list[str]) -> None:
        self.view, self.outlined, self.boxed = view, outlined, boxed
        length = great_length([defect for sample in samples for defect in sample.defects]) * view.scale
        for_masks = FOR_LONG_MASKS if length > FOR_LONG_MASKS.size else FOR_MASKS
        self.augmentation = FOR_BOXES if boxed else for_masks
        self.size = self.augmentation.size
        self.real: dict[str, list[Anchor]] = defaultdict(list)
        self.synthetic: dict[str, list[Anchor]] = defaultdict(list)
        self.surfaces: list[Patch] = []
        self.unlabelled: list[Patch] = []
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

    def add_unlabelled(self, samples: Sequence[Sample]) -> list[Sample]:
        """Returns those that there was room for."""
        added = [samples[i] for i in random_stream("unlabelled").permutation(len(samples))[:MOST_UNLABELLED]]
        for sample in added:
            frame, allowance = self._prepare(sample), REAL_VALUES // len(added)
            whole = frame.image.size <= allowance
            self.unlabelled += [frame] if whole else self._windows(frame, allowance, sample.name)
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

    def batch(self, rng: np.random.Generator, progress: float = 0) -> Batch:
        share = float(np.interp(progress, list(SYNTHETIC_SHARES), list(SYNTHETIC_SHARES.values())))
        crops = [self._crop(share, rng) for _ in range(self.augmentation.count)]
        images, labels, boxes = zip(*crops, strict=True)
        padded = np.zeros((len(crops), max(1, *map(len, boxes)), 5), np.float32)
        for row, found in zip(padded, boxes, strict=True):
            row[: len(found)] = found
        return Batch(np.stack(images), np.stack(labels), padded)

    def _crop(self, synthetic_share: float, rng: np.random.Generator) -> Batch:
        def single() -> Batch:
            return self.augmentation.crop(*self._choose(synthetic_share, rng), rng)

        overlaid = not self.outlined and rng.random() < self.augmentation.overlaid  # a pixel has one label
        return overlay(single(), single()) if overlaid else single()

    def _choose(self, synthetic_share: float, rng: np.random.Generator) -> tuple[Patch, Floats | None]:
        if self.unlabelled and rng.random() < UNLABELLED_SHARE:
            return self.unlabelled[rng.integers(len(self.unlabelled))], None
        kind = rng.random()
        if kind < LOOKALIKE_SHARE and self.lookalikes:
            return self.lookalikes[rng.integers(len(self.lookalikes))]
        if kind < LOOKALIKE_SHARE + ANYWHERE_SHARE or not (self.real or self.synthetic):
            return self.surfaces[rng.choice(len(self.surfaces), p=self.surface_odds)], None
        labels = sorted(self.real.keys() | self.synthetic.keys())
        label = labels[rng.integers(len(labels))]
        real, synthetic = self.real.get(label, []), self.synthetic.get(label, [])
        anchors = synthetic if (rng.random() < synthetic_share and synthetic) or not real else real
        return anchors[rng.integers(len(anchors))]


def striking_spots(patch: Patch) -> Iterator[tuple[float, Anchor]]:
    """Blobs such as dust and drops of oil, and how striking each is."""
    smooth = cv2.GaussianBlur(patch.image[..., 0].astype(np.float32), (0, 0), 2)
    xx, yy, xy = (cv2.Sobel(smooth, cv2.CV_32F, x, y) for x, y in ((2, 0), (0, 2), (1, 1)))
    blobness = cv2.blur(np.sqrt(np.maximum(xx * yy - xy**2, 0)), (9, 9))
    for y, x in np.argwhere((blobness > 0) & (blobness == cv2.dilate(blobness, np.ones((65, 65), np.uint8)))):
        yield blobness[y, x], Anchor(patch, np.array([x, y, x, y], float))
