"""Opens a dataset as it lies, in whichever format it is."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from flawsmith.core.dataset import Dataset
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import IMAGE_SUFFIXES
from flawsmith.data import coco, labelme, masks, voc, yolo
from flawsmith.data.folder import Folder
from flawsmith.data.reading import Reading
from flawsmith.data.text import counted, some_of


def load_dataset(path: Path | str, *, unlabelled_is_good: bool = False) -> Dataset:
    """The dataset in a folder, a COCO file or a YOLO data.yaml. Only the images' headers are read."""
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise FlawsmithError("no such file or folder", file=path, fix="Check the path")
    if path.is_dir():
        return _load_folder(path, unlabelled_is_good)
    if path.suffix.lower() in (".yaml", ".yml"):
        return _load_folder(path.parent, unlabelled_is_good)
    if path.suffix.lower() == ".json":
        return _load_coco_file(path)
    raise FlawsmithError("not a dataset", file=path, fix="Give a folder, a COCO .json file or a data.yaml")


def _load_coco_file(path: Path) -> Dataset:
    folder = Folder.scan(path.parent)
    if not folder.images:  # annotations/ beside images/
        folder = Folder.scan(path.parent.parent)
    reading = Reading(folder)
    coco.read(reading, [path])
    return reading.dataset("coco")


def _load_folder(root: Path, unlabelled_is_good: bool) -> Dataset:
    folder = Folder.scan(root)
    if not folder.images:
        cause = f"no images ({', '.join(sorted(IMAGE_SUFFIXES))}) were found"
        raise FlawsmithError(cause, file=root, fix="Give the folder that holds both images and labels")
    folder, mask_files = masks.separate(folder)
    reading = Reading(folder)
    format = _read_labels(reading, mask_files)
    if rest := reading.add_without_labels(folder.images, good=unlabelled_is_good):
        which = f"{counted(len(rest), 'image')} ({some_of(rest, 3)})"
        if unlabelled_is_good:
            reading.notes.append(f"Declared good for having no labels: {which}.")
        else:
            reading.problems.append(
                f"No labels were found for {which}. If such images show no defects, add --unlabelled-is-good."
            )
    return reading.dataset(format)


def _read_labels(reading: Reading, mask_files: list[Path]) -> str:
    """Reads the format that labels the most images; of equals, the one that says the most."""
    folder = reading.folder
    coco_files = coco.find(folder)
    formats: dict[str, tuple[int, Callable[[Reading], None]]] = {
        "coco": (len(folder.images) if coco_files else 0, partial(coco.read, files=coco_files)),
        "labelme": (len(labelme.find(folder)), labelme.read),
        "masks": (min(len(mask_files), len(folder.images)), partial(masks.read, files=mask_files)),
        "voc": (len(voc.find(folder)), voc.read),
        "yolo": (len(yolo.find(folder)), yolo.read),
    }
    found = sorted((name for name in formats if formats[name][0]), key=lambda name: -formats[name][0])
    if not found:
        _report_unread_labels(reading)
        return "images"
    if len(found) > 1:
        reading.notes.append(f"Labels are read as {found[0]}; those in {', '.join(found[1:])} are not used.")
    formats[found[0]][1](reading)
    return found[0]


def _report_unread_labels(reading: Reading) -> None:
    if files := reading.folder.with_suffix(".csv", ".json", ".xml"):
        reading.notes.append(
            f"Not read as labels: {some_of(map(reading.folder.name_of, files))}. "
            "The formats are YOLO, COCO, VOC, LabelMe and masks."
        )
