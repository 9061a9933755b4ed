"""The real images that a generator works from: backgrounds, and the defects lifted from theirs."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.intensity import used_bits, white_level
from flawsmith.core.seeds import random_stream
from flawsmith.data.reading import left_out
from flawsmith.generators.exemplar import Exemplar, lift, typical
from flawsmith.generators.surface import Surface

MOST_BACKGROUNDS = 300
MOST_DONOR_IMAGES = 100
"""For each class. Beyond these two limits a fixed sample is used, so that fitting stays quick."""
CACHED_PIXELS = 100_000_000


class Stock:
    def __init__(self, dataset: Dataset, backgrounds: Sequence[Sample] = ()) -> None:
        self.problems: list[str] = []
        """The images that could not be read."""
        real = [sample for sample in dataset if sample.labelled and sample.provenance is None]
        largest = max((sample.width * sample.height for sample in (*real, *backgrounds)), default=1)
        self.pixels = lru_cache(max(CACHED_PIXELS // largest, 2))(Sample.pixels)
        self.surface = lru_cache(4 * MOST_BACKGROUNDS)(self._survey)
        self.bits = 8

        donors = {
            label: self._readable(
                [s for s in real if any(d.label == label for d in s.defects)], MOST_DONOR_IMAGES
            )
            for label in dataset.classes
        }
        # With no good images, the clean regions of the defective ones serve.
        chosen = self._readable(
            backgrounds or [sample for sample in real if sample.good] or real, MOST_BACKGROUNDS
        )
        used = {*chosen, *(sample for found in donors.values() for sample in found)}
        self.examples = dataset.with_samples(sample for sample in real if sample in used)
        self.backgrounds = [self.surface(sample) for sample in chosen]
        self.exemplars = {
            label: typical(self._lift(label, found)) for label, found in donors.items() if found
        }

    def _readable(self, samples: Sequence[Sample], most: int) -> list[Sample]:
        """A fixed choice of them, whose depth is noted in `bits`."""
        readable = []
        for index in np.sort(random_stream("at most").permutation(len(samples))[:most]):
            try:
                self.bits = max(self.bits, used_bits(self.pixels(samples[index])))
                readable.append(samples[index])
            except FlawsmithError as error:
                if (problem := left_out(samples[index].name, error)) not in self.problems:
                    self.problems.append(problem)
        return readable

    def _lift(self, label: str, samples: Sequence[Sample]) -> list[Exemplar]:
        exemplars = []
        for sample in samples:
            pixels, surface = self.pixels(sample), self.surface(sample)
            own = (defect for defect in sample.defects if defect.label == label)
            exemplars += [lift(defect, surface, pixels) for defect in own]
        return exemplars

    def _survey(self, sample: Sample) -> Surface:
        pixels = self.pixels(sample)
        # A request's own background may be brighter than any that was fitted, and must not be clipped.
        return Surface.of(sample, pixels, white_level(pixels.dtype, max(self.bits, used_bits(pixels))))
