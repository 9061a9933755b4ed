"""Opening the images that a classifier is taught from or tested on."""

from collections.abc import Iterator
from dataclasses import replace

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import image_size
from flawsmith.data import Split, split_dataset
from flawsmith.data.class_folders import CLASS_FOLDERS, by_folder
from flawsmith.data.groups import assign_groups
from flawsmith.data.reading import left_out
from flawsmith.data.shots import Shot
from flawsmith.data.sides import TEST, side_of
from flawsmith.workflows.inputs import Data, Images, Location, as_path, image_paths, open_data, optional_path

ABOUT_GOOD_IMAGES = " If such images show no defects", "The test set has no good images"
"""Advice that is for an inspector, and where it starts."""


def open_classes(data: Data) -> Dataset:
    """A labelled dataset as it is, and any other folder as class folders, of which good/ is one."""
    dataset = open_data(data, class_folders=False)
    return dataset if any(sample.defects for sample in dataset) else by_folder(dataset)


def class_sides(data: Data, split: Location | None, groups: Location | None) -> Split:
    """Grouped by part. Without a split file, class folders may name their sides; the rest is for training."""
    dataset = open_classes(data)
    if split is None:
        dataset = assign_groups(dataset, optional_path(groups))
        tested = {sample for sample in dataset if dataset.format == CLASS_FOLDERS and side_of(sample) == TEST}
        labelled = [sample for sample in dataset if sample.labelled]
        parts = (
            [s for s in labelled if s not in tested],
            [s for s in labelled if s in tested],
            [s for s in dataset if not s.labelled],
        )
        found: tuple[str, ...] = ()
    else:
        sides = split_dataset(dataset, split=as_path(split), groups=optional_path(groups))
        parts, found = (list(sides.train), list(sides.test), list(sides.unlabelled)), sides.problems
    # A found group is named after a file, and file names repeat from one folder to the next.
    files = {sample.name: sample for part in parts for sample in part}
    train, test, unlabelled = (
        dataset.with_samples(replace(s, group=files[s.group].digest) if s.group in files else s for s in part)
        for part in parts
    )
    notes = (note.split(ABOUT_GOOD_IMAGES[0])[0] for note in (*dataset.problems, *found))
    return Split(
        train,
        test,
        unlabelled,
        "",
        tuple(note for note in notes if not note.startswith(ABOUT_GOOD_IMAGES[1])),
    )


def labelled_shots(dataset: Dataset) -> list[Shot]:
    return [Shot.around(sample, d.box, d.label) for sample in dataset for d in sample.own_defects]


def unlabelled_shots(images: Images | None, problems: list[str]) -> Iterator[Shot]:
    for path in [] if images is None else image_paths(images):
        try:
            yield Shot.whole(Sample(str(path), path, *image_size(path), labelled=False))
        except FlawsmithError as error:
            problems.append(left_out(str(path), error))
