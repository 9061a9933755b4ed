"""The three games. Each holds its `generator`, which is all that is kept, and what trains it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from flawsmith.generators.gan.adversary import Adversary, viewed
from flawsmith.generators.gan.networks import Dcgan, Draw, Stylegan, Unet
from flawsmith.generators.gan.recipes import GanRecipe

NOISE_DRIVEN = {"dcgan": Dcgan, "stylegan": Stylegan}
USUAL_STRENGTH = 0.5
"""A class's tiles are scaled so that this is the root mean square of its defects."""


class Tiles(NamedTuple):
    defective: Tensor
    masks: Tensor
    labels: Tensor
    good: Tensor
    """Clean surface, for the games that start from it."""


class FromNoise(nn.Module):
    """A defect's contrast and, as a last channel, its mask: what it adds to its class's mean tile."""

    def __init__(self, method: str, recipe: GanRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.network = NOISE_DRIVEN[method](recipe, channels + 1, classes)
        self.means = nn.Buffer(torch.zeros(classes, channels + 1, recipe.tile, recipe.tile))
        self.scales = nn.Buffer(torch.ones(classes))

    def forward(self, labels: Tensor, draw: Draw) -> Tensor:
        tiles = self.means[labels] + self.network(labels, draw)
        mask = (4 * tiles[:, -1:] - 2).sigmoid()
        return torch.cat([tiles[:, :-1] * mask, mask], dim=1)


class Translator(nn.Module):
    """Changes a tile under a mask alone, by an amount that follows `strength`."""

    def __init__(self, recipe: GanRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.network = Unet(recipe, channels + 3, channels, classes)
        self.means = nn.Buffer(torch.zeros(classes, channels, 1, 1))
        self.scales = nn.Buffer(torch.ones(classes))

    def forward(self, tiles: Tensor, masks: Tensor, labels: Tensor, strength: Tensor, draw: Draw) -> Tensor:
        strength = strength.view(-1, 1, 1, 1)
        noise = draw.normal(len(tiles), 1, *tiles.shape[2:])
        change = self.network(torch.cat([tiles, masks, masks * strength, noise], dim=1), labels)
        return tiles + masks * strength * (self.means[labels] + change)


def strength_of(tiles: Tensor, masks: Tensor) -> Tensor:
    """Under the mask, against the class's usual."""
    power = (tiles.square().mean(dim=1, keepdim=True) * masks).sum(dim=(1, 2, 3))
    return (power / masks.sum(dim=(1, 2, 3)).clamp(min=1)).sqrt().clamp(min=0.05) / USUAL_STRENGTH


def masked_distance(first: Tensor, second: Tensor, masks: Tensor) -> Tensor:
    """L1, blurred so that it asks for no particular grain. A small defect counts like a large one."""
    apart = F.avg_pool2d(first - second, 3, 1, 1).abs().mean(dim=1, keepdim=True)
    return ((apart * masks).sum(dim=(1, 2, 3)) / masks.sum(dim=(1, 2, 3)).clamp(min=4)).mean()


class NoiseGame(nn.Module):
    def __init__(self, generator: FromNoise, recipe: GanRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.generator, self.adversary = generator, Adversary(recipe, channels + 1, classes, recipe.levels)

    def forward(self, tiles: Tiles, step: int, draw: Draw) -> Tensor:
        # A real mask's exact zeros and ones would give it away.
        real = torch.cat([tiles.defective, tiles.masks], dim=1)
        real, fake = (t + 0.08 * draw.normal(*t.shape) for t in (real, self.generator(tiles.labels, draw)))
        return self.adversary(real, fake, tiles.labels, step, draw)

    def painted(self, tiles: Tiles, draw: Draw) -> Tensor:
        return self.generator(tiles.labels, draw)[:, :-1]


class Pix2pix(nn.Module):
    """Its pairs are a real defect, and the same tile with good surface under the mask."""

    def __init__(self, generator: Translator, recipe: GanRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.generator, self.fidelity = generator, recipe.fidelity
        self.adversary = Adversary(recipe, channels + 1, classes, recipe.levels - 1)

    def forward(self, tiles: Tiles, step: int, draw: Draw) -> Tensor:
        fake = self.painted(tiles, draw)
        real, shown = (torch.cat([each, tiles.masks], dim=1) for each in (tiles.defective, fake))
        distance = masked_distance(fake, tiles.defective, tiles.masks)
        return self.adversary(real, shown, tiles.labels, step, draw) + self.fidelity * distance

    def painted(self, tiles: Tiles, draw: Draw) -> Tensor:
        healed = torch.lerp(tiles.defective, tiles.good, tiles.masks)
        return self.generator(
            healed, tiles.masks, tiles.labels, strength_of(tiles.defective, tiles.masks), draw
        )


class CycleGan(nn.Module):
    """Unpaired: a defect is judged on the whole tile and close up, and must be healed again."""

    def __init__(self, generator: Translator, recipe: GanRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.generator, self.healer, self.recipe = generator, Translator(recipe, channels, classes), recipe
        self.whole, self.local, self.clean = (
            Adversary(recipe, channels + 1, classes, recipe.levels - 1) for _ in range(3)
        )

    def forward(self, tiles: Tiles, step: int, draw: Draw) -> Tensor:
        defective, masks, labels, good = tiles
        strength = strength_of(defective, masks)
        fake = self.painted(tiles, draw)
        sick, twice = (
            torch.cat([defective, fake]),
            [torch.cat([each] * 2) for each in (masks, labels, strength)],
        )
        healed, restored = self.healer(sick, *twice, draw).chunk(2)
        relapsed = self.generator(healed, masks, labels, strength, draw)
        cycle = masked_distance(restored, good, masks) + masked_distance(relapsed, defective, masks)

        real, fake, good, healed = (torch.cat([t, masks], dim=1) for t in (defective, fake, good, healed))
        close_ups = (viewed(each, *extent_of(masks), side=self.recipe.tile // 2) for each in (real, fake))
        judged = (self.whole, (real, fake)), (self.local, close_ups), (self.clean, (good, healed))
        return self.recipe.fidelity * cycle + sum(judge(*pair, labels, step, draw) for judge, pair in judged)

    def painted(self, tiles: Tiles, draw: Draw) -> Tensor:
        strength = strength_of(tiles.defective, tiles.masks)
        return self.generator(tiles.good, tiles.masks, tiles.labels, strength, draw)


def extent_of(masks: Tensor) -> tuple[Tensor, Tensor]:
    """The centre of each mask, and how far around it a close-up reaches."""
    places = torch.linspace(-1, 1, masks.shape[-1], device=masks.device)
    shares = torch.cat([masks.sum(dim=2), masks.sum(dim=3)], dim=1)
    shares = shares / shares.sum(dim=2, keepdim=True).clamp(min=1e-6)
    centres = shares @ places
    return centres, (2.2 * (shares @ places**2 - centres**2).clamp(min=0).sqrt()).clamp(0.25, 0.5)


Game = NoiseGame | Pix2pix | CycleGan


def blank_generator(method: str, recipe: GanRecipe, channels: int, classes: int) -> FromNoise | Translator:
    if method in NOISE_DRIVEN:
        return FromNoise(method, recipe, channels, classes)
    return Translator(recipe, channels, classes)


def blank_game(method: str, recipe: GanRecipe, channels: int, classes: int) -> Game:
    generator = blank_generator(method, recipe, channels, classes)
    if isinstance(generator, FromNoise):
        return NoiseGame(generator, recipe, channels, classes)
    return (Pix2pix if method == "pix2pix" else CycleGan)(generator, recipe, channels, classes)
