"""A folder for each class, whose images each show one defect."""

from dataclasses import replace

from flawsmith.core.dataset import Dataset, Defect
from flawsmith.data.split import SPELLINGS
from flawsmith.data.text import counted, some_of, tidy

CLASS_FOLDERS = "class folders"


def by_folder(dataset: Dataset) -> Dataset:
    """Each image boxed whole, and named after its first folder that is not a side of a split.

    If no image has one, the dataset's own folder is the one class.
    """
    labels = [
        next((tidy(name) for name in sample.name.split("/")[:-1] if name.casefold() not in SPELLINGS), None)
        for sample in dataset
    ]
    if not any(labels) and dataset.root:
        labels = [tidy(dataset.root.name)] * len(labels)
    samples = [
        replace(sample, labelled=True, defects=(Defect(label, (0, 0, sample.width, sample.height)),))
        for sample, label in zip(dataset, labels, strict=True)
        if label
    ]
    problems = [problem for problem in dataset.problems if not problem.startswith("No labels were found")]
    if loose := [sample.name for sample, label in zip(dataset, labels, strict=True) if not label]:
        problems.append(
            f"Left out, for lying in no class's folder: {counted(len(loose), 'image')} ({some_of(loose, 3)})."
        )
    classes = tuple(sorted(set(filter(None, labels))))
    return replace(
        dataset, samples=tuple(samples), classes=classes, format=CLASS_FOLDERS, problems=tuple(problems)
    )
