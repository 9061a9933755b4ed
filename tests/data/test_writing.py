import json
import shutil
import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest
import supervision as sv
import yaml
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from flawsmith.core.dataset import Dataset, Defect, Provenance, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.data import FORMATS, load_dataset, split_dataset, write_labels, write_sample

CLASSES = ["no", "긁힘 é", "<b>x</b>", "=1+1", "../x", "010", "background"]
HOLD_MASKS = ["coco", "yolo", "labelme", "masks"]
RING = np.pad(np.zeros((2, 3), bool), 1, constant_values=True)
SCRATCHES = [np.ones((1, 9), bool), np.ones((9, 1), bool), np.eye(9, dtype=bool), np.ones((1, 1), bool)]


def sample_of(*defects, name="images/a.png", size=(40, 20), **more):
    pixels = np.random.default_rng(list(name.encode())).integers(1, 256, size[::-1], np.uint8)
    return Sample(name, pixels, *size, defects, **more)


def write(folder, samples, format):
    return write_labels(folder, (write_sample(folder, sample) for sample in samples), CLASSES, format)


def random_samples(seed, masks, one_piece=False):
    """Defects lie in cells of their own, and many touch the frame's edge."""
    random = np.random.default_rng(seed)
    for number in range(6):
        size, defects = (int(random.choice([48, 61, 3001])), int(random.integers(12, 30))), []
        for left in (0, 13, size[0] - 12)[: number % 4]:
            label, top = str(random.choice(CLASSES)), int(random.choice([0, size[1] - 12]))
            if not masks:
                x0, y0, x1, y1 = random.uniform([0, 0, 6, 6], [5, 5, 12, 12]).round(random.integers(3))
                defects.append(Defect(label, (left + x0, top + y0, left + x1, top + y1)))
                continue
            mask = [RING, *SCRATCHES, *(random.random((5, 12, 12)) < random.uniform(0.2, 0.9))]
            mask = mask[random.integers(len(mask))]
            if one_piece:
                pieces = cv2.connectedComponents(mask.astype(np.uint8))[1]
                mask = pieces == np.bincount(pieces[mask]).argmax()
            defects.append(Defect.from_mask(label, mask, left, top))
        yield sample_of(*defects, name=f"images/{number}.v1.png", size=size)


def shapes(sample):
    return sorted(
        (np.round(d.box, 2).tolist(), d.label, d.mask is not None and d.mask.tolist()) for d in sample.defects
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("format", "masks"),
    [*((format, True) for format in HOLD_MASKS), *((f, False) for f in FORMATS if f != "masks")],
)
def test_a_round_trip_keeps_boxes_scratches_and_holes(tmp_path, format, masks, seed):
    samples = list(random_samples(seed, masks, one_piece=format == "masks"))
    assert write(tmp_path, samples, format) == []
    dataset = load_dataset(tmp_path)
    assert (dataset.format, dataset.problems) == (format.removesuffix("-boxes"), ())
    assert [(s.name, s.good, shapes(s)) for s in dataset] == [(s.name, s.good, shapes(s)) for s in samples]


@pytest.mark.parametrize("format", FORMATS)
def test_every_change_in_a_round_trip_is_reported(tmp_path, format):
    random, changed = np.random.default_rng(0), 0
    for trial in range(40):
        defects = []
        for _ in range(random.integers(1, 3)):
            (x, y), label = random.integers(8, size=2).tolist(), CLASSES[random.integers(2)]
            mask = random.random((4, 4)) < 0.7
            kinds = (
                Defect.from_mask(label, mask, x, y),
                Defect(label, (x, y, x + 6, y + 6), np.pad(mask, 1)),
                Defect(label, (x, y, x + random.choice([0.5, 3]), y + 4)),
            )
            defects.append(kinds[random.choice(3, p=[0.6, 0.1, 0.3])])
        sample = sample_of(*defects)
        problems = write(tmp_path / str(trial), [sample], format)
        if format == "yolo-boxes":
            sample = replace(sample, defects=tuple(replace(defect, mask=None) for defect in defects))
        (read,) = load_dataset(tmp_path / str(trial))
        assert bool(problems) == (shapes(read) != shapes(sample))
        assert all(problem.endswith(": 1 image, such as images/a.png.") for problem in problems)
        changed += bool(problems)
    assert (changed > 0) == (format not in ("coco", "yolo-boxes"))


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("format", [format for format in FORMATS if format != "masks"])
def test_supervision_finds_the_same_classes_and_boxes(tmp_path, format, masks):
    samples = list(random_samples(1, masks))
    write(tmp_path / "first", samples, format)
    root = (tmp_path / "first").rename(tmp_path / "moved")
    if format == "coco":
        theirs = sv.DetectionDataset.from_coco(str(root), str(root / "annotations.json"))
    elif format == "voc":
        theirs = sv.DetectionDataset.from_pascal_voc(str(root / "images"), str(root / "annotations"))
    elif format == "labelme":
        theirs = sv.DetectionDataset.from_labelme(str(root / "images"), str(root / "images"))
    else:
        settings = yaml.safe_load((root / "data.yaml").read_text("utf-8"))
        assert settings == {"train": "images", "val": "images", "nc": 7, "names": CLASSES}
        theirs = sv.DetectionDataset.from_yolo(*(str(root / n) for n in ("images", "labels", "data.yaml")))
    for sample, (_, _, found) in zip(samples, theirs, strict=True):
        assert [theirs.classes[number] for number in found.class_id] == [d.label for d in sample.defects]
        assert found.xyxy.ravel() == pytest.approx([v for d in sample.defects for v in d.box], abs=0.01)


