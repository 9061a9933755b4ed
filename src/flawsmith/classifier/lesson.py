"""Joining new images to what a classifier knows."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from flawsmith.classifier.answers import check_pixels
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
from flawsmith.core.intensity import used_bits
from flawsmith.core.progress import track
from flawsmith.core.seeds import random_stream
from flawsmith.data.reading import left_out
from flawsmith.data.shots import Shot
from flawsmith.data.text import some_of

MOST_UNLABELLED, DEPTH_SAMPLE = 2000, 50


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
        self.seen = set(earlier.manifest.seen if earlier else ())
        self.bits = earlier.manifest.bits if earlier else 8

    def teach(
        self, classes: list[str], described: dict[str, list[str]], shots: Sequence[Shot], pool: Sequence[Shot]
    ) -> Classifier:
        if self.bits == 8:
            self.bits = depth_of([*shots, *pool[:DEPTH_SAMPLE]])
        self._add_support(shots)
        classes = self._renamed(classes)
        described = {label: sentences for label, sentences in described.items() if label in classes}
        self._add_unlabelled(pool)
        curves = dict(self.earlier.manifest.curves) if self.earlier else {}
        if self.recipe.rotation_steps and not self.earlier:
            curves["rotation loss"] = self.encoder.learn_rotations(
                list(self._prepared(self.fresh.values())), self.seed
            )
        self.features |= zip(
            self.fresh, self.encoder.encode(self._prepared(self.fresh.values())), strict=True
        )

        features = np.array([self.features[known.digest] for known in (*self.support, *self.pool)])
        support, unlabelled = np.split(features, [len(self.support)])
        labels = np.array([classes.index(label) for label in self.labels])
        material = Material(support, labels, unlabelled, self._texts(classes, described), self._turned())
        judge, judge_curves = fit_judge(material, self.recipe, self.seed)
        groups = [known.group for known in self.support]
        manifest = Manifest(
            recipe=self.recipe, encoder=self.encoder.blueprint, seed=self.seed, classes=classes,
            bits=self.bits, seen=sorted(self.seen),
            descriptions=described, support=self.support, unlabelled=self.pool, curves=curves | judge_curves,
            calibration=calibrate(material, groups, lambda part: fit_judge(part, self.recipe, self.seed)[0]),
        )  # fmt: skip
        return Classifier(manifest, self.encoder, material, judge)

    def _add_support(self, shots: Sequence[Shot]) -> None:
        """An image that was taught before takes its new label, so that a mistake can be put right."""
        places, given = {known.digest: n for n, known in enumerate(self.support)}, dict[str, str]()
        before, conflicting = list(self.labels), []
        for shot, known in read_known(shots, self.bits, self.problems):
            if given.setdefault(known.digest, shot.label) != shot.label:
                conflicting.append(f"{known.name} (taught as {given[known.digest]})")
            elif known.digest in places:
                self.support[places[known.digest]], self.labels[places[known.digest]] = known, shot.label
            else:
                places[known.digest], self.fresh[known.digest] = len(self.support), shot
                self.support.append(known)
                self.labels.append(shot.label)
                self.seen.update(shot.sample.origins, shot.sample.learned_from)
        changes = zip(self.support, before, self.labels, strict=False)
        if moved := [f"{known.name} (was {old})" for known, old, new in changes if old != new]:
            self.problems.append(f"Moved to another class: {some_of(moved, 3)}.")
        if conflicting:
            self.problems.append(f"In two classes at once: {some_of(conflicting, 3)}.")
        self.pool = [known for known in self.pool if known.digest not in places]

    def _renamed(self, classes: list[str]) -> list[str]:
        """A class whose images have all moved to a new one hands it its id."""
        earlier = self.earlier
        for number, label in enumerate(earlier.classes if earlier else ()):
            if earlier and label not in self.labels:
                heirs = {self.labels[n] for n in np.flatnonzero(earlier.material.labels == number)}
                if len(heirs) == 1 and (heir := heirs.pop()) in classes[len(earlier.classes) :]:
                    classes = [heir if name == label else name for name in classes if name != heir]
        if empty := [label for label in classes if label not in self.labels]:
            cause = f"the class {empty[0]} would have no image. {some_of(self.problems, 2).rstrip('.')}"
            raise FlawsmithError(cause, fix="Give it some, or teach the other classes into a new folder")
        return classes

    def _add_unlabelled(self, shots: Sequence[Shot]) -> None:
        held = {known.digest for known in (*self.support, *self.pool)}
        order = (
            random_stream("pool").permutation(len(shots))
            if len(shots) + len(self.pool) > MOST_UNLABELLED
            else range(len(shots))
        )
        for shot, known in read_known((shots[index] for index in order), self.bits, self.problems):
            if known.digest in held:
                continue
            if len(self.pool) >= MOST_UNLABELLED:
                self.problems.append(
                    f"A classifier holds {MOST_UNLABELLED:,} unlabelled images; the rest are not used."
                )
                break
            held.add(known.digest)
            self.pool.append(known)
            self.fresh[known.digest] = shot

    def _turned(self) -> Floats:
        earlier = self.earlier.material.turned if self.earlier else ()
        new = self.support[len(self.earlier.manifest.support) if self.earlier else 0 :]
        rows = [*earlier, *self.encoder.encode_turned(self._prepared([self.fresh[k.digest] for k in new]))]
        return np.array(rows, np.float32)

    def _prepared(self, shots: Collection[Shot]) -> Iterator[Floats]:
        for shot in track(shots, "Encoding", len(shots)):
            yield self.encoder.prepared(shot.pixels(), self.bits)

    def _texts(self, classes: Sequence[str], described: Mapping[str, list[str]]) -> Floats:
        if not (self.recipe.network and self.recipe.text):
            return np.zeros((len(classes), 0), np.float32)
        from flawsmith.classifier.text import text_features

        return text_features([(label, described.get(label, [])) for label in classes], self.recipe, self.seed)


def depth_of(shots: Sequence[Shot]) -> int:
    """8 if none has 16 bits; else the camera's likely depth, which the classifier then keeps for good."""
    depths = [8]
    for shot in shots:
        with suppress(FlawsmithError):
            if (pixels := shot.pixels()).dtype == np.uint16:
                depths.append(max(used_bits(pixels), 10))
    return max(depths) + max(depths) % 2


def read_known(shots: Iterable[Shot], bits: int, problems: list[str]) -> Iterator[tuple[Shot, Known]]:
    """Those that can be used. The others are named in `problems`."""
    for shot in shots:
        try:
            check_pixels(pixels := shot.pixels(), bits)
        except FlawsmithError as error:
            problems.append(left_out(shot.sample.name, error))
            continue
        group = shot.sample.group or shot.sample.digest
        yield shot, Known(name=shot.sample.name, digest=pixel_digest(pixels), group=group)
