import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from flawsmith.core.dataset import Defect, Provenance, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.data import encode_rle, load_dataset, write_coco, write_sample
from flawsmith.data.rle import decode_rle


def coco(*annotations, file_name="a.png"):
    return {
        "images": [{"id": 0, "file_name": file_name, "width": 40, "height": 20}],
        "categories": [{"id": 0, "name": "all"}, {"id": 7, "name": "pit", "supercategory": "all"}],
        "annotations": [{"image_id": 0, "category_id": 7, **annotation} for annotation in annotations],
    }


@pytest.mark.parametrize(
    "segmentation",
    [
        None,
        [],
        [[]],
        [[2, 0, 4, 0, 4, 20, 2, 20]],
        [2, 0, 4, 0, 4, 20, 2, 20],
        {"size": [20, 40], "counts": [40, 40, 720]},
        encode_rle(Defect("pit", (2, 0, 4, 20)), 40, 20),
    ],
)
def test_every_kind_of_segmentation(files, found, segmentation):
    files.image("a.png")
    files.json("_annotations.coco.json", coco({"bbox": [2, 0, 2, 20], "segmentation": segmentation}))
    dataset = load_dataset(files.root)
    assert (found(dataset), dataset.classes) == ({"a.png": [("pit", (2, 0, 4, 20))]}, ("pit",))
    assert (dataset.samples[0].defects[0].mask is None) == (segmentation in (None, [], [[]]))
    assert not dataset.problems + dataset.notes


@pytest.mark.parametrize("file_name", ["a.png", "val/a.png", "C:\\old\\val\\a.png"])
def test_images_are_found_from_an_annotations_folder(files, found, file_name):
    files.image("train/a.png")
    files.image("val/a.png")
    path = files.json("annotations/instances_val.json", coco(file_name=file_name))
    assert found(load_dataset(path)) == {"val/a.png": []}
    assert found(load_dataset(files.root)) == {"train/a.png": None, "val/a.png": []}


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ({"category_id": 3, "bbox": [1, 1, 2, 2]}, "category_id 3"),
        ({"bbox": [1, "wide", 2, 2]}, r"annotations\.0\.bbox\.1"),
        ({"segmentation": {"size": [20, 40], "counts": "12"}}, "does not add up"),
        ({}, "neither a bbox nor a segmentation"),
    ],
)
def test_faults_name_the_file_and_the_cause(files, annotation, cause):
    files.image("a.png")
    files.json("labels.json", coco(annotation))
    with pytest.raises(FlawsmithError, match=rf"labels\.json.*{cause}"):
        load_dataset(files.root)


@pytest.mark.parametrize("box", [(0, 0, 9, 7), (3, 0, 6, 7), (0, 0, 2, 3), (5, 4, 9, 7), (2, 2, 6, 5)])
@pytest.mark.parametrize("density", [0.6, 1])
def test_rle_agrees_with_pycocotools(box, density):
    mask = np.random.default_rng(0).random((box[3] - box[1], box[2] - box[0])) < density
    defect = Defect("pit", box, mask)
    frame = defect.frame_mask(9, 7)
    counts = coco_mask.encode(np.asfortranarray(frame, np.uint8))["counts"].decode()
    assert encode_rle(defect, 9, 7) == {"size": [7, 9], "counts": counts}
    assert np.array_equal(decode_rle(counts, 9, 7), frame)


def test_written_samples_read_back_the_same(tmp_path):
    pixels = np.arange(800, dtype=np.uint16).reshape(20, 40)
    defects = (Defect.from_mask("../x", np.eye(5, dtype=bool), 30, 15), Defect("균열", (1.5, 2, 8, 9)))
    provenance = Provenance("transplant", 2**47, {"z.png": "01", "a.png": "02"}, 1)
    sample = Sample("images/0.png", pixels, 40, 20, defects, group="coil 1", provenance=provenance)
    write_coco(tmp_path, [write_sample(tmp_path, sample)], ["균열", "../x"])

    dataset = load_dataset(tmp_path)
    (read,) = dataset
    assert (read.name, read.group, read.provenance) == (sample.name, "coil 1", provenance)
    assert list(read.provenance.sources) == ["z.png", "a.png"]
    assert dataset.classes == ("균열", "../x")
    assert np.array_equal(read.pixels(), pixels)
    assert [(d.label, d.box) for d in read.defects] == [(d.label, d.box) for d in defects]
    assert np.array_equal(read.defects[0].mask, np.eye(5)) and read.defects[1].mask is None

    independent = COCO(tmp_path / "annotations.json")
    first = independent.anns[1]
    assert (first["image_id"], first["category_id"], first["iscrowd"], first["area"]) == (1, 2, 0, 5)
    assert np.array_equal(independent.annToMask(first), defects[0].frame_mask(40, 20))


