"""A folder for each class, whose images each show one defect."""

from dataclasses import replace

from flawsmith.core.dataset import Dataset, Defect
from flawsmith.data.sides import SPELLINGS, UNLABELLED, side_of
from flawsmith.data.text import counted, some_of, tidy

CLASS_FOLDERS = "class folders"
NOT_CLASSES = {*SPELLINGS, "images", "imgs", "crops"}


def by_folder(dataset: Dataset) -> Dataset:
    """Each image boxed whole, and named after its first folder that could be a class.

    If no image has one, the dataset's own folder is the one class.
    """
    labels = {
        sample: next((tidy(n) for n in sample.name.split("/")[:-1] if n.casefold() not in NOT_CLASSES), None)
        for sample in dataset
        if side_of(sample) != UNLABELLED
    }
    if not any(labels.values()) and dataset.root:
        labels = dict.fromkeys(labels, tidy(dataset.root.name))
    samples = [replace(sample, labelled=False) for sample in dataset if sample not in labels]
    samples += (
        replace(sample, labelled=True, defects=(Defect(label, (0, 0, sample.width, sample.height)),))
        for sample, label in labels.items()
        if label
    )
    problems = [problem for problem in dataset.problems if not problem.startswith("No labels were found")]
    if loose := [sample.name for sample, label in labels.items() if not label]:
        problems.append(
            f"Left out, for lying in no class's folder: {counted(len(loose), 'image')} ({some_of(loose, 3)})."
        )
    classes = tuple(sorted(set(filter(None, labels.values()))))
    return replace(
        dataset, samples=tuple(samples), classes=classes, format=CLASS_FOLDERS, problems=tuple(problems)
    )
