import base64

import cv2
import numpy as np
import pytest
from PIL import Image

from flawsmith.core.errors import FlawsmithError
from flawsmith.data import load_dataset


def voc(x0, y0, x1, y1, size=(40, 20)):
    corners = f"<xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
    return (
        f"<annotation><filename>other</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object><name>rayé</name><bndbox>{corners}</bndbox></object></annotation>"
    )


def test_voc_is_paired_by_stem_and_counts_from_one(files, found):
    files.image("JPEGImages/a.jpg")
    files.image("JPEGImages/other.jpg")
    files.text("Annotations/a.xml", voc(1, 3, 18.5, 20))
    dataset = load_dataset(files.root)
    assert found(dataset) == {"JPEGImages/a.jpg": [("rayé", (0, 2, 18.5, 20))], "JPEGImages/other.jpg": None}
    assert "--unlabelled-is-good" in dataset.problems[0]
    assert load_dataset(files.root, unlabelled_is_good=True).samples[1].good


@pytest.mark.parametrize(
    ("text", "cause"),
    [("<annotation>", "XML"), (voc("", 1, 5, 5), "<xmin>"), (voc(1, 1, 5, 5, (80, 40)), "80×40.*40×20")],
)
def test_faulty_voc_names_the_cause(files, text, cause):
    files.image("a.jpg")
    files.text("a.xml", text)
    with pytest.raises(FlawsmithError, match=rf"a\.xml.*{cause}"):
        load_dataset(files.root)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_drawn_before_the_exif_rotation_turn_with_the_image(files, orientation):
    pixels, exif = np.zeros((20, 40), np.uint8), Image.Exif()
    pixels[2:6, 4:14], exif[0x0112] = 255, orientation
    files.image("a.jpg", pixels, exif=exif, quality=95)
    files.text("a.xml", voc(5, 3, 14, 6))
    (sample,) = load_dataset(files.root)
    assert np.array_equal(sample.defects[0].frame_mask(sample.width, sample.height), sample.pixels() > 127)


def test_names_that_look_the_same_are_one_class(files):
    for stem, name in (("a", "bord rayé"), ("b", "bord\u00a0raye\u0301 ")):
        files.image(f"{stem}.jpg")
        files.text(f"{stem}.xml", voc(1, 1, 5, 5).replace("rayé", name))
    assert load_dataset(files.root).classes == ("bord rayé",)


def labelme(files, kind, points, **more):
    files.image("data/a.png")
    shape = {"label": "pit", "shape_type": kind, "points": points, **more}
    files.json("label/a.json", {"imagePath": "..\\old\\b.png", "shapes": [shape]})
    return load_dataset(files.root)


@pytest.mark.parametrize(
    ("kind", "points", "box", "area"),
    [
        ("polygon", [[4, 2], [14, 2], [14, 4], [4, 4]], (4, 2, 14, 4), 20),
        ("polygon", [[30, -5], [50, -5], [50, 5], [30, 5]], (30, 0, 40, 5), 50),
        ("polygon", [[0, 0], [20, 20], [20, 0], [0, 20]], (0, 0, 20, 20), 200),
        ("rectangle", [[14, 2], [4, 9]], (4, 2, 14, 9), 70),
        ("circle", [[20, 10], [20, 15]], (15, 5, 25, 15), 78),
        ("line", [[5, 10], [14, 10]], (4, 9, 16, 12), 36),
        ("linestrip", [[5, 5], [14, 5], [14, 10]], (4, 4, 16, 12), 51),
        ("point", [[5, 5]], (4, 4, 7, 7), 9),
    ],
)
def test_labelme_shapes(files, kind, points, box, area):
    dataset = labelme(files, kind, points)
    (defect,) = dataset.samples[0].defects
    assert defect.box == pytest.approx(box, abs=1 if area == 200 else 0)
    assert defect.frame_mask(40, 20).sum() == pytest.approx(area, rel=0.03)
    assert any("3 pixels wide" in note for note in dataset.notes) == (kind in ("line", "linestrip", "point"))


def test_labelme_mask_shape(files):
    png = base64.b64encode(cv2.imencode(".png", np.eye(3, dtype=np.uint8))[1]).decode()
    (defect,) = labelme(files, "mask", [[4, 2], [6, 4]], mask=png).samples[0].defects
    assert (defect.box, defect.mask.sum()) == ((4, 2, 7, 5), 3)


def test_a_two_point_polygon_is_repaired_and_named(files):
    dataset = labelme(files, "polygon", [[5, 10], [14, 10]])
    assert dataset.samples[0].defects[0].box == (4, 9, 16, 12)
    assert "data/a.png: a polygon of 'pit' has no area" in dataset.problems[0]


def test_plain_images_are_unlabelled_and_unreadable_ones_are_named(files, found):
    files.image("a.png")
    files.text("b.png", "not an image")
    files.image("out/synthetic/c.png")
    files.text("out/flawsmith.json", "{}")
    dataset = load_dataset(files.root)
    assert (dataset.format, found(dataset)) == ("images", {"a.png": None})
    assert dataset.problems[0].startswith("b.png is left out")
    assert found(load_dataset(files.root / "out")) == {"synthetic/c.png": None}


def test_a_path_without_a_dataset_is_an_error(files):
    for path in (files.root / "absent", files.text("notes.txt", ""), files.root):
        with pytest.raises(FlawsmithError, match=path.name):
            load_dataset(path)
