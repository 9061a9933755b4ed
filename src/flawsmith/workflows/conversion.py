"""`convert`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import open_image, orientation_of, write_file
from flawsmith.core.outputs import output_folder
from flawsmith.core.progress import track
from flawsmith.data import check_format, write_labels, write_sample
from flawsmith.data.groups import with_listed_groups
from flawsmith.data.names import is_generic
from flawsmith.data.reading import left_out
from flawsmith.data.sides import SUBSETS, TRAIN, UNLABELLED, subset_named
from flawsmith.data.tables import read_column
from flawsmith.data.text import folded, listing
from flawsmith.workflows.inputs import (
    Data,
    Location,
    as_path,
    check_outside,
    described,
    open_data,
    optional_path,
    warn,
)

COPIED = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
"""What other tools read as it is."""

RESERVED_STEMS = ("annotations", "labels")
"""A listing or a list of classes that is named after an image would be taken for that image's own labels."""


class Conversion(BaseModel):
    format: str
    images: int = 0
    good: int = 0
    unlabelled: int = 0
    defects: int = 0
    losses: list[str] = []
    """What the format could not hold."""
    problems: list[str]
    """What was wrong with the input."""


def convert(
    data: Data,
    out: Location,
    format: str = "coco",
    *,
    split: Location | None = None,
    groups: Location | None = None,
    unlabelled_is_good: bool = False,
) -> Conversion:
    """Writes a copy of the dataset, images included, with its labels in another format."""
    check_format(format := format.strip().lower())
    dataset = with_listed_groups(open_data(data, unlabelled_is_good), optional_path(groups))
    check_outside(as_path(out), dataset)
    summary = Conversion(format=format, problems=list(dataset.problems))
    names = _new_names(_subsets(dataset, optional_path(split), summary.problems))
    with output_folder(
        as_path(out), command="convert", data=described(data), format=format, split=optional_path(split)
    ) as folder:
        summary.losses = write_labels(folder, _copies(names, folder, summary), dataset.classes, format)
        if not summary.images:
            raise FlawsmithError(
                f"no image could be read. {summary.problems[-1].rstrip('.')}", file=dataset.root
            )
    warn(summary.problems + summary.losses)
    return summary


def _subsets(dataset: Dataset, split: Path | None, problems: list[str]) -> dict[Sample, str]:
    """The folder for each image: `train`, `val`, `test` or `unlabelled`, or none if there is no split."""
    if split is None:
        found = {sample: subset_named(sample.name) or "" for sample in dataset}
        found = {sample: "" if name == UNLABELLED else name for sample, name in found.items()}
    else:
        found = read_column(split, "split", dataset, SUBSETS)
        unlisted = [sample.name for sample in dataset if sample not in found]
        problems += listing(f"Left out, for not being listed in {split.name}", unlisted)
    moved = [sample for sample, name in found.items() if sample.provenance and name in ("val", "test")]
    problems += listing("Moved to the training side, for being synthetic", [sample.name for sample in moved])
    found |= dict.fromkeys(moved, TRAIN)
    rest = TRAIN if set(found.values()) - {"", UNLABELLED} else ""
    return {s: (found[s] or rest) if s.labelled else UNLABELLED for s in dataset if s in found}


def _new_names(subsets: dict[Sample, str]) -> dict[Sample, str]:
    """Without extensions. Most readers look into no sub-folders, so these join a stem that is not unique."""
    stems = Counter((subset, folded(PurePosixPath(s.name).stem)) for s, subset in subsets.items())
    names, taken = {}, set()
    for sample, subset in subsets.items():
        path = PurePosixPath(sample.name)
        folders = path.parts[:-1] if stems[subset, folded(path.stem)] > 1 else ()
        stem = "_".join([*(name for name in folders if not is_generic(name)), path.stem])
        # Outside images/, or YOLO would take an unlabelled image for a good one.
        name = PurePosixPath("" if subset == UNLABELLED else "images", subset, stem).as_posix()
        numbered = chain(
            [] if folded(stem) in RESERVED_STEMS else [name], (f"{name}-{number}" for number in count(2))
        )
        names[sample] = next(free for free in numbered if folded(free) not in taken)
        taken.add(folded(names[sample]))
    return names


def _copies(names: dict[Sample, str], folder: Path, summary: Conversion) -> Iterator[Sample]:
    for sample, name in track(names.items(), "Converting", len(names)):
        try:
            pixels = sample.pixels()
        except FlawsmithError as error:
            summary.problems.append(left_out(sample.name, error))
            continue
        if name.startswith(UNLABELLED):
            sample = replace(sample, defects=(), labelled=False)
        if (
            isinstance(sample.source, Path)
            and not sample.provenance
            and _reads_alike_everywhere(sample.source)
        ):
            name += sample.source.suffix.lower()
            write_file(folder / name, sample.source.read_bytes())
            yield replace(sample, name=name, source=folder / name)
        else:
            yield write_sample(folder, replace(sample, name=f"{name}.png", source=pixels))
        summary.images += 1
        summary.good += sample.good
        summary.unlabelled += not sample.labelled
        summary.defects += len(sample.defects)


def _reads_alike_everywhere(path: Path) -> bool:
    """Some readers follow an EXIF rotation and some do not."""
    with open_image(path) as image:
        return path.suffix.lower() in COPIED and orientation_of(image) == 1
