"""CVAT for images: one XML file for many images."""

import re
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from flawsmith.core.errors import FlawsmithError
from flawsmith.data.canvas import Canvas, ellipse, rectangle
from flawsmith.data.folder import Folder
from flawsmith.data.reading import Entry, Reading
from flawsmith.data.rle import decode_rle
from flawsmith.data.text import head_of, read_xml


def find(folder: Folder) -> list[Path]:
    return [path for path in folder.listings(".xml") if re.search(r"<annotations[\s>]", head_of(path))]


def read(reading: Reading, files: list[Path]) -> None:
    listings = {}
    for path in files:
        root = read_xml(path)
        if root.find("track") is not None:
            raise FlawsmithError("it holds a video's tracks", file=path, fix="Export it as `CVAT for images`")
        reading.listed_classes += (name.text or "" for name in root.iterfind("meta/*/labels/label/name"))
        listings[path] = [
            Entry(f"{image.get('subset', '')}/{image.get('name', '')}", partial(_draw, image=image))
            for image in root.iterfind("image")
        ]
    reading.draw_listed(listings)


def _draw(path: Path, canvas: Canvas, image: Element) -> None:
    width, height = _numbers(image, "width", "height", default="0")
    canvas.expect_size(width, height, path)
    for shape in image:
        label, (turn,) = shape.get("label", ""), _numbers(shape, "rotation", default="0")
        if shape.tag == "box":
            x0, y0, x1, y1 = _numbers(shape, "xtl", "ytl", "xbr", "ybr")
            if turn % 360:
                canvas.add_polygons(
                    label, [rectangle((x0, y0, x1, y1), turn, ((x0 + x1) / 2, (y0 + y1) / 2))]
                )
            else:
                canvas.add_box(label, [x0, y0, x1, y1])
        elif shape.tag == "ellipse":
            canvas.add_polygons(
                label, [ellipse(_numbers(shape, "cx", "cy"), _numbers(shape, "rx", "ry"), turn)]
            )
        elif shape.tag == "polygon":
            canvas.add_polygons(label, [_points(shape)])
        elif shape.tag == "polyline":
            canvas.add_stroke(label, [_points(shape)])
        elif shape.tag == "points":
            canvas.add_stroke(label, _points(shape))
        elif shape.tag == "mask":
            _draw_mask(canvas, label, shape)
        elif shape.tag != "tag":
            raise ValueError(f"'{label}' is a <{shape.tag}>, which cannot be read")
    canvas.add_tags(tag.get("label", "") for tag in image.iterfind("tag"))


def _draw_mask(canvas: Canvas, label: str, shape: Element) -> None:
    left, top, width, height = (int(shape.get(name, "")) for name in ("left", "top", "width", "height"))
    if not (0 < width <= canvas.width + 1 and 0 < height <= canvas.height + 1):
        raise ValueError(f"the mask of '{label}' is {width}×{height}, which does not fit its image")
    runs = [int(run) for run in shape.get("rle", "").split(",")]
    canvas.add_mask(label, decode_rle(runs, height, width).T, left, top)  # COCO's code, but row by row


def _points(shape: Element) -> list[list[float]]:
    return [[float(value) for value in point.split(",")] for point in shape.get("points", "").split(";")]


def _numbers(element: Element, *names: str, default: str = "") -> list[float]:
    try:
        return [float(element.get(name, default)) for name in names]
    except ValueError:
        raise ValueError(f"a <{element.tag}> needs numbers for {', '.join(names)}") from None
