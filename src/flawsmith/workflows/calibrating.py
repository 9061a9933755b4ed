"""`calibrate`."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.outputs import claim, output_folder
from flawsmith.core.progress import track
from flawsmith.data.text import counted, some_of
from flawsmith.inspector import calibration
from flawsmith.inspector.model import Inspector
from flawsmith.inspector.settings import Training
from flawsmith.line.crew import Crew
from flawsmith.line.station import Station
from flawsmith.workflows.inputs import (
    Data,
    Location,
    as_path,
    described,
    grouped,
    of_new_parts,
    open_data,
    warn,
)
from flawsmith.workflows.models import open_station

STRONGEST = 5
SUSPECT_SHARE = 0.25


class Standing(BaseModel):
    threshold: float
    false_alarms: int
    """Whole frames, however many findings each has."""
    proven: float
    """The share of new good parts that are rejected is under this, with 95% confidence."""


class Calibrated(BaseModel):
    frames: int
    parts: int
    budget: float
    parts_to_prove: int
    """How many good parts, none of them rejected, would prove the budget."""
    before: Standing
    after: Standing
    strongest: dict[str, float]
    """The frames that scored highest. A defect in one of them would have raised the threshold."""
    problems: list[str]


def calibrate(
    model: Location,
    good: Data,
    out: Location | None = None,
    *,
    false_alarms: float | None = None,
    station: Location | Station | None = None,
    groups: Location | None = None,
    runtime: str | None = None,
) -> Calibrated:
    """Counts the false alarms on good frames, and finds the threshold that keeps to the budget.

    With `out`, writes the model again with that threshold: as a folder or a file, whichever it was.
    """
    source, target = as_path(model), None if out is None else as_path(out)
    inspector, place = Inspector.load(source, runtime), open_station(station) or Station()
    old = inspector.manifest.calibration
    budget = old.budget if false_alarms is None else Training(false_alarms=false_alarms).false_alarms
    job = {"command": "calibrate", "model": source, "good": described(good)}
    if target and source.is_file():
        from flawsmith.portable.file import check_replaceable

        check_replaceable(target)
    elif target:
        claim(target, **job)

    dataset = grouped(open_data(good, unlabelled_is_good=True), groups)
    fresh = [sample for sample in of_new_parts(dataset, inspector.manifest.seen) if sample.good]
    problems, scores, parts = [], {}, defaultdict(list)
    if left_out := len(dataset) - len(fresh):
        which = counted(left_out, "image")
        problems.append(f"Left out for being defective, synthetic or of a part used in training: {which}.")
    ignored, refused = place.ignored if place.ignore else None, []
    with Crew() as crew:
        answers = crew.map(partial(crew.hire(inspector).inspect, ignored=ignored), (s.source for s in fresh))
        for sample, answer in zip(track(fresh, "Inspecting", len(fresh)), answers, strict=True):
            if answer.reason:
                refused.append(f"{sample.name}: {answer.reason}")
            else:
                scores[sample.name] = answer.score
                parts[sample.group_key].append(answer.score)
    if refused:
        problems.append(f"Left out, since they cannot be inspected: {some_of(refused, 3)}.")
    warn(problems)
    if not scores:
        cause = "there is no good frame of a part that the model was not trained on"
        raise FlawsmithError(cause, file=dataset.root, fix="Give new frames of good parts, from the line")

    few = len(parts) < calibration.parts_needed(budget)
    new = calibration.calibrate(list(parts.values()), [], budget, old.lowest)
    if few:
        new = new.model_copy(update={"threshold": max(new.threshold, old.threshold)})
        problems.append(
            f"The threshold is not lowered on fewer than {calibration.parts_needed(budget)} good parts."
        )
        warn(problems[-1:])

    def standing(threshold: float) -> Standing:
        rejected = sum(max(part) > threshold for part in parts.values())
        alarms = sum(score > threshold for score in scores.values())
        return Standing(
            threshold=threshold, false_alarms=alarms, proven=calibration.provable(len(parts), rejected)
        )

    before = standing(old.threshold)
    if before.false_alarms > max(SUSPECT_SHARE, budget) * len(scores):
        problems.append(
            f"The model rejects {before.false_alarms} of these {len(scores)} frames. If some are defective, "
            "the new threshold passes such defects; if all are good, train again with them. "
            "Test the new threshold with evaluate before you use it."
        )
        warn(problems[-1:])
    if target:
        manifest = inspector.manifest.calibrated_on({sample.digest for sample in fresh}, new)
        save_like(source, replace(inspector, manifest=manifest), target, job)
    return Calibrated(
        frames=len(scores), parts=len(parts), budget=budget, problems=problems,
        parts_to_prove=calibration.parts_to_prove(budget),
        before=before, after=standing(new.threshold),
        strongest=dict(sorted(scores.items(), key=lambda item: -item[1])[:STRONGEST]),
    )  # fmt: skip


def save_like(source: Path, inspector: Inspector, target: Path, job: dict[str, object]) -> None:
    if source.is_file():
        from flawsmith.inspector.exported import describe
        from flawsmith.portable.file import OnnxFile

        describe(file := OnnxFile.read(source), inspector.manifest)
        file.write(target)
    else:
        with output_folder(target, **job) as folder:
            inspector.save(folder)
