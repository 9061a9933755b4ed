"""What tells one GAN from another."""

from typing import Any, Literal

from pydantic import Field

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.settings import Settings
from flawsmith.generators.tiles import Optics


class GanRecipe(Settings, frozen=True):
    """The defaults are for two processor cores."""

    tile: int = Field(default=32, ge=16, le=512, multiple_of=16)
    width: int = Field(default=16, ge=8, le=256, multiple_of=8)
    """The channels at full resolution. They double with each halving, up to eight times this."""
    views: int = Field(default=4096, ge=1, le=100_000)
    steps: int = Field(default=4000, ge=1, le=10_000_000)
    batch: int = Field(default=12, ge=2, le=1024)
    rate: float = Field(default=1e-3, gt=0)
    loss: Literal["logistic", "wgan-gp"] = "logistic"
    r1: float = Field(default=0, ge=0)
    """A penalty on the discriminator's slope at real tiles."""
    auxiliary: float = Field(default=0, ge=0)
    """The weight of a classifier that shares the discriminator's features."""
    focal: float = Field(default=0, ge=0, le=10)
    """The exponent that turns that classifier's loss into the focal loss."""
    attention: bool = False
    augment: bool = False
    """Whether the discriminator sees every tile through differentiable augmentation."""
    fidelity: float = Field(default=5, ge=0)
    """The weight of pix2pix's reconstruction loss, and of CycleGAN's cycle loss."""

    @property
    def levels(self) -> int:
        """How often the tile is halved, which leaves four pixels or more."""
        return min((self.tile & -self.tile).bit_length() - 1, self.tile.bit_length() - 3)

    @property
    def optics(self) -> Optics:
        """A U-Net is cheap enough to paint a large defect at nearly its own grain."""
        widest = max(160 / self.tile, 1.7)
        return Optics(self.tile, 2 ** (self.levels - 1), max(self.tile / 128, 1.6), widest, 3 * widest)


RECIPES: dict[str, dict[str, Any]] = {
    "dcgan": {"r1": 4},
    "stylegan": {"augment": True, "r1": 3},
    "pix2pix": {"steps": 3000, "batch": 8, "r1": 0.3},
    "cyclegan": {"steps": 2000, "batch": 6, "r1": 0.3},
}
PRESETS = {"gpu": {"tile": 256, "width": 32, "steps": 20_000, "batch": 16, "rate": 5e-4}}


def gan_recipe(method: str, preset: str | None, changes: dict[str, object]) -> GanRecipe:
    if preset is not None and preset not in PRESETS:
        raise FlawsmithError(f"{method} has no preset named {preset}", fix="It has one: gpu")
    settings = RECIPES[method] | PRESETS.get(preset or "", {}) | changes
    recipe = GanRecipe().changed(settings)
    if recipe.focal and not recipe.auxiliary:
        raise FlawsmithError("the focal loss is the auxiliary classifier's", fix="Add --set auxiliary=1")
    return recipe
