"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from flawsmith.core.errors import FlawsmithError

MODULES = {
    "diffusion": ("accelerate", "diffusers", "peft", "transformers"),
    "mesh": ("trimesh",),
    "openvino": ("openvino",),
    "ray": ("ray",),
    "score": ("skimage", "torchmetrics"),
    "text": ("transformers",),
}
LIGHT = "flawsmith-light"
TRAINING = ("torch", "timm", "sklearn", "huggingface_hub")
"""What the light install leaves out."""


def require(extra: str) -> None:
    if missing := [module for module in MODULES[extra] if find_spec(module) is None]:
        raise FlawsmithError(
            f"this needs {', '.join(missing)}",
            fix=f'Install that with: pip install "{distribution()}[{extra}]"',
        )


def can_train() -> bool:
    return all(find_spec(module) for module in TRAINING)


def distribution() -> str:
    """The name under which this package was installed."""
    from importlib.metadata import distributions

    return LIGHT if any(distributions(name=LIGHT)) else "flawsmith"


def require_training(model: Path | None = None) -> None:
    if not can_train():
        fix = "Give the file that export makes of it" if model else "Use a full install of flawsmith"
        raise FlawsmithError("this needs PyTorch, which the light install leaves out", file=model, fix=fix)


@contextmanager
def reporting_light_install() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name in TRAINING:
            require_training()
        raise
