"""Pretrained feature extractors, by hub name or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torch

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.manifests import first_line
from flawsmith.nets.hub import cached_first

STRIDES = (4, 8, 16)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def placed[Module: torch.nn.Module](network: Module) -> Module:
    """On the best device, laid out as convolutions run fastest."""
    return network.to(best_device()).to(memory_format=torch.channels_last)


def empty_backbone(architecture: str) -> Any:
    """A timm network, cut to return a map for each of `STRIDES`. Its weights are still to be loaded."""
    if not timm.is_model(architecture):
        raise ValueError(f"timm has no architecture named {architecture}")
    with torch.device("meta"):
        outline: Any = timm.create_model(architecture, features_only=True)
    strides = outline.feature_info.reduction()
    if not set(STRIDES) <= set(strides):
        raise ValueError(f"{architecture} has no feature maps at strides 4, 8 and 16")
    return timm.create_model(
        architecture, features_only=True, out_indices=[strides.index(s) for s in STRIDES]
    )


def pretrained(name: str, option: str | None, **options: Any) -> Any:
    """A timm network by name or from a folder. `option` is how the user can give such a folder."""
    source = (
        f"local-dir:{folder}" if (folder := Path(name).expanduser()).is_dir() else name.removeprefix("timm/")
    )
    with reporting_weights(name, option):
        return cached_first(lambda: timm.create_model(source, pretrained=True, **options))


@contextmanager
def reporting_weights(name: str, option: str | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # timm, the hub's client and safetensors each raise their own kinds
        offline = f", or give {option} a folder with a timm model's config.json and model.safetensors"
        raise FlawsmithError(
            f"cannot use the pretrained weights {name} ({first_line(error)})",
            fix=f"Go online once, or bring them with flawsmith gather{offline if option else ''}",
        ) from error


def pretrained_backbone(name: str) -> tuple[Any, str]:
    """The backbone, with its first stage frozen, and the name of its architecture."""
    whole = pretrained(name, "--backbone", features_only=True)
    with reporting_weights(name, "--backbone"):
        architecture = whole.pretrained_cfg["architecture"]
        backbone, weights = empty_backbone(architecture), whole.state_dict()
        backbone.load_state_dict({key: weights[key] for key in backbone.state_dict()})
    # The first stage holds edge filters that need no tuning, and costs the most to tune.
    backbone.eval()(torch.zeros(1, 3, 32, 32))[0].sum().backward()
    for parameter in backbone.parameters():
        parameter.requires_grad_(parameter.grad is None)
        parameter.grad = None
    return backbone.train(), architecture
