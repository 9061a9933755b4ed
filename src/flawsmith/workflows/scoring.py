"""`score`: how like the real defects the generated ones are."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from typing import Literal

import cv2
import numpy as np
import torch
from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.core.geometry import Floats
from flawsmith.core.intensity import as_grey, as_shares, used_bits
from flawsmith.core.progress import track
from flawsmith.core.seeds import random_stream
from flawsmith.data.reading import readable
from flawsmith.data.shots import Shot
from flawsmith.data.text import counted, some_of
from flawsmith.generators.stored import is_generator
from flawsmith.line.crew import Crew
from flawsmith.metrics import pairs
from flawsmith.metrics.bootstrap import estimate, resampled_weights
from flawsmith.metrics.distributions import Gram, copies
from flawsmith.metrics.halves import real_floor, set_figures, set_intervals
from flawsmith.nets.embedding import Embedder
from flawsmith.nets.perceptual import Lpips
from flawsmith.workflows.inputs import Data, Location, as_path, grouped, open_data, open_sides, warn

MOST_SHOTS, MOST_PAIRS = 500, 50
"""For each class; beyond them, a fixed sample is used."""
NARROWEST_PAIR, SHOTS_A_BATCH = 11, 2

Kind = Literal["frames", "crops"]


class Figures(BaseModel):
    """A figure is None where the images are too few for it, or the extractor cannot give it."""

    generated: int
    real: int
    fid: float | None = None
    kid: float | None = None
    inception_score: float | None = None
    mmd_rbf: float | None = None
    mmd_linear: float | None = None
    one_nn: float | None = None
    diversity: float | None = None
    copying_rate: float | None = None
    lpips: float | None = None
    psnr: float | None = None
    ssim: float | None = None
    sharpness_difference: float | None = None
    paired_with: dict[str, int]
    """How many pairs were made with a sample's `source`, and how many with its `nearest` real neighbour."""
    intervals: dict[str, tuple[float, float]]
    floor: dict[str, float]
    """Real against real."""


class ClassScore(Figures):
    """Its own figures are of whole frames."""

    crops: Figures


class Score(BaseModel):
    extractor: str
    classes: dict[str, ClassScore]
    problems: list[str]


def score(
    generated: Data,
    real: Data,
    *,
    extractor: str = "inception",
    lpips: bool = True,
    split: Location | None = None,
    groups: Location | None = None,
) -> Score:
    """With `split`, the reference is its test side; copies and sources are sought on its training side."""
    require("score")
    if not isinstance(generated, Dataset) and is_generator(as_path(generated)):
        raise FlawsmithError(
            "this is a generator, and not its images", file=generated, fix="Run generate first"
        )
    made, whole = open_data(generated), open_data(real, unlabelled_is_good=True, aloud=False)
    whole = whole if whole.classes else open_data(real)  # class folders, none of which is good/
    problems = list(made.problems)
    # A run's folder holds real images beside the generated ones.
    synthetic = [sample for sample in made if sample.provenance] or [
        sample for sample in made if sample.defects
    ]
    made = made.with_samples(readable(synthetic, problems))
    whole = whole.with_samples(sample for sample in whole if sample.provenance is None)
    if split is None:
        reference = known = grouped(whole, groups)
    else:
        sides = open_sides(whole, split, groups)
        reference, known = sides.test, sides.train
        tested = {sample.digest for sample in reference}
        if leaked := sum(not tested.isdisjoint((*s.origins, *s.learned_from)) for s in made):
            problems.append(
                f"The figures are flattered: {counted(leaked, 'generated image')} came from the test side. "
                "Give each step the same --split."
            )
    made_classes, real_classes = (
        {d.label for s in side for d in s.own_defects} for side in (made, reference)
    )
    if not (shared := [label for label in made.classes if label in made_classes & real_classes]):
        raise FlawsmithError(
            f"no class is in both sets: the generated has {some_of(sorted(made_classes)) or 'none'}, "
            f"and the real has {some_of(sorted(real_classes)) or 'none'}",
            fix="Give the folder that generate wrote, and as --real the labelled dataset",
        )
    if lone := sorted(made_classes - real_classes):
        problems.append(f"Not scored, for having no real defect: {some_of(lone)}.")
    warn(problems)
    scorer = Scorer(reference, known, Embedder(extractor), Lpips() if lpips else None)
    classes = {
        label: ClassScore(
            **dict(scorer.figures(made, label, "frames")), crops=scorer.figures(made, label, "crops")
        )
        for label in shared
    }
    return Score(extractor=scorer.embedder.name, classes=classes, problems=problems)


