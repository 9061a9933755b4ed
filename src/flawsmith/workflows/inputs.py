"""Opening the data that a verb was given, and saying what is wrong with it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from flawsmith.core.dataset import Dataset
from flawsmith.core.progress import console
from flawsmith.core.seeds import derive_seed
from flawsmith.data import load_dataset, split_dataset
from flawsmith.data.groups import with_found_groups, with_listed_groups
from flawsmith.data.survey import survey

Location = Path | str
Data = Location | Dataset


def optional_path(location: Location | None) -> Path | None:
    return None if location is None else Path(location)


def described(data: Data | None) -> Path | str | None:
    """What tells this input from another in an output folder's marker."""
    if isinstance(data, Dataset):
        return f"{len(data)} images, {derive_seed(*(sample.digest for sample in data)):x}"
    return optional_path(data)


def open_data(data: Data, unlabelled_is_good: bool = False) -> Dataset:
    return data if isinstance(data, Dataset) else load_dataset(data, unlabelled_is_good=unlabelled_is_good)


def open_side(
    data: Data,
    side: Literal["train", "test"],
    split: Location | None,
    groups: Location | None,
    unlabelled_is_good: bool,
) -> Dataset:
    """The readable, labelled images, grouped: all of them, or one side of a split file."""
    dataset = open_data(data, unlabelled_is_good)
    if split is None:
        dataset = with_found_groups(survey(with_listed_groups(dataset, optional_path(groups))))
    else:
        sides = split_dataset(dataset, split=Path(split), groups=optional_path(groups))
        dataset = replace(getattr(sides, side), problems=dataset.problems + sides.problems)
    warn(dataset.problems)
    return dataset.with_samples(sample for sample in dataset if sample.labelled)


def warn(problems: Iterable[str | None]) -> None:
    for problem in filter(None, problems):
        console.print(f"Note: {problem}", style="yellow")
