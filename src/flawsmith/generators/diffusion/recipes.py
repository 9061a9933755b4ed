"""What tells one diffusion method from another."""

from typing import Any, Literal

from pydantic import Field

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.settings import Settings


class Recipe(Settings, frozen=True):
    """The defaults are for a Stable Diffusion base."""

    rank: int = Field(default=0, ge=0, le=256)
    """Of the LoRA on the attention projections; 0 for none."""
    convolutions: bool = False
    """Whether the LoRA covers the residual blocks too."""
    trains: Literal["adapters", "unet", "everything"] = "adapters"
    identifier: bool = False
    """Whether each class's prompt holds a rare word of its own."""
    tokens: int = Field(default=0, ge=0, le=8)
    """New word embeddings for each class."""
    mask: Literal["none", "channel", "controlnet"] = "none"
    mask_dropout: float = Field(default=0.1, ge=0, le=1)
    prior: int = Field(default=0, ge=0, le=10_000)
    """How many of the base's own pictures are learned too, so that it keeps what it knew."""
    defect_weight: float = Field(default=0, ge=0)
    """The loss inside the mask counts one plus this."""
    prompt_noise: float = Field(default=0, ge=0)
    """Added to the prompt's embedding in training, as a share of its spread."""

    tile: int = Field(default=256, ge=16, le=1024)
    views: int = Field(default=192, ge=1, le=100_000)
    """How many flipped and zoomed tiles are encoded, once, to be learned from."""
    steps: int = Field(default=700, ge=1, le=10_000_000)
    batch: int = Field(default=4, ge=1, le=1024)
    rate: float = Field(default=5e-4, gt=0)
    decay: bool = True
    """Whether the rate warms up and then falls along a cosine."""

    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    sampler: Literal["dpm", "ddim", "ddpm"] = "dpm"
    sampling_steps: int = Field(default=8, ge=1, le=999)
    guidance: float = Field(default=2.5, ge=1, le=30)
    """Classifier-free guidance. Above 1, a step costs twice as much."""
    guided_share: float = Field(default=0.375, ge=0, le=1)
    """Of the steps. Only the first are guided, since it is they that settle whether a defect appears."""

    @property
    def learns(self) -> bool:
        return bool(self.rank or self.tokens or self.mask != "none" or self.trains != "adapters")


SAMPLING = ("precision", "sampler", "sampling_steps", "guidance", "guided_share")
"""The settings that may still change after fitting."""

COMPACT_TILE = 48
PRETRAINING = Recipe(trains="everything", tile=COMPACT_TILE, views=8192, steps=3200, batch=16, rate=4e-3)

RECIPES = {
    "stableidg": Recipe(rank=4, identifier=True, mask="channel"),
    "lora": Recipe(rank=4),
    "dreambooth": Recipe(trains="unet", identifier=True, prior=64, batch=2, rate=5e-6),
    "textual-inversion": Recipe(tokens=4, rate=5e-3),
    "controlnet": Recipe(rank=4, mask="controlnet", rate=1e-4),
    "ddpm": PRETRAINING.changed({"steps": 2000, "sampler": "ddim", "sampling_steps": 20}),
}

ON_COMPACT: dict[str, dict[str, Any]] = {
    "stableidg": {"rank": 16, "convolutions": True, "rate": 4e-3},
    "lora": {"rank": 16, "rate": 4e-3},
    "dreambooth": {"prior": 256, "batch": 4, "rate": 2e-4},
    "textual-inversion": {"rate": 2e-2},
    "controlnet": {"rank": 16, "rate": 1e-3},
}
"""A compact base is cheap to run and knows little, so it gets larger adapters and rates."""

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "rank": 4, "convolutions": False, "rate": 5e-4, "decay": False, "steps": 700,
        "defect_weight": 0, "prompt_noise": 0,
    },
}  # fmt: skip


def recipe_for(method: str, compact: bool, tile: int, preset: str | None) -> Recipe:
    """The method's defaults on a base that was made for tiles of this size."""
    recipe = RECIPES[method]
    settings: dict[str, Any] = {"tile": min(recipe.tile, tile)}
    if compact and method in ON_COMPACT:
        settings |= {"views": 2048, "batch": 8, **ON_COMPACT[method]}
    if preset is not None:
        if method != "stableidg" or preset not in PRESETS:
            raise FlawsmithError(f"{method} has no preset named {preset}", fix="stableidg has one: paper")
        settings |= PRESETS[preset]
    return recipe.changed(settings)
