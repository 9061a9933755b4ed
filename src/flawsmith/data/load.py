"""Opens a dataset as it lies, in whichever format it is."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from flawsmith.core.dataset import Dataset
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import IMAGE_SUFFIXES, OUTPUT_MARKER, is_image
from flawsmith.core.outputs import check_finished
from flawsmith.data import class_folders, coco, cvat, label_studio, labelme, masks, severstal, voc, yolo
from flawsmith.data.folder import LABEL_SUFFIXES, Folder
from flawsmith.data.mask_files import look_like_masks, named_masks, separate
from flawsmith.data.names import MASK_FOLDER, is_generic
from flawsmith.data.reading import NO_LABELS, Reading
from flawsmith.data.text import counted, head_of, some_of

READERS: dict[str, Callable[[Reading, list[Path]], None]] = {
    "coco": coco.read,
    "cvat": cvat.read,
    "label-studio": label_studio.read,
    "severstal": severstal.read,
    "labelme": labelme.read,
    "masks": masks.read,
    "voc": voc.read,
    "yolo": yolo.read,
}
LISTINGS = ("coco", "cvat", "label-studio", "severstal")
"""The formats in which one file lists many images."""

UNLABELLED_FORMAT = "images"
OTHER_IMAGES = (".avif", ".dcm", ".dng", ".exr", ".gif", ".heic", ".jfif", ".jp2", ".psd", ".raw")
GIVE_DATA = "Give the folder that holds both images and labels, or a label file or folder in it"

Labels = dict[str, list[Path]]
"""The label files of each format that has any, the format to be read first."""


def load_dataset(path: Path | str, *, unlabelled_is_good: bool = False) -> Dataset:
    """The dataset in a folder, or the one that a label file or a folder of labels describes.

    Of the photographs, only the headers are read.
    """
    dataset = load_labelled(path, unlabelled_is_good=unlabelled_is_good)
    if dataset.format != UNLABELLED_FORMAT:
        return dataset
    if unlabelled_is_good:
        hints = class_folders.report_declared_good(dataset)
    elif class_folders.name_classes(dataset):
        return class_folders.with_good_parts(class_folders.by_folder(dataset))
    else:
        hints = class_folders.report_deeper_classes(dataset)
    return replace(dataset, problems=(*dataset.problems, *hints))


def load_labelled(path: Path | str, *, unlabelled_is_good: bool = False) -> Dataset:
    """As `load_dataset`, but only label files and masks label an image, and never its folder's name."""
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise FlawsmithError("no such file or folder", file=path, fix="Check the path")
    path = path.resolve() if ".." in path.parts else path
    folder, labels = _open(path)
    reading, format = Reading(folder), next(iter(labels), UNLABELLED_FORMAT)
    if path == folder.root and labels and format not in LISTINGS:
        reading.problems += class_folders.report_strays(folder, labels)
    if labels:
        reading.problems += _report_rivals(folder, labels)
        READERS[format](reading, labels[format])
    else:
        _report_unread_labels(reading)
    _report_passed_over(reading)
    # A listing that was pointed at speaks for its own images, and not for all that lie around it.
    whole = path == folder.root or path.suffix.lower() in yolo.SETTINGS
    _add_the_rest(reading, format in LISTINGS and not whole, unlabelled_is_good)
    return reading.dataset(format)


def _open(path: Path) -> tuple[Folder, Labels]:
    """Labels that lie apart from their images, as in annotations/ or labels/train/, are followed upwards."""
    if path.is_file() and path.suffix.lower() not in LABEL_SUFFIXES | IMAGE_SUFFIXES:
        raise FlawsmithError("not a dataset", file=path, fix=GIVE_DATA)
    start = Folder.scan(path if path.is_dir() else path.parent)
    if not start.images:
        check_finished(path)
    named = [bool(MASK_FOLDER.fullmatch(folder.name)) for folder in (start.root, start.root.parent)]
    folder, mask_files = separate(start)
    only_masks = any(named) and not mask_files and set(look_like_masks(start.images)) == {True}
    if start.images and not only_masks:
        labels = _labels_at(path, folder, mask_files)
        if labels or path.is_dir() or path.suffix.lower() in yolo.SETTINGS:
            return _narrowed(folder, path), labels
    elif only_masks or path.is_file() or _holds_labels(start):
        for root in start.root.parents[: 1 + named[1]]:
            folder, mask_files = separate(Folder.scan(root))
            if folder.images and (labels := _labels_at(path, folder, mask_files)):
                return _around(_narrowed(folder, path), labels, path), labels
        if only_masks and path.is_dir():
            return start, {}
    if is_image(path) and path.is_file():
        raise FlawsmithError("one image is not a dataset", file=path, fix="Give its folder")
    cause = "it is not a label file of a known format"
    if not start.images:
        cause = f"no images ({', '.join(sorted(IMAGE_SUFFIXES))}) were found"
        if outputs := _outputs_in(start.root):
            fix = f"To read flawsmith's own output, give its folder: {some_of(outputs)}"
            raise FlawsmithError(cause, file=path, fix=fix)
    raise FlawsmithError(cause, file=path, fix=GIVE_DATA)


def _holds_labels(folder: Folder) -> bool:
    """By the files alone, so that a model's folder does not start a search of all that lies beside it."""
    return any(listing.find(folder) for listing in (coco, cvat, label_studio, severstal)) or any(
        re.search(pattern, head_of(file))
        for suffix, pattern in (labelme.SIGNATURE, voc.SIGNATURE, yolo.SIGNATURE)
        for file in folder.with_suffix(suffix)
    )


