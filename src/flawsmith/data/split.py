"""Training and test images, parted by whole groups before anything is fitted."""

from dataclasses import dataclass, replace
from pathlib import Path

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.data.groups import with_found_groups, with_listed_groups
from flawsmith.data.sides import SPELLINGS, TEST, TRAIN, UNLABELLED
from flawsmith.data.stratify import choose_test_groups
from flawsmith.data.survey import survey
from flawsmith.data.tables import read_column
from flawsmith.data.text import listing

Sides = dict[str, str]
"""The side of each image that is used, by name."""


@dataclass(frozen=True)
class Split:
    train: Dataset
    test: Dataset
    unlabelled: Dataset
    method: str
    """How the split was made, as a phrase for the report."""
    problems: tuple[str, ...]
    """What splitting found. What loading found stays in the loaded datasets' own `problems`."""


def split_dataset(
    dataset: Dataset,
    *,
    split: Path | None = None,
    test: Dataset | None = None,
    groups: Path | None = None,
    seed: int = 0,
    test_share: float = 0.3,
) -> Split:
    """The user's split file or test set, else a seeded split by whole groups."""
    if split is not None and test is not None:
        raise FlawsmithError("a split file and a test set were both given", fix="Give --split or --test")
    if not 0 < test_share < 1:
        raise FlawsmithError(f"the test share is {test_share}", fix="Give a share between 0 and 1")
    sides: Sides | None = None
    if test is not None:
        dataset, sides = _joined(dataset, test)
    known_problems = len(dataset.problems)
    dataset = with_listed_groups(dataset, groups)
    if split is not None:
        sides = {
            sample.name: side for sample, side in read_column(split, "split", dataset, SPELLINGS).items()
        }
        dataset = dataset.with_samples(sample for sample in dataset if sample.name in sides)
    groups_given = any(sample.group is not None for sample in dataset)
    surveyed = survey(dataset)
    dataset = with_found_groups(surveyed)
    problems = list(dataset.problems[known_problems:])

    if sides is None:
        sides = _seeded_sides(dataset, seed, test_share)
        kind = "the given groups" if groups_given else "groups of near-duplicate images"
        method = f"at random (seed {seed}), keeping {kind} whole"
    else:
        method = f"as listed in {split.name}" if split else "with a separate test set"
        problems += _move_misplaced(dataset, sides)
    problems += _drop_test_pixels(dataset, sides)
    for side in (TRAIN, UNLABELLED):
        problems += report_twins(twins_of_test_images(dataset, sides, side, surveyed.near_copies), side)

    train, held_out, unlabelled = (_side(dataset, sides, side) for side in (TRAIN, TEST, UNLABELLED))
    if not train.samples:
        fix = " ".join(problems) or "Label some images, or add --unlabelled-is-good if they show no defects"
        raise FlawsmithError("no labelled image is left to train on", file=split or dataset.root, fix=fix)
    return Split(train, held_out, unlabelled, method, (*problems, *report_gaps(train, held_out)))


def _joined(dataset: Dataset, test: Dataset) -> tuple[Dataset, Sides]:
    """Both sets as one, so that groups are found across them."""
    taken, prefix = {sample.name for sample in dataset}, ""
    while any(prefix + sample.name in taken for sample in test):
        prefix += "test/"
    held_out = [replace(sample, name=prefix + sample.name) for sample in test]
    sides = {sample.name: TRAIN if sample.labelled else UNLABELLED for sample in dataset}
    sides |= {sample.name: TEST for sample in held_out}
    joined = replace(
        dataset,
        samples=(*dataset, *held_out),
        classes=tuple(dict.fromkeys(dataset.classes + test.classes)),
        problems=dataset.problems + test.problems,
    )
    return joined, sides


def _seeded_sides(dataset: Dataset, seed: int, test_share: float) -> Sides:
    test_groups = choose_test_groups(
        [s for s in dataset if s.labelled and not s.provenance], seed, test_share
    )
    sides = {}
    for sample in dataset:
        if sample.group_key not in test_groups:
            sides[sample.name] = TRAIN if sample.labelled else UNLABELLED
        elif sample.labelled and not sample.provenance:  # the rest of a test group is not used at all
            sides[sample.name] = TEST
    return sides


def _move_misplaced(dataset: Dataset, sides: Sides) -> list[str]:
    """Takes out of train and test the images that cannot serve there."""
    synthetic = [s.name for s in dataset if s.provenance and sides[s.name] == TEST]
    bare = [s.name for s in dataset if not s.labelled and sides[s.name] != UNLABELLED]
    sides.update(dict.fromkeys(bare, UNLABELLED))
    for name in synthetic:
        del sides[name]
    return [
        *listing("Left out of the test set for being synthetic", synthetic),
        *listing(
            "Neither trained nor tested on, for having no labels",
            bare,
            " If such images show no defects, add --unlabelled-is-good.",
        ),
    ]


def _drop_test_pixels(dataset: Dataset, sides: Sides) -> list[str]:
    test_digests = {sample.digest for sample in dataset if sides.get(sample.name) == TEST}
    copies = [
        sample.name
        for sample in dataset
        if sides.get(sample.name) in (TRAIN, UNLABELLED)
        and not test_digests.isdisjoint((*sample.origins, *sample.learned_from))
    ]
    for name in copies:
        del sides[name]
    return listing("Left out of training for being a copy of a test image, or made from one", copies)


def twins_of_test_images(
    dataset: Dataset, sides: Sides, side: str, near_copies: list[tuple[int, int]]
) -> dict[Sample, Sample]:
    """The test images whose part is also seen on another side, each with an image there that shows it."""
    relatives = {s.group: s for s in reversed(dataset.samples) if sides.get(s.name) == side}
    twins = {s: relatives[s.group] for s in dataset if sides.get(s.name) == TEST and s.group in relatives}
    for pair in near_copies:
        by_side = {sides.get(dataset.samples[index].name): dataset.samples[index] for index in pair}
        if by_side.keys() == {TEST, side}:
            twins[by_side[TEST]] = by_side[side]
    return twins


def report_twins(twins: dict[Sample, Sample], side: str) -> list[str]:
    return listing(
        f"In the test set, but with a near-copy or an image of the same group in the {side} set",
        sorted(f"{sample.name} with {twin.name}" for sample, twin in twins.items()),
        " Scores may be too high: keep each part on one side.",
    )


def report_gaps(train: Dataset, test: Dataset) -> list[str]:
    """Names the classes that cannot be learned or cannot be tested."""
    trained, tested = ({defect.label for s in side for defect in s.defects} for side in (train, test))
    problems = []
    for name in train.classes:
        if name not in trained:
            problems.append(f"The class '{name}' has no training image, so it cannot be learned.")
        elif name not in tested:
            problems.append(
                f"The class '{name}' has no test image, so it cannot be tested. "
                "It needs images of at least two different parts, one on each side."
            )
    if not any(sample.good for sample in test):
        problems.append("The test set has no good images, so false alarms on good parts cannot be measured.")
    return problems


def _side(dataset: Dataset, sides: Sides, side: str) -> Dataset:
    samples = [sample for sample in dataset if sides.get(sample.name) == side]
    if side == UNLABELLED:
        samples = [replace(sample, defects=(), labelled=False) for sample in samples]
    return dataset.with_samples(samples)
