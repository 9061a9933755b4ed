"""A generator's folder: a manifest, and the real images that it plans and paints from."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import write_file
from flawsmith.core.manifests import read_manifest, reporting_damage
from flawsmith.data import load_dataset, write_coco, write_sample
from flawsmith.generators.diffusion.recipes import Recipe
from flawsmith.generators.gan.recipes import GanRecipe
from flawsmith.generators.procedural.style import Style

MANIFEST, EXAMPLES, WEIGHTS = "generator.json", "examples", "weights.safetensors"


class Diffusion(BaseModel, frozen=True):
    base: str | None
    """A hub name or a path; None if the base is in the generator's own folder."""
    base_digest: str
    recipe: Recipe


class Manifest(BaseModel, frozen=True):
    format_version: int = 1
    method: str
    seed: int
    examples: list[str]
    """The name that each stored image had in its dataset."""
    learned_from: list[str] = []
    """The digests of the real images behind its weights."""
    diffusion: Diffusion | None = None
    gan: GanRecipe | None = None
    described: dict[str, Style] = {}
    settings: dict[str, Any] = {}
    """Changes to every style. The files that they and `described` name lie in the generator's folder."""


def is_generator(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def write_examples(folder: Path, examples: Dataset) -> None:
    numbered = (replace(sample, name=f"{number:06d}.png") for number, sample in enumerate(examples))
    write_coco(folder / EXAMPLES, [write_sample(folder / EXAMPLES, s) for s in numbered], examples.classes)


def with_files_copied(manifest: Manifest, folder: Path) -> Manifest:
    def copied(file: Path) -> Path:
        try:
            content = file.read_bytes()
        except OSError as error:
            raise FlawsmithError(f"cannot be read ({error.strerror})", file=file) from error
        name = Path(f"shape-{hashlib.sha256(content).hexdigest()[:12]}{file.suffix.lower()}")
        write_file(folder / name, content)
        return name

    return with_files(manifest, copied)


def with_files(manifest: Manifest, moved: Callable[[Path], Path]) -> Manifest:
    described = {
        label: style.changed({"file": moved(style.file)}) if style.file else style
        for label, style in manifest.described.items()
    }
    settings = {k: moved(Path(v).expanduser()) if k == "file" else v for k, v in manifest.settings.items()}
    return manifest.model_copy(update={"described": described, "settings": settings})


def read_generator(folder: Path) -> tuple[Manifest, Dataset]:
    manifest = read_manifest(folder / MANIFEST, Manifest, "generator")
    stored = load_dataset(folder / EXAMPLES / "annotations.json")
    with reporting_damage(folder, "generator"):
        if stored.problems:
            raise ValueError(stored.problems[0].rstrip("."))
        named = [replace(sample, name=name) for sample, name in zip(stored, manifest.examples, strict=True)]
    return with_files(manifest, lambda file: folder / file.name), stored.with_samples(named)
