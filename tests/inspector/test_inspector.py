import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from flawsmith.core.dataset import Dataset, Defect, Sample, boxes_of
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import box_ious
from flawsmith.core.images import write_image
from flawsmith.generators.generator import Generator
from flawsmith.generators.request import Request
from flawsmith.inspector.model import Inspector
from flawsmith.inspector.training import Trainer


def plate(seed, defective=True, width=160, height=128):
    """A plain task: a dark patch labelled with a mask, and a bright one labelled with a box."""
    rng = np.random.default_rng(seed)
    pixels = rng.normal(120, 4, (height, width))
    defects = []
    for label, left, level in (("dark", 5, 40), ("bright", width - 70, 220))[: 2 * defective]:
        x, y, across, down = left + int(rng.integers(20)), *rng.integers((5, 24, 24), (70, 44, 44)).tolist()
        pixels[y : y + down, x : x + across] += level - 120
        mask = np.ones((down, across), bool) if label == "dark" else None
        defects.append(Defect(label, (x, y, x + across, y + down), mask))
    return Sample(f"{seed}.png", pixels.astype(np.uint8), width, height, tuple(defects))


PLATES = Dataset(tuple(plate(seed, seed < 8) for seed in range(14)), ("dark", "bright"))


@pytest.fixture(scope="module")
def inspector(brief):
    return Trainer(PLATES, replace(brief, steps=100), 0).train([])[0]


@pytest.mark.parametrize("width", [160, 3000])
def test_it_learns_masks_and_boxes_and_finds_them_in_frames_of_any_shape(inspector, width):
    sample = plate(100, width=width)
    answer = inspector.inspect(sample.pixels())
    best = [next(found for found in answer.defects if found.label == label) for label in ("dark", "bright")]
    assert answer.verdict == "defect"
    assert box_ious(boxes_of(best), boxes_of(sample.defects)).diagonal().min() > 0.6
    assert best[0].mask.mean() > 0.8
    assert best[1].mask is None


def test_a_good_frame_passes_and_min_score_changes_only_the_list(inspector):
    pixels = plate(101, defective=False).pixels()
    plain, everything = inspector.inspect(pixels), inspector.inspect(pixels, min_score=0)
    assert (plain.verdict, plain.defects, everything.verdict) == ("ok", [], "ok")
    assert everything.defects[0].score == plain.score <= inspector.threshold


FRAME = plate(102).pixels()


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (FRAME // 40, "black"),
        (FRAME | 254, "saturated"),
        (np.full_like(FRAME, 128), "the same"),
        (FRAME.astype(np.uint16) * 257, "uint16"),
        (FRAME / 255, "float64"),
        (np.dstack([FRAME, FRAME // 2, FRAME]), "grey images only"),
        (FRAME[:4], "under 16 pixels"),
        (FRAME[..., None].repeat(4, axis=2), "shape"),
    ],
)
def test_a_frame_that_shows_nothing_is_never_ok(inspector, pixels, reason):
    answer = inspector.inspect(pixels)
    assert (answer.verdict, answer.score) == ("cannot_inspect", 1)
    assert reason in answer.reason


def test_grey_saved_as_colour_gives_the_same_answer(inspector):
    assert inspector.inspect(np.dstack([FRAME] * 3)).as_json() == inspector.inspect(FRAME).as_json()


def test_a_truncated_file_cannot_be_inspected(inspector, tmp_path):
    write_image(path := tmp_path / "cut.png", FRAME)
    path.write_bytes(path.read_bytes()[:2000])
    assert inspector.inspect(path).verdict == "cannot_inspect"


def test_a_saved_model_gives_the_same_answers(inspector, tmp_path):
    inspector.save(tmp_path)
    assert Inspector.load(tmp_path).inspect(FRAME, 0).as_json() == inspector.inspect(FRAME, 0).as_json()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade flawsmith"),
        ({"boxed": []}, "damaged"),
        ({"architecture": "x:y"}, "damaged"),
    ],
)
def test_a_newer_or_altered_model_is_refused(inspector, tmp_path, change, message):
    inspector.save(tmp_path)
    manifest = tmp_path / "inspector.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(FlawsmithError, match=message):
        Inspector.load(tmp_path)


@pytest.mark.parametrize("ending", [b"", bytes(99) + b"?"], ids=["cut", "overwritten"])
def test_damaged_weights_are_refused(inspector, tmp_path, ending):
    inspector.save(tmp_path)
    weights = tmp_path / "inspector.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100] + ending)
    with pytest.raises(FlawsmithError, match="damaged"):
        Inspector.load(tmp_path)


def test_missing_weights_are_an_error_and_not_a_random_start(brief, tmp_path):
    with pytest.raises(FlawsmithError, match="cannot use the pretrained weights"):
        Trainer(PLATES, replace(brief, backbone=str(tmp_path)), 0)


def test_the_control_differs_in_nothing_but_the_synthetic_images(brief):
    trainer = Trainer(PLATES, brief, 0)
    synthetic = [Generator(trainer.dataset).make(Request("dark", seed)).sample for seed in range(4)]
    first, second, other = (model.network.state_dict() for model in trainer.train([], [], synthetic))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert not all(torch.equal(first[name], other[name]) for name in first)


def test_no_pixel_of_a_threshold_image_is_trained_on(brief):
    trainer = Trainer(PLATES, brief, 0)
    held, generator = trainer.held_out[0], Generator(PLATES)
    tainted, clean = (
        generator.make(Request("dark", 0, background=s)).sample for s in (held, trainer.dataset.samples[-1])
    )
    assert held.good
    assert held not in trainer.dataset.samples
    assert trainer.usable([tainted, clean]) == [clean]
