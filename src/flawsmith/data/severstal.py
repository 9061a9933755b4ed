"""Severstal's CSV: a row of runs for each image and class, counted from 1 and column by column."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from flawsmith.data.canvas import UNNAMED_CLASS, Canvas
from flawsmith.data.folder import Folder
from flawsmith.data.masks import names_by_value
from flawsmith.data.reading import Entry, Reading
from flawsmith.data.tables import rows_of, title_of
from flawsmith.data.text import folded, head_of, listing

RUNS, JOINED = "encodedpixels", "imageidclassid"
NOTHING = ("", "nan", "-1")

Row = tuple[int, str, str]
"""Line number, class and runs."""


def find(folder: Folder) -> list[Path]:
    """A submission has the same columns, but holds guesses."""
    files = [path for path in folder.with_suffix(".csv", ".tsv") if RUNS in title_of(head_of(path))]
    return [path for path in files if "submission" not in path.name.lower()]


def read(reading: Reading, files: list[Path]) -> None:
    names = {str(number): name for number, name in names_by_value(reading.folder).items()}
    reading.listed_classes += names.values()
    tables = {path: _rows_by_image(path, names, reading.folder) for path in files}
    listings = {
        path: [Entry(image, partial(_draw, rows=found)) for image, found in rows.items()]
        for path, rows in tables.items()
    }
    folders: set[Path] = set()
    for path, images in reading.draw_listed(listings).items():
        if all(runs for found in tables[path].values() for *_, runs in found):  # it lists defects only
            folders.update(image.parent for image in images)
    reading.notes.append("Runs are read column by column, from 1. Each connected piece is one defect.")
    elsewhere = {  # when train.csv alone is read, the defects in val.csv are still not good parts
        image
        for path in set(find(reading.folder)).difference(files)
        for name in _rows_by_image(path, names, reading.folder)
        for image in reading.folder.images_called(folded(name).rpartition("/")[2])
    }
    rest = (image for image in reading.folder.images if image.parent in folders and image not in elsewhere)
    good = reading.add_without_labels(rest, good=True)
    reading.notes += listing("Good, as Severstal defines it, for having no row", good)


def _rows_by_image(path: Path, names: dict[str, str], folder: Folder) -> dict[str, list[Row]]:
    joined, rows = JOINED in title_of(head_of(path)), defaultdict(list)
    spellings: dict[str, str] = {}
    for line, header, cells in rows_of(path, JOINED if joined else "imageid", RUNS):
        row = dict(zip(map(title_of, header), cells, strict=False))
        if joined:
            image, _, label = row.get(JOINED, "").rpartition("_")
        else:
            image, label = row.get("imageid", ""), row.get("classid", UNNAMED_CLASS).removesuffix(".0")
        if cells[0].startswith("#") and not folder.images_called(image):
            continue
        runs = "" if row.get(RUNS, "").lower() in NOTHING else row[RUNS]
        rows[spellings.setdefault(folded(image), image)].append((line, names.get(label, label), runs))
    return rows


def _draw(path: Path, canvas: Canvas, rows: list[Row]) -> None:
    for line, label, text in (row for row in rows if row[2]):
        if len(words := text.split()) % 2 or not all(word.isdecimal() and len(word) < 12 for word in words):
            raise ValueError(f"line {line}: the runs are not pairs of whole numbers")
        starts, lengths = np.array([int(word) for word in words]).reshape(-1, 2).T
        if starts.min() < 1 or (starts + lengths - 1).max() > canvas.width * canvas.height:
            raise ValueError(f"line {line}: a run lies outside the {canvas.width}×{canvas.height} image")
        mask = np.zeros(canvas.width * canvas.height, bool)
        for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
            mask[start - 1 : start - 1 + length] = True
        canvas.add_pieces(label, mask.reshape(canvas.width, canvas.height).T)
