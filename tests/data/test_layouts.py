"""Which files are images, masks and labels, and what settles it where that is in doubt."""

import re

import numpy as np
import pytest

from flawsmith.core.errors import FlawsmithError
from flawsmith.data import load_dataset
from flawsmith.workflows.class_inputs import open_classes

BOX, WHOLE = (4, 2, 14, 6), (0, 0, 40, 20)
MASK = np.pad(np.full((4, 10), 255, np.uint8), ((2, 14), (4, 26)))
ROW = "0 0.225 0.2 0.25 0.2"
VOC = (
    "<annotation><object><name>dent</name>"
    "<bndbox><xmin>5</xmin><ymin>3</ymin><xmax>14</xmax><ymax>6</ymax></bndbox></object></annotation>"
)


@pytest.mark.parametrize("categories", [[""], ["grid/", "tile/", "wood/"]])
def test_mvtec_ad(files, found, categories):
    wanted = {}
    for start in categories:
        for folder in ("train/good", "test/good"):
            files.image(f"{start}{folder}/000.png")
            wanted[f"{start}{folder}/000.png"] = []
        for shift, label in enumerate(("crack", "glue_strip"), len(wanted)):
            files.image(f"{start}test/{label}/000.png")
            files.image(f"{start}ground_truth/{label}/000_mask.png", np.roll(MASK, shift, axis=1))
            wanted[f"{start}test/{label}/000.png"] = [(label, (4 + shift, 2, 14 + shift, 6))]
        files.text(f"{start}license.txt", "CC BY-NC-SA 4.0")
    dataset = load_dataset(files.root)
    assert (found(dataset), dataset.problems) == (wanted, ())


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        *(
            ("images/1.png", f"{name}/1.png")
            for name in ("Masks", "GT", "Ground Truth", "binary_masks", "targets")
        ),
        ("train_images/1.jpg", "train_masks/1.bmp"),
        ("img/train/1.png", "label/train/1.png"),
        ("JPEGImages/1.jpg", "SegmentationClass/1.png"),
        ("images/image_1.png", "masks/mask_1.png"),
        ("images/1.png", "masks/mask_1.png"),
        ("1.png", "1_GT.png"),
        ("Part0.jpg", "Part0_label.bmp"),
    ],
)
def test_masks_under_their_usual_names(files, found, image, mask):
    files.image(image)
    files.image(mask, MASK)
    assert found(load_dataset(files.root)) == {image: [("defect", BOX)]}


def test_a_parallel_folder_of_any_name_is_known_by_its_pixels(files, found):
    files.image("원본/1.png")
    files.image("긁힘/1.png", MASK)
    assert found(load_dataset(files.root)) == {"원본/1.png": [("긁힘", BOX)]}


@pytest.mark.parametrize(
    "as_stored",
    [
        lambda m: 255 - m,
        lambda m: m == 0,
        lambda m: (m == 0).astype(np.uint8),
        lambda m: np.dstack([m | 255, ~m, ~m]),
    ],
    ids=["255/0", "1-bit", "1/0", "red on white"],
)
def test_masks_drawn_dark_on_white(files, found, as_stored):
    for name, values in (("a", MASK), ("b", 0 * MASK)):
        files.image(f"images/{name}.png")
        files.image(f"masks/{name}.png", as_stored(values))
    dataset = load_dataset(files.root)
    assert found(dataset) == {"images/a.png": [("defect", BOX)], "images/b.png": []}
    assert "dark on white" in dataset.notes[0]


@pytest.mark.parametrize("most", [MASK, ~MASK])
def test_a_mask_that_is_drawn_the_other_way_round_than_the_rest_is_not_trusted(files, found, most):
    for name, values in (("a", most), ("b", most), ("c", ~most)):
        files.image(f"images/{name}.png")
        files.image(f"masks/{name}.png", values)
    dataset = load_dataset(files.root)
    assert list(found(dataset).values()) == [[("defect", BOX)], [("defect", BOX)], None]
    assert "masks/c.png seems to be inverted" in dataset.problems[0]


