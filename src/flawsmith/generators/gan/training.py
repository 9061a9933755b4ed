"""From real defects to a trained GAN, with checkpoints, a preview and a watch for collapse."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from flawsmith.core.dataset import boxes_of
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats, box_overlaps
from flawsmith.core.images import write_image
from flawsmith.core.intensity import as_colour, as_grey
from flawsmith.core.seeds import derive_seed, random_stream
from flawsmith.generators.fitting import Workshop
from flawsmith.generators.gan.games import NOISE_DRIVEN, USUAL_STRENGTH, Game, Tiles, blank_game
from flawsmith.generators.gan.networks import Draw
from flawsmith.generators.gan.recipes import GanRecipe
from flawsmith.generators.gan.specimens import specimens
from flawsmith.generators.stock import Stock
from flawsmith.generators.tiles import GAIN
from flawsmith.generators.views import Subject, anywhere, defect_subjects, draw_views, surface_subjects
from flawsmith.generators.watching import row, watch
from flawsmith.nets.backbone import best_device, placed
from flawsmith.nets.checkpoint import Checkpoint
from flawsmith.nets.training import optimise, seeded

BETAS = (0.3, 0.99)
LOOKED_AT, PREVIEW_COLUMNS = 96, 12
LEAST_VARIETY = 0.2
"""Of the real tiles'. Below it, the generator paints one picture for each class, or none."""
EARLIEST_COLLAPSE = 400
"""Before this step, a generator has only not begun to vary."""
CLEAN_TRIES = 20


def channels_of(stock: Stock) -> int:
    """One for grey images, even if they were saved as colour."""
    crops = (np.atleast_3d(exemplar.pixels) for found in stock.exemplars.values() for exemplar in found)
    return 3 if any(np.ptp(crop, axis=2).any() for crop in crops) else 1


def train_gan(method: str, stock: Stock, recipe: GanRecipe, seed: int, workshop: Workshop) -> Game:
    channels, classes, device = channels_of(stock), len(stock.exemplars), best_device()
    with seeded("gan", seed):
        game = blank_game(method, recipe, channels, classes)
    tiles = normalised(game, lessons(method, stock, recipe, channels, seed), method in NOISE_DRIVEN)
    placed(game)

    def batch(count: int, *key: int | str) -> tuple[Tiles, Draw]:
        rng = random_stream("gan", seed, *key)
        chosen = rng.integers(len(tiles.labels), size=count)
        defective, masks, labels = (part[chosen].to(device) for part in tiles[:3])
        good = tiles.good[rng.integers(len(tiles.good), size=count)].to(device)
        good = good * game.generator.scales[labels].view(-1, 1, 1, 1)
        return Tiles(defective.float(), masks.float(), labels, good), Draw(int(rng.integers(2**48)), device)

    def loss_at(step: int) -> Tensor:
        some, draw = batch(recipe.batch, step)
        return game(some, step, draw)

    shown, _ = batch(LOOKED_AT, "look")
    rows, varieties = [row("real", pictures(shown.defective, shown.labels))], []

    @torch.no_grad()
    def look(step: int) -> None:
        painted = game.painted(*batch(LOOKED_AT, "look"))
        rows.append(row(f"step {step}", pictures(painted, shown.labels)))
        write_image(workshop.preview, np.vstack(rows))
        under = 1 if method in NOISE_DRIVEN else shown.masks
        varieties.append(
            variety(painted * under, shown.labels) / variety(shown.defective * under, shown.labels)
        )
        # Before the end, it may still come out of one bad patch.
        lately = varieties[-1:] if step == recipe.steps else [1, *varieties][-2:]
        if step >= EARLIEST_COLLAPSE and max(lately) < LEAST_VARIETY:
            cause = f"{method} collapsed by step {step}, to {varieties[-1]:.0%} of the real tiles' variety"
            fix = f"See {workshop.preview}. Try another --seed, a lower rate, or --set loss=wgan-gp"
            raise FlawsmithError(cause, fix=fix)

    write_image(workshop.preview, np.vstack(rows))
    content = derive_seed(method, seed, repr(recipe), *(repr(float(part.double().sum())) for part in tiles))
    checkpoint = Checkpoint(workshop.folder / f"{content:x}.safetensors", not workshop.dry_run)
    groups = [{"params": list(game.parameters()), "lr": recipe.rate, "betas": BETAS}]
    steps = optimise(groups, loss_at, recipe.steps, weight_decay=0, checkpoint=checkpoint)
    watch(steps, checkpoint.steps_done, recipe.steps, workshop, look)
    return game


