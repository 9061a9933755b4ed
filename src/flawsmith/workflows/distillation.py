"""`distil`."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.outputs import reserved
from flawsmith.data import Split
from flawsmith.data.groups import with_found_groups, with_listed_groups
from flawsmith.data.survey import survey
from flawsmith.data.text import counted
from flawsmith.inspector.distilling import Distiller
from flawsmith.inspector.model import Inspector
from flawsmith.inspector.settings import STUDENT_BACKBONE, STUDENT_STEPS, Training
from flawsmith.metrics.scorecard import Scorecard
from flawsmith.workflows.fingerprints import fingerprint
from flawsmith.workflows.inputs import (
    Data,
    Location,
    as_path,
    described,
    digests_outside,
    open_data,
    open_sides,
    optional_path,
    warn,
)
from flawsmith.workflows.steps import fair_synthetic, judge, of_new_parts, open_synthetic, resampled


class Distillation(BaseModel):
    teacher: Scorecard | None
    student: Scorecard | None
    """On the labelled images of parts that neither has seen; None if there are none."""
    test_images: int
    synthetic_images: int
    unlabelled_images: int
    threshold: float


def distil(
    model: Location,
    data: Data,
    out: Location,
    *,
    synthetic: Data | None = None,
    steps: int = STUDENT_STEPS,
    backbone: str = STUDENT_BACKBONE,
    seed: int = 0,
    split: Location | None = None,
    groups: Location | None = None,
    unlabelled_is_good: bool = False,
) -> Distillation:
    """Trains a small, fast inspector to answer as `model` does, saves it in `out`, and tests both.

    It learns on the images of `data` that `model` was trained on, on the unlabelled ones, and on `synthetic`.
    """
    if (folder := as_path(model)).is_file():
        raise FlawsmithError("a teacher is a model's folder", file=folder, fix="Give what train or run wrote")
    teacher = Inspector.load(folder)
    training = Training(steps, teacher.manifest.calibration.budget, backbone)
    with reserved(
        as_path(out), command="distil", model=folder, data=described(data), synthetic=described(synthetic),
        steps=steps, backbone=backbone, seed=seed, split=optional_path(split), groups=optional_path(groups),
    ) as output:  # fmt: skip
        extra, whole = open_synthetic(synthetic), open_data(data, unlabelled_is_good)
        sides = open_sides(whole, split, groups) if split else sides_as_seen(teacher, whole, groups)
        tested = {sample.group_key for sample in sides.test}
        unlabelled = list(inspectable(teacher, (s for s in sides.unlabelled if s.group_key not in tested)))
        distiller = Distiller(teacher, sides.train, unlabelled, training, seed)
        barred = digests_outside(sides.train, whole) if extra else set()
        usable = fair_synthetic(distiller, [*extra, *sides.train], barred, sides.unlabelled)
        with output.staged(fingerprint(sides.train, unlabelled, usable, files=[backbone, folder])) as staging:
            (student,) = distiller.train(usable, keep=staging)
            student.save(staging)
    warn([distiller.caveat])
    test = of_new_parts(student, sides.test)
    before, after = (
        resampled(inspector, judge(inspector, test)[0]).scorecard() if test else None
        for inspector in (teacher, student)
    )
    return Distillation(
        teacher=before, student=after, test_images=len(test), threshold=student.threshold,
        synthetic_images=student.manifest.synthetic_images, unlabelled_images=len(distiller.unlabelled),
    )  # fmt: skip


def sides_as_seen(teacher: Inspector, dataset: Dataset, groups: Location | None) -> Split:
    """What the teacher was kept from stays a test."""
    dataset = with_found_groups(survey(with_listed_groups(dataset, optional_path(groups))))
    warn(dataset.problems)
    seen, labelled = set(teacher.manifest.seen), dataset.with_samples(s for s in dataset if s.labelled)
    train = dataset.with_samples(sample for sample in labelled if seen.issuperset(sample.origins))
    if all(sample.provenance for sample in train):
        cause = "the model was trained on none of these images"
        raise FlawsmithError(cause, file=dataset.root, fix="Give the data that it was trained on")
    test, unlabelled = of_new_parts(teacher, labelled), (s for s in dataset if not s.labelled)
    return Split(
        train, dataset.with_samples(test), dataset.with_samples(unlabelled), "as the model saw it", ()
    )


def inspectable(teacher: Inspector, samples: Iterable[Sample]) -> Iterator[Sample]:
    left_out = 0
    for sample in samples:
        try:
            teacher.manifest.view.check(sample.pixels())
        except FlawsmithError:
            left_out += 1
        else:
            yield sample
    if left_out:
        warn([f"Not used: {counted(left_out, 'unlabelled image')} that the model cannot inspect."])
