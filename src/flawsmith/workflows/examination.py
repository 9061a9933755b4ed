"""`evaluate`, for a classifier."""

from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from flawsmith.classifier.answers import UNKNOWN
from flawsmith.classifier.calibration import familiarity
from flawsmith.classifier.episodes import EpisodeResults, Episodes
from flawsmith.classifier.lesson import read_known
from flawsmith.classifier.model import Classifier, fit_judge
from flawsmith.classifier.settings import Examination
from flawsmith.core.dataset import Dataset
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import write_file
from flawsmith.core.outputs import output_folder
from flawsmith.core.progress import track
from flawsmith.data.text import counted
from flawsmith.metrics.bootstrap import Estimate, estimate, resampled_weights
from flawsmith.workflows.class_inputs import class_sides, labelled_shots
from flawsmith.workflows.inputs import Data, Location, as_path, described, optional_path, warn
from flawsmith.workflows.report.classifier_page import render_classifier_page
from flawsmith.workflows.teaching import Model, open_classifier

DEFAULT_EPISODES, TRAINED_EPISODES = 600, 20
"""A network is trained anew in each episode, which takes seconds."""


class ClassMarks(BaseModel):
    images: int
    precision: float
    recall: float
    f1: float


class Taught(BaseModel):
    """The classifier as it stands, on images of its own classes, each judged alone."""

    accuracy: Estimate
    """Of the likeliest class, with no answer of unknown."""
    classes: dict[str, ClassMarks]
    mean_score: float
    """Near the accuracy, if the scores are calibrated."""
    called_unknown: float
    unknown_auroc: float | None
    """How well it tells images of classes that it was not taught from the others, if there are any."""


class ClassifierEvaluation(BaseModel):
    images: int
    taught: Taught | None
    confusion: dict[str, dict[str, int]]
    """For each true class, how often each answer was given."""
    episodes: list[EpisodeResults]
    problems: list[str]


@dataclass(frozen=True)
class Exam:
    """The images that a classifier is tested on."""

    features: Floats
    turned: Floats
    labels: Floats
    groups: Floats
    digests: set[str]


def evaluate_classifier(
    model: Model,
    data: Data,
    examination: Examination,
    out: Location | None,
    split: Location | None,
    groups: Location | None,
) -> ClassifierEvaluation:
    classifier, problems = open_classifier(model), list[str]()
    job = {
        "model": None if isinstance(model, Classifier) else as_path(model), "data": described(data),
        "split": optional_path(split), "groups": optional_path(groups), "examination": examination,
    }  # fmt: skip
    with nullcontext() if out is None else output_folder(as_path(out), command="evaluate", **job) as folder:
        sides = class_sides(data, split, groups)
        problems += sides.problems
        exam = exam_of(classifier, sides.test if split or len(sides.test) else sides.train, problems)
        answers = [label for label, *_ in classifier.answers(exam.features)]
        given = Counter(zip(exam.labels.tolist(), answers, strict=True))
        confusion = {
            label: {answer: given[label, answer] for answer in [*classifier.classes, UNKNOWN]}
            for label in sorted(set(exam.labels.tolist()))
        }
        evaluation = ClassifierEvaluation(
            images=len(exam.labels), taught=taught_marks(classifier, exam), confusion=confusion,
            episodes=run_episodes(classifier, exam, examination, problems), problems=problems,
        )  # fmt: skip
        if folder:
            embeddings = classifier.judge.alone(exam.features).embeddings
            page = render_classifier_page(evaluation, embeddings, exam.labels, classifier.manifest.curves)
            write_file(folder / "report.html", page.encode())
            write_file(folder / "report.json", evaluation.model_dump_json(indent=1).encode())
    warn(problems)
    return evaluation


