"""The report as one HTML file that needs nothing else."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from flawsmith.core.dataset import Defect, Sample
from flawsmith.inspector.model import Manifest
from flawsmith.metrics.mistakes import false_findings, missed
from flawsmith.metrics.scorecard import Judged
from flawsmith.workflows.report.measures import MEASURES
from flawsmith.workflows.report.pictures import Picture, close_up, first_of_class
from flawsmith.workflows.report.summary import Report
from flawsmith.workflows.report.templates import template

EXAMPLES = 6
MOST_CLOSE_UPS = 4
FALSE_ALARMS = "False alarms on good frames"
MISSES = "Missed defects"
FALSE_FINDINGS = "False findings on defective frames"


def render_page(
    report: Report,
    real: Sequence[Sample],
    synthetic: Sequence[Sample],
    judged: Sequence[Judged],
    calibration: Sequence[Judged],
    manifest: Manifest,
) -> str:
    bits = manifest.view.bits
    examples = {
        label: [list(examples_of(label, samples, bits)) for samples in (real, synthetic)]
        for label in sorted(report.generation.images)
    }
    mistakes: dict[str, dict[str, list[Picture]]] = {
        kind: defaultdict(list) for kind in (FALSE_ALARMS, MISSES, FALSE_FINDINGS)
    }
    for item in sorted(judged, key=lambda item: -item.candidates[0].score if item.candidates else 0):
        for kind, label, picture in mistakes_in(item, bits):
            mistakes[kind][label].append(picture)
    highest = sorted((item for item in calibration if item.candidates), key=lambda item: -item.score)
    strongest = [(item.sample, item.candidates[0]) for item in highest[:EXAMPLES]]
    suspects = [
        close_up(
            sample.pixels(), bits, found.box, [], [found], f"{found.label} {found.score:.2f}", sample.name
        )
        for sample, found in strongest
    ]
    return template("page.html").render(
        report=report,
        measures=MEASURES,
        examples=examples,
        mistakes=mistakes,
        suspects=suspects,
        boxed=manifest.boxed,
    )


def examples_of(label: str, samples: Sequence[Sample], bits: int) -> Iterator[Picture]:
    for sample, defect in first_of_class(label, samples, EXAMPLES):
        yield close_up(sample.pixels(), bits, defect.box, [defect], [], "", sample.name)


def mistakes_in(item: Judged, bits: int) -> Iterator[tuple[str, str, Picture]]:
    """Each mistake's kind, class and picture. Many of one class in one frame share a picture."""
    sample, truth = item.sample, item.sample.defects
    wrong = defaultdict(list)
    for defect in missed(truth, item.findings):
        wrong[MISSES, defect.label].append(defect)
    for defect in false_findings(truth, item.findings):
        wrong[FALSE_ALARMS if sample.good else FALSE_FINDINGS, defect.label].append(defect)
    frame = (0, 0, sample.width, sample.height)
    if sample.good and item.rejected and not item.findings:
        wrong[FALSE_ALARMS, "cannot be inspected"].append(Defect("", frame))
    if not wrong:
        return
    picture = partial(close_up, sample.pixels(), bits, labels=truth, findings=item.findings, name=sample.name)
    for (kind, label), defects in wrong.items():
        if len(defects) > MOST_CLOSE_UPS:
            yield (
                kind,
                label,
                replace(picture(frame, caption=f"{len(defects)} in this frame"), count=len(defects)),
            )
            continue
        for defect in defects:
            caption = why_missed(defect, item.findings) if kind == MISSES else f"score {defect.score:.2f}"
            yield kind, label, picture(defect.box, caption=caption)


def why_missed(defect: Defect, findings: Sequence[Defect]) -> str:
    covering = (found for found in findings if not missed([defect], [replace(found, label=defect.label)]))
    return next((f"taken for {found.label}" for found in covering), "not found")
