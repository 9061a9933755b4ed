"""A damaged file gives a sound dataset or a FlawsmithError. FLAWSMITH_FUZZ sets the tries for each file."""

import base64
import json
import os
import random
import re
import warnings

import cv2
import numpy as np
import pytest

from flawsmith.core.errors import FlawsmithError
from flawsmith.data import load_dataset
from flawsmith.data.descriptions import read_descriptions
from flawsmith.data.sides import SPELLINGS
from flawsmith.data.tables import read_column

TRIES = int(os.environ.get("FLAWSMITH_FUZZ", 100))

PNG = cv2.imencode(".png", np.pad(np.eye(8, dtype=np.uint8) * 255, ((2, 10), (4, 28))))[1].tobytes()
POINTS = [[4, 2], [14.5, 2], [14, 9]]
MARK = {"method": "paste", "seed": 1, "sources": {"b.png": "01"}}
COCO = {
    "images": [
        {"id": 1, "file_name": "a.jpg", "width": 40, "height": 20, "provenance": MARK | {"generated": 1}}
    ],
    "categories": [{"id": 1, "name": "pit"}],
    "annotations": [
        {"image_id": 1, "category_id": 1, "bbox": [2, 0, 2, 20], "segmentation": outline}
        for outline in (
            None,
            [[2, 0, 4, 0, 4, 20]],
            *({"size": [20, 40], "counts": counts} for counts in ([40, 40, 720], "X1X1`f0")),
        )
    ],
}
LABELME = [
    {"label": "pit", "shape_type": kind, "points": POINTS[:count], "mask": base64.b64encode(PNG).decode()}
    for kind, count in (("polygon", 3), ("rectangle", 2), ("circle", 2), ("linestrip", 3), ("mask", 2))
]
STUDIO = [
    {"x": 10, "y": 10, "width": 20, "height": 20, "rotation": 30, "rectanglelabels": ["pit"]},
    {"x": 50, "y": 50, "radiusX": 20, "radiusY": 20, "ellipselabels": ["pit"]},
    {"points": POINTS, "polygonlabels": ["pit"], "original_width": 40},
    {"rle": [0, 0, 12, 128, 57, 27, 255, 240, 199, 255, 240], "brushlabels": ["pit"]},
]
CVAT = (
    '<box label="pit" xtl="4" ytl="2" xbr="14" ybr="4" rotation="30"/>'
    '<polygon label="pit" points="4,2;14,2;14,4"/>'
    '<ellipse label="pit" cx="20" cy="10" rx="8" ry="4"/><polyline label="pit" points="5,10;14,10"/>'
    '<mask label="pit" rle="0, 4, 2" left="7" top="3" width="3" height="2"/>'
    '<points label="pit" points="5,5"/>'
)
FILES = {
    "a.txt": "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.8\n",
    "data.yaml": "train: images\nnames:\n  0: pit\n  1: &b dent\nother: [*b, {a: 1}]\n",
    "classes.txt": "pit\ndent\n",
    "provenance.jsonl": json.dumps({"image": "a.jpg", "synthetic": MARK | {"generated": [[0, 0, 40, 20]]}}),
    "a.xml": '<?xml version="1.0" encoding="utf-8"?><annotation>'
    "<size><width>40</width><height>20</height></size>"
    "<object><name>pit</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>8.5</ymax></bndbox>"
    "</object></annotation>",
    "a.json": json.dumps({"shapes": LABELME, "imageWidth": 40, "imageHeight": 20}),
    "a_mask.png": PNG,
    "coco.json": json.dumps(COCO),
    "cvat.xml": f'<annotations><image name="a.jpg" width="40" height="20">{CVAT}</image></annotations>',
    "studio.json": json.dumps(
        [{"data": {"i": "a.jpg"}, "annotations": [{"result": [{"value": v} for v in STUDIO]}]}]
    ),
    "studio-min.json": json.dumps([{"image": "/data/upload/1/0f3a2b1c-a.jpg", "label": STUDIO}]),
    "runs.csv": "ImageId,ClassId,EncodedPixels\na.jpg,1,1 3 21 3\na.jpg,2,799 2\n",
    "joined.csv": "ImageId_ClassId;EncodedPixels\na.jpg_1;1 3 21 3\na.jpg_2;\n",
    "split.tsv": 'image,split\n"a.jpg",train\n',
    "described.tsv": 'class,description\npit,"A hole, round"\n,Dark\n',
    "described.yml": "pit:\n  - A hole.\n  - Dark.\n",
}
ODD = [
    "", " ", "0", "-1", "0.0001", "1.4", "41", "999999", "-999999", "1e308", "1e999", "nan", "NaN", "-inf",
    "9" * 30, "9" * 5000, "null", "true", "[]", "{}", "[[]]", '""', '"x"', '"1"', '"', "'", ",", ";", ":",
    "\n", "\r", "\0", "\t", "/", "..", "<", "&#0;", "*b", "!!binary", "? ", "\\u0000", "\\ud800", "²", "٣",
    "결", "\ufeff", "utf-16", "gbk",
]  # fmt: skip


def damaged(content, chance):
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        start = chance.randrange(len(content) + 1)
        stop, new = start + chance.choice([0, 1, 1, 4, 40, 10**6]), chance.choice(ODD).encode()
        pattern = chance.choice(
            [rb"-?[\d.]+", rb"-?[\d.]+", rb"\w+", rb'"[^"]*"', rb"\[[^][]*]|{[^{}]*}|<[^>]*>", None]
        )
        if pattern and (spans := [match.span() for match in re.finditer(pattern, content)]):
            start, stop = chance.choice(spans)
        new = chance.choice([new, new, new, new, b"", chance.randbytes(1), content[start:stop] * 2])
        content = content[:start] + new + content[stop:]
    return content


def read(path):
    """How much was found. Whatever is found must be usable."""
    if path.stem == "described":
        return len(read_descriptions(path, ["pit"]))
    dataset = load_dataset(path.parent)
    if path.stem == "split":
        return len(read_column(path, "split", dataset, SPELLINGS))
    for sample in dataset:
        for defect in sample.defects:
            x0, y0, x1, y1 = defect.box
            assert 0 <= x0 < x1 <= sample.width and 0 <= y0 < y1 <= sample.height
            assert defect.label in dataset.classes and defect.frame_mask(sample.width, sample.height).any()
    return sum(len(sample.defects) for sample in dataset)


@pytest.mark.parametrize("name", FILES)
def test_damage_never_crashes_a_reader(files, name):
    files.image("a.jpg")
    if name in ("data.yaml", "classes.txt", "provenance.jsonl"):
        files.text("a.txt", FILES["a.txt"])
    path, content = files.path(name), FILES[name] if name.endswith(".png") else FILES[name].encode()
    path.write_bytes(content)
    assert read(path)
    chance, refused = random.Random(f"{name} {TRIES}"), 0
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        for _ in range(TRIES):
            path.write_bytes(damaged(content, chance))
            try:
                refused += not read(path)
            except FlawsmithError:
                refused += 1
    assert refused
