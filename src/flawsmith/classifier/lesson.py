"""Joining new images to what a classifier knows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from flawsmith.classifier.calibration import calibrate
from flawsmith.classifier.encoder import Encoder
from flawsmith.classifier.material import Material
from flawsmith.classifier.model import (
    Classifier,
    Known,
    Manifest,
    fit_judge,
)
from flawsmith.classifier.recipe import Recipe
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.core.geometry import Floats
from flawsmith.core.images import pixel_digest
from flawsmith.core.intensity import as_shares, used_bits
from flawsmith.core.progress import track
from flawsmith.core.seeds import random_stream
from flawsmith.data.reading import left_out
from flawsmith.data.shots import Shot

MOST_UNLABELLED = 2000


class Lesson:
    """One teaching. Only new images are encoded; the judge is fitted anew."""

    def __init__(self, earlier: Classifier | None, recipe: Recipe, seed: int, problems: list[str]) -> None:
        if recipe.text:
            require("text")
        self.earlier, self.recipe, self.problems = earlier, recipe, problems
        self.seed = earlier.manifest.seed if earlier else seed
        self.encoder = earlier.encoder if earlier else Encoder.pretrained(recipe)
        self.support = list(earlier.manifest.support) if earlier else []
        self.labels = [earlier.classes[number] for number in earlier.material.labels] if earlier else []
        self.pool = list(earlier.manifest.unlabelled) if earlier else []
        self.features: dict[str, Floats] = {}
        if earlier:
            known = np.vstack([earlier.material.support, earlier.material.unlabelled])
            self.features = {k.digest: row for k, row in zip([*self.support, *self.pool], known, strict=True)}
        self.fresh: dict[str, Shot] = {}

    def teach(
        self, classes: list[str], described: dict[str, list[str]], shots: Sequence[Shot], pool: Sequence[Shot]
    ) -> Classifier:
        self._add_support(shots)
        if empty := [label for label in classes if label not in self.labels]:
            raise FlawsmithError(f"no image of {empty[0]} can be used. {' '.join(self.problems).rstrip('.')}")
        self._add_unlabelled(pool)
        curves = dict(self.earlier.manifest.curves) if self.earlier else {}
        if self.recipe.rotation_steps and not self.earlier:
            curves["rotation loss"] = self.encoder.learn_rotations(list(self._prepared()), self.seed)
        self.features |= zip(self.fresh, self.encoder.encode(self._prepared()), strict=True)

        features = np.array([self.features[known.digest] for known in (*self.support, *self.pool)])
        support, unlabelled = np.split(features, [len(self.support)])
        labels = np.array([classes.index(label) for label in self.labels])
        material = Material(support, labels, unlabelled, self._texts(classes, described))
        judge, judge_curves = fit_judge(material, self.recipe, self.seed)
        groups = [known.group for known in self.support]
        manifest = Manifest(
            recipe=self.recipe, encoder=self.encoder.blueprint, seed=self.seed, classes=classes,
            descriptions=described, support=self.support, unlabelled=self.pool, curves=curves | judge_curves,
            calibration=calibrate(material, groups, lambda part: fit_judge(part, self.recipe, self.seed)[0]),
        )  # fmt: skip
        return Classifier(manifest, self.encoder, material, judge)

    def _add_support(self, shots: Sequence[Shot]) -> None:
        taught = {known.digest: label for known, label in zip(self.support, self.labels, strict=True)}
        for shot, known in read_known(shots, self.problems):
            if known.digest not in taught:
                taught[known.digest] = shot.label
                self.support.append(known)
                self.labels.append(shot.label)
                self.fresh[known.digest] = shot
            elif taught[known.digest] != shot.label:
                self.problems.append(
                    f"{known.name} stays {taught[known.digest]}, and is not taught as {shot.label}."
                )
        self.pool = [known for known in self.pool if known.digest not in taught]

    def _add_unlabelled(self, shots: Sequence[Shot]) -> None:
        room, seen = max(MOST_UNLABELLED - len(self.pool), 0), {k.digest for k in (*self.support, *self.pool)}
        if len(shots) > room:
            self.problems.append(
                f"A classifier holds {MOST_UNLABELLED:,} unlabelled images, so a sample is used."
            )
        chosen = (shots[index] for index in sorted(random_stream("pool").permutation(len(shots))[:room]))
        for shot, known in read_known(chosen, self.problems):
            if known.digest not in seen:
                seen.add(known.digest)
                self.pool.append(known)
                self.fresh[known.digest] = shot

    def _prepared(self) -> Iterator[Floats]:
        bits = max(known.bits for known in (*self.support, *self.pool))
        for shot in track(self.fresh.values(), "Encoding", len(self.fresh)):
            yield self.encoder.prepared(as_shares(shot.pixels(), bits))

    def _texts(self, classes: Sequence[str], described: Mapping[str, list[str]]) -> Floats:
        if not (self.recipe.network and self.recipe.text):
            return np.zeros((len(classes), 0), np.float32)
        from flawsmith.classifier.text import text_features

        return text_features([(label, described.get(label, [])) for label in classes], self.recipe, self.seed)


def read_known(shots: Iterable[Shot], problems: list[str]) -> Iterator[tuple[Shot, Known]]:
    """Those that can be used. The others are named in `problems`."""
    for shot in shots:
        try:
            if (pixels := shot.pixels()).min() == pixels.max():
                raise FlawsmithError("it is blank")
        except FlawsmithError as error:
            problems.append(left_out(shot.sample.name, error))
            continue
        # Names repeat from one folder to the next, so an image without a group stands by its pixels.
        group = shot.sample.group or shot.sample.digest
        yield (
            shot,
            Known(
                name=shot.sample.name,
                digest=pixel_digest(pixels),
                group=group,
                bits=max(used_bits(pixels), 7 + pixels.itemsize),
            ),
        )
