"""`teach`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from flawsmith.classifier.answers import UNKNOWN
from flawsmith.classifier.calibration import Calibration
from flawsmith.classifier.lesson import Lesson
from flawsmith.classifier.model import Classifier, is_classifier
from flawsmith.classifier.recipe import Recipe, recipe_for
from flawsmith.core.dataset import Dataset
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.outputs import output_folder
from flawsmith.core.seeds import random_stream
from flawsmith.data.class_folders import CLASS_FOLDERS
from flawsmith.data.descriptions import read_descriptions
from flawsmith.data.shots import Shot
from flawsmith.data.text import counted, folded, some_of
from flawsmith.workflows.class_inputs import class_sides, labelled_shots, unlabelled_shots
from flawsmith.workflows.inputs import (
    Data,
    Images,
    Location,
    as_path,
    warn,
)

MOST_PER_CLASS, SUGGESTIONS = 200, 10

Model = Location | Classifier


class ClassReport(BaseModel):
    id: int
    images: int
    new_images: int
    accuracy: float | None
    """Of its own images, when each is held out. None if it has only one."""
    accuracy_before: float | None


class Teaching(BaseModel):
    classes: dict[str, ClassReport]
    unlabelled: int
    label_next: list[str]
    """The unlabelled images that stand for the most others unlike any labelled one, the best first."""
    problems: list[str]


def teach(
    data: Data,
    out: Location,
    *,
    unlabelled: Images | None = None,
    descriptions: Location | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    split: Location | None = None,
    groups: Location | None = None,
) -> Teaching:
    """Teaches the classes in `data` to a new classifier in `out`, or adds them to the one that is there."""
    out, problems = as_path(out), list[str]()
    with output_folder(out, command="teach") as folder:
        earlier = Classifier.load(out) if is_classifier(out) else None
        recipe = recipe_of(earlier, preset, settings or {})
        sides = class_sides(data, split, groups)
        problems += sides.problems
        if split is None and len(sides.test):
            problems.append(
                f"Kept for evaluate, for lying in a test folder: {counted(len(sides.test), 'image')}."
            )
        shots = some_of_each(labelled_shots(sides.train), problems)
        classes = all_classes(earlier, shots, sides.train)
        described = dict(earlier.manifest.descriptions) if earlier else {}
        if descriptions is not None:
            described |= read_descriptions(as_path(descriptions), classes)
            if not recipe.text:
                problems.append(
                    "The descriptions are stored, but only the paper preset's network reads text."
                )
        # A labelled dataset's unlabelled images are whole frames, which are not like its crops.
        pool = [Shot.whole(sample) for sample in sides.unlabelled if sides.train.format == CLASS_FOLDERS]
        pool += unlabelled_shots(unlabelled, problems)
        classifier = Lesson(earlier, recipe, seed, problems).teach(classes, described, shots, pool)
        place = {"data": sides.train.root and str(sides.train.root)}
        classifier = replace(classifier, manifest=classifier.manifest.model_copy(update=place))
        classifier.save(folder)
    report = report_on(classifier, earlier, problems)
    warn(report.problems)
    return report


def open_classifier(model: Model) -> Classifier:
    return model if isinstance(model, Classifier) else Classifier.load(model)


def some_of_each(shots: Sequence[Shot], problems: list[str]) -> list[Shot]:
    counts, kept = Counter[str](), []
    for index in random_stream("support").permutation(len(shots)):
        counts[shots[index].label] += 1
        if counts[shots[index].label] <= MOST_PER_CLASS:
            kept.append(index)
    if large := [label for label, count in counts.items() if count > MOST_PER_CLASS]:
        problems.append(f"A sample of {MOST_PER_CLASS} images is used for each of {some_of(large)}.")
    return [shots[index] for index in sorted(kept)]


def recipe_of(earlier: Classifier | None, preset: str | None, settings: Mapping[str, object]) -> Recipe:
    if earlier and not preset and not settings:
        return earlier.manifest.recipe
    recipe = recipe_for(preset, settings)
    if earlier and recipe != earlier.manifest.recipe:
        fix = "Leave out --preset and --set to add to it, or give -o a new folder"
        raise FlawsmithError("the classifier in this folder has other settings", fix=fix)
    return recipe


def all_classes(earlier: Classifier | None, shots: Sequence[Shot], dataset: Dataset) -> list[str]:
    shown = {shot.label for shot in shots}
    classes = list(
        dict.fromkeys([*(earlier.classes if earlier else ()), *(c for c in dataset.classes if c in shown)])
    )
    if len(classes) < 2:
        cause = f"there is only one class ({classes[0]})" if classes else "there is no class"
        raise FlawsmithError(
            cause, file=dataset.root, fix="Give a folder with a folder of images for each class"
        )
    if clash := [name for name, count in Counter(map(folded, [*classes, UNKNOWN])).items() if count > 1]:
        kept = (
            "the answer for what is like no class"
            if clash[0] == UNKNOWN
            else "another class but for its case"
        )
        raise FlawsmithError(
            f"the class name '{clash[0]}' is that of {kept}", file=dataset.root, fix="Rename it"
        )
    return classes


def report_on(classifier: Classifier, earlier: Classifier | None, problems: list[str]) -> Teaching:
    classes, counts = {}, Counter(classifier.material.labels.tolist())
    counts_before = Counter(earlier.material.labels.tolist() if earlier else ())
    before = dict(enumerate((earlier.manifest.calibration if earlier else Calibration()).accuracy))
    for number, label in enumerate(classifier.classes):
        now, was = classifier.manifest.calibration.accuracy[number], before.get(number)
        classes[label] = ClassReport(
            id=number, images=counts[number], new_images=counts[number] - counts_before[number],
            accuracy=now, accuracy_before=was,
        )  # fmt: skip
        if now is not None and was is not None and now < was:
            problems.append(
                f"{label} got worse: {now:.0%} of its held-out images are right, where {was:.0%} were."
            )
    if max(counts.values()) < 2:
        problems.append("No class has two images, so the scores and the line for unknown are defaults.")
    pool = classifier.manifest.unlabelled
    label_next = [pool[index].name for index in worth_labelling(classifier)]
    return Teaching(classes=classes, unlabelled=len(pool), label_next=label_next, problems=problems)


def worth_labelling(classifier: Classifier) -> Iterator[int]:
    """Greedily, the image that would bring the most unlabelled ones nearer to a labelled one."""
    material = classifier.material
    if not len(material.unlabelled):
        return
    support, pool = (
        classifier.judge.alone(part).embeddings for part in (material.support, material.unlabelled)
    )
    similarity, covered = pool @ pool.T, (pool @ support.T).max(axis=1)
    for _ in range(SUGGESTIONS):
        gains = np.maximum(similarity - covered, 0).sum(axis=1)
        if gains.max() <= 0:
            return
        yield (best := int(gains.argmax()))
        covered = np.maximum(covered, similarity[best])
