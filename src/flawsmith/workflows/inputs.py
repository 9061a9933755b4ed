"""Opening the data that a verb was given, and saying what is wrong with it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import find_images, is_image, list_files
from flawsmith.core.progress import console
from flawsmith.core.seeds import derive_seed
from flawsmith.data import Split, load_dataset, split_dataset
from flawsmith.data.groups import assign_groups, with_listed_groups
from flawsmith.data.load import load_labelled
from flawsmith.data.text import some_of

Location = Path | str
Data = Location | Dataset
Images = Location | Iterable[Location]


def as_path(location: Location) -> Path:
    return Path(location).expanduser()


def optional_path(location: Location | None) -> Path | None:
    return None if location is None else as_path(location)


def described(data: Data | None) -> Path | str | None:
    """What tells this input from another in an output folder's marker."""
    if isinstance(data, Dataset):
        sources = (str(s.source) if isinstance(s.source, Path) else s.digest for s in data)
        return f"{len(data)} images, {derive_seed(*sources):x}"
    return optional_path(data)


def open_data(
    data: Data, unlabelled_is_good: bool = False, *, class_folders: bool = True, aloud: bool = True
) -> Dataset:
    """Says how the files were understood, such as which images were taken for good."""
    if isinstance(data, Dataset):
        return data
    dataset = (load_dataset if class_folders else load_labelled)(data, unlabelled_is_good=unlabelled_is_good)
    for note in dataset.notes if aloud else ():
        console.print(note, style="dim")
    return dataset


def check_outside(out: Path, dataset: Dataset) -> None:
    if dataset.root and out.resolve().is_relative_to(dataset.root.resolve()):
        cause = f"the output lies inside the dataset's folder, {dataset.root}, which is never written to"
        raise FlawsmithError(cause, file=out, fix="Give -o a folder outside it")


def as_paths(images: Images) -> list[Path]:
    return [as_path(image) for image in ([images] if isinstance(images, Path | str) else images)]


def image_paths(images: Images) -> list[Path]:
    """The files given, and the images below the folders given."""
    given = as_paths(images)
    if not (paths := find_images(given)):
        raise FlawsmithError("no images were found", file=some_of(map(str, given)), fix="Check the path")
    if others := [
        file.name for path in given if path.is_dir() for file in list_files(path) if not is_image(file)
    ]:
        warn([f"Passed over, for not being in a supported image format: {some_of(others, 3)}."])
    return paths


def open_sides(dataset: Dataset, split: Location | None, groups: Location | None) -> Split:
    """Without a split file, all is for training, and no image is decoded to look for groups."""
    if split is None:
        dataset = with_listed_groups(dataset, optional_path(groups))
        sides = Split(dataset, dataset.with_samples(()), dataset.with_samples(()), "not at all", ())
    else:
        sides = split_dataset(dataset, split=as_path(split), groups=optional_path(groups))
    warn(dataset.problems + sides.problems)
    return sides


def grouped(dataset: Dataset, groups: Location | None) -> Dataset:
    """The readable, labelled images."""
    dataset = assign_groups(dataset, optional_path(groups))
    warn(dataset.problems)
    return dataset.with_samples(sample for sample in dataset if sample.labelled)


def of_new_parts(dataset: Dataset, seen: Iterable[str]) -> list[Sample]:
    """The real images of the parts that have no image among these digests."""
    digests = set(seen)
    known_parts = {sample.group_key for sample in dataset if sample.digest in digests}
    return [sample for sample in dataset if not sample.provenance and sample.group_key not in known_parts]


def digests_outside(side: Dataset, whole: Dataset) -> set[str]:
    """Of the readable images that a split keeps from this side."""
    names, digests = {sample.name for sample in side}, set()
    for sample in whole:
        if sample.name not in names:
            with suppress(FlawsmithError):
                digests.add(sample.digest)
    return digests - {sample.digest for sample in side}


def warn(problems: Iterable[str | None]) -> None:
    for problem in filter(None, problems):
        console.print(f"Note: {problem}", style="yellow")
