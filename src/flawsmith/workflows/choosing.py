"""`--method auto`: short trials on folds of the training images, for as long as the budget lasts."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import mean

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.progress import console
from flawsmith.core.seeds import derive_seed
from flawsmith.data.stratify import choose_test_groups
from flawsmith.generators.fitting import Fitting
from flawsmith.generators.methods import classes_without_examples, mixture_named
from flawsmith.generators.mixture import mixed
from flawsmith.generators.options import share_of
from flawsmith.generators.request import Controls, Request
from flawsmith.inspector.settings import Training
from flawsmith.inspector.training import Trainer
from flawsmith.workflows.fitting import unfitted
from flawsmith.workflows.report.summary import WORTHWHILE, Choice
from flawsmith.workflows.steps import judge, resampled

AUTO = "auto"
CANDIDATES = ("transplant", "transplant+parametric", "transplant+paste", "transplant+perlin+render")
"""The first is kept unless another is clearly better. Training a generator would take the whole budget."""
WITHOUT_EXAMPLES = "parametric"
FOLDS, SIDE_BY_SIDE = 3, 2
TRIAL_SHARE, TRIAL_IMAGES = 1 / 6, 30
"""Of the training steps; and images of each class."""


def choose(dataset: Dataset, fitting: Fitting, training: Training, minutes: float, seed: int) -> Choice:
    """`dataset` is the training side, and nothing else is in reach."""
    if not any(sample.defects for sample in dataset):
        return Choice(method=WITHOUT_EXAMPLES, trials={})
    deadline = time.monotonic() + 60 * minutes
    training = replace(training, steps=max(round(training.steps * TRIAL_SHARE), 1))
    candidates = CANDIDATES[1::2] if fitting.described else CANDIDATES  # those that can draw
    trials: dict[str, list[float]] = {}
    try:
        for learn, validate in folds(dataset, seed):
            known = {defect.label for sample in learn for defect in sample.defects}
            unseen = classes_without_examples(mixture_named(WITHOUT_EXAMPLES), fitting.described, known)
            trainer = Trainer(learn, training, seed, unseen)
            for start in range(0, len(candidates), SIDE_BY_SIDE):
                names = candidates[start : start + SIDE_BY_SIDE]
                console.print(f"Trying {' and '.join(names)}")
                arms = [list(painted(trainer.dataset, name, fitting, seed)) for name in names]
                for name, inspector in zip(names, trainer.train(*arms, deadline=deadline), strict=True):
                    figure = resampled(inspector, judge(inspector, validate)[0]).overall["map50"].rows[0]
                    trials.setdefault(name, []).append(round(float(figure), 4))
    except TimeoutError:
        console.print("The budget ran out, so only the trials before this one count")
    return Choice(method=best_of(trials, candidates[0]), trials=trials)


def best_of(trials: dict[str, list[float]], usual: str) -> str:
    """Each is held against the usual one on the folds that both have finished."""
    gains = {
        name: mean(ours - theirs for ours, theirs in zip(figures, trials[usual], strict=False))
        for name, figures in trials.items()
    }
    best = max(gains, key=lambda name: gains[name], default=usual)
    return best if gains.get(best, 0) > WORTHWHILE else usual


def folds(dataset: Dataset, seed: int) -> Iterator[tuple[Dataset, Sequence[Sample]]]:
    """Whole groups are held out, and every class stays to be learned from."""
    for fold in range(FOLDS):
        held = choose_test_groups(dataset, derive_seed(seed, "fold", fold), 1 / FOLDS)
        validate = [sample for sample in dataset if sample.group_key in held]
        if any(sample.defects for sample in validate):
            yield dataset.with_samples(s for s in dataset if s.group_key not in held), validate


def painted(dataset: Dataset, name: str, fitting: Fitting, seed: int) -> Iterator[Sample]:
    weights, generators = mixture_named(name), {}
    for method, weight in weights.items():
        share = share_of(method, fitting, mixture_named("+".join(CANDIDATES)))
        generators[unfitted(dataset, method, share)] = weight
    mixture = mixed(generators)
    for label in mixture.classes:
        for number in range(TRIAL_IMAGES):
            request = Request(label, derive_seed(seed, label, number), controls=Controls(mix_classes=True))
            if sample := mixture.make(request).sample:
                yield sample