def exam_of(classifier: Classifier, dataset: Dataset, problems: list[str]) -> Exam:
    manifest = classifier.manifest
    real = dataset.with_samples(sample for sample in dataset if sample.provenance is None)
    found = list(read_known(labelled_shots(real), manifest.bits, problems))
    taught = {*manifest.seen, *(known.digest for known in manifest.support)}
    parts = {known.group for known in manifest.support}
    parts |= {known.group for shot, known in found if taught & {known.digest, shot.sample.digest}}
    fresh = [(shot, known) for shot, known in found if known.group not in parts]
    if not fresh:
        cause = "there is no real, labelled image of a part that the classifier was not taught"
        raise FlawsmithError(cause, file=dataset.root, fix="Evaluate on other images")
    if left_out := len(found) - len(fresh):
        problems.append(f"Left out for being of a part that was taught: {counted(left_out, 'image')}.")
    digests = {known.digest for _, known in fresh}
    if shared := sum(known.digest in digests for known in manifest.unlabelled):
        problems.append(
            f"The classifier saw {counted(shared, 'image')} of these without their labels, "
            "which flatters it as it stands. Episodes do without them."
        )

    def images() -> Iterator[Floats]:
        return (classifier.prepared(shot.pixels()) for shot, _ in track(fresh, "Encoding", len(fresh)))

    features = classifier.encoder.encode(images())
    turned = classifier.encoder.encode_turned(images())
    labels, groups = np.array([(shot.label, known.group) for shot, known in fresh]).T
    return Exam(features, turned, labels, groups, digests)


def taught_marks(classifier: Classifier, exam: Exam) -> Taught | None:
    if not (known := np.isin(exam.labels, classifier.classes)).any():
        return None
    answers = list(classifier.answers(exam.features[known]))
    truth, likeliest = (
        exam.labels[known],
        np.array([max(scores, key=scores.__getitem__) for _, _, scores, _ in answers]),
    )
    weights = resampled_weights(exam.groups[known].tolist())
    accuracy = estimate(weights @ (truth == likeliest) / weights.sum(axis=1), len(set(exam.groups[known])))
    assert accuracy
    labels = [label for label in classifier.classes if label in truth]
    marks = zip(
        labels,
        *precision_recall_fscore_support(truth, likeliest, labels=labels, average=None, zero_division=0),
        strict=True,
    )
    familiar = familiarity(classifier.material, exam.features, classifier.judge.alone(exam.features).likeness)
    return Taught(
        accuracy=accuracy,
        classes={label: ClassMarks(images=n, precision=p, recall=r, f1=f1) for label, p, r, f1, n in marks},
        mean_score=np.mean([score for _, score, *_ in answers]).item(),
        called_unknown=np.mean([label == UNKNOWN for label, *_ in answers]).item(),
        unknown_auroc=None if known.all() else roc_auc_score(known, familiar),
    )


def episodes_on(classifier: Classifier, exam: Exam, seed: int) -> Episodes:
    """With the classifier's encoder, settings and unlabelled images, but none of its labelled ones."""
    manifest, material = classifier.manifest, classifier.material
    # Only the classes that it was taught have a text.
    usable = np.isin(exam.labels, classifier.classes) | (not material.texts.size)
    # A class that shows one part has none left to be tested on.
    usable &= np.isin(
        exam.labels, [c for c in set(exam.labels) if len(set(exam.groups[exam.labels == c])) > 1]
    )
    names, labels = np.unique(exam.labels[usable], return_inverse=True)
    texts = material.texts[[classifier.classes.index(name) if material.texts.size else 0 for name in names]]
    pool = material.unlabelled[[known.digest not in exam.digests for known in manifest.unlabelled]]
    examined = replace(material, support=exam.features, labels=exam.labels, turned=exam.turned).keeping(
        usable
    )
    whole = replace(examined, labels=labels, unlabelled=pool, texts=texts)
    return Episodes(
        whole, exam.groups[usable].tolist(), lambda part: fit_judge(part, manifest.recipe, seed)[0], seed
    )


def run_episodes(
    classifier: Classifier, exam: Exam, examination: Examination, problems: list[str]
) -> list[EpisodeResults]:
    episodes, results = episodes_on(classifier, exam, examination.seed), []
    count = TRAINED_EPISODES if classifier.manifest.recipe.network else DEFAULT_EPISODES
    count = count if examination.episodes is None else examination.episodes
    if (ways := min(examination.ways, episodes.material.classes)) < 2:
        problems.append("There are no episodes, since they need two classes that each show two parts.")
        return []
    for shots in examination.shots if count else ():
        try:
            results.append(episodes.run(ways, shots, examination.queries, count))
        except FlawsmithError as error:
            problems.append(f"There are no {shots}-shot episodes: {error}.")
    return results
