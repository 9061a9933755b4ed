from dataclasses import replace

import numpy as np
import pytest
import torch

import flawsmith
from flawsmith import Controls, Dataset, Defect, FlawsmithError, Request, Sample
from flawsmith.generators.gan import adversary, games, training
from flawsmith.generators.gan.networks import Draw
from flawsmith.generators.gan.recipes import GanRecipe, gan_recipe
from flawsmith.nets import checkpoint

GANS = ["dcgan", "stylegan", "pix2pix", "cyclegan"]
SMALL = {"tile": 16, "width": 8, "batch": 4, "views": 64}
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def discs():
    """One class of dark discs and one of bright ones, on grainy grey."""
    rng, (y, x), samples = np.random.default_rng(0), np.indices((64, 64)), []
    for number, label in enumerate(["dark", "bright", None] * 3):
        mask = np.hypot(x - 25 - number, y - 32) < 4 + number / 3
        gain = np.where(mask, {"dark": 0.5, "bright": 1.6, None: 1}[label], 1)
        pixels = (rng.normal(110, 3, mask.shape) * gain).astype(np.uint8)
        samples.append(
            Sample(f"{number}.png", pixels, 64, 64, (Defect.from_mask(label, mask),) if label else ())
        )
    return Dataset(tuple(samples), ("dark", "bright"))


def fitted(dataset, out, method, steps, **settings):
    flawsmith.fit(dataset, out, method=method, steps=steps, settings=SMALL | settings)
    return out


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


def levels(generator, label, **controls):
    outcomes = generator.generate(Request(label, n, controls=Controls(**controls)) for n in range(8))
    return [o.sample.pixels()[d.window][d.mask].mean() for o in outcomes for d in o.sample.own_defects]


@pytest.mark.parametrize("method", GANS)
def test_each_learns_its_classes_and_obeys_the_strength(discs, tmp_path, method):
    generator = flawsmith.load_generator(fitted(discs, tmp_path / "gan", method, 120))
    dark, bright = levels(generator, "dark"), levels(generator, "bright")
    assert np.median(dark) < 85 and np.median(bright) > 135
    assert len(set(dark)) == len(dark)
    assert np.median(dark) + 8 < np.median(levels(generator, "dark", contrast=0.5)) < 105
    assert levels(flawsmith.load_generator(tmp_path / "gan"), "dark") == dark
    assert (tmp_path / "gan" / "preview.png").exists()


def test_training_takes_the_tiles_nearer_to_the_real_ones(discs, tmp_path):
    """The generator starts at each class's mean tile, so the right tone alone proves no learning."""

    def in_corners(steps):
        generator = flawsmith.load_generator(fitted(discs, tmp_path / str(steps), "stylegan", steps))
        tiles = generator.painter.network.cpu()(torch.zeros(32, dtype=torch.long), Draw(0, CPU))
        return float(tiles[:, -1, [0, 0, -1, -1], [0, -1, 0, -1]].mean())  # a disc leaves the corners free

    assert in_corners(300) < 0.3 * in_corners(1)


@pytest.mark.parametrize("method", GANS)
def test_an_interrupted_fit_resumes_to_the_same_weights(discs, tmp_path, monkeypatch, method):
    whole = weights(fitted(discs, tmp_path / "whole", method, 10))
    taken, forward = [], adversary.Adversary.forward

    def counting(self, real, fake, labels, step, draw):
        if step == 6 and 6 not in taken:
            taken.append(step)
            raise KeyboardInterrupt
        taken.append(step)
        return forward(self, real, fake, labels, step, draw)

    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "PATIENCE", 0)
    monkeypatch.setattr(adversary.Adversary, "forward", counting)
    with pytest.raises(KeyboardInterrupt):
        fitted(discs, tmp_path / "resumed", method, 10)
    before = len(taken)
    assert weights(fitted(discs, tmp_path / "resumed", method, 10)) == whole
    assert set(taken[before:]) == {6, 7, 8, 9}


