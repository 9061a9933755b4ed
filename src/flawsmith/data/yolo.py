"""YOLO: a text file for each image, with a box or a polygon on each line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from flawsmith.core.dataset import Defect, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import write_file
from flawsmith.data.canvas import Canvas
from flawsmith.data.folder import ClassNumbers, Folder, agreed_names, label_path
from flawsmith.data.names import is_good
from flawsmith.data.outlines import LOOSE_BOX, has_loose_box, outline_of
from flawsmith.data.reading import Reading
from flawsmith.data.sides import TEST, TRAIN, UNLABELLED, subset_named
from flawsmith.data.text import head_of, listing, read_text, read_yaml, tidy

SIGNATURE = ".txt", r"(?m)\A\s*\Z|^[ \t]*-?[\d.]+([ \t,;]+[-\d.n]\S*){2}"
SETTINGS = (".yaml", ".yml")
BACKGROUNDS = re.compile(r"(background|negative)s?", re.I)
"""What YOLO's users call good images."""

LARGEST_FRACTION = 1.5
"""Rounding and careless dragging pass 1 by a little. More than this is in pixels or per cent."""


def find(folder: Folder) -> list[Path]:
    return folder.label_files(*SIGNATURE)


def read(reading: Reading, files: list[Path]) -> None:
    folder = reading.folder
    names = _class_names(folder)
    reading.listed_classes += (names[number] for number in sorted(names))
    if not names:
        reading.notes.append("No data.yaml or classes.txt names the classes, so they are named by number.")
    reading.draw_each([*files, *filter(_is_rows, folder.listings(".txt"))], partial(_draw, names=names))

    # Where the set keeps to images/ folders, a picture elsewhere is a plot or a preview, not a good part.
    inside = {image for image in folder.images if "images" in folder.name_of(image).lower().split("/")}
    keeps_to_layout = all(image in inside for image in folder.images if reading.has(image))
    rest = [image for image in (inside if keeps_to_layout else folder.images) if not reading.has(image)]
    labelled = {folder.name_of(image.parent) for image in folder.images if reading.has(image)}
    judged = sorted(image for image in rest if subset_named(folder.name_of(image)) != UNLABELLED)
    good = reading.add_without_labels(judged, good=True)
    reading.notes += listing("Good, as YOLO defines it, for having no label file", good)
    reading.problems += listing(
        "Read as good, though no image in their folder has a label file",
        [name for name in good if name.rpartition("/")[0] not in labelled and not _is_filed_as_good(name)],
        " Name the folder `good` if they are, or `unlabelled` if nobody has judged them.",
    )


def _is_filed_as_good(image: str) -> bool:
    return any(is_good(name) or BACKGROUNDS.fullmatch(name) for name in image.split("/")[:-1])


def _is_rows(path: Path) -> bool:
    """Tells a label file that has lost its image from a README or a list of names."""
    words = head_of(path).split(maxsplit=5)[:5]
    return len(words) == 5 and words[0].isdigit() and all("." in word for word in words[1:])


def _class_names(folder: Folder) -> dict[int, str]:
    lists = {path: dict(enumerate(names)) for path, names in folder.class_lists().items()}
    # The folder given may be train/ or val/, with data.yaml one level up.
    settings = folder.with_suffix(*SETTINGS) or ([] if lists else folder.root.parent.glob("data.yaml"))
    # A camera's calibration is YAML of a kind too, and need not parse.
    own = (path for path in settings if path.stem == "data" or re.search(r"\bnames\b", head_of(path)))
    return agreed_names(lists | {path: _names_in_yaml(path) for path in own})


def _names_in_yaml(path: Path) -> dict[int, str]:
    try:
        root = read_yaml(path)
        entries = root.value if isinstance(root, yaml.MappingNode) else []
        names = next((value for key, value in entries if key.value == "names"), None)
        if names is None:
            return {}
        if isinstance(names, yaml.ScalarNode):
            raise ValueError("`names` is not a list")
        if isinstance(names, yaml.MappingNode):
            return {int(_scalar(number)): _scalar(name) for number, name in names.value}
        return dict(enumerate(map(_scalar, names.value)))
    except (yaml.YAMLError, ValueError) as error:
        cause = f"the class names cannot be read ({tidy(str(error))})"
        fix = "Write them as `names: [scratch, dent]`, indent with spaces, and put paths in single quotes"
        raise FlawsmithError(cause, file=path, fix=fix) from None


def _scalar(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise ValueError(f"line {node.start_mark.line + 1} has a list in the place of a name")
    return node.value.strip()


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
    if odd := [value for value in values if abs(value) > LARGEST_FRACTION]:
        raise ValueError(f"{max(odd, key=abs):g} is not a fraction of the image's size")
    label = names.get(int(class_id), str(int(class_id)))
    points = np.reshape(values, (-1, 2)) * canvas.size
    if len(points) == 2:
        centre, size = points
        canvas.add_box(label, [centre - size / 2, centre + size / 2])
    else:
        canvas.add_polygons(label, [points])


def write(folder: Path, samples: Iterable[Sample], classes: Sequence[str]) -> Iterator[tuple[str, Sample]]:
    """Polygons for an image that has masks, and boxes for any other."""
    numbers, subsets = ClassNumbers(classes, 0), set()
    for sample in samples:
        if not sample.labelled:
            if sample.name.startswith("images/"):
                yield "YOLO takes an unlabelled image for a good one", sample
            continue
        masked = {defect.mask is not None for defect in sample.defects}
        if len(masked) > 1:  # Ultralytics would read a box among polygons as a polygon of two points
            yield "A YOLO file holds boxes or polygons, so boxes beside masks became rectangles", sample
        if any(map(has_loose_box, sample.defects)):
            yield LOOSE_BOX, sample
        rows = [f"{numbers[d.label]} {_row(d, sample, True in masked)}\n" for d in sample.defects]
        write_file(label_path(folder, sample.name, "labels", ".txt"), "".join(rows).encode())
        subsets.add("/".join(sample.name.split("/")[:-1][:2]))
    write_file(folder / "data.yaml", _settings(subsets, list(numbers)).encode())


def write_boxes(
    folder: Path, samples: Iterable[Sample], classes: Sequence[str]
) -> Iterator[tuple[str, Sample]]:
    """The masks are left out because that was asked for, so they are not reported."""
    boxed = (replace(s, defects=tuple(replace(d, mask=None) for d in s.defects)) for s in samples)
    return write(folder, boxed, classes)


def _row(defect: Defect, sample: Sample, as_polygon: bool) -> str:
    low, high = np.reshape(defect.box, (2, 2))
    points = outline_of(defect) if as_polygon else np.array([(low + high) / 2, high - low])
    decimals = len(str(max(sample.width, sample.height))) + 4  # true to a thousandth of a pixel
    return " ".join(f"{value:.{decimals}f}" for value in (points / (sample.width, sample.height)).flat)


def _settings(folders: set[str], names: list[str]) -> str:
    """Without `path`, trainers start from the file's own folder, wherever that has been moved."""
    paths = {name: f"images/{name}" for name in (TRAIN, "val", TEST) if f"images/{name}" in folders}
    held_out = TRAIN in paths and len(paths) > 1
    remark = "" if held_out else "# `val` repeats `train`: point it at real images that are held out.\n"
    paths.setdefault(TRAIN, "images" if folders - {""} else ".")
    paths.setdefault("val", paths.get(TEST, paths[TRAIN]))
    settings = paths | {"nc": len(names), "names": names}
    return remark + yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
