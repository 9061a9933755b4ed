"""`check` and `convert`, and data as plants have it through the commands that need no network."""

import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

import flawsmith
from flawsmith.core.dataset import Dataset, Defect, Provenance, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.data import FORMATS, load_dataset, near_copies, write_labels, write_sample

NAMES = ["<b>x</b>", "=1+1", "../긁힘 é"]
ROW, BOX = "0.25 0.5 0.125 0.25", (24, 36, 40, 60)


def surface(seed):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 30, (96, 128)), (0, 0), 1)
    return np.clip(150 + grain, 0, 255).astype(np.uint8)


def flawed(seed):
    pixels = surface(seed)
    pixels[40:56, 28:36] //= 4
    return pixels


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


@pytest.fixture
def plant(files):
    """One defect in each of three kinds of file, a good image, a truncated one, and litter."""
    files.text(
        "data.yaml", f"\ufefftrain: C:\\old\\images\r\nnames: {json.dumps(NAMES, ensure_ascii=False)}\r\n"
    )
    exif = Image.Exif()
    exif[0x0112] = 6
    files.image("images/train/turned.v1.Jpeg", np.rot90(flawed(0)), exif=exif, quality=95)
    files.image("images/train/표면 é.BMP", np.dstack([flawed(1)] * 3))
    files.image("images/val/alpha.png", np.dstack([flawed(2), surface(2) | 255]))
    for number, stem in enumerate(["train/turned.v1", "train/표면 é", "val/alpha"]):
        files.text(f"labels/{stem}.txt", f"\ufeff{number}\t{ROW}\r\n\r\n")
    files.image("images/train/clean.TIF", surface(3))
    cut = files.image("images/train/cut.png", surface(4))
    cut.write_bytes(cut.read_bytes()[:500])
    for name in ("labels/train/._x.txt", "labels/.DS_Store", "images/train/Thumbs.db", "labels/README.txt"):
        files.text(name, "\0 litter")
    before = contents(files.root)
    yield files.root
    assert contents(files.root) == before


def test_check_counts_and_its_sheet_keeps_names_as_text(cli, plant, tmp_path):
    found = json.loads(cli("check", plant, "--json", "-o", tmp_path / "sheet").out)
    assert (found["images"], found["good"], found["unlabelled"]) == (4, 1, 0)
    assert {
        name: (c["images"], c["defects"], c["size"]["max"]) for name, c in found["classes"].items()
    } == dict.fromkeys(NAMES, (1, 1, 24))
    assert (found["sides"], found["channels"]) == ({"train": 3, "test": 1}, {"1": 3, "3": 1})
    assert found["problems"][0].startswith("images/train/cut.png is left out")
    assert json.loads((tmp_path / "sheet/audit.json").read_bytes()) == found
    page = (tmp_path / "sheet/contact-sheet.html").read_text("utf-8")
    assert "<h2>&lt;b&gt;x&lt;/b&gt;</h2>" in page and "<b>x</b>" not in page and "표면 é.BMP" in page
    assert page.count("<figure>") == 4
    assert all(name in cli("check", plant).out for name in NAMES)


@pytest.mark.parametrize("format", FORMATS)
def test_convert_keeps_pixels_labels_and_sides(cli, plant, tmp_path, found, format):
    printed = cli("convert", plant, "-o", tmp_path / "out", "--format", format.upper(), "--json")
    summary = json.loads(printed.out)
    assert (summary["images"], summary["good"], summary["defects"]) == (4, 1, 3)
    assert bool(summary["losses"]) == (format == "masks") and "cut.png is left out" in printed.err
    dataset = load_dataset(tmp_path / "out")
    assert found(dataset) == {
        "images/train/clean.tif": [],
        "images/train/turned.v1.png": [(NAMES[0], BOX)],
        "images/train/표면 é.bmp": [(NAMES[1], BOX)],
        "images/val/alpha.png": [(NAMES[2], BOX)],
    }
    assert [s.digest for s in dataset] == [s.digest for s in load_dataset(plant) if "cut" not in s.name]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", plant.name]
    if format == "yolo":
        settings = yaml.safe_load((tmp_path / "out/data.yaml").read_bytes())
        assert settings == {"train": "images/train", "val": "images/val", "nc": 3, "names": NAMES}


