"""Defect, Sample and Dataset: what the layers hand to each other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from flawsmith.core.geometry import Box, Floats, Mask, Window, window_of
from flawsmith.core.images import Pixels, pixel_digest, read_image


@dataclass(frozen=True, eq=False)
class Defect:
    """One labelled or found defect. Its box lies inside the frame and has an area."""

    label: str
    box: Box
    mask: Mask | None = field(default=None, repr=False)
    """Covers `window` only, so that a defect costs its own area and not the frame's."""
    score: float = 1.0
    """The inspector's confidence; 1 for a label."""

    @classmethod
    def from_mask(cls, label: str, mask: Mask, left: int = 0, top: int = 0, score: float = 1.0) -> Self:
        """The defect drawn in a non-empty mask whose corner lies at (left, top) in the frame."""
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        box = (left + x, top + y, left + x + width, top + y + height)
        return cls(label, box, mask[y : y + height, x : x + width].copy(), score)

    @property
    def window(self) -> Window:
        return window_of(self.box)

    @property
    def area(self) -> float:
        x0, y0, x1, y1 = self.box
        return float((x1 - x0) * (y1 - y0) if self.mask is None else self.mask.sum())

    def frame_mask(self, width: int, height: int) -> Mask:
        """The defect's pixels in the whole frame; its box, if it has no mask."""
        return coverage([self], width, height)


def coverage(defects: Iterable[Defect], width: int, height: int) -> Mask:
    """The pixels of a frame that any of the defects covers."""
    covered = np.zeros((height, width), bool)
    for defect in defects:
        covered[defect.window] |= True if defect.mask is None else defect.mask
    return covered


def boxes_of(defects: Iterable[Defect]) -> Floats:
    return np.array([defect.box for defect in defects], float).reshape(-1, 4)


@dataclass(frozen=True)
class Provenance:
    """How a synthetic image was made."""

    method: str
    seed: int
    sources: dict[str, str]
    """The name and `Sample.digest` of each real image that gave it pixels, the background first."""
    generated: int
    """How many of the sample's defects, counted from the last, are synthetic."""
    learned_from: tuple[str, ...] = ()
    """The digests of the real images that the generator's weights were trained on."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and what is known about it."""

    name: str
    """Unique in its dataset: the path from the dataset's folder, with forward slashes."""
    source: Path | Pixels = field(repr=False)
    width: int
    height: int
    defects: tuple[Defect, ...] = ()
    labelled: bool = True
    """False when nobody has said whether the image holds defects, which is not the same as good."""
    group: str | None = None
    """The part or coil that it shows. A group is never split between training and test."""
    provenance: Provenance | None = None
    """Set for synthetic images only."""

    @property
    def good(self) -> bool:
        return self.labelled and not self.defects

    @property
    def group_key(self) -> str:
        """The group; an image without one stands alone."""
        return self.name if self.group is None else self.group

    @property
    def own_defects(self) -> tuple[Defect, ...]:
        """Of a synthetic image, those that were generated and not those of its background."""
        first = len(self.defects) - self.provenance.generated if self.provenance else 0
        return self.defects[max(first, 0) :]

    def pixels(self) -> Pixels:
        """Decoded anew on each call, so that a dataset of any size fits in memory."""
        return read_image(self.source) if isinstance(self.source, Path) else self.source

    @cached_property
    def digest(self) -> str:
        """Identifies the image under any name and in any lossless format."""
        return pixel_digest(self.pixels())

    @property
    def origins(self) -> list[str]:
        """The digests of the real images whose pixels it holds."""
        return list(self.provenance.sources.values()) if self.provenance else [self.digest]

    @property
    def learned_from(self) -> tuple[str, ...]:
        return self.provenance.learned_from if self.provenance else ()


@dataclass(frozen=True, eq=False)
class Dataset:
    samples: tuple[Sample, ...] = field(repr=False)
    classes: tuple[str, ...]
    root: Path | None = None
    format: str | None = None
    problems: tuple[str, ...] = ()
    """What the user should put right, each as a sentence that names the file."""
    notes: tuple[str, ...] = ()
    """How the files were understood, where there was a choice."""
    orphans: tuple[str, ...] = ()
    """The label files, and the entries in them, whose image is missing."""

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    def with_samples(self, samples: Iterable[Sample]) -> Self:
        return replace(self, samples=tuple(samples))
