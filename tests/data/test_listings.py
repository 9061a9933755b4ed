"""CVAT, Label Studio and Severstal, in which one file lists many images."""

from itertools import groupby

import numpy as np
import pytest

from flawsmith.core.errors import FlawsmithError
from flawsmith.data import load_dataset


def cvat(files, shapes):
    for name in ("a", "clean"):
        files.image(f"images/Train/{name}.png")
    files.image("images/Test/a.png")
    return files.text(
        "annotations.xml",
        '\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n<annotations><version>1.1</version>'
        "<meta><task><labels><label><name>pit</name></label></labels></task></meta>"
        f'<image id="0" name="a.png" subset="Train" width="40" height="20">{shapes}</image>'
        '<image id="1" name="clean.png" width="40" height="20"/><image name="lost.png"/></annotations>',
    )


@pytest.mark.parametrize(
    ("tag", "attributes", "box", "area"),
    [
        ("box", 'xtl="4.50" ytl="2" xbr="14" ybr="4"', (4.5, 2, 14, 4), 19),
        ("box", 'xtl="4" ytl="8" xbr="14" ybr="10" rotation="90"', (8, 4, 10, 14), 20),
        ("polygon", 'points="4,2;14,2;14,4;4,4"', (4, 2, 14, 4), 20),
        ("polyline", 'points="5,10;14,10"', (4, 9, 16, 12), 36),
        ("points", 'points="5,5;15,5"', (4, 4, 17, 7), 18),
        ("ellipse", 'cx="20" cy="10" rx="8" ry="4"', (12, 6, 28, 14), 100),
        ("mask", 'rle="0, 4, 2" left="7" top="3" width="3" height="2"', (7, 3, 10, 5), 4),
    ],
)
def test_cvat_shapes(files, found, tag, attributes, box, area):
    path = cvat(files, f'<{tag} label="pit" {attributes}><attribute name="x">y</attribute></{tag}>')
    dataset = load_dataset(path)
    assert found(dataset) == {"images/Train/a.png": [("pit", box)], "images/Train/clean.png": []}
    (defect,) = dataset.samples[0].defects
    assert defect.area == pytest.approx(area, rel=0.04)
    assert tag != "mask" or defect.mask.tolist() == [[True, True, True], [True, False, False]]
    assert (dataset.format, dataset.orphans) == ("cvat", ("annotations.xml: lost.png",))
    assert found(load_dataset(files.root)) == found(dataset) | {"images/Test/a.png": None}


@pytest.mark.parametrize(("tag", "read_as"), [("OK", []), ("pit", None), ("no good", None)])
def test_a_tag_without_a_shape_is_good_only_if_it_says_so(files, found, tag, read_as):
    assert found(load_dataset(cvat(files, f'<tag label="{tag}"/>')))["images/Train/a.png"] == read_as


def test_cvat_for_video_says_how_to_export(files):
    files.image("frame_000000.png")
    files.text("annotations.xml", '<annotations><track label="pit"/></annotations>')
    with pytest.raises(FlawsmithError, match="CVAT for images"):
        load_dataset(files.root)


def brushed(mask):
    """The first pixel as four single values, and the rest as stretches."""
    first, *rest = (255 * mask.ravel()).tolist()
    bits = f"{4 * mask.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}" + "000011" + f"{first:08b}" * 4
    bits += "".join(f"111{4 * len(list(run)) - 1:016b}{value:08b}" for value, run in groupby(rest))
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


def task(image, *annotations):
    return {"id": 1, "data": {"note": "x", "image": image}, "annotations": list(annotations)}


def annotation(*values, **more):
    return {"result": [{"id": "r", "original_width": 40, "value": value} for value in values], **more}


BOX = {"x": 10, "y": 10, "width": 25, "height": 10, "rotation": 0}
STEPS = np.pad(np.tri(3, dtype=bool), ((2, 15), (5, 32)))