def test_a_defect_that_covers_most_of_the_frame_is_not_inverted(files, found):
    files.image("images/a.png")
    files.image("masks/a.png", np.pad(np.full((20, 28), 255, np.uint8), ((0, 0), (0, 12))))
    assert found(load_dataset(files.root)) == {"images/a.png": [("defect", (0, 0, 28, 20))]}


def class_folders(files, *names):
    for name in names:
        for number in range(3):
            files.image(f"{name}/{number}.png")


@pytest.mark.parametrize("name", ["dent", "label", "mask", "gt", "torn_label"])
def test_class_folders_of_any_name(files, found, name):
    class_folders(files, f"train/{name}", "train/OK", "val/not_ok")
    dataset = load_dataset(files.root)
    assert (dataset.format, set(dataset.classes), dataset.problems) == ("class folders", {name, "not_ok"}, ())
    assert [found(dataset)[f"train/{folder}/0.png"] for folder in (name, "OK")] == [[(name, WHOLE)], []]
    assert set(open_classes(files.root).classes) == {name, "not_ok", "OK"}


def test_dark_photographs_in_a_class_named_label_are_not_masks(files):
    for seed, name in enumerate(("label", "dent")):
        files.image(f"{name}/0.png", np.random.default_rng(seed).poisson(3, (20, 40)).astype(np.uint8))
    assert load_dataset(files.root).classes == ("dent", "label")


@pytest.mark.parametrize("declared", [False, True])
def test_even_one_label_file_outranks_class_folders_and_is_named(files, found, declared):
    class_folders(files, "front", "back")
    files.text("front/0.xml", VOC)
    dataset = load_dataset(files.root, unlabelled_is_good=declared)
    assert found(dataset)["front/0.png"] == [("dent", BOX)]
    assert "The only labels are in front/0.xml" in dataset.problems[0]


def test_all_that_is_declared_good_is_good(files):
    class_folders(files, "light_normal", "light_dim")
    dataset = load_dataset(files.root, unlabelled_is_good=True)
    assert all(sample.good for sample in dataset) and "light_dim" in dataset.problems[0]


@pytest.mark.parametrize(
    ("suffix", "text"), [("json", '{"gain": 2}'), ("xml", "<camera/>"), ("txt", "gain 2")]
)
def test_a_cameras_notes_are_not_labels(files, found, suffix, text):
    files.image("a.png")
    files.text(f"a.{suffix}", text)
    dataset = load_dataset(files.root)
    assert found(dataset) == {"a.png": None} and f"Not read as labels: a.{suffix}" in dataset.notes[0]


def test_folders_of_days_and_folders_declared_good_are_not_classes(files):
    class_folders(files, "days/day1", "days/2026-03-01", "sides/top", "sides/bottom")
    assert not any(sample.labelled for sample in load_dataset(files.root / "days"))
    assert all(sample.good for sample in load_dataset(files.root / "sides", unlabelled_is_good=True))


def test_the_paths_that_are_offered_choose_between_formats(files, found):
    files.image("images/a.png")
    files.image("masks/a.png", MASK)
    files.text("Annotations/a.xml", VOC)
    files.text("labels/a.txt", ROW)
    files.text("data.yaml", "names: [pit]")
    files.text("train.csv", "ImageId,ClassId,EncodedPixels\na.png,4,1 1")
    problems = load_dataset(files.root).problems
    assert "read as severstal, and not from 1 masks file" in problems[0]
    offered = {
        path for problem in problems for path in re.search("give (.*) or (.*) as the", problem).groups()
    }
    chosen = [load_dataset(path) for path in offered]
    assert {dataset.format: (found(dataset)["images/a.png"], dataset.problems) for dataset in chosen} == {
        "severstal": ([("4", (0, 0, 1, 1))], ()),
        "masks": ([("defect", BOX)], ()),
        "voc": ([("dent", BOX)], ()),
        "yolo": ([("pit", BOX)], ()),
    }