@pytest.mark.parametrize("format", HOLD_MASKS)
def test_pycocotools_and_pillow_find_the_same_pixels(tmp_path, format):
    samples = list(random_samples(2, True))
    write(tmp_path, samples, format)
    for number, sample in enumerate(samples):
        size, stem = (sample.width, sample.height), f"{number}.v1"
        wanted = [defect.frame_mask(*size) for defect in sample.defects]
        if format == "masks":
            values = sum(
                m * (CLASSES.index(d.label) + 1) for m, d in zip(wanted, sample.defects, strict=True)
            )
            assert (np.array(Image.open(tmp_path / f"masks/{stem}.png")) == values).all()
            continue
        if format == "coco":
            file = COCO(tmp_path / "annotations.json")
            found = [file.annToRLE(annotation) for annotation in file.imgToAnns[number + 1]]
        else:
            if format == "yolo":
                rows = (tmp_path / f"labels/{stem}.txt").read_text().splitlines()
                outlines = [np.array(row.split()[1:], float).reshape(-1, 2) * size for row in rows]
            else:
                file = json.loads((tmp_path / f"images/{stem}.json").read_text())
                outlines = [shape["points"] for shape in file["shapes"]]
            found = [coco_mask.frPyObjects([np.ravel(o).tolist()], *size[::-1])[0] for o in outlines]
        assert np.array_equal([coco_mask.decode(rle) for rle in found], wanted)


def synthetic(number=0):
    """Its background's own defect comes first, though its class comes later."""
    defects = Defect.from_mask("010", RING, 20, 2), Defect.from_mask("no", RING, 2, 2)
    provenance = Provenance("lora", 2**47, {"z é.png": "01", "a.png": "02"}, 1, ("03", "04"))
    return sample_of(*defects, name=f"images/made-{number}.png", group=f"{number}", provenance=provenance)


@pytest.mark.parametrize("format", FORMATS)
def test_a_synthetic_image_stays_one_and_is_never_tested_on(tmp_path, format):
    real = [sample_of(Defect.from_mask("no", RING), name=f"images/real-{n}.png") for n in range(4)]
    write(tmp_path, [*map(synthetic, range(4)), *real], format)
    dataset = load_dataset(tmp_path)
    read = dataset.samples[0]
    assert (read.group, read.provenance) == ("0", synthetic().provenance)
    assert list(read.provenance.sources) == ["z é.png", "a.png"]
    assert [(defect.label, defect.box) for defect in read.own_defects] == [("no", (2, 2, 7, 6))]
    assert [sample.name[:11] for sample in split_dataset(dataset).test] == ["images/real"]
    others = Dataset((sample_of(Defect("no", (0, 0, 2, 2)), name="other.png"),), ("no",))
    assert [sample.name for sample in split_dataset(others, test=dataset).test] == [s.name for s in real]


def test_the_mark_outlasts_copying_the_files_or_saving_the_image_again(tmp_path):
    write(tmp_path / "out", [synthetic()], "yolo")
    for name in ("images", "labels"):
        shutil.copytree(tmp_path / "out" / name, tmp_path / "mine/val" / name)
    assert load_dataset(tmp_path / "mine").samples[0].provenance == replace(
        synthetic().provenance, learned_from=()
    )
    (png := tmp_path / "out/images/made-0.png").rename(tmp_path / "made.png")
    Image.open(tmp_path / "made.png").save(png.with_suffix(".jpg"))
    assert load_dataset(tmp_path / "out").samples[0].provenance == synthetic().provenance


def test_format_1_of_the_provenance_list(files):
    mark = '{"format_version":%d,"method":"lora","seed":7,"sources":{"a.png":"01"},"generated":[[0,0,20,10]]}'
    lines = '{"format_version":1,"image":"a.png","group":"g","synthetic":%s}\n{"learned_from":["02"]}\n'
    files.image("a.png")
    files.text("a.txt", "0 .25 .25 .5 .5\n1 .75 .75 .5 .5")
    files.text("provenance.jsonl", lines % (mark % 1))
    (sample,) = load_dataset(files.root)
    assert (sample.group, sample.provenance) == ("g", Provenance("lora", 7, {"a.png": "01"}, 1, ("02",)))
    assert [defect.label for defect in sample.own_defects] == ["0"]
    files.text("provenance.jsonl", lines % (mark % 2))
    with pytest.raises(FlawsmithError, match=r"provenance\.jsonl.*format_version"):
        load_dataset(files.root)


@pytest.mark.parametrize("format", FORMATS)
def test_writing_holds_no_earlier_sample_and_numbers_a_class_that_was_not_listed(tmp_path, format):
    alive = weakref.WeakSet()

    def samples():
        for number in range(8):
            alive.add(sample := write_sample(tmp_path, synthetic(number)))
            assert len(alive) <= 3
            yield sample

    write_labels(tmp_path, samples(), ["no"], format)
    assert sorted(load_dataset(tmp_path).classes) == ["010", "no"]


def test_an_unknown_format_lists_the_known_ones(tmp_path):
    with pytest.raises(FlawsmithError, match=r"'csv' is not a format\. Give one of coco, yolo,"):
        write_labels(tmp_path, [], [], "csv")
