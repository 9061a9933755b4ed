"""Labels that contradict each other."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from flawsmith.core.dataset import Sample, boxes_of
from flawsmith.core.geometry import box_ious
from flawsmith.data.survey import Survey
from flawsmith.data.text import in_words

SAME_PLACE, ELSEWHERE = 0.9, 0.5
"""The overlap of two boxes, as IoU, above which they mark one thing, and below which they disagree."""

MOST_DEFECTS = 2000
"""An image with more is speckled, and comparing all its boxes would fill the memory."""


class Conflict(BaseModel):
    images: list[str]
    reason: str


def conflicts(surveyed: Survey) -> Iterator[Conflict]:
    samples = surveyed.dataset.samples
    for sample in samples:
        if reason := _within(sample):
            yield Conflict(images=[sample.name], reason=reason)
    for pair in surveyed.same_views:
        first, second = (samples[index] for index in pair)
        identical = surveyed.digests[pair[0]] == surveyed.digests[pair[1]]
        if first.labelled and second.labelled and (reason := _between(first, second, identical)):
            yield Conflict(images=[first.name, second.name], reason=reason)


def respellings(classes: tuple[str, ...]) -> list[list[str]]:
    """Names that differ only in their letter case or in what parts their words."""
    alike = defaultdict(list)
    for name in classes:
        alike[in_words(name.replace("-", " "))].append(name)
    return [names for names in alike.values() if len(names) > 1]


def _within(sample: Sample) -> str | None:
    if not 1 < len(sample.defects) <= MOST_DEFECTS:
        return None
    boxes = boxes_of(sample.defects)
    for pair in np.argwhere(np.triu(box_ious(boxes, boxes), 1) > SAME_PLACE):
        first, second = (sample.defects[index] for index in pair)
        one, other = (defect.frame_mask(sample.width, sample.height) for defect in (first, second))
        if (one & other).sum() > SAME_PLACE * (one | other).sum():  # two scratches may cross in one box
            if first.label == second.label:
                return f"one '{first.label}' is labelled twice"
            return f"one defect is labelled both '{first.label}' and '{second.label}'"
    return None


def _between(first: Sample, second: Sample, identical: bool) -> str | None:
    one, other = (
        " and ".join(sorted({f"'{d.label}'" for d in s.defects})) or "good" for s in (first, second)
    )
    if one != other:
        return f"they {'are' if identical else 'look'} the same, but one is {one} and the other {other}"
    if identical and first.defects and max(len(first.defects), len(second.defects)) <= MOST_DEFECTS:
        overlaps = box_ious(boxes_of(first.defects), boxes_of(second.defects))
        if min(overlaps.max(axis=0).min(), overlaps.max(axis=1).min()) < ELSEWHERE:
            return "they are the same, but their defects are marked in different places"
    return None
