"""`train` and `evaluate`."""

from __future__ import annotations  # or inspect.signature would trip on names that are imported lazily

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from flawsmith.classifier.settings import MANIFEST as CLASSIFIER_MANIFEST
from flawsmith.classifier.settings import Examination
from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.outputs import reserved
from flawsmith.core.progress import track
from flawsmith.data.text import counted, some_of
from flawsmith.generators.methods import METHODS
from flawsmith.inspector.model import Inspector
from flawsmith.inspector.settings import Training
from flawsmith.inspector.training import Trainer
from flawsmith.line.crew import Crew
from flawsmith.metrics.scorecard import Judged, Resampling, Scorecard, resample
from flawsmith.workflows.fingerprints import fingerprint
from flawsmith.workflows.inputs import (
    Data,
    Location,
    as_path,
    described,
    digests_outside,
    grouped,
    of_new_parts,
    open_data,
    open_sides,
    optional_path,
    warn,
)

if TYPE_CHECKING:  # the classifier's imports would slow the start of every inspection
    from flawsmith.classifier.model import Classifier
    from flawsmith.workflows.examination import ClassifierEvaluation

Model = Location | Inspector


class Evaluation(Scorecard):
    images: int
    groups: int
    threshold: float
    problems: list[str]


def train(
    data: Data,
    out: Location,
    *,
    synthetic: Data | None = None,
    training: Training | None = None,
    seed: int = 0,
    split: Location | None = None,
    groups: Location | None = None,
    unlabelled_is_good: bool = False,
) -> Inspector:
    """Trains an inspector on all of `data`, or on the training side of `split`, and saves it in `out`."""
    training = training or Training()
    with reserved(
        as_path(out), command="train", data=described(data), synthetic=described(synthetic), seed=seed,
        training=training, split=optional_path(split), groups=optional_path(groups),
    ) as output:  # fmt: skip
        extra, whole = open_synthetic(synthetic), open_data(data, unlabelled_is_good)
        sides = None if split is None else open_sides(whole, split, groups)
        dataset = sides.train if sides else grouped(whole, groups)
        trainer = Trainer(dataset, training, seed, drawn_classes([*extra, *dataset]))
        warn([trainer.caveat])
        barred = digests_outside(dataset, whole) if split and extra else set()
        usable = fair_synthetic(trainer, [*extra, *dataset], barred, sides.unlabelled if sides else ())
        with output.staged(fingerprint(dataset, usable, files=[training.backbone])) as folder:
            (inspector,) = trainer.train(usable, keep=folder)
            inspector.save(folder)
    return inspector


def open_synthetic(synthetic: Data | None) -> Dataset:
    extra = open_data(synthetic) if synthetic is not None else Dataset((), ())
    warn(extra.problems)
    if real := [sample.name for sample in extra if sample.provenance is None]:
        cause = f"{counted(len(real), 'image')} ({some_of(real, 3)}) did not come from flawsmith generate"
        raise FlawsmithError(cause, file=extra.root, fix="Put real images in the dataset itself")
    return extra


def fair_synthetic(
    trainer: Trainer, samples: Sequence[Sample], barred: set[str], unlabelled: Iterable[Sample]
) -> list[Sample]:
    """The synthetic ones that owe nothing to a `barred` image, or to one that sets the threshold."""
    # A generator may have learned from unlabelled images, but may not paint on them.
    unseen = barred - {sample.digest for sample in unlabelled}
    made = [sample for sample in samples if sample.provenance]
    fair = [s for s in made if barred.isdisjoint(s.origins) and unseen.isdisjoint(s.learned_from)]
    usable = trainer.usable(fair)
    for dropped, source in (
        (len(made) - len(fair), "images outside the split's training side. Give each step the same --split"),
        (len(fair) - len(usable), "the good images that are set aside for the threshold"),
    ):
        if dropped:
            warn([f"Not used: {counted(dropped, 'synthetic image')} made from {source}."])
    return usable


