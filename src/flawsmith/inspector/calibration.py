"""The threshold, from a false-alarm budget and good images that took no part in training."""

import math
from collections import defaultdict
from collections.abc import Sequence

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.seeds import derive_seed
from flawsmith.data.text import counted

HELD_OUT_SHARE = 1 / 3
MOST_HELD_OUT = 300
LOWEST_FOR_MASKS, LOWEST_FOR_BOXES = 0.5, 0.35
"""A budget is a limit and not a quota: fainter findings are noise, even if no good image shows any.
A box's score also says how well it fits, and so runs lower."""


class Calibration(BaseModel, frozen=True):
    threshold: float
    """A finding counts when its score is above this."""
    lowest: float
    """The threshold before any good image raised it."""
    budget: float
    """The share of good frames that may be rejected."""
    good_images: int

    @property
    def caveat(self) -> str | None:
        """What the user should know when the good images were too few to back the budget."""
        needed = math.ceil(1 / self.budget - 1)
        wanted = math.ceil(needed / HELD_OUT_SHARE)
        advice = f"A budget of {100 * self.budget:g}% needs about {wanted} good training images."
        if not self.good_images:
            return (
                "No good image could be set aside, so the threshold is a default "
                f"and promises no false-alarm rate. {advice}"
            )
        if self.good_images < needed:
            return (
                f"The threshold rests on {counted(self.good_images, 'good image')}, "
                f"enough to back a false-alarm rate of {1 / (self.good_images + 1):.0%} at best. {advice}"
            )
        return None


def calibrate(good_scores: Sequence[float], budget: float, lowest: float) -> Calibration:
    """The conformal quantile: a new good frame like these exceeds it with a chance of at most `budget`."""
    count = len(good_scores)
    rank = min(math.ceil(round((count + 1) * (1 - budget), 9)), count)
    threshold = max([lowest, *sorted(good_scores)[:rank]])
    return Calibration(threshold=threshold, lowest=lowest, budget=budget, good_images=count)


def set_aside(dataset: Dataset) -> tuple[Dataset, list[Sample]]:
    """What is left to learn from, and the good images for the threshold.

    Whole groups go, first those that show no defect, since the network will then know nothing of those parts.
    """
    groups = defaultdict(list)
    for sample in dataset:
        if sample.good and not sample.provenance:
            groups[sample.group_key].append(sample)
    wanted = min(int(sum(map(len, groups.values())) * HELD_OUT_SHARE), MOST_HELD_OUT)
    defective = {sample.group_key for sample in dataset if sample.defects}
    held: list[Sample] = []
    for key in sorted(groups, key=lambda key: (key in defective, derive_seed(key))):
        if len(held) + len(groups[key]) <= wanted:
            held += groups[key]
    held = held or [sample for group in groups.values() for sample in group][:wanted]
    digests = {sample.digest for sample in held}
    return dataset.with_samples(sample for sample in dataset if sample.digest not in digests), held
