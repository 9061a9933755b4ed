"""Image-plus-mask folders: a mask beside each image, or in a parallel folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from flawsmith.core.dataset import Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import Pixels, write_file, write_image
from flawsmith.data.canvas import UNNAMED_CLASS, Canvas
from flawsmith.data.folder import ClassNumbers, Folder, agreed_names, label_path
from flawsmith.data.mask_files import image_stem
from flawsmith.data.mask_values import MaskFile, holds_class_numbers
from flawsmith.data.names import MASK_FOLDER, is_generic, is_good
from flawsmith.data.outlines import has_loose_box
from flawsmith.data.reading import Reading, left_out
from flawsmith.data.text import listing, some_of

BACKGROUND = re.compile(r"_*(background|bg|unlabell?ed)_*", re.I)

MOST_CLASSES = 254
"""255 means "ignore" to most trainers."""
MOSTLY_EMPTY = 0.75
"""A folder with a larger share of empty masks holds a batch of parts, and is not named for a class."""


def pair(folder: Folder, files: list[Path]) -> dict[Path, list[Path]]:
    return folder.pair(files, lambda path: image_stem(path, folder))


def read(reading: Reading, files: list[Path]) -> None:
    folder = reading.folder
    pairs = pair(folder, files)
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

    names = names_by_value(folder)
    reading.listed_classes += names.values()
    if holds_class_numbers([mask for masks in drawings.values() for mask in masks], names):
        _draw_class_numbers(reading, drawings, names)
    else:
        _draw_binary(reading, drawings, names[1] if len(names) == 1 else UNNAMED_CLASS)
    in_good_folders = (image for image in folder.images if is_good(_named_folder(image, folder)))
    good = reading.add_without_labels(in_good_folders, good=True)
    reading.notes += listing("Good, for lying without a mask in a folder of good parts", good)


def names_by_value(folder: Folder) -> dict[int, str]:
    return agreed_names({path: _numbered(lines) for path, lines in folder.class_lists().items()})


def _numbered(lines: list[str]) -> dict[int, str]:
    """Class names by mask value. 0 is the background, whether the list names it or not."""
    names = lines[1:] if lines[:1] == ["__ignore__"] else lines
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
                canvas.add_pieces(labels[level], mask.values == level, mask.left, mask.top)
            if mask.levels and not mask.levels & labels.keys():
                canvas.problems.append("its mask marks only pixels to ignore, so it is unlabelled")
        reading.keep(canvas)


def _draw_binary(reading: Reading, drawings: dict[Canvas, list[MaskFile]], unnamed: str) -> None:
    drawings = _light_on_black(reading, drawings)
    folder_names = _folder_names(reading.folder, drawings)
    everything = [mask for masks in drawings.values() for mask in masks]
    emptiness = defaultdict(list)
    for mask in everything:
        emptiness[folder_names[mask.path]].append(not mask.levels)
    good = {name for name in emptiness if is_good(name)}
    classes = {n for n, empty in emptiness.items() if n and n not in good and np.mean(empty) <= MOSTLY_EMPTY}

    soft = any(len(mask.levels) > 1 and not mask.has_flat_colours for mask in everything)
    for canvas, masks in drawings.items():
        for mask in masks:
            name, file = folder_names[mask.path], reading.folder.name_of(mask.path)
            marked = mask.values > (127 if soft and mask.levels != {1} and not mask.has_flat_colours else 0)
            if marked.any() and name not in good:
                canvas.add_pieces(name if name in classes else unnamed, marked, mask.left, mask.top)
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


def _light_on_black(reading: Reading, drawings: dict[Canvas, list[MaskFile]]) -> dict[Canvas, list[MaskFile]]:
    """Decided for the set as a whole. A mask that seems to be drawn the other way round is not trusted."""
    everything = [mask for masks in drawings.values() for mask in masks]
    on_white = [mask for mask in everything if mask.on_white]
    inverted = 2 * len(on_white) > len(everything) and any(mask.whiteness < 1 for mask in on_white)
    if inverted:
        reading.notes.append("The masks show defects dark on white, and are inverted before they are read.")
    trusted = {}
    for canvas, masks in drawings.items():
        if odd := [m for m in masks if (m.whiteness < 0.5 if inverted else m.on_white and m.whiteness < 1)]:
            canvas.problems.append(
                f"{reading.folder.name_of(odd[0].path)} seems to be inverted, unlike the other masks, so the "
                "image is unlabelled. Invert it, or label it with a box if the defect does fill the frame"
            )
            reading.keep(canvas, labelled=False)
        else:
            trusted[canvas] = (
                [MaskFile.read(mask.path, inverted=True) for mask in masks] if inverted else masks
            )
    return trusted


def _folder_names(folder: Folder, drawings: dict[Canvas, list[MaskFile]]) -> dict[Path, str]:
    """By mask. Beside other named folders, photographs in a folder called `label` are of that class."""
    sorted_by_name = any(_named_folder(images[0], folder) for images in folder.images_by_folder.values())
    names = {}
    for canvas, masks in drawings.items():
        own = folder.name_of(canvas.image.parent).rpartition("/")[2]
        is_class = sorted_by_name and MASK_FOLDER.fullmatch(own)
        for mask in masks:
            named = _named_folder(mask.path, folder) or _named_folder(canvas.image, folder)
            names[mask.path] = named or (own if is_class else "")
    return names


def _named_folder(path: Path, folder: Folder) -> str:
    """The nearest folder above the file whose name says more than `images` or `train`."""
    *folders, _ = folder.name_of(path).split("/")
    return next((name for name in reversed(folders) if not is_generic(name)), "")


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
