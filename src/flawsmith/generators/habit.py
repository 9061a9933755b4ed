"""What the examples of a class have in common: size, direction and place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.generators.exemplar import Exemplar

EVEN_SPREAD = 12**-0.5
"""The standard deviation of places that are spread evenly over a frame."""
CLUSTERED = 0.22
MOST_SHRINKING, MOST_GROWTH = -1.1, 0.6
"""In log size."""


@dataclass(frozen=True, eq=False)
class Habit:
    size_spread: float
    """The standard deviation of a new defect's log size about its exemplar's."""
    smallest: float
    turn: float
    """How far a defect may be turned, in radians."""
    centre: Floats
    reach: Floats
    """The zone of the frame that the class keeps to, in x and y; infinite where it keeps to none."""

    @classmethod
    def of(cls, exemplars: Sequence[Exemplar]) -> Self:
        sizes = np.array([exemplar.log_size for exemplar in exemplars])
        # Round defects have no direction, and a few long ones may agree by chance (Rayleigh's test).
        axes = np.array([exemplar.axis() for exemplar in exemplars])
        agreement = abs(axes.sum()) ** 2 / (np.square(abs(axes)).sum() + 1e-9)
        directed = abs(axes.mean()) > 0.35 and agreement > min(2.5, 0.8 * len(axes))
        places = np.array([exemplar.place for exemplar in exemplars])
        # One imagined example from anywhere keeps a few that agree by chance from making a rule.
        reach = np.sqrt((places.var(axis=0) * len(places) + EVEN_SPREAD**2) / len(places))
        return cls(
            size_spread=float(np.clip(0.7 * sizes.std(), 0.2, 0.7)),
            smallest=float(sizes.min()),
            turn=np.radians(10 if directed else 180),
            centre=places.mean(axis=0),
            reach=np.where(reach < CLUSTERED, reach, np.inf),
        )

    def draw_growth(self, exemplar: Exemplar, rng: np.random.Generator) -> float:
        """A change of log size that stays near the sizes seen."""
        # Boxes are looser around small defects than around large ones, so a box label shrinks less well.
        shrinking = MOST_SHRINKING if exemplar.outline == "labelled" else MOST_SHRINKING / 2
        least = max(shrinking, self.smallest - 0.4 - exemplar.log_size)
        growth = rng.normal(0, self.size_spread)
        return growth if least < growth < MOST_GROWTH else rng.uniform(least, MOST_GROWTH)

    def strangeness(self, places: Floats) -> Floats:
        """How much less likely the class is at each place than at its centre, as a logarithm."""
        return np.square((places - self.centre) / self.reach).sum(axis=1) / 2