def test_generate_learns_from_the_same_labels(plant, tmp_path):
    summary = flawsmith.generate(plant, tmp_path / "made", 1)
    assert summary.images == dict.fromkeys(NAMES, 1)
    for sample in load_dataset(tmp_path / "made"):
        darkest = [np.quantile(sample.pixels()[defect.window], 0.1) for defect in sample.own_defects]
        assert max(darkest) < 90  # the dark spot, so the box was on it


def test_twelve_bits_and_corrected_labels_go_through_convert_and_generate(files, tmp_path):
    files.image("a.tif", flawed(0).astype(np.uint16) * 16)
    files.image("b.png", surface(1).astype(np.uint16) * 16)
    for label in "37":
        files.text("a.txt", f"{label} {ROW}")
        flawsmith.convert(files.root, tmp_path / "voc", "voc")
        flawsmith.generate(tmp_path / "voc", tmp_path / "made", 1)
        assert list(flawsmith.check(tmp_path / "made").classes) == [label]
    pixels = load_dataset(tmp_path / "made").samples[0].pixels()
    assert pixels.dtype == np.uint16 and np.median(pixels) == pytest.approx(2400, abs=50)


@pytest.mark.parametrize("command", ["check", "convert"])
def test_output_inside_the_dataset_or_over_other_work_is_refused(cli, plant, tmp_path, command):
    for data, out in ((plant, plant), (plant, plant / "images/../new"), (plant / "labels", plant / "new")):
        assert "inside the dataset's folder" in cli(command, data, "-o", out, status=2).err
    assert "holds other files" in cli(command, plant, "-o", tmp_path, status=2).err


def test_check_and_convert_import_no_torch(plant, tmp_path):
    script = (
        "import sys, flawsmith.app.cli; data, out = sys.argv[1:];"
        "flawsmith.check(data, out=out + '/a'); flawsmith.convert(data, out + '/b');"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, plant, tmp_path], text=True) == "False\n"


def sample(name, pixels, *defects, **more):
    return Sample(name, np.ascontiguousarray(pixels), 128, 96, tuple(Defect(*d) for d in defects), **more)


def dataset_of(*samples):
    return Dataset(samples, tuple(sorted({defect.label for s in samples for defect in s.defects})))


@pytest.mark.parametrize("format", FORMATS)
def test_convert_keeps_namesakes_groups_and_what_is_unlabelled_or_synthetic(files, tmp_path, found, format):
    made = Provenance("paste", 3, {"x.png": "01"}, 1)
    names = ["day1/a.png", "day2/a.png", "day2/A.jpg", "b.png", "c_mask.png", "c.png", "unused.png"]
    samples = [sample(name, surface(number), ("pit", BOX)) for number, name in enumerate(names)]
    samples[3:5] = replace(samples[3], defects=(), labelled=False), replace(samples[4], provenance=made)
    sides = ["train"] * 4 + ["test"] * 2
    split = files.text("s.csv", "image,split\n" + "\n".join(map(",".join, zip(names, sides, strict=False))))
    groups = files.text("g.csv", "image;group\r\nday1/a.png;coil 1")
    summary = flawsmith.convert(dataset_of(*samples), tmp_path / "out", format, split=split, groups=groups)
    dataset = load_dataset(tmp_path / "out")
    stems = ["test/c", "train/c_mask", "train/day1_a", "train/day2_A-2", "train/day2_a"]
    assert found(dataset) == {f"images/{stem}.png": [("pit", BOX)] for stem in stems} | {
        "unlabelled/b.png": None
    }
    assert (dataset.samples[1].provenance, dataset.samples[2].group) == (made, "coil 1")
    assert "unused.png" in summary.problems[1] and "synthetic: 1 image (c_mask.png)" in summary.problems[2]


