import cv2
import numpy as np
import pytest
from PIL import Image

from flawsmith.core.errors import FlawsmithError
from flawsmith.data import load_dataset

LEFT, RIGHT = (4, 4, 12, 12), (24, 6, 34, 16)


def mask(left=0, right=0, dtype=np.uint8):
    values = np.zeros((20, 40), dtype)
    values[4:12, 4:12], values[6:16, 24:34] = left, right
    return values


@pytest.mark.parametrize(
    "values",
    [
        mask(1, 1),
        mask(255, 255),
        mask(1, 1) > 0,
        mask(65535, 65535, np.uint16),
        np.dstack([mask(255, 255)] * 3),
        np.dstack([mask()] * 3 + [mask(255, 255)]),
        np.maximum(cv2.blur(mask(255, 255), (3, 3)), mask(140, 140)),
    ],
    ids=["0/1", "0/255", "1-bit", "16-bit", "RGB", "transparent", "anti-aliased"],
)
@pytest.mark.parametrize("name", ["masks/a.png", "images/a_mask.png", "images/a.png"])
def test_binary_masks_give_one_defect_for_each_piece(files, found, name, values):
    files.image("images/a.jpg")
    files.image(name, values)
    dataset = load_dataset(files.root)
    assert found(dataset) == {"images/a.jpg": [("defect", LEFT), ("defect", RIGHT)]}
    assert [defect.mask.sum() for defect in dataset.samples[0].defects] == [64, 100]
    assert "Masks mark a defect where" in dataset.notes[0]


@pytest.mark.parametrize("head", ["__ignore__\n_background_\n", "background\r\n", ""])
@pytest.mark.parametrize("palette", [False, True])
def test_class_numbers_take_their_names_from_the_list(files, found, head, palette):
    files.text("labels.txt", f"{head}pit\nunused\nscratch\n")
    for part, values in (("train", mask(1, 3)), ("val", mask(255, 1)), ("test", mask())):
        files.image(f"img_dir/{part}/a.png")
        image = Image.fromarray(values)
        if palette:
            image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0] * 64)
        image.save(files.path(f"ann_dir/{part}/a.png"))
    dataset = load_dataset(files.root)
    assert found(dataset) == {
        "img_dir/test/a.png": [],
        "img_dir/train/a.png": [("pit", LEFT), ("scratch", RIGHT)],
        "img_dir/val/a.png": [("pit", RIGHT)],
    }
    assert "3 is 'scratch', 255 is ignored" in dataset.notes[0]


@pytest.mark.parametrize("levels", [(1, 2), (85, 255)])
def test_without_a_list_classes_are_named_by_value(files, found, levels):
    files.image("images/a.png")
    files.image("masks/a.png", mask(*levels))
    assert found(load_dataset(files.root)) == {
        "images/a.png": [(str(levels[0]), LEFT), (str(levels[1]), RIGHT)]
    }


def test_folders_name_classes_and_masks_that_contradict_them_are_reported(files, found):
    drawn = {"Crack/Imgs/a": 255, "Crack/Imgs/b": 0, "X_Free/Imgs/a": 0, "X_Free/Imgs/b": 255, "양품/a": 0}
    for stem, value in drawn.items():
        files.image(f"{stem}.jpg")
        files.image(f"{stem}.png", mask(value))
    dataset = load_dataset(files.root, unlabelled_is_good=True)
    assert list(found(dataset).values()) == [[("Crack", LEFT)], None, [], None, []]
    assert [problem.split(":")[0] for problem in dataset.problems] == [
        "Crack/Imgs/b.jpg",
        "X_Free/Imgs/b.jpg",
    ]


def test_a_mask_folder_for_each_class(files, found):
    files.image("images/a.png")
    files.image("masks/dent/a.png", mask(left=255))
    files.image("masks/pit/a.png", mask(right=255))
    assert found(load_dataset(files.root)) == {"images/a.png": [("dent", LEFT), ("pit", RIGHT)]}


def test_a_mask_of_another_size_names_both_files(files):
    files.image("images/a.jpg")
    files.image("masks/a.png", mask(255)[:10])
    with pytest.raises(FlawsmithError, match=r"a\.png.*40×10.*a\.jpg is 40×20"):
        load_dataset(files.root)


def test_a_photograph_saved_twice_is_not_a_mask(files, found):
    files.image("a.jpg")
    files.image("a.png")
    assert found(load_dataset(files.root)) == {"a.jpg": None, "a.png": None}
