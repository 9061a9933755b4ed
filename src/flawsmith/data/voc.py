"""Pascal VOC: an XML file of boxes for each image."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from flawsmith.core.dataset import Sample
from flawsmith.core.images import open_image, write_file
from flawsmith.data.canvas import Canvas
from flawsmith.data.folder import Folder, label_path
from flawsmith.data.reading import Reading
from flawsmith.data.text import read_xml

SIGNATURE = ".xml", r"<(\w+:)?annotation[\s>/]"


def find(folder: Folder) -> list[Path]:
    return folder.label_files(*SIGNATURE)


def read(reading: Reading, files: list[Path]) -> None:
    # Paired by stem, because <filename> is stale as soon as anyone renames the files.
    reading.draw_each(reading.folder.with_suffix(".xml"), _draw)
    reading.notes.append("VOC corners are read as the format defines them: from 1, with both ends included.")


def _draw(path: Path, canvas: Canvas) -> None:
    root = read_xml(path)
    space, brace, tag = root.tag.rpartition("}")
    if tag != "annotation":
        raise ValueError(f"it starts with <{root.tag}>, where VOC has <annotation>")
    if brace:
        for element in root.iter():
            element.tag = element.tag.removeprefix(space + brace)
    if (size := root.find("size")) is not None:
        width, height = (float(size.findtext(side, "").strip() or 0) for side in ("width", "height"))
        canvas.expect_size(width, height, path)
    for item in root.findall("object"):
        label, box = item.findtext("name", ""), item.find("bndbox")
        if box is None:
            raise ValueError(f"'{label}' has no <bndbox>")
        x0, y0, x1, y1 = (_corner(box, name, label) for name in ("xmin", "ymin", "xmax", "ymax"))
        (x0, x1), (y0, y1) = sorted((x0, x1)), sorted((y0, y1))
        canvas.add_box(label, [x0 - 1, y0 - 1, x1, y1])


def _corner(box: Element, name: str, label: str) -> float:
    text = box.findtext(name, "")
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"<{name}> of '{label}' is '{text}', not a number") from None


def write(folder: Path, samples: Iterable[Sample], classes: Sequence[str]) -> Iterator[tuple[str, Sample]]:
    for sample in filter(lambda sample: sample.labelled, samples):
        root = Element("annotation")
        parent, _, name = sample.name.rpartition("/")
        _fill(root, folder=parent, filename=name)
        with open_image(folder / sample.name) as image:
            depth = 3 if len(image.getbands()) > 2 or image.mode == "P" else 1
        _fill(SubElement(root, "size"), width=sample.width, height=sample.height, depth=depth)
        widened = False
        for defect in sample.defects:
            x0, y0, x1, y1 = defect.box
            if min(x1 - x0, y1 - y0) < 1:
                (rows, columns), widened = defect.window, True
                x0, y0, x1, y1 = columns.start, rows.start, columns.stop, rows.stop
            item = SubElement(root, "object")
            _fill(item, name=defect.label, pose="Unspecified", truncated=0, difficult=0)
            _fill(SubElement(item, "bndbox"), xmin=x0 + 1, ymin=y0 + 1, xmax=x1, ymax=y1)
        indent(root)
        write_file(label_path(folder, sample.name, "annotations", ".xml"), tostring(root, "utf-8") + b"\n")
        if any(defect.mask is not None for defect in sample.defects):
            yield "VOC holds boxes only, so masks were left out", sample
        if widened:
            yield "VOC holds no box under a pixel wide, so such boxes grew to whole pixels", sample


def _fill(element: Element, **children: str | float) -> None:
    for tag, value in children.items():
        SubElement(element, tag).text = value if isinstance(value, str) else f"{round(value, 3):.10g}"