def test_check_finds_conflicting_labels_and_duplicates():
    pit, far = ("pit", BOX), ("pit", (90, 5, 99, 15))
    found = flawsmith.check(
        dataset_of(
            *(sample(n, surface(0), *d) for n, d in (("a", [pit]), ("a2", [pit]), ("a3", [far]))),
            sample("b", surface(1), pit),
            sample("b2", surface(1) // 2),
            sample("c", surface(2), pit, ("Pit", BOX)),
            sample("d", surface(3), pit, pit),
            sample("e", surface(4), pit),
            sample("e2", np.roll(surface(4), 20, axis=1)),
        )
    )
    assert {tuple(conflict.images): conflict.reason for conflict in found.conflicts} == {
        ("a", "a3"): "they are the same, but their defects are marked in different places",
        ("a2", "a3"): "they are the same, but their defects are marked in different places",
        ("b", "b2"): "they look the same, but one is 'pit' and the other good",
        ("c",): "one defect is labelled both 'pit' and 'Pit'",
        ("d",): "one 'pit' is labelled twice",
    }
    assert found.duplicates == [["a", "a2", "a3"]]
    assert found.near_duplicates == [["a", "a2", "a3"], ["b", "b2"], ["e", "e2"]]
    for words in ("'Pit' and 'pit' differ only in spelling", "conflict in 5 cases", "a2 of a, a3 of a"):
        assert any(words in problem for problem in found.problems)


def test_check_finds_orphans_and_leaks_between_folders_or_a_split_files_sides(files):
    real = [
        sample(f"images/{n}.png", surface(s), ("pit", BOX))
        for n, s in (("train/a", 0), ("train/b", 1), ("val/c", 2))
    ]
    made = Provenance("paste", 0, {"c": real[2].digest}, 1)
    samples = [
        *real,
        sample("images/val/a.png", surface(0)[::-1] // 2, ("pit", BOX)),
        sample("images/train/made.png", flawed(2), ("pit", BOX), provenance=made),
    ]
    write_labels(files.root, (write_sample(files.root, s) for s in samples), ["pit"], "yolo")
    files.text("labels/val/lost.txt", f"0 {ROW}")

    def leaks(**options):
        found = flawsmith.check(files.root, **options)
        assert found.orphans == ["labels/val/lost.txt"]
        assert bool(found.leaks) == any("In the t" in problem for problem in found.problems)
        return [(leak.image[7:-4], leak.twin[7:-4]) for leak in found.leaks]

    assert leaks() == [("val/a", "train/a"), ("val/c", "train/made")]
    split = files.text("s.csv", "image,split\ntrain/a.png,train\nval/a.png,train\nb.png,test\nc.png,train")
    assert leaks(split=split) == []
    assert leaks(split=split, groups=files.text("g.csv", "image,group\nb.png,1\nc.png,1")) == [
        ("train/b", "val/c")
    ]


def test_a_large_set_is_grouped_without_comparing_all_with_all(monkeypatch):
    monkeypatch.setattr(near_copies, "MOST_COMPARED_IN_FULL", 10)
    monkeypatch.setattr(near_copies, "BLOCK", 16)
    changes = [lambda p: p // 3, np.flipud, np.fliplr, lambda p: np.roll(p, 5, axis=1), lambda p: p]
    copies = [sample(f"{seed}b", change(surface(seed))) for seed, change in enumerate(changes)]
    found = flawsmith.check(dataset_of(*(sample(f"{seed}", surface(seed)) for seed in range(60)), *copies))
    assert found.near_duplicates == [[f"{seed}", f"{seed}b"] for seed in range(5)]


def test_only_good_images_and_no_readable_image_are_said(files, tmp_path):
    path = files.image("good/a.png")
    assert flawsmith.check(files.root).problems == ["No defect is labelled, so there is no class to learn."]
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(FlawsmithError, match=r"no image could be read.*a\.png"):
        flawsmith.convert(files.root, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("format", ["coco", "masks"])
def test_an_image_named_like_a_listing_does_not_hide_the_listing(tmp_path, format):
    samples = [sample(f"{name}.png", surface(0), ("pit", BOX)) for name in ("Annotations", "labels")]
    flawsmith.convert(dataset_of(*samples), tmp_path, format)
    assert [defect.label for s in load_dataset(tmp_path) for defect in s.defects] == ["pit", "pit"]


def test_data_yaml_says_when_nothing_is_held_out(tmp_path):
    flawsmith.convert(dataset_of(sample("valid/a.png", surface(0), ("pit", BOX))), tmp_path, "yolo")
    assert (tmp_path / "data.yaml").read_text().startswith("# `val` repeats `train`")
