import pytest

from flawsmith.core.errors import FlawsmithError
from flawsmith.data import load_dataset

ROW, BOX = "0.5 0.5 0.5 0.5", (10, 5, 30, 15)


def test_an_export_that_was_moved_and_littered(files, found):
    files.text("data.yaml", "train: D:/old/train\nval: ../valid/images\nnames: {0: 긁힘, 1: unused, 5: no}")
    for name in ("train/images/a.v1.JPG", "val/images/a.v1.JPG", "val/images/clean.png", "runs/plot.png"):
        files.image(name)
    files.text("train/labels/a.v1.txt", f"\ufeff0\t{ROW}\r\n\r\n")
    files.text("val/labels/a.v1.txt", "5 0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75\n0 0.75 0.5 0.5008 1")
    files.text("val/labels/._a.v1.txt", "\0")
    files.text("val/labels/lost.txt", f"0 {ROW}")
    files.text("README.txt", "Exported on Monday")
    dataset = load_dataset(files.root / "data.yaml")
    assert found(dataset) == {
        "runs/plot.png": None,
        "train/images/a.v1.JPG": [("긁힘", BOX)],
        "val/images/a.v1.JPG": [("no", BOX), ("긁힘", (19.984, 0, 40, 20))],
        "val/images/clean.png": [],
    }
    assert (dataset.format, dataset.classes) == ("yolo", ("긁힘", "no"))
    assert [defect.mask is not None for defect in dataset.samples[2].defects] == [True, False]
    assert "1 label file: val/labels/lost.txt" in dataset.problems[0]
    assert "no label file: 1 image" in dataset.notes[0]
    assert "1 shape" in dataset.notes[-1]
    assert load_dataset(files.root / "train").classes == ("긁힘",)


def test_without_a_list_classes_are_numbers_and_corrections_are_seen(files, found):
    files.image("a.png")
    for number in "37":
        files.text("a.txt", f"{number} {ROW}")
        assert found(load_dataset(files.root)) == {"a.png": [(number, BOX)]}


def test_lists_that_disagree_are_both_shown(files):
    files.image("a.png")
    files.text("a.txt", f"0 {ROW}")
    files.text("classes.txt", "dent\nscratch")
    files.text("data.yaml", "names: [scratch, dent]")
    with pytest.raises(FlawsmithError, match=r"data\.yaml.*0: 'scratch'.*classes\.txt.*0: 'dent'"):
        load_dataset(files.root)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 10 5 20 10", "line 1: 20 is not a fraction"),
        ("0 0,5 0,5 0,5 0,5", "line 1: .*0,5"),
        ("0 0.5 0.5 0.5", "line 1: 3 numbers"),
        ("0 nan 0.5 0.5 0.5", "not a number"),
        ("0 nan 0.5 0.5 1e308", "1e.308 is not a fraction"),
        (f"1 {ROW}", "class 1 is not in the list"),
    ],
)
def test_a_faulty_file_is_named_and_never_taught_as_good(files, found, row, cause):
    files.text("classes.txt", "dent")
    files.image("a.png")
    files.text("a.txt", row)
    with pytest.raises(FlawsmithError, match=rf"a\.txt: .*{cause}"):
        load_dataset(files.root)
    files.image("b.png")
    files.text("b.txt", f"0 {ROW}")
    dataset = load_dataset(files.root, unlabelled_is_good=True)
    assert found(dataset) == {"a.png": None, "b.png": [("dent", BOX)]}
    assert dataset.problems[0].startswith("a.txt: line 1")


def test_a_box_without_area_does_not_make_a_good_image(files, found):
    files.image("a.png")
    files.text("a.txt", "0 0.5 0.5 0 0.5")
    dataset = load_dataset(files.root)
    assert found(dataset) == {"a.png": None}
    assert "no area" in dataset.problems[0]
