"""The generators and the discriminator. None keeps running statistics, so a checkpoint is only weights."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from flawsmith.generators.gan.recipes import GanRecipe

LATENT, SLOPE = 32, 0.2


def widths(recipe: GanRecipe, levels: int) -> list[int]:
    """From full resolution downwards."""
    return [recipe.width * min(2**level, 8) for level in range(levels + 1)]


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
    nn.init.kaiming_normal_(layer.weight, SLOPE)
    return layer


def transposed(inputs: int, outputs: int) -> nn.ConvTranspose2d:
    """Its four phases start alike, or it would paint a chequerboard."""
    layer = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)
    layer.weight.data = F.interpolate(layer.weight.data[..., :2, :2], scale_factor=2)
    return layer


def bent(maps: Tensor) -> Tensor:
    return F.leaky_relu(maps, SLOPE)


def doubled(maps: Tensor) -> Tensor:
    return F.interpolate(maps, scale_factor=2, mode="bilinear")


class Draw:
    """Random numbers from a seed alone, the same on any device."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.generator, self.device = torch.Generator().manual_seed(seed), device

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator).to(self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator).to(self.device)


class SelfAttention(nn.Module):
    """As in SAGAN: it starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.projections, self.gate = nn.Conv2d(channels, 3 * channels, 1), nn.Parameter(torch.zeros(()))

    def forward(self, maps: Tensor) -> Tensor:
        attended = F.scaled_dot_product_attention
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):  # it has a second derivative
            mixed = attended(*self.projections(maps).flatten(2).transpose(1, 2).chunk(3, dim=2))
        return maps + self.gate * mixed.transpose(1, 2).reshape(maps.shape)


class Dcgan(nn.Module):
    def __init__(self, recipe: GanRecipe, channels: int, classes: int) -> None:
        super().__init__()
        sizes, self.start = widths(recipe, recipe.levels)[::-1], recipe.tile >> recipe.levels
        self.classes = nn.Embedding(classes, LATENT)
        self.seed = nn.Linear(2 * LATENT, sizes[0] * self.start**2)
        self.layers = nn.Sequential()
        for level, (inputs, outputs) in enumerate(pairwise(sizes)):
            self.layers.extend([nn.GroupNorm(4, inputs), nn.ReLU(), transposed(inputs, outputs)])
            if recipe.attention and level == 0:
                self.layers.append(SelfAttention(outputs))
        self.layers.extend([nn.ReLU(), nn.Conv2d(sizes[-1], channels, 3, padding=1)])

    def forward(self, labels: Tensor, draw: Draw) -> Tensor:
        seed = self.seed(torch.cat([draw.normal(len(labels), LATENT), self.classes(labels)], dim=1))
        return self.layers(seed.view(len(labels), self.start, self.start, -1).permute(0, 3, 1, 2))


class Modulated(nn.Module):
    """StyleGAN2's convolution. Scaling the maps, and not the weights, lets a batch share one call."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.style, self.convolution = nn.Linear(2 * LATENT, inputs), convolution(inputs, outputs)
        self.noise = nn.Parameter(torch.zeros(outputs, 1, 1))

    def forward(self, maps: Tensor, style: Tensor, grows: bool, draw: Draw) -> Tensor:
        gains, (weight, bias) = 1 + self.style(style), self.convolution.parameters()
        spread = (gains.square() @ weight.square().sum(dim=(2, 3)).T + 1e-8).sqrt()
        maps = F.conv2d(maps * gains[..., None, None], weight, padding=1) * (1.4 / spread)[..., None, None]
        maps = doubled(maps) if grows else maps
        return bent(
            torch.addcmul(maps + bias[:, None, None], self.noise, draw.normal(len(maps), 1, *maps.shape[2:]))
        )


