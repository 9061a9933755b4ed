"""Pretrained feature extractors, by hub name or from a folder."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models.efficientnet import EfficientNetFeatures
from timm.models.mobilenetv3 import MobileNetV3Features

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
    backbone: Any = timm.create_model(
        architecture, features_only=True, out_indices=[strides.index(s) for s in STRIDES]
    )
    if isinstance(backbone, MobileNetV3Features | EfficientNetFeatures):  # these would run to their end
        backbone.blocks = backbone.blocks[: backbone.feature_info.get("stage")[-1]]
    return backbone


def load_needed(network: torch.nn.Module, weights: Mapping[str, torch.Tensor], spare: str = "") -> None:
    """Weights whose names start with `spare` may be left over, as those of blocks that were cut off are."""
    needed = network.state_dict()
    network.load_state_dict({k: v for k, v in weights.items() if k in needed or not k.startswith(spare)})


def pretrained(name: str, option: str | None, **options: Any) -> Any:
    """A timm network by name or from a folder. `option` is how the user can give such a folder."""
    source = (
        f"local-dir:{folder}" if (folder := Path(name).expanduser()).is_dir() else name.removeprefix("timm/")
    )
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)  # it would name the unused head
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
    """The backbone, with its filters frozen, and the name of its architecture."""
    whole = pretrained(name, "--backbone", features_only=True)
    with reporting_weights(name, "--backbone"):
        architecture = whole.pretrained_cfg["architecture"]
        load_needed(backbone := empty_backbone(architecture), whole.state_dict())
    # The first stage and the depthwise kernels are plain filters, which need no tuning and cost much to tune.
    backbone.eval()(torch.zeros(1, 3, 32, 32))[0].sum().backward()
    for parameter in backbone.parameters():
        depthwise = parameter.ndim == 4 and parameter.shape[1] == 1
        parameter.requires_grad_(parameter.grad is None and not depthwise)
        parameter.grad = None
    return backbone.train(), architecture
