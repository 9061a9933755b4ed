from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit

from flawsmith.core.dataset import Dataset, Defect, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.inspector import crops
from flawsmith.inspector.calibration import calibrate, caveat, set_aside
from flawsmith.inspector.decoding import boxed_findings, outlined_findings
from flawsmith.inspector.layout import ACCURATE, FAST
from flawsmith.inspector.lighting import light
from flawsmith.inspector.maps import Maps
from flawsmith.inspector.network import Network, relayed
from flawsmith.inspector.tiling import frame_maps, steady_maps
from flawsmith.inspector.view import View
from flawsmith.nets.backbone import pretrained_backbone


def test_the_threshold_keeps_the_budget_on_new_good_frames():
    rng = np.random.default_rng(0)
    thresholds = [calibrate(rng.random((39, 1)).tolist(), [1], 0.05, 0.5).threshold for _ in range(2000)]
    assert 1 - np.mean(thresholds) == pytest.approx(0.05, abs=0.004)


@pytest.mark.parametrize(("parts", "shots"), [(1, 10), (2, 5), (4, 5), (6, 1), (12, 2)])
def test_many_shots_of_few_parts_keep_the_budget_and_still_stop_defects(parts, shots):
    rng = np.random.default_rng(0)

    def good(parts, shots):
        return expit(rng.normal(0, 0.6, (parts, 1)) + rng.normal(0, 0.3, (parts, shots)))

    thresholds = [calibrate(good(parts, shots).tolist(), [0.97], 0.05, 0.5).threshold for _ in range(300)]
    assert (good(1000, 1) > thresholds).mean() < 0.06  # 5%, and the luck of the draw
    assert max(thresholds) < 0.95


def test_too_few_good_parts_are_owned_up_to(steel):
    frames = [replace(steel.samples[0], group=str(number)) for number in range(19)]
    assert caveat(frames, 0.05) is None
    assert "20 good images of 2 parts" in caveat(frames[:2] * 10, 0.05)
    assert "promises no false-alarm rate" in caveat([], 0.05)


def test_good_images_are_set_aside_by_whole_groups_that_show_no_defect(steel):
    groups = ["defective"] * 15 + ["a", "a", "a", "b", "b", "b"]
    dataset = steel.with_samples(replace(s, group=group) for s, group in zip(steel, groups, strict=True))
    rest, held = set_aside(dataset)
    assert [sample.group for sample in held] in (["a"] * 3, ["b"] * 3)
    assert len(rest) == len(dataset) - 3
    assert held[0].group not in {sample.group for sample in rest}


