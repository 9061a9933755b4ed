"""A folder for each class, whose images each show one defect."""

from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import replace
from pathlib import Path

from flawsmith.core.dataset import Dataset, Defect
from flawsmith.data.folder import Folder
from flawsmith.data.names import is_bad, is_batch, is_generic, is_good
from flawsmith.data.reading import NO_LABELS
from flawsmith.data.sides import SPELLINGS, UNLABELLED, side_of
from flawsmith.data.text import listing, some_of, tidy

CLASS_FOLDERS = "class folders"
NOT_CLASSES = {*SPELLINGS, "images", "imgs", "crops"}
MOST_STRAYS, MOST_REPORTED = 2, 3


def _folders_of(name: str) -> list[str]:
    return [tidy(folder) for folder in name.split("/")[:-1] if folder.casefold() not in NOT_CLASSES]


def _classes_of(images: Iterable[str]) -> dict[str, str | None]:
    return {image: next(iter(_folders_of(image)), None) for image in images}


def _are_classes(names: Set[str | None]) -> bool:
    folders = [name for name in names if name and not is_batch(name)]
    if 2 * len(folders) <= len(names - {None}) or all(map(is_generic, folders)):
        return False
    return len(folders) > 1 or is_good(folders[0])


def name_classes(dataset: Dataset) -> bool:
    return _are_classes(set(_classes_of(sample.name for sample in dataset).values()))


def report_deeper_classes(dataset: Dataset) -> list[str]:
    """A folder with folders in it may be one class, or only wrap the classes."""
    inside = defaultdict[str, set[str]](set)
    for first, *deeper in filter(None, (_folders_of(sample.name) for sample in dataset)):
        inside[first].update(deeper[:1])
    return [
        f"The folders in '{outer}' ({some_of(sorted(inner))}) are not read as classes. "
        "If they are classes, move them up, or give that folder as the dataset."
        for outer, inner in inside.items()
        if _are_classes(inner) and (len(inside) == 1 or is_bad(outer) or any(map(is_good, inner)))
    ][:MOST_REPORTED]


def report_declared_good(dataset: Dataset) -> list[str]:
    names = set(filter(None, _classes_of(sample.name for sample in dataset).values()))
    others = sorted(name for name in names if not is_good(name))
    if len(others) in (0, len(names)):
        return []
    return [f"Declared good, though beside a folder of good parts: {some_of(others)}. See that they are."]


def report_strays(folder: Folder, labels: dict[str, list[Path]]) -> list[str]:
    """One or two label files, in what would otherwise be class folders."""
    files = [folder.name_of(file) for found in labels.values() for file in found]
    if not len(files) <= MOST_STRAYS < len(folder.images) - len(files):
        return []
    if not _are_classes(set(_classes_of(map(folder.name_of, folder.images)).values())):
        return []
    return [f"The only labels are in {some_of(files)}. To read the folders' names as classes, remove those."]


def with_good_parts(dataset: Dataset) -> Dataset:
    """A folder such as good/ or OK/ holds good parts, and not a class of defect."""
    samples = (replace(s, defects=()) if s.defects and is_good(s.defects[0].label) else s for s in dataset)
    notes = [note for note in dataset.notes if not note.startswith("Declared good")]
    notes.append(
        "Each folder's name is read as the class of its images, whose box is then the whole image. "
        "That suits teach; an inspector learns where defects are only from boxes or masks."
    )
    classes = tuple(name for name in dataset.classes if not is_good(name))
    if good := [name for name in dataset.classes if is_good(name)]:
        notes.append(f"Read as good parts, for the folder's name: {some_of(good)}.")
    else:
        notes.append("No folder is read as good parts. If one holds them, name it `good`.")
    return replace(dataset, samples=tuple(samples), classes=classes, notes=tuple(notes))


def by_folder(dataset: Dataset) -> Dataset:
    """Each image boxed whole, and named after the folder that stands for its class.

    If no image has one, the dataset's own folder is the one class.
    """
    judged = [sample for sample in dataset if side_of(sample) != UNLABELLED]
    names = _classes_of(sample.name for sample in judged)
    labels = {sample: names[sample.name] for sample in judged}
    if not any(labels.values()) and dataset.root:
        labels = dict.fromkeys(labels, tidy(dataset.root.name))
    samples = [replace(sample, labelled=False, defects=()) for sample in dataset if sample not in labels]
    samples += (
        replace(sample, labelled=True, defects=(Defect(label, (0, 0, sample.width, sample.height)),))
        for sample, label in labels.items()
        if label
    )
    problems = [problem for problem in dataset.problems if not problem.startswith(NO_LABELS)]
    loose = [sample.name for sample, label in labels.items() if not label]
    problems += listing("Left out, for lying in no class's folder", loose)
    problems += report_deeper_classes(dataset)
    classes = tuple(sorted(set(filter(None, labels.values()))))
    return replace(
        dataset, samples=tuple(samples), classes=classes, format=CLASS_FOLDERS, problems=tuple(problems)
    )