def test_a_folder_of_labels_settles_two_versions_and_takes_only_its_own_images(files, found):
    files.image("images/train/a.png")
    files.image("images/val/b.png")
    files.text("classes.txt", "pit")
    files.text("labels_old/train/a.txt", "")
    files.text("labels/train/a.txt", ROW)
    with pytest.raises(FlawsmithError, match=r"two label files.*Give the folder of the right one"):
        load_dataset(files.root)
    assert found(load_dataset(files.root / "labels/train")) == {"images/train/a.png": [("pit", BOX)]}
    assert "give the folder above it" in load_dataset(files.root / "images").problems[0]


@pytest.mark.parametrize(
    ("name", "text"), [("inspector.json", '{"steps": 1}'), ("notes.txt", "line 2"), ("frames.csv", "a,b")]
)
def test_a_folder_without_labels_does_not_send_the_reader_to_its_neighbours(tmp_path, name, text):
    (model := tmp_path / "model").mkdir()
    (model / name).write_text(text)
    tmp_path.joinpath(*"d" * 202).mkdir(parents=True)  # too deep to be read
    with pytest.raises(FlawsmithError, match="model: no images"):
        load_dataset(model)


def test_a_data_yaml_in_a_folder_of_its_own(files, found):
    files.image("train/images/a.png")
    files.text("train/labels/a.txt", ROW)
    files.text("config/old.yaml", "names: [dent]")
    path = files.text("config/data.yaml", "train: ../train/images\nnames: [pit]")
    assert found(load_dataset(path)) == {"train/images/a.png": [("pit", BOX)]}


def test_many_folders_with_the_same_file_names(files, found):
    for coil in range(12):
        files.image(f"images/coil{coil}/0.png")
        files.text(f"labels/coil{coil}/0.txt", f"{coil} {ROW[2:]}")
    assert found(load_dataset(files.root)) == {f"images/coil{n}/0.png": [(str(n), BOX)] for n in range(12)}


@pytest.mark.parametrize(
    "folders",
    [
        {"ok_front": None, "def_front": "def_front"},
        {"PASS": None, "FAIL": "FAIL"},
        {"OK/day1": None, "NG/day1": "NG", "NG/day2": "NG"},
        {"crack/left": "crack", "crack/right": "crack", "weld_pass/left": "weld_pass"},
    ],
)
def test_the_folder_that_names_the_class_among_several(files, found, folders):
    class_folders(files, *folders)
    read = found(load_dataset(files.root))
    assert {name: read[f"{name}/0.png"] for name in folders} == {
        name: [(label, WHOLE)] if label else [] for name, label in folders.items()
    }


@pytest.mark.parametrize(
    "folders", [("OK", "NG/crack", "NG/dent"), ("crack/normal", "crack/severe", "dent/normal")]
)
def test_the_first_folder_is_the_class_and_deeper_ones_that_may_be_are_named(files, folders):
    class_folders(files, *folders)
    taught = open_classes(files.root)
    assert set(taught.classes) == {folder.split("/")[0] for folder in folders}
    for dataset in (taught, load_dataset(files.root)):
        assert f"The folders in '{folders[1].split('/')[0]}'" in dataset.problems[0]


def test_a_folder_that_may_wrap_the_classes_is_named(files):
    class_folders(files, "export/train/crack", "export/train/dent")
    plain, taught = load_dataset(files.root), open_classes(files.root)
    assert (plain.classes, taught.classes) == ((), ("export",))
    for dataset in (plain, taught):
        assert "The folders in 'export' (crack, dent)" in dataset.problems[-1]
    assert load_dataset(files.root / "export").classes == ("crack", "dent")


@pytest.mark.parametrize("name", ["label", "mask", "gt"])
@pytest.mark.parametrize("mask", ["ground_truth/{}/000_mask.png", "test/{}/000_mask.png"])
def test_a_class_named_like_a_folder_of_masks_keeps_its_name_and_its_masks(files, found, name, mask):
    for folder in ("train/good", f"test/{name}"):
        files.image(f"{folder}/000.png")
    files.image(mask.format(name), MASK)
    assert found(load_dataset(files.root)) == {
        f"test/{name}/000.png": [(name, BOX)],
        "train/good/000.png": [],
    }