class Stylegan(nn.Module):
    def __init__(self, recipe: GanRecipe, channels: int, classes: int) -> None:
        super().__init__()
        sizes, start = widths(recipe, recipe.levels)[::-1], recipe.tile >> recipe.levels
        self.classes = nn.Embedding(classes, LATENT)
        self.mapping = nn.ModuleList(nn.Linear(2 * LATENT, 2 * LATENT) for _ in range(2))
        self.constant = nn.Parameter(torch.randn(1, sizes[0], start, start))
        self.layers = nn.ModuleList(Modulated(*pair) for pair in pairwise([*sizes, sizes[-1]]))
        self.attention = SelfAttention(sizes[1]) if recipe.attention else nn.Identity()
        self.out = nn.Conv2d(sizes[-1], channels, 1)

    def forward(self, labels: Tensor, draw: Draw) -> Tensor:
        style = torch.cat([draw.normal(len(labels), LATENT), self.classes(labels)], dim=1)
        for layer in self.mapping:
            style = style + bent(layer(style))
        maps = self.constant.contiguous(memory_format=torch.channels_last)
        for number, layer in enumerate(self.layers, 1):
            maps = layer(maps, style, number < len(self.layers), draw)
            maps = self.attention(maps) if number == 1 else maps
        return self.out(maps)


class Unet(nn.Module):
    """Takes tiles of any size that its optics' stride divides."""

    def __init__(self, recipe: GanRecipe, inputs: int, channels: int, classes: int) -> None:
        super().__init__()
        sizes = widths(recipe, recipe.levels - 1)
        self.first, self.classes = convolution(inputs, sizes[0]), nn.Embedding(classes, sum(sizes))
        self.downs = nn.ModuleList(convolution(*pair, 4, 2) for pair in pairwise(sizes))
        self.middle = convolution(sizes[-1], sizes[-1])
        self.attention = SelfAttention(sizes[-1]) if recipe.attention else nn.Identity()
        self.ups = nn.ModuleList(convolution(*pair) for pair in pairwise(sizes[::-1]))
        self.last, self.sizes = nn.Conv2d(sizes[0], channels, 3, padding=1), sizes
        nn.init.normal_(self.classes.weight, std=0.3)

    def forward(self, maps: Tensor, labels: Tensor) -> Tensor:
        gains = (1 + self.classes(labels)[..., None, None]).split(self.sizes, dim=1)
        skips = [bent(self.first(maps.contiguous(memory_format=torch.channels_last))) * gains[0]]
        for down, gain in zip(self.downs, gains[1:], strict=True):
            skips.append(bent(down(skips[-1])) * gain)
        maps = self.attention(bent(self.middle(skips.pop())))
        for up in self.ups:
            maps = bent(doubled(up(maps)) + skips.pop())
        return self.last(maps)


class Discriminator(nn.Module):
    """Scores patches, each by its projection on the class. With all the levels, a patch is the whole tile."""

    def __init__(self, recipe: GanRecipe, channels: int, classes: int, levels: int) -> None:
        super().__init__()
        sizes = widths(recipe, levels)
        self.layers = nn.Sequential()
        for level, pair in enumerate(pairwise([channels, *sizes[1:]]), 1):
            self.layers.extend([convolution(*pair, 4, 2), nn.LeakyReLU(SLOPE)])
            if recipe.attention and level == max(levels - 1, 1):
                self.layers.append(SelfAttention(pair[1]))
        # The extra map shows how a tile differs from others of its class, which gives away a repeated one.
        self.last = convolution(sizes[-1] + 1, sizes[-1] // 2)
        self.scores, self.classifier = (
            nn.Conv2d(sizes[-1] // 2, classes + 1, 1),
            nn.Linear(sizes[-1] // 2, classes),
        )

    def forward(self, tiles: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """A score for each tile and patch, and the auxiliary classifier's logits."""
        maps = self.layers(tiles.contiguous(memory_format=torch.channels_last))
        alike = (labels[:, None] == labels).to(maps)
        apart = maps - torch.einsum("ab,bchw->achw", alike / alike.sum(dim=1, keepdim=True), maps)
        variety = (apart.square().mean(dim=1, keepdim=True) + 1e-8).sqrt()
        maps = bent(self.last(torch.cat([maps, variety], dim=1)))
        scores = self.scores(maps).flatten(2)
        own = scores[torch.arange(len(labels)), labels]
        return scores[:, -1] + own, self.classifier(maps.mean(dim=(2, 3)))
