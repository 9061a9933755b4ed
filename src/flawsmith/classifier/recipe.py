"""Which parts of MF-GNN a classifier uses."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.settings import Settings


class Recipe(Settings, frozen=True):
    """The defaults train nothing, which is what measures best."""

    encoder: str = "vit_small_patch14_dinov2.lvd142m"
    """A timm name or folder."""
    side: int = Field(default=168, ge=28, le=1036)
    features: Literal["statistics", "pooled"] = "statistics"
    even_light: bool = True
    rotation_steps: int = Field(default=0, ge=0, le=1_000_000)
    """Of tuning the encoder to tell how an image was turned."""
    graph: bool = True

    network: bool = False
    """Whether the paper's network is trained on the features. All that follows belongs to it."""
    text: bool = False
    text_model: str = "google-bert/bert-base-uncased"
    glossary: bool = False
    fusion: Literal["gate", "vae"] = "gate"
    alignment: float = Field(default=0.1, ge=0)
    gcn_layers: int = Field(default=2, ge=0, le=8)
    pseudo_labels: bool = True
    epochs: int = Field(default=100, ge=1, le=100_000)
    patience: int = Field(default=10, ge=1)
    rate: float = Field(default=1e-3, gt=0)


PAPER = Recipe(
    encoder="wide_resnet50_2.racm_in1k", side=224, features="pooled", even_light=False, rotation_steps=20,
    network=True, text=True, glossary=True,
)  # fmt: skip
NETWORK_ONLY = list(Recipe.model_fields)[list(Recipe.model_fields).index("network") + 1 :]


def recipe_for(preset: str | None, settings: Mapping[str, object]) -> Recipe:
    if preset not in (None, "paper"):
        raise FlawsmithError(f"there is no preset named {preset}", fix="There is one: paper")
    recipe = (PAPER if preset else Recipe()).changed(settings)
    if not recipe.network and (idle := [name for name in settings if name in NETWORK_ONLY]):
        raise FlawsmithError(f"the setting {idle[0]} belongs to the network", fix="Add --set network=true")
    return recipe
