"""A generator's folder: a manifest, and the real images that it plans and paints from."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset
from flawsmith.core.manifests import read_manifest, reporting_damage
from flawsmith.data import load_dataset, write_coco, write_sample
from flawsmith.generators.diffusion.recipes import Recipe

MANIFEST, EXAMPLES = "generator.json", "examples"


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


def is_generator(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def write_examples(folder: Path, examples: Dataset) -> None:
    numbered = (replace(sample, name=f"{number:06d}.png") for number, sample in enumerate(examples))
    write_coco(folder / EXAMPLES, [write_sample(folder / EXAMPLES, s) for s in numbered], examples.classes)


def read_generator(folder: Path) -> tuple[Manifest, Dataset]:
    manifest = read_manifest(folder / MANIFEST, Manifest, "generator")
    stored = load_dataset(folder / EXAMPLES / "annotations.json")
    with reporting_damage(folder, "generator"):
        if stored.problems:
            raise ValueError(stored.problems[0].rstrip("."))
        named = [replace(sample, name=name) for sample, name in zip(stored, manifest.examples, strict=True)]
    return manifest, stored.with_samples(named)