@pytest.mark.parametrize("shape", [(50, 1500), (700, 530)])
@pytest.mark.parametrize("layout", [ACCURATE, FAST])
def test_tiles_give_the_maps_of_the_whole_frame(tiny_backbone, shape, layout):
    network = Network(pretrained_backbone(tiny_backbone)[0], 2, 1, layout).eval()
    image = np.random.default_rng(0).standard_normal((*shape, 2), dtype=np.float32)
    whole, tiled = frame_maps(network, image, tile=2048), frame_maps(network, image, tile=512)
    assert whole.masks.shape == (3, shape[0] // 2, shape[1] // 2)
    torch.testing.assert_close(tiled, whole, atol=1e-3, rtol=1e-3)


def test_masks_do_not_depend_on_which_way_round_the_frame_lies(tiny_backbone):
    network = Network(pretrained_backbone(tiny_backbone)[0], 2, 0, ACCURATE).eval()
    image = np.random.default_rng(0).standard_normal((50, 70, 2), dtype=np.float32)
    ours, turned = (steady_maps(network, image[::way, ::way], ACCURATE.turn(True, False)) for way in (1, -1))
    torch.testing.assert_close(ours.masks, turned.masks[:, ::-1, ::-1].copy())


class Ruler:
    """Sees where the bright pixels are, exactly."""

    def look(self, tile):
        left, top, right, bottom = Defect.from_mask("a", tile[0] > 0).box
        y, x = np.mgrid[4 : tile.shape[1] : 8, 4 : tile.shape[2] : 8]
        return Maps(tile[:1, ::2, ::2], np.stack([x - left, y - top, right - x, bottom - y, tile[0, y, x]]))


@pytest.mark.parametrize("shape", [(64, 96), (53, 75)])
def test_both_looks_agree_on_where_a_defect_is(shape):
    image = np.zeros((*shape, 1), np.float32)
    image[8:32, 16:64] = 1
    once, twice = (steady_maps(Ruler(), image, turn) for turn in (None, ACCURATE.turn(True, True)))
    torch.testing.assert_close(twice, once)


def test_a_side_is_taken_from_the_cell_that_sees_it():
    sides, trust = torch.full((1, 4, 9, 14), 99.0), torch.ones(1, 4, 9, 14)
    for seen in (np.s_[0, 0, :, 1], np.s_[0, 1, 2], np.s_[0, 2, :, 13], np.s_[0, 3, 6]):
        sides[seen], trust[seen] = 3, 0
    assert relayed(sides, trust)[0, :, 4, 12].tolist() == [11 * 8 + 3, 2 * 8 + 3, 8 + 3, 2 * 8 + 3]


@pytest.mark.parametrize(("length", "scale"), [(198, 0.8), (150, 1)])
def test_frames_that_are_shrunk_are_shrunk_to_need_no_padding(length, scale):
    sample = Sample("a", np.full((200, 200), 99, np.uint8), 200, 200, (Defect("a", (0, 0, length, 50)),))
    assert View.fit(Dataset((sample,), ("a",)), []).scale == scale


@pytest.mark.parametrize("scale", [1, 0.5])
def test_outlines_come_back_in_the_frames_own_pixels(scale):
    logits = torch.zeros(3, 40, 60)
    logits[1:] = -8
    logits[2, 10:20, 30:45] = 8
    (finding,) = outlined_findings(logits, ["a", "b"], scale, round(120 / scale), round(80 / scale))
    assert (finding.label, finding.box) == ("b", tuple(np.divide((60, 20, 90, 40), scale)))
    assert finding.mask.mean() > 0.98
    assert finding.score > 0.9


def test_cells_that_agree_give_one_box():
    box_map = torch.full((6, 10, 10), -9.0)
    box_map[:4] = 1
    for row, column in ((4, 4), (4, 5), (5, 5)):
        x, y = 8 * column + 4, 8 * row + 4
        box_map[:, row, column] = torch.tensor([x - 10, y - 20, 70 - x, 60 - y, -9, 2])
    (finding,) = boxed_findings(box_map, ["a", "b"], 0.5, 160, 160)
    assert (finding.label, finding.box) == ("b", (20, 40, 140, 120))


def marked(width, height, dtype=np.uint8, level=200):
    pixels = np.full((height, width), level, dtype)
    pixels[30:50, 60:100] = level // 5
    defect = Defect.from_mask("a", pixels < level)
    return Dataset((Sample("marked", pixels, width, height, (defect,)),), ("a",))


@pytest.mark.parametrize("kept_values", [crops.REAL_VALUES, 1])
def test_labels_follow_their_pixels_through_the_augmentation(monkeypatch, kept_values):
    monkeypatch.setattr(crops, "REAL_VALUES", kept_values)
    dataset = marked(900, 100)
    view, rng = View.fit(dataset, ["a"]), np.random.default_rng(0)
    batch = crops.Crops(dataset.samples, view, ["a"], []).batch(rng)
    dark = batch.images[..., 0] < -1.5
    assert (dark & (batch.labels == 1)).sum() > 0.85 * (dark | (batch.labels == 1)).sum() > 1000

    monkeypatch.setattr(crops, "FOR_BOXES", replace(crops.FOR_BOXES, overlaid=0))
    batch = crops.Crops(dataset.samples, view, [], ["a"]).batch(rng)
    shown = [(image, boxes[0]) for image, boxes in zip(batch.images, batch.boxes, strict=True) if boxes.any()]
    assert len(shown) > 3
    for image, box in shown:
        assert box[:4] == pytest.approx(Defect.from_mask("a", image[..., 0] < -1.5).box, abs=2)


@pytest.mark.parametrize(("length", "scale", "crop"), [(40, 1, 128), (400, 1, 176), (400, 0.4, 128)])
def test_only_long_defects_get_large_crops(length, scale, crop):
    (sample,) = dataset = marked(900, 100)
    scratched = replace(sample, defects=(Defect.from_mask("a", np.ones((4, length), bool)),))
    view = View.fit(dataset, ["a"]).model_copy(update={"scale": scale})
    assert crops.Crops([scratched], view, ["a"], []).size == crop


@pytest.mark.parametrize("colours", [1, [0.5, 1, 1.5]])
def test_light_is_the_mean_over_the_colours(colours):
    frame = np.multiply.outer([[0.17, 0.17, 0.37]], colours)
    assert light(frame) == pytest.approx((0.71 / 3, 2, 1))


def test_one_mapping_serves_every_frame():
    eight, twelve = marked(200, 100), marked(200, 100, np.uint16, 3212)
    view = View.fit(twelve, ["a"])
    frame = twelve.samples[0].pixels()
    assert view.bits == 12
    assert view.prepare(frame) == pytest.approx(
        View.fit(eight, ["a"]).prepare(eight.samples[0].pixels()), abs=0.02
    )
    assert (view.prepare(frame // 2)[..., 0] < view.prepare(frame)[..., 0]).all()


def test_a_hot_pixel_changes_neither_the_depth_nor_the_guards():
    dataset = marked(200, 100, np.uint16, 3212)
    frame = dataset.samples[0].pixels()
    frame[0, 0] = 65535
    view = View.fit(dataset, ["a"])
    assert view.bits == 12
    with pytest.raises(FlawsmithError, match="saturated"):
        view.check(np.where(frame > 1000, 4095, frame).astype(np.uint16))
    with pytest.raises(FlawsmithError, match="exceed the 12 bits"):
        view.check(frame * 16)