@pytest.mark.parametrize("others", [["train/good"], ["train/good", "test/good"]])
def test_a_mask_whose_image_is_lost_takes_no_namesake_from_another_folder(files, others):
    class_folders(files, "test/crack", *others)
    for number in range(3):
        files.image(f"ground_truth/crack/{number}_mask.png", MASK)
    files.path("test/crack/1.png").unlink()
    dataset = load_dataset(files.root)
    assert [sample.name for sample in dataset if not sample.good] == ["test/crack/0.png", "test/crack/2.png"]
    assert dataset.orphans == ("ground_truth/crack/1_mask.png",)


def test_a_new_image_does_not_inherit_the_label_file_of_a_deleted_namesake(files, found):
    for name in ("train/0", "train/1", "test/0", "test/1", "test/2"):
        files.image(f"images/{name}.png")
        files.text(f"labels/{name}.xml", VOC)
    files.path("images/test/2.png").rename(files.path("new/2.png"))
    dataset = load_dataset(files.root)
    assert found(dataset)["new/2.png"] is None and dataset.orphans == ("labels/test/2.xml",)


def test_an_image_that_was_moved_to_another_side_keeps_its_labels(files, found):
    for name in ("train/a", "val/b"):
        files.image(f"images/{name}.png")
        files.text(f"labels/train/{name[-1]}.txt", ROW)
    assert list(found(load_dataset(files.root)).values()) == [[("0", BOX)]] * 2


def test_a_trainers_output_and_a_cameras_calibration_do_not_disturb_yolo(files, found):
    files.image("images/a.png")
    files.image("runs/detect/predict/a.jpg")
    files.text("labels/a.txt", ROW)
    files.text("data.yaml", "names: [pit]")
    files.text("camera.yml", "%YAML:1.0\n---\nK: !!opencv-matrix\n")
    wanted = {"images/a.png": [("pit", BOX)], "runs/detect/predict/a.jpg": None}
    assert found(load_dataset(files.root)) == wanted


@pytest.mark.parametrize(
    ("name", "read_as", "doubted"),
    [("train", [], 0), ("good", [], 0), ("test", [], 1), ("dent", [], 1), ("unlabeled", None, 0)],
)
def test_yolo_images_in_a_folder_without_any_label_file(files, found, name, read_as, doubted):
    files.image("images/train/a.png")
    files.text("labels/train/a.txt", ROW)
    files.image(f"images/{name}/b.png")
    dataset = load_dataset(files.root)
    assert found(dataset)[f"images/{name}/b.png"] == read_as
    assert sum("no image in their folder has a label file" in p for p in dataset.problems) == doubted


def test_what_is_passed_over_is_named(files):
    files.image("images/a.png")
    files.image("masks/a_1.png", MASK)
    files.image("masks/a.gif", MASK)
    files.image("converted/b.png")
    files.text("converted/flawsmith.json", "{}")
    dataset = load_dataset(files.root)
    assert "look like masks: masks/a_1.png" in dataset.problems[0]
    assert "supported image format: masks/a.gif" in dataset.problems[1]
    assert dataset.notes == ("Passed over, for holding a flawsmith.json, as output does: converted.",)
    for path in files.root.glob("[im]*/*"):
        path.unlink()
    with pytest.raises(FlawsmithError, match="own output, give its folder: converted"):
        load_dataset(files.root)


def test_mvtecs_test_folder_alone_points_to_its_masks(files):
    class_folders(files, "test/good", "test/crack")
    files.image("ground_truth/crack/0_mask.png", MASK)
    assert "ground_truth lies outside the dataset" in load_dataset(files.root / "test").problems[0]


@pytest.mark.parametrize(
    "values",
    [(MASK > 0) * np.uint16(256), np.dstack([np.roll(MASK, 20, axis=1), 0 * MASK, MASK // 3])],
    ids=["256 in 16 bits", "dark blue beside red"],
)
def test_a_dark_defect_in_a_mask_is_not_lost(files, found, values):
    files.image("images/a.png")
    files.image("masks/a.png", values)
    assert found(load_dataset(files.root))["images/a.png"][0] == ("defect", BOX)
