"""Label Studio: one JSON file of tasks, in full or as JSON-MIN. Positions are in per cent of the image."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, RootModel, model_validator

from flawsmith.core.geometry import Mask
from flawsmith.core.images import IMAGE_SUFFIXES
from flawsmith.data.canvas import UNNAMED_CLASS, Canvas, ellipse, rectangle
from flawsmith.data.folder import Folder
from flawsmith.data.reading import Entry, Reading
from flawsmith.data.text import counted, head_of, read_json

LABEL_KEYS = (
    "labels",
    *(f"{kind}labels" for kind in ("rectangle", "polygon", "ellipse", "brush", "keypoint")),
)
UPLOAD_PREFIX = re.compile(r"(^|/)[0-9a-f]{8}-(?=[^/]*$)")
"""Label Studio puts this before the name of a file that is uploaded to it."""


class _Value(BaseModel, coerce_numbers_to_str=True):
    labels: list[str] = Field(default=[], validation_alias=AliasChoices(*LABEL_KEYS))
    choices: list[str] = []
    x: FiniteFloat | None = None
    y: FiniteFloat = 0
    width: FiniteFloat = 0
    height: FiniteFloat | None = None
    radiusX: FiniteFloat | None = None
    radiusY: FiniteFloat = 0
    rotation: FiniteFloat = 0
    points: list[tuple[FiniteFloat, FiniteFloat]] | None = None
    rle: list[Annotated[int, Field(ge=0, le=255)]] | None = None


class _Result(BaseModel, coerce_numbers_to_str=True):
    id: str | None = None
    type: str = ""
    value: _Value = _Value()


class _Annotation(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field([], validation_alias=AliasChoices("annotations", "completions"))

    @model_validator(mode="before")
    @classmethod
    def _from_json_min(cls, task: Any) -> Any:
        """There, shapes and choices stand beside the image, under names that the project chose."""
        if not isinstance(task, dict) or "data" in task:
            return task
        shapes = [
            s for value in task.values() if isinstance(value, list) for s in value if isinstance(s, dict)
        ]
        results = [shape | {"value": shape} for shape in shapes]
        results += [{"value": {"choices": [task["choice"]]}}] if isinstance(task.get("choice"), str) else []
        return {
            "data": task,
            "annotations": [{"result": results}] if results or task.get("annotation_id") else [],
        }


def find(folder: Folder) -> list[Path]:
    pattern = re.compile(r'\s*\[.*?"(annotations|completions|annotation_id|original_width)"\s*:', re.S)
    heads = {path: head_of(path) for path in folder.listings(".json")}
    return [path for path, head in heads.items() if pattern.match(head) and re.search('"(data|image)"', head)]


def read(reading: Reading, files: list[Path]) -> None:
    listings, disputed = {path: list[Entry]() for path in files}, 0
    for path, entries in listings.items():
        for task in read_json(path, RootModel[list[_Task]]).root:
            done = [annotation for annotation in task.annotations if not annotation.was_cancelled]
            best = max(reversed(done), key=lambda a: (a.ground_truth, a.updated_at or ""), default=None)
            draw = partial(_draw, results=best.result) if best else None
            entries.append(Entry(_image_of(task, reading.folder), draw))
            disputed += len(done) > 1
    reading.draw_listed(listings)
    if disputed:
        reading.notes.append(
            f"Annotated more than once: {counted(disputed, 'image')}. "
            "The annotation marked as ground truth is used, or else the latest."
        )


def _image_of(task: _Task, folder: Folder) -> str:
    """The address is only read as a name, and nothing is fetched from it."""
    for text in (value for value in task.data.values() if isinstance(value, str)):
        address = re.split("[?&]", text.rpartition("?d=")[2])[0]
        if f".{address.rpartition('.')[2].lower()}" in IMAGE_SUFFIXES:
            names = [
                n for name in (unquote(address), address) for n in (name, UPLOAD_PREFIX.sub(r"\1", name))
            ]
            return next((n for n in names if folder.images_called(n.rpartition("/")[2])), names[0])
    return "a task without an image"


def _draw(path: Path, canvas: Canvas, results: list[_Result]) -> None:
    # A shape that is labelled in a second step is listed twice under one id.
    named = {result.id for result in results if result.id and result.value.labels}
    for result in results:
        if result.value.labels or (result.id not in named and result.type not in ("choices", "textarea")):
            for label in result.value.labels or [UNNAMED_CLASS]:
                _draw_shape(canvas, label, result)
    canvas.add_tags(choice for result in results for choice in result.value.choices)


def _draw_shape(canvas: Canvas, label: str, result: _Result) -> None:
    value, scale = result.value, np.divide(canvas.size, 100)
    x, y = np.multiply((value.x or 0, value.y), scale).tolist()
    if value.rle is not None:
        canvas.add_mask(label, _brushed(bytes(value.rle), *canvas.size))
    elif value.points is not None:
        canvas.add_polygons(label, [np.reshape(value.points, (-1, 2)) * scale])
    elif value.x is None:
        if value.labels or value.height is not None:
            raise ValueError(f"'{label}' is a '{result.type}' without a position, which cannot be read")
    elif value.radiusX is not None:
        canvas.add_polygons(label, [ellipse((x, y), scale * (value.radiusX, value.radiusY), value.rotation)])
    elif value.height is not None:
        box = x, y, x + value.width * scale[0], y + value.height * scale[1]
        if value.rotation % 360:
            canvas.add_polygons(label, [rectangle(box, value.rotation, (x, y))])
        else:
            canvas.add_box(label, box)
    else:
        canvas.add_stroke(label, [(x, y)])


def _brushed(packed: bytes, width: int, height: int) -> Mask:
    """A stream of bits that holds the frame as RGBA, in stretches of one value or of single values."""
    stream, position = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(bits: int) -> int:
        nonlocal position
        if (position := position + bits) > len(stream):
            raise ValueError("a brush mask is cut short")
        return int(stream[position - bits : position], 2)

    if (total := take(32)) != 4 * width * height:
        raise ValueError(f"a brush mask has {total // 4} pixels, but its image is {width}×{height}")
    value_bits, length_bits = take(5) + 1, [take(4) + 1 for _ in range(4)]
    mask, done = np.zeros(width * height, bool), 0
    while done < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        for span in [length] if repeats else [1] * length:
            mask[done // 4 : (done + span) // 4] = take(value_bits) > 127  # every fourth value is an opacity
            done += span
    return mask.reshape(height, width)
