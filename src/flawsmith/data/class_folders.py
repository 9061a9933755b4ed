"""A folder for each class, whose images each show one defect."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from flawsmith.core.dataset import Dataset, Defect
from flawsmith.data.folder import Folder
from flawsmith.data.names import MASK_FOLDER, is_bad, is_batch, is_generic, is_good
from flawsmith.data.reading import NO_LABELS
from flawsmith.data.sides import SPELLINGS, UNLABELLED, side_of
from flawsmith.data.text import listing, some_of, tidy

CLASS_FOLDERS = "class folders"
NOT_CLASSES = {*SPELLINGS, "images", "imgs", "crops"}
MOST_STRAYS = 2


def _folders_of(name: str) -> list[str]:
    return [tidy(folder) for folder in name.split("/")[:-1] if folder.casefold() not in NOT_CLASSES]


def _classes_of(images: Iterable[str]) -> dict[str, str | None]:
    """Each image's first folder, unless a good/ further down shows that the classes lie there."""
    paths = {image: _folders_of(image) for image in images}
    distinct = set(map(tuple, paths.values()))
    level = min((at for path in distinct for at, name in enumerate(path) if is_good(name)), default=0)

    def class_in(path: list[str]) -> str | None:
        name, *below = path[min(level, len(path) - 1) :] or [""]
        sorted_further = is_bad(name) and below and not is_batch(below[0]) and not is_generic(below[0])
        return below[0] if sorted_further else name or None

    return {image: class_in(path) for image, path in paths.items()}


def _are_classes(names: set[str | None]) -> bool:
    folders = [name for name in names if name and not is_batch(name)]
    if 2 * len(folders) <= len(names - {None}) or all(map(is_generic, folders)):
        return False
    return len(folders) > 1 or is_good(folders[0])


def name_classes(dataset: Dataset, unlabelled_is_good: bool) -> bool:
    """Whether its folders name classes. If all is declared good, it takes a good/ to show that."""
    names = set(_classes_of(sample.name for sample in dataset).values())
    return _are_classes(names) and (not unlabelled_is_good or any(is_good(name or "") for name in names))


def report_deeper_classes(dataset: Dataset) -> list[str]:
    """A lone folder with folders in it may be one class, or only wrap the classes."""
    paths = [_folders_of(sample.name) for sample in dataset]
    outer = set(_classes_of(sample.name for sample in dataset).values())
    inner = {path[1] if len(path) > 1 else None for path in paths}
    if len(outer) > 1 or outer != {path[0] for path in paths if path} or not _are_classes(inner):
        return []
    return [
        f"All images lie in '{outer.pop()}', whose folders ({some_of(sorted(filter(None, inner)))}) are not "
        "read as classes. If they are classes, give that folder as the dataset."
    ]


def stray_labels(folder: Folder, labels: dict[str, list[Path]]) -> list[Path]:
    """The label files, if they are only one or two in what are otherwise class folders."""
    files = [file for found in labels.values() for file in found]

    def is_stray(file: Path) -> bool:
        name = folder.name_of(file)
        if _folders_of(name) and (images := folder.images_by_folder.get(file.parent)):
            return len(images) > sum(other.parent == file.parent for other in files)
        return not any(map(MASK_FOLDER.fullmatch, name.split("/")[:-1]))

    if len(files) > MOST_STRAYS or not all(map(is_stray, files)):
        return []
    return files if _are_classes(set(_classes_of(map(folder.name_of, folder.images)).values())) else []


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
