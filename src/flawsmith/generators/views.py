"""The tiles that a model learns from: around the labelled defects, and from anywhere."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from flawsmith.core.dataset import Defect, Sample
from flawsmith.core.geometry import Floats
from flawsmith.core.intensity import to_log, used_bits, white_level
from flawsmith.core.seeds import random_stream
from flawsmith.generators.exemplar import Exemplar
from flawsmith.generators.tiles import Framing, Optics


class View(NamedTuple):
    tile: Floats
    mask: Floats
    label: str | None
    """None for a view of anywhere."""


class Subject(NamedTuple):
    sample: Sample
    focus: Defect | None = None
    alike: Sequence[Defect] = ()
    """The image's defects of the focus's class."""


def defect_subjects(exemplars: Mapping[str, Sequence[Exemplar]], count: int, seed: int) -> list[Subject]:
    """Evenly over the classes, and within each over its examples."""
    subjects = []
    for label, found in exemplars.items():
        by_image: dict[Sample, list[Defect]] = {}
        for exemplar in found:
            by_image.setdefault(exemplar.surface.sample, []).append(exemplar.defect)
        own = [Subject(sample, focus, alike) for sample, alike in by_image.items() for focus in alike]
        order = random_stream("subjects", seed, label).permutation(len(own))
        subjects += [own[index] for index in np.resize(order, -(-count // len(exemplars)))]
    return subjects


def surface_subjects(samples: Sequence[Sample], count: int, seed: int) -> list[Subject]:
    order = random_stream("surfaces", seed).permutation(len(samples))
    return [Subject(samples[index]) for index in np.resize(order, count).tolist()]


def draw_views(subjects: Sequence[Subject], optics: Optics, seed: int) -> Iterator[View]:
    """Image by image, so that each is decoded once."""

    @lru_cache(1)
    def read(sample: Sample) -> tuple[Floats, int]:
        pixels = sample.pixels()
        return pixels, white_level(pixels.dtype, used_bits(pixels))

    for number, subject in enumerate(sorted(subjects, key=lambda subject: subject.sample.digest)):
        yield draw_view(subject, *read(subject.sample), optics, random_stream("view", seed, number))


def draw_view(subject: Subject, pixels: Floats, white: int, optics: Optics, rng: np.random.Generator) -> View:
    frame = subject.sample.width, subject.sample.height
    focus = subject.focus or anywhere(frame, optics, rng)
    framing = Framing.around(focus.box, frame, optics, np.exp(rng.uniform(-0.25, 0.25, 2)))
    mask = framing.mask(subject.alike or [focus])
    tile = framing.flattened(to_log(pixels[framing.window], white), mask, optics)
    spare = np.subtract(mask.shape, optics.tile)
    corners = rng.integers(spare + 1, size=(3, 2))
    windows = [(slice(y, y + optics.tile), slice(x, x + optics.tile)) for y, x in corners]
    window = next((window for window in windows if mask[window].any()), windows[0])
    flip = tuple(np.flatnonzero(rng.random(2) < 0.5).tolist())
    tile, mask = np.flip(tile[window], flip), np.flip(mask[window], flip)
    return View((tile * rng.uniform(0.85, 1.2)).clip(-1, 1), mask, focus.label if subject.focus else None)


def anywhere(frame: tuple[int, int], optics: Optics, rng: np.random.Generator) -> Defect:
    """A box to stand where a defect would, so that these tiles are zoomed and flattened like the others."""
    size = np.minimum(optics.tile / optics.zoom * np.exp(rng.uniform(-2.5, 0.5, 2)), frame)
    x0, y0 = rng.random(2) * (frame - size)
    return Defect("", (x0, y0, min(x0 + size[0], frame[0]), min(y0 + size[1], frame[1])))
