"""What a dataset holds, and what is wrong with it."""

from collections import Counter
from pathlib import Path
from statistics import median_low

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset
from flawsmith.data.groups import with_found_groups, with_listed_groups
from flawsmith.data.survey import survey


class Spread(BaseModel):
    min: int
    median: int
    max: int


class ClassAudit(BaseModel):
    images: int
    defects: int
    with_masks: int
    groups: int
    size: Spread
    """The longer side of a defect's box, in pixels."""


class Audit(BaseModel):
    images: int
    good: int
    unlabelled: int
    classes: dict[str, ClassAudit]
    problems: list[str]
    format: str | None
    notes: list[str]
    groups: int
    width: Spread
    height: Spread
    depths: dict[int, int]
    """How many images have 8 and 16 bits."""
    channels: dict[int, int]
    """How many images have 1 and 3 channels."""


def audit(dataset: Dataset, groups: Path | None = None) -> Audit:
    """Decodes every image. Those that cannot be decoded are named and not counted."""
    surveyed = survey(with_listed_groups(dataset, groups))
    dataset = with_found_groups(surveyed)
    classes = {name: _audit_class(dataset, name) for name in dataset.classes}
    good = sum(sample.good for sample in dataset)
    problems, notes = list(dataset.problems), list(dataset.notes)
    problems += (
        f"The class '{name}' is seen on only one part, so it cannot be both learned and tested."
        for name, found in classes.items()
        if found.groups == 1
    )
    if good and not classes:
        problems.append("No defect is labelled, so there is no class to learn.")
    if classes and not good:
        notes.append("There are no good images, so false alarms on good parts cannot be measured.")
    return Audit(
        images=len(dataset),
        good=good,
        unlabelled=sum(not sample.labelled for sample in dataset),
        classes=classes,
        problems=problems,
        format=dataset.format,
        notes=notes,
        groups=len({sample.group for sample in dataset}),
        width=_spread([sample.width for sample in dataset]),
        height=_spread([sample.height for sample in dataset]),
        depths=Counter(surveyed.depths),
        channels=Counter(surveyed.channels),
    )


def _audit_class(dataset: Dataset, name: str) -> ClassAudit:
    samples = [sample for sample in dataset if any(defect.label == name for defect in sample.defects)]
    defects = [defect for sample in samples for defect in sample.defects if defect.label == name]
    return ClassAudit(
        images=len(samples),
        defects=len(defects),
        with_masks=sum(defect.mask is not None for defect in defects),
        groups=len({sample.group for sample in samples}),
        size=_spread([round(max(x1 - x0, y1 - y0)) for x0, y0, x1, y1 in (d.box for d in defects)]),
    )


def _spread(values: list[int]) -> Spread:
    values = values or [0]
    return Spread(min=min(values), median=median_low(values), max=max(values))
