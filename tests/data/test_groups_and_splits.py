from dataclasses import replace

import cv2
import numpy as np
import pytest

from flawsmith.core.dataset import Dataset, Defect, Provenance, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.data import assign_groups, audit, load_dataset, split_dataset


def surface(seed, size=128):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 60, (size, size)), (0, 0), 1)
    return np.clip(120 + grain, 0, 255).astype(np.uint8)


def sample(name, pixels, *labels, **more):
    pixels = surface(pixels) if isinstance(pixels, int) else np.ascontiguousarray(pixels)
    defects = tuple(Defect(label, (1, 1, 9, 5)) for label in labels)
    return Sample(name, pixels, pixels.shape[1], pixels.shape[0], defects, **more)


def dataset_of(*samples):
    return Dataset(samples, tuple(sorted({defect.label for s in samples for defect in s.defects})))


def names(dataset):
    return [sample.name for sample in dataset]


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: (pixels * 0.3).astype(np.uint8),
        lambda pixels: cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 1),
        lambda pixels: cv2.resize(pixels, (80, 80), interpolation=cv2.INTER_AREA),
        lambda pixels: pixels[9:, :-14],
        lambda pixels: pixels[::-1],
        lambda pixels: pixels[:, ::-1],
        lambda pixels: pixels[::-1, ::-1],
        lambda pixels: pixels.astype(np.uint16) * 16,
    ],
    ids=["darker", "re-saved", "resized", "shifted", "flipped", "mirrored", "half turn", "12-bit"],
)
@pytest.mark.parametrize("others", [1, 30])
def test_a_near_copy_joins_its_original_and_nothing_else_does(change, others):
    originals = [sample(f"{seed}", seed) for seed in range(others + 1)]
    grouped = assign_groups(dataset_of(*originals, sample("copy", change(surface(1)))))
    assert [s.group for s in grouped] == [*names(originals), "1"]


