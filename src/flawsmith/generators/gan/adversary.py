"""A discriminator with both sides' losses, so that one backward pass trains it and its generator."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from flawsmith.generators.gan.networks import Discriminator, Draw
from flawsmith.generators.gan.recipes import GanRecipe

R1_EVERY = 8
GRADIENT_PENALTY = 10


class Adversary(nn.Module):
    def __init__(self, recipe: GanRecipe, channels: int, classes: int, levels: int) -> None:
        super().__init__()
        self.recipe, self.network = recipe, Discriminator(recipe, channels, classes, levels)

    def forward(self, real: Tensor, fake: Tensor, labels: Tensor, step: int, draw: Draw) -> Tensor:
        recipe = self.recipe
        if recipe.augment:
            real, fake = augmented(real, draw), augmented(fake, draw)
        self.requires_grad_(False)  # the generator's loss must not train the discriminator
        fooled, fake_classes = self.network(fake, labels)
        self.requires_grad_(True)
        fake, penalised = fake.detach(), recipe.r1 and step % R1_EVERY == 0
        real = real.detach().requires_grad_(bool(penalised))
        (on_real, real_classes), (on_fake, _) = self.network(real, labels), self.network(fake, labels)
        if recipe.loss == "logistic":
            loss = F.softplus(-fooled).mean() + F.softplus(-on_real).mean() + F.softplus(on_fake).mean()
        else:
            between = torch.lerp(real.detach(), fake, draw.uniform(len(real), 1, 1, 1)).requires_grad_()
            penalty = (slopes(self.network(between, labels)[0], between) - 1).square().mean()
            loss = -fooled.mean() + on_fake.mean() - on_real.mean() + GRADIENT_PENALTY * penalty
        if penalised:
            loss = loss + recipe.r1 * R1_EVERY / 2 * slopes(on_real, real).square().mean()
        if recipe.auxiliary:
            both = focal_loss(torch.cat([real_classes, fake_classes]), labels.repeat(2), recipe.focal)
            loss = loss + recipe.auxiliary * both
        return loss


def slopes(scores: Tensor, tiles: Tensor) -> Tensor:
    (gradient,) = torch.autograd.grad(scores.mean(dim=1).sum(), tiles, create_graph=True)
    return (gradient.flatten(1).square().sum(dim=1) + 1e-12).sqrt()


def focal_loss(logits: Tensor, labels: Tensor, exponent: float) -> Tensor:
    """Cross-entropy, less of it for what is already easy."""
    entropy = F.cross_entropy(logits, labels, reduction="none")
    return ((1 - (-entropy).exp()).clamp(min=1e-6) ** exponent * entropy).mean()


def augmented(tiles: Tensor, draw: Draw) -> Tensor:
    """A shift and a cut-out that gradients pass through, so that few real tiles are not learned by heart."""
    shift = (draw.uniform(len(tiles), 2) - 0.5) / 4
    pixel = 2 / tiles.shape[-1]
    moved = viewed(tiles, (shift / pixel).round() * pixel, torch.ones_like(shift), tiles.shape[-1])
    places = torch.linspace(0, 1, tiles.shape[-1], device=tiles.device)
    near = (places - draw.uniform(2, len(tiles), 1)).abs() < 0.15
    return moved * ~(near[0, :, None, :, None] & near[1, :, None, None, :])


def viewed(tiles: Tensor, centres: Tensor, reach: Tensor, side: int) -> Tensor:
    """A window of each tile, given by x and y from −1 to 1. On a GPU, `grid_sample` would not repeat."""
    old, new = (torch.arange(length, device=tiles.device) for length in (tiles.shape[-1], side))
    places = centres[..., None] + reach[..., None] * ((2 * new + 1) / side - 1)
    pixels = (((places + 1) * len(old) - 1) / 2).clamp(0, len(old) - 1)
    across, down = (1 - (pixels[..., None] - old).abs()).clamp(min=0).split(1, dim=1)
    return down @ tiles @ across.mT