def shots_of(dataset: Dataset, label: str, kind: Kind, most: int = MOST_SHOTS) -> list[Shot]:
    shots = []
    for sample in dataset:
        defects = [defect for defect in sample.own_defects if defect.label == label]
        if kind == "crops":
            shots += [Shot.around(sample, defect.box, label) for defect in defects]
        elif defects:
            shots.append(Shot.whole(sample))
    return [shots[index] for index in sorted(random_stream("shots").permutation(len(shots))[:most])]


class Scorer:
    def __init__(
        self,
        reference: Dataset,
        known: Dataset,
        embedder: Embedder,
        lpips: Lpips | None,
        most: int = MOST_SHOTS,
    ) -> None:
        """`most` limits the generated shots of a class."""
        self.most = most
        self.reference, self.known, self.embedder, self.lpips = reference, known, embedder, lpips
        self._bits = max(used_bits(sample.pixels()) for sample in reference.samples[:MOST_PAIRS])
        self._sources = {sample.digest: sample for sample in known}

    def figures(self, generated: Dataset, label: str, kind: Kind) -> Figures:
        real, known = (shots_of(side, label, kind) for side in (self.reference, self.known))
        made, known = shots_of(generated, label, kind, self.most), known or real
        made_vectors, real_vectors, known_vectors = (
            self._embedded(shots, f"Embedding {kind} of {label}") for shots in (made, real, known)
        )
        gram, odds = Gram.of(real_vectors, made_vectors), self.embedder.class_odds(made_vectors)
        real_groups, names = [shot.sample.group_key for shot in real], [shot.sample.name for shot in made]
        values, intervals = set_figures(gram, odds), set_intervals(gram, odds, real_groups, names)

        against_known = Gram.of(known_vectors, made_vectors)
        nearest = [known[index] for index in against_known.squared_distances()[2].argmin(axis=0)]
        each, paired_with = self._paired(made[:MOST_PAIRS], nearest)
        if len(known) > 1:
            each["copying_rate"] = copies(against_known).tolist()
        for name, found in each.items():
            weights = resampled_weights(names[: len(found)])
            mean = estimate(
                weights @ found / weights.sum(axis=1), len(found) if name == "copying_rate" else None
            )
            assert mean
            values[name], intervals[name] = mean.value, (mean.low, mean.high)
        return Figures(
            generated=len(made), real=len(real), paired_with=paired_with, intervals=intervals,
            floor=real_floor(gram, real_groups), **values,
        )  # fmt: skip

    def _embedded(self, shots: Sequence[Shot], title: str) -> Floats:
        """A batch to a core, which also decodes its images."""
        batches = batched(track(shots, title, len(shots)), SHOTS_A_BATCH, strict=False)
        with Crew(torch.get_num_threads()) as crew:
            return np.vstack([*crew.map(self.embedder.embed, (map(self._pixels, b) for b in batches))])

    def _paired(
        self, made: Sequence[Shot], nearest: Sequence[Shot]
    ) -> tuple[dict[str, list[float]], dict[str, int]]:
        sources = [self._background(shot.sample) for shot in made]
        couples = [
            (shot, replace(shot, sample=source) if source else neighbour)
            for shot, source, neighbour in zip(made, sources, nearest, strict=False)
        ]
        with Crew(torch.get_num_threads()) as crew:
            rows = list(crew.map(self._likeness, couples))
        each = {name: [row[name] for row in rows] for name in rows[0]}
        return each, {"source": len(sources) - sources.count(None), "nearest": sources.count(None)}

    def _likeness(self, couple: tuple[Shot, Shot]) -> dict[str, float]:
        first, second = map(self._pixels, couple)
        size = np.maximum(first.shape[1::-1], NARROWEST_PAIR).tolist()
        greys = [cv2.resize(as_grey(image), size, interpolation=cv2.INTER_AREA) for image in (first, second)]
        found = {of.__name__: of(*greys) for of in (pairs.psnr, pairs.ssim, pairs.sharpness_difference)}
        return found | ({"lpips": self.lpips(first, second)} if self.lpips else {})

    def _background(self, sample: Sample) -> Sample | None:
        """The real image that it was painted on, if that is at hand."""
        if sample.provenance is None or any(defect.mask is None for defect in sample.own_defects):
            return None
        source = self._sources.get(sample.origins[0])
        return source if source and (source.width, source.height) == (sample.width, sample.height) else None

    def _pixels(self, shot: Shot) -> Floats:
        return as_shares(shot.pixels(), self._bits)