@pytest.mark.parametrize("size", [1, 8, 32])
def test_small_images_are_not_lumped(size):
    samples = [sample(f"{seed}", surface(seed, size) // 16 * 16 + seed) for seed in range(6)]
    assert len({s.group for s in assign_groups(dataset_of(*samples))}) == 6


def test_a_fixed_scene_is_not_one_group():
    frames = [sample(f"{seed}", surface(99) // 2 + surface(seed) // 2) for seed in range(12)]
    grouped = assign_groups(dataset_of(*frames, sample("copy", frames[3].pixels() + 2)))
    assert [s.group for s in grouped] == [*names(frames), "3"]
    assert "--groups" in grouped.problems[0]


def test_listed_groups_are_kept_and_the_rest_are_found(files):
    dataset = dataset_of(sample("a", 0), sample("b", 0), sample("c", 1), sample("d", 1), sample("e", 2))
    grouped = assign_groups(dataset, files.text("g.csv", "image,group\na,01\nb,1\nd,1\n"))
    assert [s.group for s in grouped] == ["01", "1", "1", "1", "e"]
    assert "no group for 2 images" in grouped.problems[0]


def test_a_group_is_the_same_in_any_letter_case(files):
    listed = files.text("g.csv", "\ufeffParts;\r\n;\r\nImage;GROUP\r\na;Coil 1\r\nb;coil 1 \r\n")
    assert [s.group for s in assign_groups(dataset_of(sample("a", 0), sample("b", 1)), listed)] == [
        "Coil 1"
    ] * 2


@pytest.mark.parametrize("seed", range(4))
def test_a_seeded_split_keeps_groups_whole_and_every_class_on_both_sides(seed):
    kinds = [("dent",)] * 10 + [("rare",), ("rare", "dent"), ("single",)] + [()] * 10
    samples = [
        sample(f"{part}-{shot}", surface(part) + shot, *labels)
        for part, labels in enumerate(kinds)
        for shot in range(2)
    ]
    split = split_dataset(dataset_of(*samples), seed=seed)
    assert not {s.group for s in split.train} & {s.group for s in split.test}
    assert len(split.train) + len(split.test) == len(samples)
    tested = [defect.label for s in split.test for defect in s.defects]
    assert [tested.count(name) for name in ("dent", "rare", "single")] == [6, 2, 0]
    assert sum(s.good for s in split.test) == 6
    assert len(split.problems) == 1 and "'single' has no test image" in split.problems[0]
    assert names(split_dataset(dataset_of(*samples), seed=seed).test) == names(split.test)
    assert names(split_dataset(dataset_of(*samples), seed=seed + 1).test) != names(split.test)


def test_nothing_of_a_test_part_is_left_to_learn_from():
    real = [sample(f"real{part}", part, "dent") for part in range(2)]
    bare = [sample(f"bare{part}", surface(part) + 1, labelled=False) for part in range(2)]
    made = [
        sample(f"made{part}", 10 + part, "dent", provenance=Provenance("paste", 0, {s.name: s.digest}, 1))
        for part, s in enumerate(real)
    ]
    split = split_dataset(dataset_of(*real, *bare, *made))
    part = 0 if names(split.test) == ["real1"] else 1
    assert names(split.test) == [f"real{1 - part}"]
    assert (names(split.train), names(split.unlabelled)) == ([f"real{part}", f"made{part}"], [f"bare{part}"])


@pytest.fixture
def five():
    labelled = [sample(f"in/{name}.png", seed, "dent") for seed, name in enumerate("abcd")]
    return dataset_of(*labelled, sample("in/e.png", 9, labelled=False))


@pytest.mark.parametrize(
    "text",
    [
        "image,split\nin/a.png,train\nin/b.png,test\nin/c.png,unlabelled\nin/e.png,test",
        "\ufeffWeek 3;\r\n;\r\nSplit;Image\r\n"
        "TRAIN;in\\a.png\r\n\r\nVal;B.PNG\r\nunlabeled;c.png\r\ntest;e.png\r\n",
        'image\tsplit\n"./in/a.png"\ttrain \nD:\\x\\in\\b.png\ttest\nc.png\tunlabelled\ne.png\ttrain\n',
        "no,image,split\n#1,a,train\n#2,in/b,test\n# and the rest\n#3,c,unlabelled\n#4,e,test",
        "split,image\ntrain,a.png\ntest,b.png\nunlabelled,c.png\n#test,d.png\ntest,e.png",
    ],
)
def test_the_users_split(files, five, text):
    split = split_dataset(five, split=files.text("split.csv", text))
    assert (names(split.train), names(split.test)) == (["in/a.png"], ["in/b.png"])
    assert [(s.name, s.defects, s.labelled) for s in split.unlabelled] == [
        ("in/c.png", (), False),
        ("in/e.png", (), False),
    ]
    assert "in/e.png" in split.problems[0] and "--unlabelled-is-good" in split.problems[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,split\n\nin/z.png,train", "line 3: the image 'in/z.png' is not in the dataset"),
        ("image,split\nout/a.png,train", "line 2: the image 'out/a.png' is not in the dataset"),
        ("image,split\nin/a.png,tset", "line 2: 'tset' is not a split"),
        ("image,split\nin/a.png,train\na.png,test", "line 3: 'a.png' is 'test' here and 'train' further up"),
        ("in/a.png,train", "no header row"),
        ("image,split\nin/a.png,test", "no labelled image is left to train on"),
    ],
)
def test_faults_in_a_split_file(files, five, text, cause):
    with pytest.raises(FlawsmithError, match=cause):
        split_dataset(five, split=files.text("split.csv", text))


def test_a_test_set_loses_no_image_and_training_loses_its_copies():
    train = dataset_of(sample("a", 0, "dent"), sample("b", 1, "dent"), sample("c", 2, "dent"))
    made = replace(sample("d", 4, "pit"), provenance=Provenance("paste", 0, {}, 1))
    test = dataset_of(sample("a", 1, "dent"), sample("b", surface(2) + 3, "pit"), made)
    split = split_dataset(train, test=test)
    assert (names(split.train), names(split.test)) == (["a", "c"], ["test/a", "test/b"])
    assert split.train.classes == split.test.classes == ("dent", "pit")
    assert split.train.samples[1].group == split.test.samples[1].group
    for words in ("synthetic: 1 image (test/d)", "1 image (b)", "test/b with c", "'pit' has no training"):
        assert any(words in problem for problem in split.problems)


def test_the_audit_counts_and_names_a_truncated_image(files):
    files.text("classes.txt", "dent")
    for name, rows in (("a", "0 .5 .5 .5 .5\n0 0 0 .25 0 .25 .25 0 .25"), ("b", ""), ("cut", "")):
        path = files.image(f"{name}.png")
        files.text(f"{name}.txt", rows)
    path.write_bytes(path.read_bytes()[:200])
    report = audit(load_dataset(files.root)).model_dump()
    assert (report["images"], report["good"], report["unlabelled"], report["groups"]) == (2, 1, 0, 2)
    size = {"min": 10, "median": 10, "max": 20}
    assert report["classes"] == {
        "dent": {"images": 1, "defects": 2, "with_masks": 1, "groups": 1, "size": size}
    }
    assert (report["depths"], report["channels"], report["width"]["max"]) == ({8: 2}, {1: 2}, 40)
    assert report["problems"][0].startswith("cut.png is left out")
    assert "'dent' is seen on only one part" in report["problems"][1]


def test_a_listed_image_that_is_unreadable_does_not_stop_the_split(files):
    for name in "abc":
        files.image(f"{name}.png")
        files.text(f"{name}.txt", "0 .5 .5 .5 .5")
    files.text("c.png", "")
    listed = files.text("split.csv", "image,split\na.png,train\nb.png,test\nc.png,test")
    assert names(split_dataset(load_dataset(files.root), split=listed).test) == ["b.png"]


def test_a_hash_starts_a_comment_unless_it_numbers_an_image_or_a_coil(files):
    dataset = dataset_of(*(sample(name, seed, "dent") for seed, name in enumerate(["#1.png", "2.png"])))
    for text, wanted in (
        ("group,image\n# week 3\n#17,#1.png\n#17,2.png", ["#17", "#17"]),
        ("image,group\n#1.png,A\n#old/2.png,A", ["A", "2.png"]),
    ):
        assert [s.group for s in assign_groups(dataset, files.text("groups.csv", text))] == wanted


def test_what_a_generator_made_after_learning_a_test_image_is_not_trained_on():
    real, tested = sample("real", 0, "pit"), sample("tested", 1, "pit")
    fair, unfair = (
        sample(f"after {seen.name}", seed, "pit", provenance=Provenance("dcgan", 0, {}, 1, (seen.digest,)))
        for seed, seen in ((2, real), (3, tested))
    )
    sides = split_dataset(dataset_of(real, fair, unfair), test=dataset_of(tested))
    assert names(sides.train) == ["real", "after real"]
    assert "after tested" in sides.problems[0]
