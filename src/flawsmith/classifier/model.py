"""A taught classifier: its answers, and its folder on disk."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
import safetensors.torch
from pydantic import BaseModel, Field
from scipy.special import softmax

from flawsmith.classifier.answers import Answer, Classification, Image, Legend, opened
from flawsmith.classifier.calibration import Calibration, familiarity
from flawsmith.classifier.encoder import Blueprint, Encoder
from flawsmith.classifier.material import Judge, Material
from flawsmith.classifier.propagation import Propagation
from flawsmith.classifier.recipe import Recipe
from flawsmith.classifier.settings import MANIFEST
from flawsmith.classifier.trained import Curves, Trained
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels, write_file
from flawsmith.core.manifests import read_manifest, reporting_damage, write_manifest
from flawsmith.core.outputs import check_finished
from flawsmith.nets.cache import BATCH

ENCODER = "encoder.safetensors"


class Known(BaseModel, frozen=True):
    """An image, or a crop of one, that the classifier has learned from."""

    name: str
    digest: str
    group: str


class Manifest(BaseModel, frozen=True):
    format_version: int = 1
    recipe: Recipe
    encoder: Blueprint
    seed: int
    bits: int
    """The depth that its 16-bit images use; 8 if it has none."""
    seen: list[str]
    """The digests of the real frames behind its labelled images, which no test may use."""
    classes: list[str]
    """A class's place here is its id, which never changes."""
    descriptions: dict[str, list[str]]
    support: list[Known]
    unlabelled: list[Known]
    calibration: Calibration
    curves: Curves
    data: str | None = None
    """Where the last teaching's images lay, for `export` to check on."""
    arrays: str = Field(default="", pattern=r"^(arrays-\w+\.safetensors)?$")
    """Named by its content, so that a teaching that is cut short leaves the earlier classifier whole."""


def fit_judge(material: Material, recipe: Recipe, seed: int) -> tuple[Judge, Curves]:
    return (
        Trained.fit(material, recipe, seed)
        if recipe.network
        else (Propagation.fit(material, recipe.graph), {})
    )


@dataclass(frozen=True, eq=False)
class Classifier:
    manifest: Manifest
    encoder: Encoder = field(repr=False)
    material: Material = field(repr=False)
    judge: Judge = field(repr=False)

    @property
    def classes(self) -> list[str]:
        return self.manifest.classes

    @cached_property
    def legend(self) -> Legend:
        manifest, labels = self.manifest, (self.classes[number] for number in self.material.labels)
        return Legend(
            classes=self.classes,
            support=[(known.name, label) for known, label in zip(manifest.support, labels, strict=True)],
            least_familiarity=manifest.calibration.least_familiarity,
            bits=manifest.bits,
        )

    def classify(
        self, images: Iterable[Image], together: bool = False, unknown: bool = True
    ) -> Iterator[Classification]:
        """Only an image's pixels count: never its name, nor its folder."""
        seen: list[tuple[str, Floats | str]] = []
        for batch in batched(images, BATCH, strict=False):
            seen += self._features(batch)
            if not together:
                yield from self._answers(seen, False, unknown)
                seen.clear()
        yield from self._answers(seen, True, unknown)

    def prepared(self, pixels: Pixels) -> Floats:
        return self.encoder.prepared(pixels, self.manifest.bits)

    def _features(self, images: Sequence[Image]) -> list[tuple[str, Floats | str]]:
        """Each image's name, and its features or why it has none."""
        found = [opened(image, self.prepared) for image in images]
        usable = [image for _, image in found if not isinstance(image, str)]
        features = iter(self.encoder.features(np.stack(usable)) if usable else ())
        return [(name, image if isinstance(image, str) else next(features)) for name, image in found]

    def _answers(
        self, seen: Sequence[tuple[str, Floats | str]], together: bool, unknown: bool
    ) -> Iterator[Classification]:
        usable = [features for _, features in seen if not isinstance(features, str)]
        answers = self.answers(np.stack(usable), together, unknown) if usable else iter(())
        for name, features in seen:
            if isinstance(features, str):
                yield Classification(name, None, 0, reason=features)
            else:
                yield Classification(name, *next(answers))

    def answers(self, features: Floats, together: bool = False, unknown: bool = True) -> Iterator[Answer]:
        material, calibration = self.material, self.manifest.calibration
        alone = self.judge.alone(features)
        odds = softmax(
            calibration.sharpness * (self.judge.together(features) if together else alone).likeness, axis=1
        )
        for own, row, familiar in zip(
            features, odds, familiarity(material, features, alone.likeness), strict=True
        ):
            similarity = material.known[: len(material.labels)] @ material.standardised(own)
            yield self.legend.answer(row, familiar, similarity, unknown)

    def save(self, folder: Path) -> None:
        arrays = {part.name: getattr(self.material, part.name) for part in fields(Material)}
        arrays |= {f"judge.{name}": array for name, array in self.judge.arrays().items()}
        content = safetensors.numpy.save(
            {name: np.require(array, requirements="C") for name, array in arrays.items()}
        )
        name = f"arrays-{hashlib.sha256(content).hexdigest()[:12]}.safetensors"
        weights = {
            name: tensor.cpu().contiguous() for name, tensor in self.encoder.network.state_dict().items()
        }
        write_file(folder / name, content)
        write_file(folder / ENCODER, safetensors.torch.save(weights))
        manifest = self.manifest.model_copy(update={"arrays": name})
        write_manifest(folder / MANIFEST, manifest, folder / name, folder / ENCODER)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """Needs no network, and runs no code from the folder."""
        folder = Path(folder).expanduser()
        if not is_classifier(folder):
            check_finished(folder)
            cause = f"not a classifier: it has no {MANIFEST}"
            raise FlawsmithError(cause, file=folder, fix="Give the folder that teach wrote")
        manifest = read_manifest(folder / MANIFEST, Manifest, "classifier")
        recipe = manifest.recipe
        with reporting_damage(folder, "classifier"):
            encoder = Encoder.restored(
                manifest.encoder, safetensors.torch.load_file(folder / ENCODER), recipe
            )
            arrays = safetensors.numpy.load_file(folder / manifest.arrays)
            material = Material(*(arrays.pop(part.name) for part in fields(Material)))
            learned = {name.removeprefix("judge."): array for name, array in arrays.items()}
            judge: Judge = (
                Trained.restored(material, recipe, learned)
                if recipe.network
                else Propagation(material, recipe.graph, **learned)
            )
        return cls(manifest, encoder, material, judge)


def is_classifier(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()