def lessons(method: str, stock: Stock, recipe: GanRecipe, channels: int, seed: int) -> Tiles:
    """In log contrast."""

    def stacked(images: Sequence[Floats], channels: int = channels) -> Tensor:
        flat = (image[..., 0] if image.shape[2:] == (1,) else image for image in images)
        alike = [as_grey(image)[..., None] if channels == 1 else as_colour(image) for image in flat]
        return torch.from_numpy(np.array(alike, np.float16)).permute(0, 3, 1, 2)

    count, classes = min(recipe.views, recipe.steps * recipe.batch), list(stock.exemplars)
    if method in NOISE_DRIVEN:
        rng = random_stream("specimens", seed)
        drawn = [
            (np.ascontiguousarray(tile[..., :-1]), tile[..., -1], label)
            for label, found in stock.exemplars.items()
            for exemplar in found
            for tile in specimens(exemplar, -(-count // (len(classes) * len(found))), recipe.tile, rng)
        ]
        good = [np.zeros_like(drawn[0][0])]
    else:
        views = draw_views(defect_subjects(stock.exemplars, count, seed), recipe.optics, seed)
        drawn = [(view.tile / np.float32(GAIN), view.mask, str(view.label)) for view in views]
        clean = clean_subjects(stock, -(-count // 2), recipe, seed)
        good = [view.tile / np.float32(GAIN) for view in draw_views(clean, recipe.optics, seed)]
    defective, masks, labels = zip(*drawn, strict=True)
    return Tiles(
        stacked(defective), stacked(masks, 1), torch.tensor([*map(classes.index, labels)]), stacked(good)
    )


def clean_subjects(stock: Stock, count: int, recipe: GanRecipe, seed: int) -> list[Subject]:
    """As clear of any labelled defect as their images allow."""
    rng, subjects = random_stream("clean", seed), []
    for sample, _, _ in surface_subjects([surface.sample for surface in stock.backgrounds], count, seed):
        tries = CLEAN_TRIES if sample.defects else 1
        spots = [anywhere((sample.width, sample.height), recipe.optics, rng) for _ in range(tries)]
        around = boxes_of(spots) + recipe.tile / 2 * np.array([-1, -1, 1, 1])
        subjects.append(
            Subject(sample, spots[box_overlaps(around, boxes_of(sample.defects)).sum(axis=1).argmin()])
        )
    return subjects


def normalised(game: Game, tiles: Tiles, from_noise: bool) -> Tiles:
    """Makes a faint class as plain as a bold one, and starts the generator at each class's mean."""
    for label in tiles.labels.unique().tolist():
        own = tiles.labels == label
        defective, masks = tiles.defective[own][:512].float(), tiles.masks[own][:512].float()
        strength = ((defective.square() * masks).mean() / masks.mean().clamp(min=1e-6)).sqrt()
        game.generator.scales[label] = scale = USUAL_STRENGTH / strength.clamp(min=0.03)
        tiles.defective[own] *= scale
        level = scale * (defective * masks).sum(dim=(0, 2, 3)) / masks.sum().clamp(min=1e-6)
        means = game.generator.means[label]
        means[: len(level)] = level[:, None, None]
        if from_noise:
            means[-1] = masks.mean(dim=0)[0]
    return tiles


def variety(tiles: Tensor, labels: Tensor) -> float:
    """How far the tiles lie from their classes' means."""
    apart = [tiles[labels == label] - tiles[labels == label].mean(dim=0) for label in labels.unique()]
    return float(torch.cat(apart).square().mean().sqrt()) + 1e-6


def pictures(tiles: Tensor, labels: Tensor) -> Floats:
    """Of the classes in turn."""
    order = labels.argsort(stable=True)[torch.linspace(0, len(labels) - 1, PREVIEW_COLUMNS).long()]
    return (tiles[order] * 0.7).clamp(-1, 1).expand(-1, 3, -1, -1).permute(0, 2, 3, 1).cpu().numpy()