def test_a_name_cannot_lead_out_of_the_folder(tmp_path):
    with pytest.raises(FlawsmithError, match="out of the folder"):
        write_sample(tmp_path / "out", Sample("../x.png", np.zeros((2, 2), np.uint8), 2, 2))


def numbered(files, listing, named, folder, row):
    """Images 0 to 3, each with a box that says whose it is."""
    for number in range(4):
        files.image(f"{folder}/{number}.png")
    content = coco(*({"image_id": n, "bbox": [n, row, 5, 5]} for n in range(4)))
    content["images"] = [{"id": n, "file_name": f"{named}{n}.png"} for n in range(4)]
    files.json(listing, content)


LAYOUTS = {
    "paths": lambda side: (f"{side}.json", f"images/{side}/", f"images/{side}"),
    "paths from elsewhere": lambda side: (f"{side}.json", f"C:\\old\\{side}\\", f"images/{side}"),
    "bare names, beside": lambda side: (f"{side}/_annotations.coco.json", "", side),
    "bare names, apart": lambda side: (f"annotations/instances_{side}.json", "", side),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("lost", [[1], [0, 1, 2], [0, 1, 2, 3]])
@pytest.mark.parametrize("side", ["day1", "day2"])
def test_the_labels_of_a_deleted_image_go_to_no_namesake(files, found, layout, lost, side):
    for row, each in enumerate(["day1", "day2"]):
        numbered(files, *LAYOUTS[layout](each), row)
    wanted = found(load_dataset(files.root))
    for number in lost:
        del wanted[name := f"{LAYOUTS[layout](side)[2]}/{number}.png"]
        files.path(name).unlink()
    dataset = load_dataset(files.root)
    assert found(dataset) == wanted and len(wanted) == 8 - len(lost)
    assert f"{lost[0]}.png" in dataset.problems[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_new_image_does_not_inherit_the_labels_of_a_deleted_namesake(files, found, layout):
    for row, each in enumerate(["train", "test"]):
        numbered(files, *LAYOUTS[layout](each), row)
    for each in ["train", "test"]:
        files.path(f"{LAYOUTS[layout](each)[2]}/1.png").unlink()
    files.image("new/1.png")
    dataset = load_dataset(files.root)
    assert found(dataset)["new/1.png"] is None and len(dataset.orphans) == 2


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_labels_of_a_thinned_set_do_not_go_to_unlisted_namesakes(files, found, layout):
    listing, named, folder = LAYOUTS[layout]("test")
    numbered(files, listing, named, folder, 0)
    for number in range(4):
        files.image(f"pool/{number}.png")
    for number in range(3):
        files.path(f"{folder}/{number}.png").unlink()
    assert [sample.name for sample in load_dataset(files.root) if sample.labelled] == [f"{folder}/3.png"]


def test_a_moved_image_keeps_its_labels_where_names_are_unique(files, found):
    numbered(files, "annotations.json", "train/", "train", 0)
    files.path("train/1.png").rename(files.path("val/1.png"))
    assert found(load_dataset(files.root))["val/1.png"] == [("pit", (1, 0, 6, 5))]


def test_a_copy_beside_the_listing_does_not_hide_the_other_images(files, found):
    numbered(files, "annotations.json", "", "images", 0)
    files.image("0.png")
    assert found(load_dataset(files.root))["images/3.png"] == [("pit", (3, 0, 8, 5))]


def test_a_part_of_a_set_points_to_the_labels_above_it(files):
    numbered(files, "annotations.json", "test/", "test", 0)
    assert "annotations.json lies outside the dataset" in load_dataset(files.root / "test").problems[0]
    assert not any("outside" in problem for problem in load_dataset(files.image("new/0.png").parent).problems)
    with pytest.raises(FlawsmithError, match="one image is not a dataset"):
        load_dataset(files.path("new/0.png"))
