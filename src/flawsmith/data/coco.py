"""COCO: one JSON file for many images. Also the format in which generated images are written."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from pydantic import BaseModel

from flawsmith.core.dataset import Defect, Provenance, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import writing
from flawsmith.data.canvas import Canvas
from flawsmith.data.folder import ClassNumbers, Folder
from flawsmith.data.reading import Entry, Reading
from flawsmith.data.rle import decode_columns, encode_rle
from flawsmith.data.text import counted, head_of, read_json, some_of


class _Record(BaseModel, coerce_numbers_to_str=True):
    """Ids are compared as text, since tools write 7, "7" or "img_7"."""


class _Image(_Record):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None
    group: str | None = None
    provenance: Provenance | None = None


class _Category(_Record):
    id: str
    name: str
    supercategory: str | None = None


class _Rle(_Record):
    size: tuple[int, int]
    counts: list[int] | str


class _Annotation(_Record):
    image_id: str
    category_id: str
    bbox: list[float] | None = None
    segmentation: _Rle | list[list[float]] | list[float] | None = None


class _File(_Record):
    learned_from: tuple[str, ...] = ()
    """Of every synthetic image in the file, and so listed once."""
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def find(folder: Folder) -> list[Path]:
    """Found by their keys and not by parsing, so that a damaged one is reported and not passed over."""
    heads = ((path, head_of(path).lstrip()) for path in folder.listings(".json"))
    return [
        path for path, head in heads if head[:1] != "[" and re.search(r'"(file_name|category_id)"\s*:', head)
    ]


def read(reading: Reading, files: Iterable[Path]) -> None:
    reading.draw_listed({path: _entries(reading, path) for path in files})


def _entries(reading: Reading, path: Path) -> list[Entry]:
    file, name = read_json(path, _File), reading.folder.name_of(path)
    names = {category.id: category.name for category in file.categories}
    if len(names) < len(file.categories) or len({entry.id for entry in file.images}) < len(file.images):
        raise FlawsmithError("two images or two categories share an id", file=path, fix="Export it again")
    parents = {category.supercategory for category in file.categories}
    used = {names.get(annotation.category_id) for annotation in file.annotations}
    reading.listed_classes += (label for label in names.values() if label in used or label not in parents)

    annotations = defaultdict(list)
    for annotation in file.annotations:
        annotations[annotation.image_id].append(annotation)
    entries = [
        Entry(
            entry.file_name,
            partial(_draw, entry=entry, annotations=annotations.pop(entry.id, []), names=names),
            entry.group,
            entry.provenance and replace(entry.provenance, learned_from=file.learned_from),
        )
        for entry in file.images
    ]
    if annotations:
        which = (
            f"{counted(len(annotations), 'image')} annotated but not listed, by id: {some_of(annotations)}"
        )
        reading.problems.append(f"{name}: {which}.")
    return entries


def _draw(
    path: Path, canvas: Canvas, entry: _Image, annotations: list[_Annotation], names: dict[str, str]
) -> None:
    canvas.expect_size(entry.width, entry.height, path)
    for annotation in annotations:
        if annotation.category_id not in names:
            raise ValueError(f"category_id {annotation.category_id} is not among the categories")
        label, outline = names[annotation.category_id], annotation.segmentation
        boxed = annotation.bbox is not None and len(annotation.bbox) == 4
        x, y, width, height = annotation.bbox if annotation.bbox and boxed else (0, 0, 0, 0)
        corners = [x, y, x + width, y + height]
        if isinstance(outline, _Rle):
            if outline.size != (canvas.height, canvas.width):
                raise ValueError(f"an RLE mask has the size {list(outline.size)}, which is not its image's")
            canvas.add_boxed_mask(
                label, *decode_columns(outline.counts, canvas.width, canvas.height), corners
            )
        elif outline and any(outline):
            pieces = [piece for piece in outline if isinstance(piece, list) and piece]
            canvas.add_polygons(label, pieces or [outline])
        elif boxed:
            canvas.add_box(label, corners)
        else:
            raise ValueError(f"an annotation of '{label}' has neither a bbox nor a segmentation")


def write_coco(folder: Path, samples: Iterable[Sample], classes: Sequence[str]) -> Path:
    """Writes folder/annotations.json for images that `write_sample` has put in the folder.

    Unlabelled samples are not listed, since a listed image without annotations is good.
    """
    path, category_ids, annotation_ids = folder / "annotations.json", ClassNumbers(classes, 1), count(1)
    learned_from: set[str] = set()
    with writing(path) as file, TemporaryFile(dir=folder, prefix=".") as annotations:
        file.write(b'{"info": {}, "images": [')
        for image_id, sample in enumerate((sample for sample in samples if sample.labelled), 1):
            file.write(_list_item({"id": image_id, **_image_entry(sample)}))
            learned_from.update(sample.learned_from)
            for defect in sample.defects:
                ids = {"id": next(annotation_ids), "image_id": image_id}
                entry = ids | {"category_id": category_ids[defect.label]} | _shape_entry(defect, sample)
                annotations.write(_list_item(entry))
        file.write(b'], "categories": [')
        file.writelines(_list_item({"id": number, "name": name}) for name, number in category_ids.items())
        file.write(b'], "annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        ending = f', "learned_from": {json.dumps(sorted(learned_from))}' if learned_from else ""
        file.write(f"]{ending}}}".encode())
    return path


def _list_item(entry: dict[str, Any]) -> bytes:
    """In ASCII, which pycocotools reads under any locale."""
    return (("" if entry["id"] == 1 else ", ") + json.dumps(entry)).encode()


def _image_entry(sample: Sample) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "file_name": sample.name,
        "width": int(sample.width),
        "height": int(sample.height),
    }
    if sample.group is not None:
        entry["group"] = sample.group
    if sample.provenance is not None:
        entry["provenance"] = {
            key: value for key, value in vars(sample.provenance).items() if key != "learned_from"
        }
    return entry


def _shape_entry(defect: Defect, sample: Sample) -> dict[str, Any]:
    x0, y0, x1, y1 = map(float, defect.box)
    entry = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
    if defect.mask is None:
        return entry
    rle = encode_rle(defect, int(sample.width), int(sample.height))
    return {**entry, "area": int(defect.mask.sum()), "segmentation": rle}
