"""Finds images of the same surface: another exposure, or a re-saved, resized, shifted or flipped copy.

A surface's grain is its fingerprint. The size of each Fourier coefficient of the grain does not change
when the image is shifted, so it proposes a few candidates for each image. Phase correlation then
shows whether the two grains line up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy import fft

from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels

SIDE = 64
CANDIDATES = 8
MIRRORED_CANDIDATES = 2

CHANCE = 8 / SIDE
"""Unrelated grains peak at about half of this, on a scale where identical ones reach 1."""

IDENTICAL = 0.9

BYSTANDERS = 8
MARGIN = 2.5
"""A pair must match this many times better than each of its images matches bystanders."""


@dataclass(frozen=True)
class Grain:
    """Fine detail, freed of lighting and exposure, in a square of SIDE pixels."""

    detail: Floats
    filled: float
    """The share of the square for which the image has pixels. Fewer pixels match more easily by chance."""

    @classmethod
    def of(cls, grey: Pixels, width: int, height: int) -> Self:
        """The middle of the image at the given size."""
        small = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
        light = np.log(small / max(float(small.mean()), 1) + 0.05)
        detail = light - cv2.GaussianBlur(light, (0, 0), 2)
        detail = detail / np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 3) + 1e-6)
        middle = detail[max(height - SIDE, 0) // 2 :, max(width - SIDE, 0) // 2 :][:SIDE, :SIDE]
        square = np.zeros((SIDE, SIDE), np.float16)
        square[: middle.shape[0], : middle.shape[1]] = middle
        return cls(square, float(np.minimum(middle.shape, grey.shape).prod()) / SIDE**2)


Fingerprint = tuple[Grain, Grain]


def working_scale(sizes: Sequence[tuple[int, int]]) -> float:
    """Shrinks the set's typical image until the square covers about half of it."""
    return min(1.5 * SIDE / float(np.sqrt(np.median(np.prod(sizes, axis=1)))), 1) if sizes else 1


def fingerprint(pixels: Pixels, scale: float) -> Fingerprint:
    """At the set's one scale, to survive another crop, and fitted to the square, to survive resizing."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    height, width = (max(round(side * scale), 1) for side in grey.shape)
    return Grain.of(grey, width, height), Grain.of(grey, SIDE, SIDE)


def near_copies(prints: Sequence[Fingerprint]) -> tuple[set[tuple[int, int]], bool]:
    """The matching pairs, and whether the images are so alike that only close copies can be found."""
    if len(prints) < 2:
        return set(), False
    matches: list[tuple[float, int, int]] = []
    one_scene = False
    for grains in zip(*prints, strict=True):
        phases, speckles = _spectra(grains)
        usual = _usual_match(phases)
        by_chance = CHANCE / np.sqrt([grain.filled for grain in grains])
        matches += _matches(phases, speckles, np.minimum(np.maximum(by_chance, MARGIN * usual), IDENTICAL))
        one_scene |= bool(np.median(usual / by_chance) > 1)
    return {
        (first, second) for peak, first, second in matches if peak > IDENTICAL or not one_scene
    }, one_scene


def _spectra(grains: Sequence[Grain]) -> tuple[Floats, Floats]:
    """Each grain's phases, and how its coefficients' sizes depart from their neighbours'."""
    phases = np.empty((len(grains), SIDE, SIDE // 2 + 1), np.complex64)
    speckles = np.empty(phases.shape, np.float32)
    for index, grain in enumerate(grains):
        spectrum = fft.rfft2(grain.detail.astype(np.float32))
        size = np.abs(spectrum) + 0.01
        speckle = size / cv2.GaussianBlur(size, (0, 0), 1.5) - 1
        phases[index], speckles[index] = spectrum / size, speckle / (np.linalg.norm(speckle) + 1e-3)
    return phases, speckles


def _peaks(phase: Floats, others: Floats) -> Floats:
    """How well each of the others lines up with this one, at its best shift."""
    return fft.irfft2(others * phase.conj()).max(axis=(1, 2))


def _usual_match(phases: Floats) -> Floats:
    """A fixed camera makes all frames match, different parts too. This is by how much."""
    if len(phases) < BYSTANDERS:
        return np.zeros(len(phases))
    bystanders = phases[np.linspace(0, len(phases) - 1, BYSTANDERS).astype(int)]
    return np.quantile([_peaks(phase, bystanders) for phase in phases], 0.25, axis=1)


def _matches(phases: Floats, speckles: Floats, needed: Floats) -> Iterator[tuple[float, int, int]]:
    """The peak and the two positions, the lower first, of each pair that lines up well enough."""
    rows = np.arange(SIDE)
    # Turning an image over reverses its spectrum's rows; turning it half round conjugates the spectrum.
    for order, count in ((rows, CANDIDATES), (-rows, MIRRORED_CANDIDATES)):
        for index, others in enumerate(_most_alike(speckles, order, count)):
            phase, candidates = phases[index, order], phases[others]
            peaks = np.maximum(_peaks(phase, candidates), _peaks(phase.conj(), candidates))
            for peak, other in zip(peaks.tolist(), others.tolist(), strict=True):
                if peak > max(needed[index], needed[other]):
                    yield peak, min(index, other), max(index, other)


def _most_alike(speckles: Floats, order: Floats, count: int) -> Floats:
    """For each image with its spectrum's rows in this order, the others whose speckle is most like it."""
    total, block = len(speckles), 512  # in blocks, so that memory does not grow with the square of the set
    count = min(count, total - 1)
    found = []
    for start in range(0, total, block):
        queries = speckles[start : start + block, order]
        likeness = queries.reshape(len(queries), -1) @ speckles.reshape(total, -1).T
        np.fill_diagonal(likeness[:, start:], -np.inf)
        found.append(np.argpartition(likeness, -count, axis=1)[:, -count:].copy())
    return np.vstack(found)
