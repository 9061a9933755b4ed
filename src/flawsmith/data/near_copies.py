"""Finds images of the same surface: another exposure, or a re-saved, resized, shifted or flipped copy.

A surface's grain is its fingerprint. The size of each Fourier coefficient of the grain does not change
when the image is shifted, so it proposes a few candidates for each image. Phase correlation then
shows whether the two grains line up.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import IO, Self

import cv2
import numpy as np
from scipy import fft

from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels
from flawsmith.data.likely_pairs import BLOCK, likely_pairs

SIDE = 64
CANDIDATES = 8
MIRRORED_CANDIDATES = 2

CHANCE = 8 / SIDE
"""Unrelated grains peak at about half of this, on a scale where identical ones reach 1."""

IDENTICAL = 0.9
SAME_VIEW = 0.6

BYSTANDERS = 8
MARGIN = 2.5
"""A pair must match this many times better than each of its images matches bystanders."""

MOST_COMPARED_IN_FULL = 5000
"""Beyond this many, an image is compared in full with those listed near it, and by sketch with the rest."""

SKETCH_SIDE = 20
"""A sketch is the speckle's coarser part, which noise and compression spare."""

FEW_CANDIDATES, LEAST_IN_FULL, LEAST_BY_SKETCH = 4, 0.1, 0.3
"""Among very many images, only pairs whose likeness is well above chance are tried."""

Match = tuple[float, int, int]
"""The peak and the two positions, the lower first, of a pair that lines up well enough."""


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


class Fingerprints:
    """Kept in a file, since those of 100,000 images take 1.6 GB."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._filled: list[tuple[float, float]] = []

    def __len__(self) -> int:
        return len(self._filled)

    def append(self, grains: Fingerprint) -> None:
        self._file.writelines(grain.detail.tobytes() for grain in grains)
        self._filled.append((grains[0].filled, grains[1].filled))

    def grains(self, view: int, positions: Iterable[int]) -> list[Grain]:
        """The first or the second grain of each of these images."""
        found, size = [], 2 * SIDE**2
        for position in positions:
            self._file.seek((2 * position + view) * size)
            detail = np.frombuffer(self._file.read(size), np.float16).reshape(SIDE, SIDE)
            found.append(Grain(detail, self._filled[position][view]))
        return found


def working_scale(sizes: Sequence[tuple[int, int]]) -> float:
    """Shrinks the set's typical image until the square covers about half of it."""
    return min(1.5 * SIDE / float(np.sqrt(np.median(np.prod(sizes, axis=1)))), 1) if sizes else 1


def fingerprint(pixels: Pixels, scale: float) -> Fingerprint:
    """At the set's one scale, to survive another crop, and fitted to the square, to survive resizing."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    height, width = (max(round(side * scale), 1) for side in grey.shape)
    return Grain.of(grey, width, height), Grain.of(grey, SIDE, SIDE)


def near_copies(prints: Fingerprints) -> tuple[set[tuple[int, int]], bool]:
    """The matching pairs, and whether the images are so alike that only close copies can be found."""
    if len(prints) < 2:
        return set(), False
    search = _search_in_full if len(prints) <= MOST_COMPARED_IN_FULL else _search_by_sketch
    matches, scenes = zip(*(search(prints, view) for view in (0, 1)), strict=True)
    pairs = {(a, b) for found in matches for peak, a, b in found if peak > IDENTICAL or not any(scenes)}
    return pairs, any(scenes)


def show_one_view(prints: Fingerprints, pair: tuple[int, int]) -> bool:
    """Whether two near-copies line up as they lie, unlike overlapping crops, and so show the same defects."""
    first, second = (grain.detail.astype(np.float32).ravel() for grain in prints.grains(1, pair))
    return bool(first @ second > SAME_VIEW * np.linalg.norm(first) * np.linalg.norm(second))


def _search_in_full(prints: Fingerprints, view: int) -> tuple[list[Match], bool]:
    grains = prints.grains(view, range(len(prints)))
    phases, speckles = _spectra(grains)
    needed, one_scene = _needed_peaks(grains, phases, _bystanders(prints, view))
    return list(_matches(phases, speckles, needed)), one_scene


def _search_by_sketch(prints: Fingerprints, view: int) -> tuple[list[Match], bool]:
    bystanders, candidates, matches = _bystanders(prints, view), defaultdict(list), []

    @cache
    def needed(position: int) -> float:
        grains = prints.grains(view, [position])
        return float(_needed_peaks(grains, _spectra(grains)[0], bystanders)[0][0])

    for first, second in sorted(_proposals(prints, view)):
        candidates[first].append(second)
    for first, others in candidates.items():
        phases, _ = _spectra(prints.grains(view, [first, *others]))
        turned = [phases[0], phases[0, -np.arange(SIDE)]]
        peaks = np.max([_peaks(phase, phases[1:]) for phase in (*turned, *np.conj(turned))], axis=0)
        for peak, other in zip(peaks.tolist(), others, strict=True):
            if peak > CHANCE and peak > max(needed(first), needed(other)):
                matches.append((peak, first, other))
    some = prints.grains(view, range(0, len(prints), max(len(prints) // BLOCK, 1)))
    return matches, _needed_peaks(some, _spectra(some)[0], bystanders)[1]


def _proposals(prints: Fingerprints, view: int) -> set[tuple[int, int]]:
    pairs: set[tuple[int, int]] = set()
    rows = np.arange(SIDE)
    sketches = np.empty((len(prints), SKETCH_SIDE**2), np.float16)
    for run in np.array_split(np.arange(len(prints)), -(-len(prints) // BLOCK)):
        _, speckles = _spectra(prints.grains(view, run.tolist()))
        for order, count in ((rows, FEW_CANDIDATES), (-rows, 1)):
            for others in _most_alike(speckles, order, count).T:
                alike = np.einsum("nyx,nyx->n", speckles[:, order], speckles[others]) > LEAST_IN_FULL
                pairs.update(map(tuple, np.sort([run[alike], run[others[alike]]], axis=0).T.tolist()))
        either_way_up = (speckles + speckles[:, -rows])[:, 1 : SKETCH_SIDE + 1, 1 : SKETCH_SIDE + 1]
        sketches[run] = either_way_up.reshape(len(run), -1)
    sketches -= sketches.mean(axis=0, dtype=np.float32)
    sketches /= np.sqrt(np.einsum("nd,nd->n", sketches, sketches, dtype=np.float32) + 1e-6)[:, None]
    return pairs.union(map(tuple, likely_pairs(sketches, FEW_CANDIDATES, LEAST_BY_SKETCH).tolist()))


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


def _bystanders(prints: Fingerprints, view: int) -> Floats | None:
    positions = np.linspace(0, len(prints) - 1, BYSTANDERS).astype(int).tolist()
    return None if len(prints) < BYSTANDERS else _spectra(prints.grains(view, positions))[0]


def _needed_peaks(grains: Sequence[Grain], phases: Floats, bystanders: Floats | None) -> tuple[Floats, bool]:
    """A fixed camera makes all frames match, different parts too, so a pair must do better than usual.

    Also whether that is the case here.
    """
    by_chance = CHANCE / np.sqrt([grain.filled for grain in grains])
    usual = 0 if bystanders is None else np.quantile([_peaks(p, bystanders) for p in phases], 0.25, axis=1)
    needed = np.minimum(np.maximum(by_chance, MARGIN * usual), IDENTICAL)
    return needed, bool(np.median(usual / by_chance) > 1)


def _matches(phases: Floats, speckles: Floats, needed: Floats) -> Iterator[Match]:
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
