"""How far generated embeddings lie from real ones. Every figure needs only their inner products."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import rel_entr

from flawsmith.core.geometry import Floats
from flawsmith.core.seeds import random_stream

BALANCED_DRAWS = 10


@dataclass(frozen=True)
class Gram:
    """Inner products within the real set, within the generated set, and between them."""

    real: Floats
    made: Floats
    cross: Floats
    dimensions: int

    @classmethod
    def of(cls, real: Floats, made: Floats) -> Self:
        real, made = real.astype(float), made.astype(float)
        return cls(real @ real.T, made @ made.T, real @ made.T, real.shape[1])

    def part(self, real: Floats, made: Floats) -> Gram:
        blocks = self.real[np.ix_(real, real)], self.made[np.ix_(made, made)], self.cross[np.ix_(real, made)]
        return Gram(*blocks, self.dimensions)

    def squared_distances(self) -> tuple[Floats, Floats, Floats]:
        real, made = self.real.diagonal(), self.made.diagonal()
        return (
            np.maximum(real[:, None] + real - 2 * self.real, 0),
            np.maximum(made[:, None] + made - 2 * self.made, 0),
            np.maximum(real[:, None] + made - 2 * self.cross, 0),
        )


def fid(gram: Gram) -> float:
    """The trace of the matrix root is the sum of the centred cross block's singular values."""
    (n, m), cross = gram.cross.shape, gram.cross
    means = gram.real.mean() + gram.made.mean() - 2 * cross.mean()
    traces = sum(
        (block.trace() - block.sum() / len(block)) / (len(block) - 1) for block in (gram.real, gram.made)
    )
    centred = cross - cross.mean(axis=0) - cross.mean(axis=1, keepdims=True) + cross.mean()
    root = np.linalg.svd(centred, compute_uv=False).sum() / np.sqrt((n - 1) * (m - 1))
    return max(float(means + traces - 2 * root), 0)


def off_diagonal(block: Floats) -> Floats:
    return block[~np.eye(len(block), dtype=bool)]


def unbiased_mmd(real: Floats, made: Floats, cross: Floats) -> float:
    return float(off_diagonal(real).mean() + off_diagonal(made).mean() - 2 * cross.mean())


def kid(gram: Gram) -> float:
    return unbiased_mmd(*((block / gram.dimensions + 1) ** 3 for block in (gram.real, gram.made, gram.cross)))


def mmd_linear(gram: Gram) -> float:
    return unbiased_mmd(gram.real, gram.made, gram.cross)


def mmd_rbf(gram: Gram) -> float:
    """The kernel's width is the median distance between real images, whatever the generator."""
    distances = gram.squared_distances()
    width = max(np.median(off_diagonal(distances[0])), 1e-12)
    return unbiased_mmd(*(np.exp(-block / (2 * width)) for block in distances))


def one_nn(gram: Gram) -> float:
    """How often an image's nearest other is of its own set, on sets of one size: 0.5 if they are alike."""
    real, made, cross = gram.squared_distances()
    distances = np.block([[real, cross], [cross.T, made]])
    np.fill_diagonal(distances, np.inf)
    size, rng, hits = min(cross.shape), random_stream("one-nn"), []
    is_made = np.arange(2 * size) >= size
    for _ in range(1 if len(real) == len(made) else BALANCED_DRAWS):
        kept = np.concatenate(
            [rng.permutation(len(real))[:size], len(real) + rng.permutation(len(made))[:size]]
        )
        hits.append(is_made[distances[np.ix_(kept, kept)].argmin(axis=1)] == is_made)
    return float(np.mean(hits))


def diversity(gram: Gram) -> float:
    """The mean distance between generated images, as a share of that between real ones."""
    real, made = (np.sqrt(off_diagonal(block)).mean() for block in gram.squared_distances()[:2])
    return float(made / max(real, 1e-12))


DISTANCES: dict[str, Callable[[Gram], float]] = {
    figure.__name__: figure for figure in (fid, kid, mmd_rbf, mmd_linear, one_nn, diversity)
}


def inception_score(odds: Floats) -> float:
    """From each image's class probabilities."""
    return float(np.exp(rel_entr(odds, odds.mean(axis=0)).sum(axis=1).mean()))


def copies(gram: Gram) -> Floats:
    """Which generated images are nearer to a real one than half the usual gap between real neighbours."""
    real, _, cross = gram.squared_distances()
    gap = np.median(np.sqrt(off_diagonal(real).reshape(len(real), -1).min(axis=1)))
    return np.sqrt(cross.min(axis=0)) <= gap / 2 + 1e-4 * np.sqrt(gram.real.diagonal().mean())