def test_grey_images_saved_as_colour_stay_grey(discs, tmp_path, any_paint_will_do):
    colour = discs.with_samples(replace(s, source=np.dstack([s.pixels()] * 3)) for s in discs)
    for method in ("dcgan", "pix2pix"):
        generator = flawsmith.load_generator(fitted(colour, tmp_path / method, method, 2))
        assert not np.ptp(generator.make(Request("dark", 0)).sample.pixels(), axis=2).any()


def test_each_option_changes_what_is_learned(discs, tmp_path):
    options = [{}, {"loss": "wgan-gp"}, {"auxiliary": 1}, {"auxiliary": 1, "focal": 2}, {"attention": True}]
    options += [{"augment": True}, {"r1": 0}]
    folders = [fitted(discs, tmp_path / str(n), "dcgan", 3, **each) for n, each in enumerate(options)]
    assert len({weights(folder) for folder in folders}) == len(options)


def test_a_collapse_ends_the_fit_and_saves_nothing(discs, tmp_path, monkeypatch):
    monkeypatch.setattr(Draw, "normal", lambda self, *shape: torch.zeros(shape, device=self.device))
    monkeypatch.setattr(training, "EARLIEST_COLLAPSE", 0)
    with pytest.raises(FlawsmithError, match="collapsed by step 50"):
        fitted(discs, tmp_path / "gan", "dcgan", 100)
    assert not (tmp_path / "gan" / "generator.json").exists()


def test_the_generators_loss_does_not_train_the_discriminator():
    torch.manual_seed(0)
    judge, labels = adversary.Adversary(GanRecipe(**SMALL), 1, 2, 2), torch.tensor([0, 0, 1, 1])
    real, fake = torch.randn(4, 1, 16, 16), torch.randn(4, 1, 16, 16, requires_grad=True)
    first = judge.network.layers[0].weight
    found = torch.autograd.grad(judge(real, fake, labels, 1, Draw(0, CPU)), [first, fake])
    on_real, on_fake = (judge.network(tiles, labels)[0] for tiles in (real, fake))
    softplus = torch.nn.functional.softplus
    own = softplus(-on_real).mean() + softplus(on_fake).mean()
    torch.testing.assert_close(found[0], torch.autograd.grad(own, first, retain_graph=True)[0])
    torch.testing.assert_close(found[1], torch.autograd.grad(softplus(-on_fake).mean(), fake)[0])


def test_a_window_is_what_grid_sample_shows():
    tiles, centres, reach = torch.randn(3, 2, 16, 16), torch.rand(3, 2) * 2 - 1, torch.rand(3, 2)
    matrices = torch.cat([torch.diag_embed(reach), centres[..., None]], dim=2)
    grid = torch.nn.functional.affine_grid(matrices, [3, 1, 8, 8], align_corners=False)
    wanted = torch.nn.functional.grid_sample(tiles, grid, padding_mode="border", align_corners=False)
    torch.testing.assert_close(adversary.viewed(tiles, centres, reach, 8), wanted, atol=1e-4, rtol=0)


def test_the_focal_loss_is_its_formula():
    logits = torch.tensor([[0.8, 0.2]]).log()
    assert adversary.focal_loss(logits, torch.tensor([0]), 2).item() == pytest.approx(-(0.2**2) * np.log(0.8))


@pytest.mark.parametrize("method", GANS)
def test_the_gpu_preset_builds_networks_for_256_pixels(method):
    with torch.device("meta"):
        game = games.blank_game(method, gan_recipe(method, "gpu", {}), 3, 2)
        colour, masks = torch.zeros(2, 3, 256, 256), torch.zeros(2, 1, 256, 256)
        tiles = games.Tiles(colour, masks, torch.zeros(2, dtype=torch.long), colour)
    draw = Draw(0, torch.device("meta"))
    assert game.painted(tiles, draw).shape == (2, 3, 256, 256) and game(tiles, 1, draw).shape == ()
