"""Image-plus-mask folders: a mask beside each image, or in a parallel folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from flawsmith.core.dataset import Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Mask
from flawsmith.core.images import Pixels, write_file, write_image
from flawsmith.data.canvas import Canvas
from flawsmith.data.folder import ClassNumbers, Folder, agreed_names, label_path
from flawsmith.data.mask_values import MaskFile, holds_class_numbers, read_values
from flawsmith.data.outlines import has_loose_box
from flawsmith.data.reading import Reading, left_out
from flawsmith.data.text import some_of

_MASK = r"masks?|labels?|ann|annotations?|gts?|ground[_ -]?truths?|seg|segmentations?(class)?"
_SUBSET = r"train(ing)?|val(id(ation)?)?|test(ing)?"
_OTHER = r"imgs?|images?|jpegimages|pics?|pictures?|photos?|frames?|data(set)?|raw|dir|png|jpe?g"
MASK_FOLDER = re.compile(rf"(({_SUBSET})[_ -]?)?({_MASK})([_ -]?({_SUBSET}|{_OTHER}))?", re.I)
MASK_ENDING = re.compile(rf"[_. -]({_MASK})$", re.I)
GENERIC_FOLDER = re.compile(rf"(({_MASK}|{_SUBSET}|{_OTHER})[_ -]?)+\d*", re.I)
GOOD_FOLDER = re.compile(r"(?<!not)(^|[_ -])(good|ok|free|normal|no[_ -]?defects?)$", re.I)
BACKGROUND = re.compile(r"_*(background|bg|unlabell?ed)_*", re.I)

UNNAMED_CLASS = "defect"
MOST_CLASSES = 254
"""255 means "ignore" to most trainers."""
MOSTLY_EMPTY = 0.75
"""A folder with a larger share of empty masks holds a batch of parts, and is not named for a class."""


def separate(folder: Folder) -> tuple[Folder, list[Path]]:
    """The folder without its masks among the images, and the masks."""
    named = {path for path in folder.images if _is_named_as_mask(path, folder)}
    pngs = [path for path in folder.images if path.suffix.lower() == ".png"]
    photographs = {path.with_suffix("") for path in set(folder.images).difference(pngs)}
    beside = [path for path in pngs if path.with_suffix("") in photographs]
    # A PNG beside a JPEG may also be the same photograph saved twice.
    masks = named.union(beside if any(map(_looks_like_mask, beside[:5])) else ())
    rest = replace(folder, images=tuple(path for path in folder.images if path not in masks))
    if any(rest.images_called(_image_stem(path, rest)) for path in masks):
        return rest, sorted(masks)
    return folder, []


def _is_named_as_mask(path: Path, folder: Folder) -> bool:
    *folders, _ = folder.name_of(path).split("/")
    return bool(MASK_ENDING.search(path.stem)) or any(map(MASK_FOLDER.fullmatch, folders))


def _looks_like_mask(path: Path) -> bool:
    try:
        counts = np.bincount(read_values(path).ravel())
    except FlawsmithError:
        return False
    return bool(counts[0] and np.sort(counts)[-8:].sum() > 0.8 * counts.sum())


def _image_stem(mask: Path, folder: Folder) -> str:
    return mask.stem if folder.images_called(mask.stem) else MASK_ENDING.sub("", mask.stem)


def read(reading: Reading, files: list[Path]) -> None:
    folder = reading.folder
    pairs = folder.pair(files, lambda path: _image_stem(path, folder))
    reading.report_orphans(files, pairs)
    drawings = {}
    for image, paths in pairs.items():
        if canvas := reading.canvas(image):
            try:
                drawings[canvas] = [MaskFile.read(path) for path in paths]
            except FlawsmithError as error:
                reading.problems.append(left_out(folder.name_of(Path(error.file or image)), error))
                reading.keep(canvas, labelled=False)
    for canvas, masks in drawings.items():
        for mask in masks:
            canvas.expect_size(*mask.size, mask.path)

    names = agreed_names({path: _numbered(lines) for path, lines in folder.class_lists().items()})
    reading.listed_classes += names.values()
    if holds_class_numbers([mask for masks in drawings.values() for mask in masks], names):
        _draw_class_numbers(reading, drawings, names)
    else:
        _draw_binary(reading, drawings, names[1] if len(names) == 1 else UNNAMED_CLASS)


def _numbered(lines: list[str]) -> dict[int, str]:
    """Class names by mask value. 0 is the background, whether the list names it or not."""
    names = [line for line in lines if line != "__ignore__"]
    return dict(enumerate(names[1:] if names and BACKGROUND.fullmatch(names[0]) else names, 1))


def _draw_class_numbers(
    reading: Reading, drawings: dict[Canvas, list[MaskFile]], names: dict[int, str]
) -> None:
    levels = sorted(set().union(*(mask.levels for masks in drawings.values() for mask in masks)))
    # Beside small numbers, 255 is the usual mark for "ignore"; beside 85 and 170 it is one more class.
    ignored = levels[-1] == 255 and levels[-2] < 64
    labels = {level: names.get(level, str(level)) for level in (levels[:-1] if ignored else levels)}
    meanings = ", ".join(f"{level} is '{label}'" for level, label in labels.items())
    meanings += ", 255 is ignored" if ignored else ""
    reading.notes.append(f"Mask values are read as class numbers: 0 is the background, {meanings}.")
    if names and (unnamed := [str(level) for level in labels if level not in names]):
        reading.problems.append(f"The list of classes has no name for the mask values {some_of(unnamed)}.")
    for canvas, masks in drawings.items():
        for mask in masks:
            for level in sorted(mask.levels & labels.keys()):
                _add_components(canvas, labels[level], mask.values == level, mask)
            if mask.levels and not mask.levels & labels.keys():
                canvas.problems.append("its mask marks only pixels to ignore, so it is unlabelled")
        reading.keep(canvas)


def _draw_binary(reading: Reading, drawings: dict[Canvas, list[MaskFile]], unnamed: str) -> None:
    folder_names = {
        mask.path: _named_folder(mask.path, reading.folder) or _named_folder(canvas.image, reading.folder)
        for canvas, masks in drawings.items()
        for mask in masks
    }
    everything = [mask for masks in drawings.values() for mask in masks]
    emptiness = defaultdict(list)
    for mask in everything:
        emptiness[folder_names[mask.path]].append(not mask.levels)
    good = {name for name in emptiness if GOOD_FOLDER.search(name)}
    classes = {n for n, empty in emptiness.items() if n and n not in good and np.mean(empty) <= MOSTLY_EMPTY}

    soft = any(len(mask.levels) > 1 for mask in everything)
    for canvas, masks in drawings.items():
        for mask in masks:
            name, file = folder_names[mask.path], reading.folder.name_of(mask.path)
            marked = mask.values > (127 if soft and mask.levels != {1} else 0)
            if marked.any() and name not in good:
                _add_components(canvas, name if name in classes else unnamed, marked, mask)
            elif marked.any():
                canvas.problems.append(
                    f"{file} marks a defect in a folder of good parts, so it is unlabelled"
                )
            elif mask.levels and name not in good:
                canvas.problems.append(f"{file} has no value above 127, so the image is unlabelled")
            elif name in classes and len(masks) == 1:
                canvas.problems.append(
                    f"{file} is empty in the folder of a defect class, so it is unlabelled"
                )
        reading.keep(canvas)

    rule = "above 127, since their edges are anti-aliased" if soft else "not 0"
    source = "named after their folders" if classes else f"not named, so every defect is '{unnamed}'"
    reading.notes.append(f"Masks mark a defect where they are {rule}. Classes are {source}.")
    if coloured := [reading.folder.name_of(mask.path) for mask in everything if mask.coloured]:
        reading.problems.append(
            f"Colours in masks are not told apart: {some_of(coloured)}. "
            "If they stand for classes, save the masks with a palette or as class numbers."
        )


def _named_folder(path: Path, folder: Folder) -> str:
    """The nearest folder above the file whose name says more than `images` or `train`."""
    *folders, _ = folder.name_of(path).split("/")
    return next((name for name in reversed(folders) if not GENERIC_FOLDER.fullmatch(name)), "")


def _add_components(canvas: Canvas, label: str, marked: Mask, mask: MaskFile) -> None:
    count, components, boxes, _ = cv2.connectedComponentsWithStats(marked.astype(np.uint8), connectivity=8)
    for number in range(1, count):
        x, y, width, height = boxes[number, :4].tolist()
        piece = components[y : y + height, x : x + width] == number
        canvas.add_mask(label, piece, mask.left + x, mask.top + y)


def write(folder: Path, samples: Iterable[Sample], classes: Sequence[str]) -> Iterator[tuple[str, Sample]]:
    """Each pixel holds its class's line in labels.txt, counted from 0."""
    numbers = ClassNumbers(classes, 1)
    for sample in filter(lambda sample: sample.labelled, samples):
        values, losses = np.zeros((sample.height, sample.width), np.uint8), []
        for defect in sorted(sample.defects, key=lambda defect: -defect.area):  # the small stay in sight
            if (number := numbers[defect.label]) > MOST_CLASSES:
                raise FlawsmithError(f"masks hold at most {MOST_CLASSES} classes", fix="Give another format")
            window, marked = values[defect.window], ... if defect.mask is None else defect.mask
            if not np.isin(window[marked], (0, number)).all():
                losses.append("A pixel holds one class, so where defects overlap the smaller is kept")
            if defect.mask is None or has_loose_box(defect):
                losses.append("Masks hold no boxes, so each was filled, or fitted to its mask")
            window[marked] = number
        if _are_regrouped(sample, values, numbers):
            losses.append("In a mask each piece is one defect, so some defects were merged or parted")
        write_image(label_path(folder, sample.name, "masks", ".png"), values)
        yield from ((loss, sample) for loss in dict.fromkeys(losses))
    write_file(folder / "labels.txt", "".join(f"{name}\n" for name in ["_background_", *numbers]).encode())


def _are_regrouped(sample: Sample, values: Pixels, numbers: ClassNumbers) -> bool:
    """Whether the mask's connected pieces are other than the defects, one for one."""
    for label in {defect.label for defect in sample.defects}:
        count, pieces = cv2.connectedComponents((values == numbers[label]).astype(np.uint8), connectivity=8)
        covered = [
            np.setdiff1d(pieces[d.window][... if d.mask is None else d.mask], 0).tolist()
            for d in sample.defects
            if d.label == label
        ]
        if sorted(covered) != [[number] for number in range(1, count)]:
            return True
    return False
