"""YOLO: a text file for each image, with a box or a polygon on each line."""

from functools import partial
from pathlib import Path

import numpy as np
import yaml

from flawsmith.core.errors import FlawsmithError
from flawsmith.data.canvas import Canvas
from flawsmith.data.folder import Folder, agreed_names
from flawsmith.data.reading import Reading
from flawsmith.data.text import counted, read_text, some_of

LARGEST_FRACTION = 1.5
"""Rounding and careless dragging pass 1 by a little. More than this is in pixels or per cent."""


def find(folder: Folder) -> list[Path]:
    return folder.label_files(".txt")


def read(reading: Reading) -> None:
    folder = reading.folder
    names = _class_names(folder)
    reading.listed_classes += (names[number] for number in sorted(names))
    if not names:
        reading.notes.append("No data.yaml or classes.txt names the classes, so they are named by number.")
    files = [path for path in folder.with_suffix(".txt") if folder.images_called(path.stem) or _is_rows(path)]
    reading.draw_each(files, partial(_draw, names=names))

    # Where the set keeps to images/ folders, a picture elsewhere is a plot or a preview, not a good part.
    inside = {image for image in folder.images if "images" in folder.name_of(image).lower().split("/")}
    keeps_to_layout = all(image in inside for image in folder.images if reading.has(image))
    if good := reading.add_without_labels(sorted(inside) if keeps_to_layout else folder.images, good=True):
        count = counted(len(good), "image")
        reading.notes.append(
            f"Good, as YOLO defines it, for having no label file: {count} ({some_of(good)})."
        )


def _is_rows(path: Path) -> bool:
    """Tells a label file that has lost its image from a README or a list of names."""
    words = path.read_bytes().split(maxsplit=5)[:5] if path.is_file() else []
    return len(words) == 5 and words[0].isdigit() and all(b"." in word for word in words[1:])


def _class_names(folder: Folder) -> dict[int, str]:
    lists = {path: dict(enumerate(names)) for path, names in folder.class_lists().items()}
    # The folder given may be train/ or val/, with data.yaml one level up.
    settings = folder.with_suffix(".yaml", ".yml") or ([] if lists else folder.root.parent.glob("data.yaml"))
    return agreed_names(lists | {path: _names_in_yaml(path) for path in settings})


def _names_in_yaml(path: Path) -> dict[int, str]:
    try:
        # Every value stays text, or the classes `no` and `010` would become False and 8.
        settings = yaml.load(read_text(path), yaml.BaseLoader)
        names = settings.get("names", []) if isinstance(settings, dict) else []
        if isinstance(names, str):
            raise ValueError("`names` is not a list")
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): str(name).strip() for number, name in numbered}
    except (yaml.YAMLError, ValueError) as error:
        cause = f"the class names cannot be read ({' '.join(str(error).split())})"
        raise FlawsmithError(cause, file=path, fix="Write them as `names: [scratch, dent]`") from None


def _draw(path: Path, canvas: Canvas, names: dict[int, str]) -> None:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if words := line.partition("#")[0].split():
            try:
                _draw_row([float(word) for word in words], canvas, names)
            except ValueError as error:
                fix = "Write `class x y width height`, or `class x1 y1 x2 y2 x3 y3 ...`, from 0 to 1"
                raise FlawsmithError(f"line {number}: {error}", file=path, fix=fix) from None


def _draw_row(row: list[float], canvas: Canvas, names: dict[int, str]) -> None:
    class_id, *values = row
    if not class_id.is_integer() or class_id < 0 or (names and class_id not in names):
        raise ValueError(f"class {class_id:g} is not in the list of classes")
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"{len(values)} numbers follow the class")
    if abs(largest := max(values, key=abs)) > LARGEST_FRACTION:
        raise ValueError(f"{largest:g} is not a fraction of the image's size")
    label = names.get(int(class_id), str(int(class_id)))
    points = np.reshape(values, (-1, 2)) * canvas.size
    if len(points) == 2:
        centre, size = points
        canvas.add_box(label, [centre - size / 2, centre + size / 2])
    else:
        canvas.add_polygons(label, [points])
