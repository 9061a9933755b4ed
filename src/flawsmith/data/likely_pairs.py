"""Proposes pairs of similar vectors in a set too large to compare all with all.

Each vector falls into the few buckets whose random directions it points along most. Similar vectors
are likely to share one, and a vector is compared only with those in its buckets.
"""

import math
from collections.abc import Iterator

import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.core.seeds import random_stream

BUCKETS_EACH = 12
BLOCK = 1024
"""The most vectors that are compared at once. A larger bucket is taken in parts."""


def likely_pairs(vectors: Floats, count: int, least: float) -> Floats:
    """Rows of two positions: for each unit vector, up to `count` others whose cosine is at least `least`."""
    best = np.full((len(vectors), count), -1, np.int64)
    cosines = np.full(best.shape, least, np.float32)
    for members in _blocks(vectors):
        block = vectors[members].astype(np.float32)
        likeness = block @ block.T
        np.fill_diagonal(likeness, -1)
        rows = np.flatnonzero(likeness.max(axis=1) > cosines[members].min(axis=1))
        near = np.argpartition(likeness[rows], -min(count, len(members)), axis=1)[:, -count:]
        known, others = members[rows], members[near]
        repeated = (others[:, :, None] == best[known][:, None]).any(axis=2)
        found = np.hstack([cosines[known], np.where(repeated, -1, likeness[rows[:, None], near])])
        kept = np.argsort(-found, axis=1, kind="stable")[:, :count]
        best[known] = np.take_along_axis(np.hstack([best[known], others]), kept, axis=1)
        cosines[known] = np.take_along_axis(found, kept, axis=1)
    pairs = np.column_stack([np.nonzero(best >= 0)[0], best[best >= 0]])
    return np.unique(np.sort(pairs, axis=1), axis=0)


def _blocks(vectors: Floats) -> Iterator[Floats]:
    total, size = vectors.shape
    runs = [slice(start, start + BLOCK) for start in range(0, total, BLOCK)]
    buckets = max(6 * math.isqrt(total), 2 * BUCKETS_EACH)
    directions = random_stream("buckets").standard_normal((size, buckets), np.float32)
    directions /= np.linalg.norm(directions, axis=0)
    chosen = np.vstack(
        [np.argpartition(vectors[run] @ directions, -BUCKETS_EACH)[:, -BUCKETS_EACH:].copy() for run in runs]
    ).ravel()
    order = np.argsort(chosen, kind="stable")
    for members in np.split(order // BUCKETS_EACH, np.flatnonzero(np.diff(chosen[order])) + 1):
        yield from np.array_split(members, -(-len(members) // BLOCK))
