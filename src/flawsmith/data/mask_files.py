"""Which of a folder's images are masks. A name is only a hint, since a class may be called `label` too."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from flawsmith.core.errors import FlawsmithError
from flawsmith.data.folder import Folder
from flawsmith.data.mask_values import MOST_LEVELS, read_values
from flawsmith.data.names import MASK_FOLDER, MASK_WORD

SAMPLES = 5
"""How many files of a kind are decoded to tell masks from photographs."""

INSTANCE_MASKS = "segmentationobject"
"""VOC's second set of masks, whose values count objects."""


def separate(folder: Folder) -> tuple[Folder, list[Path]]:
    """The folder without its masks among the images, and the masks."""
    masks = named_masks(folder) | _beside_photographs(folder) or _parallel(folder)
    if not masks:
        return folder, []
    images = (p for p in folder.images if p not in masks and p.parent.name.lower() != INSTANCE_MASKS)
    rest = replace(folder, images=tuple(images))
    if any(rest.images_called(image_stem(path, rest)) for path in masks):
        return rest, sorted(masks)
    return folder, []


def image_stem(mask: Path, folder: Folder) -> str:
    """mask_1.png may belong to 1.png or to image_1.png."""
    stem = mask.stem
    if folder.images_called(stem) or not (found := MASK_WORD.search(stem)):
        return stem
    start, stop = found.span(1 if found[1] else 3)
    stems = (
        MASK_WORD.sub("", stem, count=1),
        *(stem[:start] + word + stem[stop:] for word in ("image", "img")),
    )
    return next(filter(folder.images_called, stems), stem)


def look_like_masks(paths: Sequence[Path]) -> list[bool]:
    """For a few of the files, leaving out those that cannot be read."""
    answers = []
    for path in paths[:: max(len(paths) // SAMPLES, 1)][:SAMPLES]:
        try:
            values = read_values(path)
        except FlawsmithError:
            continue
        counts = np.bincount(values.ravel(), minlength=256)
        plain = counts[0] or counts[255] or not counts[MOST_LEVELS:].any()
        # A dark-field photograph has few values too, but its noise changes them from pixel to pixel.
        flat = np.count_nonzero(counts) < 3 or (values[:, 1:] == values[:, :-1]).sum() > 0.6 * values.size
        answers.append(bool(plain and flat and np.sort(counts)[-MOST_LEVELS:].sum() > 0.8 * values.size))
    return answers


def named_masks(folder: Folder) -> set[Path]:
    masks: set[Path] = set()
    for parent, images in folder.images_by_folder.items():
        in_mask_folder = any(map(MASK_FOLDER.fullmatch, folder.name_of(parent).split("/")))
        marked = [path for path in images if MASK_WORD.search(path.stem)]
        for paths in (marked, sorted(set(images).difference(marked)) if in_mask_folder else []):
            if 2 * sum(answers := look_like_masks(paths)) >= len(answers):
                masks.update(paths)
    return masks


def _beside_photographs(folder: Folder) -> set[Path]:
    pngs = [path for path in folder.images if path.suffix.lower() == ".png"]
    if len(pngs) in (0, len(folder.images)):
        return set()
    photographs = {path.with_suffix("") for path in set(folder.images).difference(pngs)}
    beside = [path for path in pngs if path.with_suffix("") in photographs]
    return set(beside if any(look_like_masks(beside)) else ())  # or the same photographs, saved twice


def _parallel(folder: Folder) -> set[Path]:
    """A folder of any name, if it holds only masks and each has a photograph of its name elsewhere."""
    masks: set[Path] = set()
    for parent, images in folder.images_by_folder.items():
        twins = []
        for path in images:
            if not (twin := next((p for p in folder.images_called(path.stem) if p.parent != parent), None)):
                break
            twins.append(twin)
        else:
            if set(look_like_masks(images)) == {True} and set(look_like_masks(twins)) == {False}:
                masks.update(images)
    return masks