def _labels_at(path: Path, folder: Folder, mask_files: list[Path]) -> Labels:
    """A listing comes first, then the format that labels the most images, then the one that says the most."""
    folder = _narrowed(folder, path)
    scope = path if path.is_dir() else path.parent
    found = {
        "coco": coco.find(folder),
        "cvat": cvat.find(folder),
        "label-studio": label_studio.find(folder),
        "severstal": severstal.find(folder),
        "labelme": labelme.find(folder),
        "masks": [file for file in mask_files if file.is_relative_to(scope)],
        "voc": voc.find(folder),
        "yolo": yolo.find(folder),
    }
    if path.is_file() and path.suffix.lower() in yolo.SETTINGS:
        found = {"yolo": found["yolo"]} if found["yolo"] else found
    elif path.is_file():
        found = {
            name: [path] if name in LISTINGS else files for name, files in found.items() if path in files
        }
        if not found and path.suffix.lower() == ".json":  # so that reading it says what it lacks
            found = {"coco": [path]}
    most = len(folder.images)
    order = sorted(found, key=lambda name: -most if name in LISTINGS else -min(len(found[name]), most))
    return {name: found[name] for name in order if found[name]}


def _narrowed(folder: Folder, path: Path) -> Folder:
    """Without the label files that `path` does not stand for."""
    if path == folder.root:
        return folder
    if path.suffix.lower() in yolo.SETTINGS:
        return folder.keeping(lambda file: file == path or file.suffix.lower() not in yolo.SETTINGS)
    scope = path if path.is_dir() else path.parent
    return folder.keeping(lambda file: file.is_relative_to(scope) or not folder.may_hold_labels(file))


def _around(folder: Folder, labels: Labels, path: Path) -> Folder:
    """With only those folders of images that the label files reach into."""
    format, files = next(iter(labels.items()))
    if format in LISTINGS or path.suffix.lower() in yolo.SETTINGS:
        return folder
    reached = {
        image.parent for image in (masks.pair(folder, files) if format == "masks" else folder.pair(files))
    }
    return replace(folder, images=tuple(image for image in folder.images if image.parent in reached))


def _report_rivals(folder: Folder, labels: Labels) -> list[str]:
    def handle(format: str) -> Path:
        """What to give as the dataset to get this format."""
        file = labels[format][0]
        if format == "yolo" and (settings := folder.with_suffix(*yolo.SETTINGS)):
            return settings[0]
        if format in LISTINGS or file.parent in folder.images_by_folder or file.parent == folder.root:
            return file
        return file.parent

    chosen, *others = labels
    return [
        f"Labels are read as {chosen}, and not from {counted(len(labels[other]), f'{other} file')}. "
        f"To choose, give {handle(chosen)} or {handle(other)} as the dataset."
        for other in others
    ]


def _report_unread_labels(reading: Reading) -> None:
    folder = reading.folder
    candidates = filter(folder.may_hold_labels, folder.files)
    if files := [path for path in candidates if not path.name.lower().startswith(("readme", "licen"))]:
        names = some_of(map(folder.name_of, files))
        reading.notes.append(f"Not read as labels: {names}. The formats are {', '.join(READERS)}.")
    if unpaired := sorted(map(folder.name_of, named_masks(folder))):
        reading.problems.append(
            f"Read as photographs, though they look like masks: {some_of(unpaired, 3)}. "
            "If they are masks, give each the name of its image."
        )
    if listings := _listings_above(folder):
        reading.problems.append(
            f"{listings[0]} lies outside the dataset, and names its images. To read it, give its folder."
        )
    if "image" in folder.root.name.lower() or is_generic(folder.root.name):
        reading.problems += (
            f"{beside} lies outside the dataset. To read it, give the folder above it."
            for beside in sorted(folder.root.parent.glob("*/"))
            if beside != folder.root and is_generic(beside.name) and MASK_FOLDER.fullmatch(beside.name)
        )


def _listings_above(folder: Folder) -> list[Path]:
    """Those that name the first image under its folder's name. No other folder is entered."""
    above = (path for root in folder.root.parents[:2] for path in root.glob("[!.]*.json") if path.is_file())
    wanted = "/".join(folder.images[0].parts[-2:])
    return sorted(
        path for path in above if re.search(rf'"file_name":\s*"[^"]*{re.escape(wanted)}"', head_of(path))
    )


def _outputs_in(root: Path) -> list[str]:
    return sorted(marker.parent.name for marker in root.glob(f"[!.]*/{OUTPUT_MARKER}"))


def _report_passed_over(reading: Reading) -> None:
    folder = reading.folder
    if others := [folder.name_of(path) for path in folder.with_suffix(*OTHER_IMAGES)]:
        reading.problems.append(
            f"Passed over, for not being in a supported image format: {some_of(others, 3)}. Save them as PNG."
        )
    if outputs := _outputs_in(folder.root):
        reading.notes.append(
            f"Passed over, for holding a {OUTPUT_MARKER}, as output does: {some_of(outputs)}."
        )


def _add_the_rest(reading: Reading, listed_only: bool, unlabelled_is_good: bool) -> None:
    images = reading.unjudged if listed_only else reading.folder.images
    if rest := reading.add_without_labels(images, good=unlabelled_is_good):
        which = f"{counted(len(rest), 'image')} ({some_of(rest, 3)})"
        if unlabelled_is_good:
            reading.notes.append(f"Declared good for having no labels: {which}.")
        else:
            reading.problems.append(
                f"{NO_LABELS} for {which}. If such images show no defects, add --unlabelled-is-good."
            )
