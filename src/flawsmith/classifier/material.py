"""What a judge learns from, and what it answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from flawsmith.core.geometry import Floats

SPREAD_FLOOR = 0.1
"""Added to each feature's variance, as a share of the median, so that a quiet feature is not blown up."""
CHUNK = 1024


@dataclass(frozen=True, eq=False)
class Material:
    support: Floats
    """The features of the labelled images."""
    labels: Floats
    """Their classes, by number. Every class has at least one."""
    unlabelled: Floats
    texts: Floats
    """A row for each class; empty rows if text is not used."""
    turned: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """The features of the labelled images mirrored about their diagonal; may be left out."""

    @property
    def classes(self) -> int:
        return len(self.texts)

    def keeping(self, support: Floats) -> Material:
        turned = self.turned[support] if len(self.turned) else self.turned
        return replace(self, support=self.support[support], labels=self.labels[support], turned=turned)

    @cached_property
    def scale(self) -> tuple[Floats, Floats]:
        known = np.vstack([self.support, self.unlabelled])
        variance = known.var(axis=0)
        # Centred on the images alone, a common class would lie around the origin, and so point every way.
        classes = np.mean(
            [self.support[self.labels == label].mean(axis=0) for label in range(self.classes)], axis=0
        )
        centre = (classes + known.mean(axis=0)) / 2
        return centre, np.sqrt(variance + SPREAD_FLOOR * np.median(variance) + 1e-12)

    def standardised(self, features: Floats) -> Floats:
        mean, spread = self.scale
        return unit((features - mean) / spread)

    @cached_property
    def known(self) -> Floats:
        """The support and then the unlabelled images, standardised."""
        return self.standardised(np.vstack([self.support, self.unlabelled]))


class Opinion(NamedTuple):
    likeness: Floats
    """Of each image to each class: higher is more alike."""
    embeddings: Floats
    """Of unit length."""


class Judge(Protocol):
    def alone(self, features: Floats) -> Opinion:
        """No image's answer depends on the others."""

    def together(self, features: Floats) -> Opinion:
        """The images join the graph, and inform each other."""

    def arrays(self) -> dict[str, Floats]:
        """All that was learned."""


def unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def chunks(features: Floats, size: int = CHUNK) -> list[Floats]:
    return np.split(features, range(size, len(features), size))


def joined(opinions: list[Opinion]) -> Opinion:
    return Opinion(*map(np.vstack, zip(*opinions, strict=True)))
