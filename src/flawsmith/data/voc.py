"""Pascal VOC: an XML file of boxes for each image."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from flawsmith.core.errors import FlawsmithError
from flawsmith.data.canvas import Canvas
from flawsmith.data.folder import Folder
from flawsmith.data.reading import Reading


def find(folder: Folder) -> list[Path]:
    return folder.label_files(".xml")


def read(reading: Reading) -> None:
    # Paired by stem, because <filename> is stale as soon as anyone renames the files.
    reading.draw_each(reading.folder.with_suffix(".xml"), _draw)
    reading.notes.append("VOC corners are read as the format defines them: from 1, with both ends included.")


def _draw(path: Path, canvas: Canvas) -> None:
    try:
        root = ElementTree.parse(path).getroot()
    except (ParseError, LookupError, OSError) as error:
        raise FlawsmithError(f"not readable XML ({error})", file=path, fix="Export it again") from None
    if root.tag.rpartition("}")[2] != "annotation":
        raise ValueError(f"it starts with <{root.tag}>, where VOC has <annotation>")
    width, height = (float(_text(root, "size", side) or 0) for side in ("width", "height"))
    canvas.expect_size(width, height, path)
    for item in root.iterfind("{*}object"):
        x0, y0, x1, y1 = (_corner(item, name) for name in ("xmin", "ymin", "xmax", "ymax"))
        canvas.add_box(_text(item, "name"), [min(x0, x1) - 1, min(y0, y1) - 1, max(x0, x1), max(y0, y1)])


def _text(element: Element, *tags: str) -> str:
    return element.findtext("/".join("{*}" + tag for tag in tags), "").strip()


def _corner(item: Element, name: str) -> float:
    text = _text(item, "bndbox", name)
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"<{name}> of '{_text(item, 'name')}' is '{text}', not a number") from None