def drawn_classes(samples: Sequence[Sample]) -> list[str]:
    """Those of the methods that need no example."""
    drawers = {method.name for method in METHODS if method.draw}
    drawn = (sample for sample in samples if sample.provenance and sample.provenance.method in drawers)
    return list(dict.fromkeys(defect.label for sample in drawn for defect in sample.own_defects))


def evaluate(
    model: Model | Classifier,
    data: Data,
    *,
    split: Location | None = None,
    groups: Location | None = None,
    unlabelled_is_good: bool = False,
    examination: Examination | None = None,
    out: Location | None = None,
) -> Evaluation | ClassifierEvaluation:
    """Scores a model on the real images that it has never seen: of `data`, or of `split`'s test side.

    A classifier also sits the `examination`'s episodes, and has its report written into `out`.
    """
    if isinstance(model, Path | str) and not (as_path(model) / CLASSIFIER_MANIFEST).is_file():
        model = Inspector.load(model)
    if not isinstance(model, Inspector):
        from flawsmith.workflows.examination import evaluate_classifier

        return evaluate_classifier(model, data, examination or Examination(), out, split, groups)
    if out or (examination and examination != Examination(seed=examination.seed)):
        raise FlawsmithError(
            "episodes and -o are for a classifier", fix="An inspector's report comes from run"
        )
    inspector = model
    dataset = open_data(data, unlabelled_is_good)
    if split is None:
        dataset = grouped(dataset, groups)
    else:
        sides = open_sides(dataset, split, groups)
        dataset = replace(sides.test, problems=dataset.problems + sides.problems)
    if not dataset.samples:
        raise FlawsmithError(
            "there is no labelled image to test on", file=dataset.root, fix="Use inspect instead"
        )
    if not (fresh := of_new_parts(dataset, inspector.manifest.seen)):
        cause = "there is no real, labelled image of a part that the model was not trained on"
        raise FlawsmithError(
            cause, file=dataset.root, fix="Evaluate on other images, or train with a --split"
        )
    judged, problems = judge(inspector, fresh)
    if left_out := len(dataset) - len(fresh):
        problems.append(
            f"Left out for being synthetic or of a part used in training: {counted(left_out, 'image')}."
        )
    warn(problems)
    return Evaluation(
        **dict(resampled(inspector, judged).scorecard()),
        images=len(fresh),
        groups=len({sample.group_key for sample in fresh}),
        threshold=inspector.threshold,
        problems=[*dataset.problems, *problems],
    )


def judge(inspector: Inspector, samples: Sequence[Sample]) -> tuple[list[Judged], list[str]]:
    """The inspector's answers, and the frames that it refused, which count as rejected with nothing found."""
    judged, refused = [], []
    with Crew(torch.get_num_threads()) as crew:
        asked = crew.map(partial(crew.hire(inspector).inspect, min_score=0), (s.source for s in samples))
        answers = list(track(asked, "Testing", len(samples)))
    for sample, answer in zip(samples, answers, strict=True):
        likely = [defect for defect in answer.defects if defect.score > inspector.manifest.calibration.lowest]
        findings = [defect for defect in likely if defect.score > inspector.threshold]
        score = math.nan if answer.reason else answer.score
        judged.append(Judged(sample, score, answer.verdict != "ok", answer.defects, likely, findings))
        if answer.reason:
            refused.append(f"{sample.name}: {answer.reason}")
    problem = (
        f"Counted as rejected and left out of AUROC, since they cannot be inspected: {some_of(refused, 3)}."
    )
    return judged, [problem] if refused else []


def resampled(inspector: Inspector, judged: Sequence[Judged]) -> Resampling:
    """A class that the model never learned still counts against it."""
    labels = sorted(
        {*inspector.classes, *(defect.label for item in judged for defect in item.sample.defects)}
    )
    return resample(judged, labels, inspector.manifest.outlined)
