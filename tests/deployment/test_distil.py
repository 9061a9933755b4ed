import json
from dataclasses import replace

import pytest
from plates import BOXED, OUTLINED, plate

import flawsmith
from flawsmith import Dataset, Defect, FlawsmithError, Inspector
from flawsmith.core.dataset import boxes_of
from flawsmith.core.geometry import box_ious

TRAINED = [plate(seed, seed < 8) for seed in range(14)]
NEW = [plate(seed, seed < 24) for seed in range(20, 28)]
UNLABELLED = [replace(plate(seed), defects=(), labelled=False) for seed in range(30, 33)]


def dataset(*samples):
    """Each plate is a part of its own, however alike they look."""
    return Dataset(tuple(replace(s, group=s.group or s.name) for s in samples), (OUTLINED, BOXED))


@pytest.fixture(scope="module")
def distilled(model, tiny_backbone, tmp_path_factory):
    out, dark = (
        tmp_path_factory.mktemp("student"),
        replace(UNLABELLED[0], name="dark", source=NEW[0].source // 99),
    )
    of_a_test_part = replace(plate(33), defects=(), labelled=False, group=NEW[0].name)
    data = dataset(*TRAINED, *NEW, *UNLABELLED, dark, of_a_test_part)
    return out, flawsmith.distil(model, data, out, steps=120, backbone=tiny_backbone)


def test_the_student_finds_what_its_teacher_finds(distilled):
    out, result = distilled
    assert result.student.overall.auroc.value == result.teacher.overall.auroc.value == 1
    found = Inspector.load(out).inspect((sample := plate(100)).pixels()).defects
    best = [next(defect for defect in found if defect.label == label) for label in (OUTLINED, BOXED)]
    assert box_ious(boxes_of(best), boxes_of(sample.defects)).diagonal().min() > 0.6


def test_what_the_teacher_was_kept_from_stays_a_test(distilled):
    out, result = distilled
    assert (result.test_images, result.unlabelled_images) == (len(NEW), len(UNLABELLED))
    assert set(Inspector.load(out).manifest.seen) == {sample.digest for sample in TRAINED + UNLABELLED}


def test_the_threshold_is_set_on_images_that_the_teacher_did_not_learn(model, tiny_backbone, tmp_path):
    own, line = Inspector.load(model).manifest.threshold_images, dataset(*NEW[4:])
    flawsmith.calibrate(model, line, tmp_path / "calibrated")
    regrouped = [replace(sample, group=f"part {-number}") for number, sample in enumerate(TRAINED)]
    data = dataset(*regrouped, *line)
    flawsmith.distil(tmp_path / "calibrated", data, tmp_path / "fast", steps=1, backbone=tiny_backbone)
    used = Inspector.load(tmp_path / "fast").manifest.threshold_images
    assert (len(own), set(used)) == (2, {*own, *(sample.digest for sample in line)})


def test_a_split_that_trains_on_the_teachers_test_is_refused(model, tiny_backbone, tmp_path):
    (split := tmp_path / "split.csv").write_text(f"image,split\n{NEW[0].name},train\n{NEW[1].name},test")
    with pytest.raises(FlawsmithError, match="Give the --split that it had"):
        flawsmith.distil(model, dataset(*NEW[:2]), tmp_path / "out", split=split, backbone=tiny_backbone)


def test_the_student_is_exported_like_any_inspector(distilled, frames, tmp_path):
    exported = flawsmith.export(distilled[0], tmp_path / "fast.onnx", frames=frames)
    assert [run.difference < 1e-4 for run in exported.runs.values()] == [True] * 3


def test_the_command_is_repeatable_and_owns_up_to_having_no_test(cli, model, plates, tiny_backbone, tmp_path):
    flawsmith.generate(plates, tmp_path / "synthetic", per_class=4)
    options = "--synthetic", tmp_path / "synthetic", "--steps", 3, "--backbone", tiny_backbone
    assert "untested" in cli("distil", model, plates, "-o", tmp_path / "a", *options).out
    result = json.loads(cli("distil", model, plates, "-o", tmp_path / "b", *options, "--json").out)
    assert (result["student"], result["synthetic_images"] > 0) == (None, True)
    first, second = ((tmp_path / name / "inspector.safetensors").read_bytes() for name in "ab")
    assert first == second


def test_the_wrong_model_or_data_is_refused(model, exported, tiny_backbone, tmp_path):
    relabelled = replace(TRAINED[0], defects=(Defect("rust", (1, 1, 9, 9)),))
    for teacher, samples, message in (
        (exported, TRAINED, "a model's folder"),
        (model, NEW, "none of these images"),
        (model, [replace(s, labelled=bool(s.defects)) for s in TRAINED], "Add --unlabelled-is-good"),
        (model, [replace(s, defects=s.defects[:1]) for s in TRAINED], "would never find"),
        (model, [relabelled, *TRAINED[1:]], "rust, which the model does not know"),
    ):
        with pytest.raises(FlawsmithError, match=message):
            flawsmith.distil(teacher, dataset(*samples), tmp_path / "out", steps=1, backbone=tiny_backbone)
        assert not (tmp_path / "out").exists()
