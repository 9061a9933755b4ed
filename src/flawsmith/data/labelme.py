"""LabelMe: a JSON file of shapes for each image."""

import base64
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, FiniteFloat

from flawsmith.core.dataset import Sample
from flawsmith.core.images import open_image, write_file
from flawsmith.data.canvas import Canvas, ellipse
from flawsmith.data.folder import Folder
from flawsmith.data.outlines import LOOSE_BOX, has_loose_box, outline_of
from flawsmith.data.reading import Reading
from flawsmith.data.text import read_json

SIGNATURE = ".json", '"(shapes|imagePath|imageData)"'
STROKES = ("line", "linestrip", "point")


class _Shape(BaseModel, coerce_numbers_to_str=True):
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]]
    shape_type: str | None = None
    mask: str | None = None


class _File(BaseModel):
    shapes: list[_Shape]
    imageWidth: float | None = None
    imageHeight: float | None = None


def find(folder: Folder) -> list[Path]:
    return folder.label_files(*SIGNATURE)


def read(reading: Reading, files: list[Path]) -> None:
    # Paired by stem, because `imagePath` is stale as soon as anyone moves the files.
    label_folders = {path.parent for path in files}
    reading.draw_each([p for p in reading.folder.with_suffix(".json") if p.parent in label_folders], _draw)


def _draw(path: Path, canvas: Canvas) -> None:
    file = read_json(path, _File)
    canvas.expect_size(file.imageWidth, file.imageHeight, path)
    for shape in file.shapes:
        _draw_shape(path, shape, canvas)


def _draw_shape(path: Path, shape: _Shape, canvas: Canvas) -> None:
    kind, label, points = shape.shape_type or "polygon", shape.label, shape.points
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        canvas.add_polygons(label, [points])
    elif kind == "rectangle":
        canvas.add_box(label, points)
    elif kind in STROKES:
        canvas.add_stroke(label, [points])
    elif kind == "circle" and len(points) == 2:
        canvas.add_polygons(label, [ellipse(points[0], [math.dist(*points)] * 2)])
    elif kind == "points":
        canvas.add_stroke(label, points)
    elif kind == "mask" and points and (png := base64.b64decode(shape.mask or "")):
        with open_image(path, png) as image:
            mask = np.array(image.convert("L"))
        canvas.add_mask(label, mask > 0, int(points[0][0]), int(points[0][1]))
    else:
        raise ValueError(f"'{label}' is a '{kind}' of {len(points)} points, which cannot be read")


def write(folder: Path, samples: Iterable[Sample], classes: Sequence[str]) -> Iterator[tuple[str, Sample]]:
    """Beside each image, where LabelMe looks for it."""
    for sample in filter(lambda sample: sample.labelled, samples):
        shapes = [
            {
                "label": defect.label,
                "points": outline_of(defect)[:: 2 if defect.mask is None else 1].tolist(),
                "group_id": None,
                "shape_type": "rectangle" if defect.mask is None else "polygon",
                "flags": {},
            }
            for defect in sample.defects
        ]
        image = folder / sample.name
        content: dict[str, object] = {
            "version": "5.0.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": image.name,
            "imageData": None,
            "imageHeight": int(sample.height),
            "imageWidth": int(sample.width),
        }
        write_file(image.with_suffix(".json"), json.dumps(content).encode())
        if any(map(has_loose_box, sample.defects)):
            yield LOOSE_BOX, sample
