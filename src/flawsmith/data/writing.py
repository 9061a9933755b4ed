"""Writes images, and their labels in any format, one sample at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from flawsmith.core.dataset import Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import encode_png, write_file
from flawsmith.data import coco, labelme, masks, voc, yolo
from flawsmith.data.provenance import Mark, listed
from flawsmith.data.text import counted

Writer = Callable[[Path, Iterable[Sample], Sequence[str]], Iterator[tuple[str, Sample]]]
"""Yields each thing that it could not hold, with the sample that had it."""

WRITERS: dict[str, Writer] = {
    "yolo": yolo.write,
    "yolo-boxes": yolo.write_boxes,
    "voc": voc.write,
    "labelme": labelme.write,
    "masks": masks.write,
}
FORMATS = ("coco", *WRITERS)


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise FlawsmithError(f"'{format}' is not a format", fix=f"Give one of {', '.join(FORMATS)}")


def png_of(sample: Sample) -> bytes:
    """With a synthetic image's mark inside."""
    mark = Mark.of(sample)
    return encode_png(sample.pixels(), note=mark.model_dump_json() if mark else None)


def write_sample(folder: Path, sample: Sample) -> Sample:
    """Writes the pixels to folder/sample.name as a PNG, and returns the sample that reads them from there."""
    path = folder / sample.name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise FlawsmithError(f"the image name '{sample.name}' leads out of the folder", file=folder)
    write_file(path, png_of(sample))
    return replace(sample, source=path)


def write_labels(folder: Path, samples: Iterable[Sample], classes: Sequence[str], format: str) -> list[str]:
    """Labels the images that `write_sample` has put in the folder. Returns what the format could not hold.

    `samples` is gone over once, and none is kept. A class that `classes` lacks is numbered after those.
    """
    check_format(format)
    if format == "coco":
        coco.write_coco(folder, samples, classes)
        return []
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for loss, sample in WRITERS[format](folder, listed(folder, samples), classes):
        counts[loss] += 1
        examples.setdefault(loss, sample.name)
    return [f"{loss}: {counted(count, 'image')}, such as {examples[loss]}." for loss, count in counts.items()]
