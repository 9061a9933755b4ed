"""What a dataset holds, and what is wrong with it."""

from collections import Counter, defaultdict
from pathlib import Path
from statistics import median_low

from pydantic import BaseModel
from scipy.cluster.hierarchy import DisjointSet

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.data.conflicts import Conflict, conflicts, respellings
from flawsmith.data.groups import with_found_groups, with_listed_groups
from flawsmith.data.sides import SPELLINGS, TEST, TRAIN, UNLABELLED, side_of
from flawsmith.data.split import Sides, report_gaps, report_twins, twins_of_test_images
from flawsmith.data.survey import Survey, survey
from flawsmith.data.tables import read_column
from flawsmith.data.text import counted, listing, some_of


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


class Leak(BaseModel):
    image: str
    """In the test set."""
    twin: str
    """On another side: a near-copy, an image of the same group, or a synthetic image made from it."""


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
    synthetic: int
    sides: dict[str, int]
    """How many images lie on each side of the split, if there is one."""
    orphans: list[str]
    """The label files, and the entries in them, whose image is missing."""
    conflicts: list[Conflict]
    duplicates: list[list[str]]
    """Sets of images with the same pixels."""
    near_duplicates: list[list[str]]
    """Sets of images that show the same surface, duplicates included."""
    leaks: list[Leak]


def audit(dataset: Dataset, groups: Path | None = None, split: Path | None = None) -> Audit:
    """Decodes every image. Those that cannot be decoded are named and not counted.

    Leaks are looked for between the sides in `split`, or else between folders such as train/ and val/.
    """
    if split is None:
        sides = {sample.name: side for sample in dataset if (side := side_of(sample))}
    else:
        sides = {s.name: side for s, side in read_column(split, "split", dataset, SPELLINGS).items()}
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
    problems += (
        f"The classes {' and '.join(map(repr, names))} differ only in spelling. Are they one?"
        for names in respellings(dataset.classes)
    )
    if contradictions := list(conflicts(surveyed)):
        cases = some_of((f"{' and '.join(c.images)} ({c.reason})" for c in contradictions), 3)
        problems.append(f"Labels conflict in {counted(len(contradictions), 'case')}: {cases}.")
    duplicates, near_duplicates = _copies(surveyed)
    problems += listing(
        "Exact duplicates", [f"{n} of {first}" for first, *names in duplicates for n in names]
    )
    if near_duplicates:
        notes.append(
            f"{sum(map(len, near_duplicates)):,} images are near-duplicates of others, in "
            f"{counted(len(near_duplicates), 'set')}, such as {some_of(near_duplicates[0], 3)}."
        )
    leaks = _leaks(dataset, surveyed, sides, problems)
    if split is not None:
        train, test = (
            dataset.with_samples(s for s in dataset if sides.get(s.name) == n) for n in (TRAIN, TEST)
        )
        problems += report_gaps(train, test)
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
        synthetic=sum(sample.provenance is not None for sample in dataset),
        sides=Counter(sides[sample.name] for sample in dataset if sample.name in sides),
        orphans=list(dataset.orphans),
        conflicts=contradictions,
        duplicates=duplicates,
        near_duplicates=near_duplicates,
        leaks=leaks,
    )


def _copies(surveyed: Survey) -> tuple[list[list[str]], list[list[str]]]:
    """The sets of exact copies, and those of near-copies."""
    names, exact = [sample.name for sample in surveyed.dataset], defaultdict(list)
    for name, digest in zip(names, surveyed.digests, strict=True):
        exact[digest].append(name)
    near = DisjointSet(names[index] for pair in surveyed.near_copies for index in pair)
    for first, second in surveyed.near_copies:
        near.merge(names[first], names[second])
    return [found for found in exact.values() if len(found) > 1], sorted(map(sorted, near.subsets()))


def _leaks(dataset: Dataset, surveyed: Survey, sides: Sides, problems: list[str]) -> list[Leak]:
    tested = {d: s for s, d in zip(dataset, surveyed.digests, strict=True) if sides.get(s.name) == TEST}
    pairs: list[tuple[Sample, Sample]] = []
    for side in (TRAIN, UNLABELLED):
        twins = twins_of_test_images(dataset, sides, side, surveyed.near_copies)
        problems += report_twins(twins, side)
        pairs += twins.items()
    derived = [
        (tested[digest], sample)
        for sample in dataset
        if sample.provenance and sides.get(sample.name) == TRAIN
        for digest in tested.keys() & sample.origins
    ]
    problems += listing(
        "In the training set, but made from a test image", sorted({s.name for _, s in derived})
    )
    problems += listing("In the test set, but synthetic", [s.name for s in tested.values() if s.provenance])
    return [Leak(image=a, twin=b) for a, b in sorted({(a.name, b.name) for a, b in pairs + derived})]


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