@pytest.mark.parametrize(
    ("values", "box", "area"),
    [
        ([BOX | {"rectanglelabels": ["pit"]}], (4, 2, 14, 4), 20),
        ([BOX, BOX | {"labels": ["pit"]}], (4, 2, 14, 4), 20),
        ([BOX | {"rectanglelabels": ["pit"], "rotation": 90}], (2, 2, 4, 12), 20),
        ([{"points": [[10, 10], [35, 10], [35, 20], [10, 20]], "polygonlabels": ["pit"]}], (4, 2, 14, 4), 20),
        ([{"x": 50, "y": 50, "radiusX": 20, "radiusY": 20, "ellipselabels": ["pit"]}], (12, 6, 28, 14), 100),
        ([{"x": 50, "y": 50, "width": 0.3, "keypointlabels": ["pit"]}], (19, 9, 22, 12), 9),
        ([{"format": "rle", "rle": brushed(STEPS), "brushlabels": ["pit"]}], (5, 2, 8, 5), 6),
    ],
)
@pytest.mark.parametrize("minimal", [False, True])
def test_label_studio_shapes(files, found, values, box, area, minimal):
    files.image("images/a b.png")
    address = "/data/upload/3/0f3a2b1c-a%20b.png"
    short = {"image": address, "label": [values[-1] | {"original_width": 40}], "annotation_id": 1}
    files.json("project-3.json", [short if minimal else task(address, annotation(*values))])
    dataset = load_dataset(files.root)
    assert (dataset.format, found(dataset)) == ("label-studio", {"images/a b.png": [("pit", box)]})
    assert dataset.samples[0].defects[0].area == pytest.approx(area, rel=0.04)


def test_label_studio_tasks_that_were_skipped_repeated_or_left_empty(files, found):
    pit, dent = (BOX | {"rectanglelabels": [name]} for name in ("pit", "dent"))
    tasks = {
        "empty": [annotation()],
        "guessed": [],
        "judged": [annotation(pit, ground_truth=True), annotation(dent)],
        "redone": [annotation(pit, updated_at="2026-02"), annotation(dent, updated_at="2026-01")],
        "skipped": [annotation(was_cancelled=True)],
        "tagged": [annotation({"choices": ["pit"]})],
    }
    for name in tasks:
        files.image(f"{name}.png")
    listed = [task(f"/data/local-files/?d=x/{name}.png", *done) for name, done in tasks.items()]
    path = files.json("export.json", [entry | {"predictions": [annotation(dent)]} for entry in listed])
    labelled = [("pit", (4, 2, 14, 4))]
    assert list(found(load_dataset(path)).values()) == [[], None, labelled, labelled, None, None]
    declared = load_dataset(path, unlabelled_is_good=True)
    assert list(found(declared).values()) == [[], [], labelled, labelled, [], None]
    assert "more than once: 2 images" in declared.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "ImageId,ClassId,EncodedPixels\na.jpg,1,1 3 21 3\na.jpg,3,60 1 799 2\n",
        "Image ID\tclass_id\tEncoded Pixels\na.jpg\t1\t1 3 21 3\na.jpg\t3\t60 1 799 2\n",
        "ImageId_ClassId,EncodedPixels\na.jpg_1,1 3 21 3\na.jpg_2,\na.jpg_3,60 1 799 2\nb.jpg_1,\n",
        '\ufeffQ1\r\nimageid;CLASSID;EncodedPixels\r\n;;\r\nA.JPG;1.0;"1 3 21 3"\r\na.jpg;3;60 1 799 2\r\n',
    ],
)
def test_severstal_runs_go_down_the_columns_from_one(files, found, text):
    for name in ("train_images/a.jpg", "train_images/b.jpg", "test_images/c.jpg"):
        files.image(name)
    files.text("train.csv", text)
    files.text("sample_submission.csv", "ImageId,EncodedPixels,ClassId\nc.jpg,1 800,0\n")
    dataset = load_dataset(files.root)
    assert dataset.format == "severstal"
    assert found(dataset) == {
        "test_images/c.jpg": None,
        "train_images/a.jpg": [("1", (0, 0, 2, 3)), ("3", (2, 19, 3, 20)), ("3", (39, 18, 40, 20))],
        "train_images/b.jpg": [],
    }


def test_severstal_classes_take_their_names_from_a_list_and_a_faulty_row_is_named(files, found):
    for name in "abc":
        files.image(f"{name}.png")
    files.text("classes.txt", "pit\ndent")
    files.text("t.csv", "ImageId_ClassId,EncodedPixels\na.png_1,\na.png_2,1 1\nb.png_1,800 2")
    dataset = load_dataset(files.root)
    assert found(dataset) == {"a.png": [("dent", (0, 0, 1, 1))], "b.png": None, "c.png": None}
    assert "t.csv: line 4: a run lies outside the 40×20 image" in dataset.problems[0]


def test_severstal_takes_no_image_for_good_that_any_row_marks(files, found):
    for name in ("#1", "b", "c"):
        files.image(f"{name}.jpg")
    files.text("val.csv", "ImageId,ClassId,EncodedPixels\nb.jpg,1,1 3")
    path = files.text("train.csv", "ImageId,ClassId,EncodedPixels\n# week 3\n#1.jpg,1,1 3")
    dataset = load_dataset(path)
    assert (found(dataset), dataset.problems) == ({"#1.jpg": [("1", (0, 0, 1, 3))], "c.jpg": []}, ())
