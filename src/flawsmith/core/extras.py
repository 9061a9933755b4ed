"""Optional dependencies."""

from importlib.util import find_spec

from flawsmith.core.errors import FlawsmithError

MODULES = {
    "diffusion": ("accelerate", "diffusers", "peft", "transformers"),
    "mesh": ("trimesh",),
    "ray": ("ray",),
    "score": ("skimage", "torchmetrics"),
    "text": ("transformers",),
}


def require(extra: str) -> None:
    if missing := [module for module in MODULES[extra] if find_spec(module) is None]:
        raise FlawsmithError(
            f"this needs {', '.join(missing)}", fix=f'Install them with: pip install "flawsmith[{extra}]"'
        )
