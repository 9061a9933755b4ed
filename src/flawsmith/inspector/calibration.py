"""The threshold, from a false-alarm budget and good images that took no part in training."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from scipy.special import betaincinv, expit, logit, stdtrit

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.seeds import derive_seed
from flawsmith.data.text import counted

HELD_OUT_SHARE = 1 / 3
MOST_HELD_OUT = 300
CONFIDENCE = 0.95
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


def calibrate(
    good_parts: Sequence[Sequence[float]], defective: Sequence[float], budget: float, lowest: float
) -> Calibration:
    """From the scores of good frames, part by part, and of the frames whose defects were learned.

    The conformal quantile, which a new good frame like these exceeds with a chance of at most `budget`.
    """
    scores = sorted(score for part in good_parts for score in part)
    rank = min(math.ceil(round((len(scores) + 1) * (1 - budget), 9)), len(scores))
    threshold = max([lowest, *scores[:rank]])
    if 0 < len(good_parts) < parts_needed(budget) and defective:
        threshold = max(threshold, extrapolated(scores, len(good_parts), defective, budget))
    return Calibration(threshold=threshold, lowest=lowest, budget=budget, good_images=len(scores))


def parts_needed(budget: float) -> int:
    return math.ceil(1 / budget - 1)


def extrapolated(scores: Sequence[float], parts: int, defective: Sequence[float], budget: float) -> float:
    """Student's bound on the score of a new part, for when too few were seen to read the quantile off.

    Shots of one part are alike, so it is the parts that count. With two or three the bound is so wide
    that it would pass every defect, so it stops halfway to the known ones.
    """
    good, bad = (logit(np.clip(values, 1e-6, 1 - 1e-6)) for values in (scores, defective))
    bound = (good.max() + np.median(bad)) / 2
    if parts > 1:
        reach = stdtrit(parts - 1, 1 - budget) * math.sqrt(1 + 1 / parts)
        bound = min(bound, good.mean() + reach * good.std(ddof=1))
    return float(expit(bound))


def provable(parts: int, alarms: int = 0) -> float:
    """The most that the false-alarm rate can be, with `CONFIDENCE`: Clopper and Pearson's bound."""
    return float(betaincinv(alarms + 1, parts - alarms, CONFIDENCE)) if alarms < parts else 1.0


def parts_to_prove(budget: float) -> int:
    """If none of them is rejected."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - budget))


def caveat(held_out: Sequence[Sample], budget: float) -> str | None:
    """What the user should know when the good parts were too few to back the budget."""
    parts, needed = len({sample.group_key for sample in held_out}), parts_needed(budget)
    wanted = math.ceil(needed / HELD_OUT_SHARE)
    advice = f"A budget of {100 * budget:g}% needs good training images of about {wanted} different parts."
    if not parts:
        return (
            "No good image could be set aside, so the threshold is a default "
            f"and promises no false-alarm rate. {advice}"
        )
    if parts < needed:
        return (
            f"The threshold is an estimate from {counted(len(held_out), 'good image')} of "
            f"{counted(parts, 'part')}, too few to prove a false-alarm rate under {provable(parts):.0%}. "
            f"{advice}"
        )
    return None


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
