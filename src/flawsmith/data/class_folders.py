"""A folder for each class, whose images each show one defect."""

from dataclasses import replace
from pathlib import Path

from flawsmith.core.dataset import Dataset, Defect
from flawsmith.data.folder import Folder
from flawsmith.data.names import MASK_FOLDER, is_batch, is_generic, is_good
from flawsmith.data.reading import NO_LABELS
from flawsmith.data.sides import SPELLINGS, UNLABELLED, side_of
from flawsmith.data.text import listing, tidy

CLASS_FOLDERS = "class folders"
NOT_CLASSES = {*SPELLINGS, "images", "imgs", "crops"}
MOST_STRAYS = 2


def _class_of(name: str) -> str | None:
    return next((tidy(n) for n in name.split("/")[:-1] if n.casefold() not in NOT_CLASSES), None)


def _are_classes(names: set[str | None]) -> bool:
    folders = [name for name in names if name and not is_batch(name)]
    if 2 * len(folders) <= len(names - {None}) or all(map(is_generic, folders)):
        return False
    return len(folders) > 1 or is_good(folders[0])


def name_classes(dataset: Dataset, unlabelled_is_good: bool) -> bool:
    """Whether its folders name classes. If all is declared good, it takes a good/ to show that."""
    names = {_class_of(sample.name) for sample in dataset}
    return _are_classes(names) and (not unlabelled_is_good or any(is_good(name or "") for name in names))


def stray_labels(folder: Folder, labels: dict[str, list[Path]]) -> list[Path]:
    """The label files, if they are only one or two in what are otherwise class folders."""
    files = [file for found in labels.values() for file in found]

    def is_stray(file: Path) -> bool:
        name = folder.name_of(file)
        if _class_of(name) and (images := folder.images_by_folder.get(file.parent)):
            return len(images) > sum(other.parent == file.parent for other in files)
        return not any(map(MASK_FOLDER.fullmatch, name.split("/")[:-1]))

    if len(files) > MOST_STRAYS or not all(map(is_stray, files)):
        return []
    return files if _are_classes({_class_of(folder.name_of(image)) for image in folder.images}) else []


def with_good_parts(dataset: Dataset) -> Dataset:
    """A folder such as good/ or OK/ holds good parts, and not a class of defect."""
    samples = (replace(s, defects=()) if s.defects and is_good(s.defects[0].label) else s for s in dataset)
    notes = [note for note in dataset.notes if not note.startswith("Declared good")]
    notes.append(
        "Each folder's name is read as the class of its images, whose box is then the whole image. "
        "That suits teach; an inspector learns where defects are only from boxes or masks."
    )
    classes = tuple(name for name in dataset.classes if not is_good(name))
    return replace(dataset, samples=tuple(samples), classes=classes, notes=tuple(notes))


def by_folder(dataset: Dataset) -> Dataset:
    """Each image boxed whole, and named after its first folder that could be a class.

    If no image has one, the dataset's own folder is the one class.
    """
    labels = {sample: _class_of(sample.name) for sample in dataset if side_of(sample) != UNLABELLED}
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
    classes = tuple(sorted(set(filter(None, labels.values()))))
    return replace(
        dataset, samples=tuple(samples), classes=classes, format=CLASS_FOLDERS, problems=tuple(problems)
    )
