"""`distil`."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.outputs import reserved
from flawsmith.core.progress import track
from flawsmith.data import Split
from flawsmith.data.groups import assign_groups
from flawsmith.data.text import counted, some_of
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
    of_new_parts,
    open_data,
    open_sides,
    optional_path,
    warn,
)
from flawsmith.workflows.steps import fair_synthetic, judge, open_synthetic, resampled


class Distillation(BaseModel):
    teacher: Scorecard | None
    student: Scorecard | None
    """On the labelled images of parts that neither has seen; None if there are none."""
    test_images: int
    synthetic_images: int
    unlabelled_images: int
    threshold: float
    problems: list[str]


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
        check_read_alike(teacher, sides)
        tested = {sample.group_key for sample in sides.test}
        unlabelled = list(inspectable(teacher, [s for s in sides.unlabelled if s.group_key not in tested]))
        distiller = Distiller(teacher, sides.train, unlabelled, training, seed)
        barred = digests_outside(sides.train, whole) if extra else set()
        usable = fair_synthetic(distiller, [*extra, *sides.train], barred, sides.unlabelled)
        distiller.check_examples(usable)
        warn([distiller.caveat])
        with output.staged(fingerprint(sides.train, unlabelled, usable, files=[backbone, folder])) as staging:
            (student,) = distiller.train(usable, keep=staging)
            student.save(staging)
    before = after = None
    refused: list[str] = []
    if test := of_new_parts(sides.test, student.manifest.seen):
        (by_teacher, _), (by_student, refused) = judge(teacher, test), judge(student, test)
        before, after = resampled(teacher, by_teacher).scorecard(), resampled(student, by_student).scorecard()
    warn(refused)
    return Distillation(
        teacher=before, student=after, test_images=len(test), threshold=student.threshold,
        synthetic_images=student.manifest.synthetic_images, unlabelled_images=len(distiller.unlabelled),
        problems=[*whole.problems, *sides.problems, *refused, *filter(None, [distiller.caveat])],
    )  # fmt: skip


def sides_as_seen(teacher: Inspector, dataset: Dataset, groups: Location | None) -> Split:
    """What the teacher was kept from stays a test."""
    dataset = assign_groups(dataset, optional_path(groups))
    warn(dataset.problems)
    seen, labelled = set(teacher.manifest.seen), dataset.with_samples(s for s in dataset if s.labelled)
    train = dataset.with_samples(sample for sample in labelled if seen.issuperset(sample.origins))
    if all(sample.provenance for sample in train):
        cause = "the model was trained on none of these images"
        raise FlawsmithError(cause, file=dataset.root, fix="Give the data that it was trained on")
    test, unlabelled = of_new_parts(labelled, seen), (s for s in dataset if not s.labelled)
    return Split(
        train, dataset.with_samples(test), dataset.with_samples(unlabelled), "as the model saw it", ()
    )


def check_read_alike(teacher: Inspector, sides: Split) -> None:
    """Or the teacher's test images would be learned, and its good ones set no threshold."""
    manifest, seen, root = teacher.manifest, set(teacher.manifest.seen), sides.train.root
    if new := [sample.name for sample in sides.train if not sample.provenance and sample.digest not in seen]:
        cause = f"the model was not trained on {some_of(new, 3)}, of the split's training side"
        raise FlawsmithError(cause, file=root, fix="Give the --split that it had, or none")
    lost_all = manifest.calibration.good_images and not any(sample.good for sample in sides.train)
    good = seen if lost_all else set(manifest.threshold_images)
    if bare := [sample.name for sample in sides.unlabelled if sample.digest in good]:
        cause = f"the model took images without labels for good, such as {bare[0]}"
        raise FlawsmithError(cause, file=root, fix="Add --unlabelled-is-good")


def inspectable(teacher: Inspector, samples: Sequence[Sample]) -> Iterator[Sample]:
    left_out = 0
    for sample in track(samples, "Reading unlabelled images", len(samples)):
        try:
            teacher.manifest.view.check(sample.pixels())
        except FlawsmithError:
            left_out += 1
        else:
            yield sample
    if left_out:
        warn([f"Not used: {counted(left_out, 'unlabelled image')} that the model cannot inspect."])
