"""`gather`: the pretrained weights, in a folder to carry to a PC that has no network."""

import shutil
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import timm
from huggingface_hub import hf_hub_download
from pydantic import BaseModel

from flawsmith.classifier.recipe import PAPER, Recipe
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import write_file, writing
from flawsmith.core.manifests import first_line
from flawsmith.core.outputs import output_folder
from flawsmith.core.progress import console
from flawsmith.generators.fitting import STANDARD_BASE
from flawsmith.inspector.settings import FRAME_NETWORK, STUDENT_BACKBONE, Training
from flawsmith.nets.embedding import EXTRACTORS
from flawsmith.nets.hub import cached_first
from flawsmith.nets.perceptual import TRUNK
from flawsmith.workflows.inputs import Location, as_path

INCEPTION, DINO = EXTRACTORS["inception"][0], EXTRACTORS["dinov2"][0]
PURPOSES = {
    "inspector": [Training.backbone, STUDENT_BACKBONE],
    "classifier": [Recipe().encoder],
    "score": [INCEPTION, DINO, TRUNK],
    "compare": [Training.backbone, INCEPTION, FRAME_NETWORK],
    "paper": [PAPER.encoder, PAPER.text_model],
    "diffusion": [STANDARD_BASE],
}
NETWORK = ["config.json", "model.safetensors"]
FILES = {
    PAPER.text_model: [*NETWORK, "tokenizer.json", "tokenizer_config.json", "vocab.txt"],
    STANDARD_BASE: [
        "model_index.json", "scheduler/scheduler_config.json",
        *(f"text_encoder/{name}" for name in NETWORK),
        "tokenizer/merges.txt", "tokenizer/vocab.json",
        "tokenizer/special_tokens_map.json", "tokenizer/tokenizer_config.json",
        "unet/config.json", "unet/diffusion_pytorch_model.safetensors",
        "vae/config.json", "vae/diffusion_pytorch_model.safetensors",
    ],
}  # fmt: skip
"""Of those that are not timm's. Their repositories hold the same weights several times over."""


class Gathered(BaseModel):
    models: dict[str, int]
    """The bytes of each, by its name on the hub."""


def gather(out: Location, only: Sequence[str] | str = ()) -> Gathered:
    """Fetches every model that flawsmith can ask for, or `only` some purposes and timm names.

    `out` is laid out as the hub's cache, with no links, so `HF_HUB_CACHE` can name a copy of it.
    """
    names = (only if isinstance(only, str) else ",".join(only)).lower().replace(",", " ").split()
    models = [model for name in names for model in PURPOSES.get(name, [name])]
    repositories = sorted(set(map(repository_of, models or chain(*PURPOSES.values()))))
    with output_folder(as_path(out), command="gather", models=repositories) as folder:
        return Gathered(models={name: bring(name, folder) for name in repositories})


def repository_of(model: str) -> str:
    if model in FILES:
        return model
    try:
        settings = timm.models.get_pretrained_cfg(model.removeprefix("timm/"))
    except RuntimeError:  # an unknown tag
        settings = None
    if not (settings and settings.hf_hub_id):
        fix = f"Give some of {', '.join(PURPOSES)}, or a timm name such as {FRAME_NETWORK}"
        raise FlawsmithError(f"there are no weights named {model}", fix=fix)
    return settings.hf_hub_id


def bring(repository: str, folder: Path) -> int:
    """By way of this machine's own cache, so that nothing is fetched twice."""
    console.print(f"Fetching {repository}")
    home, size, revision = folder / f"models--{repository.replace('/', '--')}", 0, None
    for name in FILES.get(repository, ["model.safetensors"]):
        source = fetched(repository, name, revision)
        revision = source.parents[name.count("/")].name  # all from one commit, should a new one come
        with source.open("rb") as original, writing(home / "snapshots" / revision / name) as copy:
            shutil.copyfileobj(original, copy)
        write_file(home / "refs/main", revision.encode())
        size += source.stat().st_size
    return size


def fetched(repository: str, name: str, revision: str | None) -> Path:
    try:
        return Path(cached_first(lambda: hf_hub_download(repository, name, revision=revision)))
    except Exception as error:  # the hub's client has many kinds
        fix = "Run this where the hub can be reached, or leave the model out with --only"
        raise FlawsmithError(
            f"cannot fetch {name} ({first_line(error)})", file=repository, fix=fix
        ) from error
