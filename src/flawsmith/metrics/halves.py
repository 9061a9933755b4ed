"""Intervals and floors for figures of whole sets, from random halves of those sets.

A bootstrap would draw an image twice, and an image's distance to itself spoils every such figure.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.core.seeds import random_stream
from flawsmith.metrics.distributions import DISTANCES, Gram, inception_score

INTERVAL_DRAWS, FLOOR_DRAWS = 40, 10
RANGES = {"fid": (0, np.inf), "one_nn": (0, 1), "diversity": (0, np.inf), "inception_score": (1, np.inf)}


def halvings(groups: Sequence[str], draws: int, key: str) -> Iterator[tuple[Floats, Floats]]:
    """Positions on either side. No group is parted."""
    names, membership = np.unique(groups, return_inverse=True)
    rng = random_stream("halves", key)
    for _ in range(draws):
        first = rng.permutation(len(names))[membership] < len(names) // 2
        yield np.flatnonzero(first), np.flatnonzero(~first)


def set_figures(gram: Gram, odds: Floats | None) -> dict[str, float]:
    figures = {name: figure(gram) for name, figure in DISTANCES.items()} if min(gram.cross.shape) > 1 else {}
    return figures | ({} if odds is None else {"inception_score": inception_score(odds)})


def set_intervals(
    gram: Gram, odds: Floats | None, real_groups: Sequence[str], made_groups: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """95%. Halves vary about the whole as much as the whole does about the truth."""
    if min(len(set(real_groups)), len(set(made_groups))) < 4:
        return {}
    sides = zip(
        halvings(real_groups, INTERVAL_DRAWS, "real"),
        halvings(made_groups, INTERVAL_DRAWS, "made"),
        strict=True,
    )
    drawn = [
        set_figures(gram.part(real, made), None if odds is None else odds[made])
        for (real, _), (made, _) in sides
    ]
    intervals = {}
    for name, value in set_figures(gram, odds).items():
        reach = 1.96 * np.std([figures[name] for figures in drawn], ddof=1)
        low, high = np.clip([value - reach, value + reach], *RANGES.get(name, (-np.inf, np.inf))).tolist()
        intervals[name] = low, high
    return intervals


def real_floor(gram: Gram, groups: Sequence[str]) -> dict[str, float]:
    """What one half of the real images scores against the other: about the best that a generator can do."""
    twice = Gram(gram.real, gram.real, gram.real, gram.dimensions)
    drawn = [set_figures(twice.part(*sides), None) for sides in halvings(groups, FLOOR_DRAWS, "floor")]
    usable = [figures for figures in drawn if figures]
    return {name: float(np.mean([figures[name] for figures in usable])) for name in DISTANCES if usable}
