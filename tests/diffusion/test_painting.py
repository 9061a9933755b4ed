from dataclasses import replace

import numpy as np
import pytest
import torch

import flawsmith
from flawsmith import Controls, Defect, FlawsmithError, Request
from flawsmith.core.dataset import coverage
from flawsmith.generators.diffusion import painter
from flawsmith.generators.diffusion.sampling import sample
from flawsmith.generators.tiles import Framing, Optics

pytestmark = pytest.mark.usefixtures("any_paint_will_do")


@pytest.fixture(scope="module")
def generator(fitted):
    return flawsmith.load_generator(fitted)


@pytest.mark.parametrize("kind", ["grey", "colour", "deep"])
def test_only_the_mask_changes_in_any_kind_of_frame(generator, steel, kind):
    pixels = steel.samples[-1].pixels()
    pixels = {"grey": pixels, "colour": np.dstack([pixels] * 3), "deep": pixels.astype(np.uint16) * 257}[kind]
    background = replace(steel.samples[-1], source=pixels)
    for label in steel.classes:
        made = generator.make(Request(label, 1, controls=Controls(per_image=2), background=background)).sample
        assert (made.pixels().shape, made.pixels().dtype, len(made.defects)) == (
            pixels.shape,
            pixels.dtype,
            2,
        )
        changed = np.atleast_3d(made.pixels() != pixels).any(axis=2)
        mask = coverage(made.defects, made.width, made.height)
        assert not changed[~mask].any()
        assert changed[mask].mean() > 0.5


def test_an_image_depends_on_its_seed_alone(generator, fitted):
    first, other, again = (generator.make(Request("pit", seed)).sample.pixels() for seed in (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_large_frame_costs_one_tile(generator, steel, monkeypatch):
    frame = np.tile(steel.samples[-1].pixels(), (16, 16))[:3000, :4096]
    background = flawsmith.Sample("large.png", frame, frame.shape[1], frame.shape[0])
    sizes = []
    monkeypatch.setattr(painter, "sample", lambda *given: sizes.append(given[3].numel()) or sample(*given))
    assert generator.make(Request("pit", 0, controls=Controls(size=12), background=background)).sample
    assert set(sizes) == {32 * 32}


@pytest.mark.parametrize("sampler", ["dpm", "ddim"])
def test_the_sampler_keeps_what_lies_outside_the_mask(fitted, sampler):
    denoiser = flawsmith.load_generator(fitted, settings={"sampler": sampler}).painter.denoiser
    known, mask = torch.randn(1, 4, 16, 16), torch.zeros(1, 1, 32, 32)
    mask[..., :8, :8] = 1
    error = (sample(denoiser, ["a pit defect"], 0, mask, known) - known).abs()
    assert error[..., 5:, :].max() < 1e-3 < error[..., :4, :4].mean()


@pytest.mark.parametrize("box", [(0, 0, 5, 5), (290, 100, 300, 104), (3, 2, 298, 199), (100, 0, 103, 200)])
@pytest.mark.parametrize("optics", [Optics(48, 8, 1), Optics(256, 64, 2)])
def test_a_tile_leads_back_to_its_place(box, optics):
    framing = Framing.around(box, (300, 200), optics)
    assert all(side % optics.stride == 0 for side in framing.size)
    restored = np.zeros((200, 300))
    restored[framing.window] = framing.to_crop(framing.mask([Defect("", box)]))
    drawn = Defect("", box).frame_mask(300, 200)
    assert ((restored > 0.5) & drawn).sum() / ((restored > 0.5) | drawn).sum() > 0.6


def test_a_tile_does_not_depend_on_the_light():
    optics, signal = Optics(48, 8, 1), np.random.default_rng(0).normal(0, 0.1, (48, 48)).astype(np.float32)
    framing = Framing.around((20, 20, 28, 28), (48, 48), optics)
    mask = framing.mask([Defect("", (20, 20, 28, 28))])
    dim, bright = (framing.flattened(signal + light, mask, optics) for light in (-2, -0.5))
    np.testing.assert_allclose(dim, bright, atol=1e-3)


def test_whole_tiles_need_no_mask_and_cannot_be_trained_on(fitted, steel, brief, tmp_path):
    flawsmith.generate(fitted, tmp_path / "tiles", 1, controls=Controls(whole_tiles=True))
    tiles = flawsmith.load_dataset(tmp_path / "tiles")
    assert {(tile.width, tile.defects[0].box) for tile in tiles} == {(32, (0, 0, 32, 32))}
    with pytest.raises(FlawsmithError, match="cannot be trained on"):
        flawsmith.train(steel, tmp_path / "model", synthetic=tmp_path / "tiles", training=brief)
    with pytest.raises(FlawsmithError, match="cannot draw whole tiles"):
        flawsmith.generate(steel, tmp_path / "none", 1, controls=Controls(whole_tiles=True))
