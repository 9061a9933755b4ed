"""Every figure of one inspector on one test set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from flawsmith.core.dataset import Defect, Sample, coverage
from flawsmith.core.geometry import Floats
from flawsmith.metrics.bootstrap import Estimate, estimate, resampled_weights
from flawsmith.metrics.mistakes import false_findings, missed
from flawsmith.metrics.ranking import auroc, average_precision, missed_at, ratio

EQUAL_ALARMS = 0.05


@dataclass(frozen=True)
class Judged:
    """A labelled image and what an inspector said of it."""

    sample: Sample
    score: float
    """NaN for a frame that could not be inspected, which AUROC leaves out."""
    rejected: bool
    candidates: Sequence[Defect]
    """Every finding, however faint."""
    likely: Sequence[Defect]
    """Those above the lowest threshold. IoU uses these, so that it measures outlines and not the budget."""
    findings: Sequence[Defect]
    """Those above the threshold."""


class Figures(BaseModel):
    """None where the test set cannot give the figure."""

    recall: Estimate | None
    map50: Estimate | None
    map50_95: Estimate | None
    iou: Estimate | None
    false_alarms: Estimate | None
    false_findings: Estimate | None
    auroc: Estimate | None = None
    frame_recall: Estimate | None = None
    missed_frames: Estimate | None = None


class Scorecard(BaseModel):
    overall: Figures
    classes: dict[str, Figures]


class Resampled(NamedTuple):
    """A figure for each row of the bootstrap."""

    rows: Floats
    groups: int | None = None
    """For a share: how many groups it rests on."""


@dataclass(frozen=True)
class Resampling:
    """The same test set is resampled in the same way each time, so two of these can be subtracted."""

    overall: dict[str, Resampled]
    classes: dict[str, dict[str, Resampled]]

    def __sub__(self, other: Resampling) -> Resampling:
        def less(ours: dict[str, Resampled], theirs: dict[str, Resampled]) -> dict[str, Resampled]:
            return {name: Resampled(figure.rows - theirs[name].rows) for name, figure in ours.items()}

        classes = {label: less(figures, other.classes[label]) for label, figures in self.classes.items()}
        return Resampling(less(self.overall, other.overall), classes)

    def scorecard(self) -> Scorecard:
        def summary(figures: dict[str, Resampled]) -> Figures:
            return Figures(**{name: estimate(*figure) for name, figure in figures.items()})

        return Scorecard(
            overall=summary(self.overall), classes={k: summary(v) for k, v in self.classes.items()}
        )


def resample(judged: Sequence[Judged], classes: Sequence[str], outlined: Collection[str]) -> Resampling:
    """`outlined` classes are compared by their masks, and the others by their boxes."""
    groups = np.array([item.sample.group_key for item in judged])
    weights = resampled_weights(groups.tolist())
    good = np.array([item.sample.good for item in judged])

    def share(part: Sequence[float] | Floats, whole: Sequence[float] | Floats) -> Resampled:
        return Resampled(ratio(weights @ part, weights @ whole), len(set(groups[np.greater(whole, 0)])))

    def counted(
        truth: list[list[Defect]], findings: list[list[Defect]], alarms: Floats
    ) -> dict[str, Resampled]:
        pairs = list(zip(truth, findings, strict=True))
        return {
            "recall": share([len(t) - len(missed(t, f)) for t, f in pairs], [len(t) for t in truth]),
            "false_alarms": share(alarms & good, good),
            "false_findings": Resampled(
                share([len(false_findings(*pair)) for pair in pairs], np.ones(len(good))).rows
            ),
        }

    by_class = {}
    for label in classes:
        truth = [of_class(item.sample.defects, label) for item in judged]
        findings = [of_class(item.findings, label) for item in judged]
        precision = average_precision(truth, [of_class(item.candidates, label) for item in judged], weights)
        shared, either = np.transpose([pixel_overlap(item, label, label in outlined) for item in judged])
        by_class[label] = counted(truth, findings, np.array([bool(found) for found in findings])) | {
            "map50": Resampled(precision[:, 0]),
            "map50_95": Resampled(precision.mean(axis=1)),
            "iou": Resampled(np.where(np.isnan(precision[:, 0]), np.nan, share(shared, either).rows)),
        }

    rejected = np.array([item.rejected for item in judged])
    overall = counted([list(i.sample.defects) for i in judged], [list(i.findings) for i in judged], rejected)
    for name in ("map50", "map50_95", "iou"):
        rows = np.array([figures[name].rows for figures in by_class.values()])
        overall[name] = Resampled(ratio(np.nansum(rows, axis=0), np.isfinite(rows).sum(axis=0)))
    scores = np.array([item.score for item in judged])
    ranking = scores, ~good, weights * np.isfinite(scores)
    bad_parts, good_parts = (len(set(groups[side & np.isfinite(scores)])) for side in (~good, good))
    overall["auroc"] = Resampled(auroc(*ranking), min(bad_parts, good_parts))  # so many independent pairs
    overall["missed_frames"] = Resampled(missed_at(EQUAL_ALARMS, *ranking), bad_parts)
    overall["frame_recall"] = share(rejected & ~good, ~good)
    return Resampling(overall, by_class)


def of_class(defects: Sequence[Defect], label: str) -> list[Defect]:
    return [defect for defect in defects if defect.label == label]


def pixel_overlap(item: Judged, label: str, outlined: bool) -> tuple[int, int]:
    """The pixels in both labels and findings, and those in either."""
    sample, truth, findings = item.sample, of_class(item.sample.defects, label), of_class(item.likely, label)
    if not truth and not findings:
        return 0, 0
    if not outlined or any(defect.mask is None for defect in truth):
        truth, findings = ([replace(defect, mask=None) for defect in side] for side in (truth, findings))
    labelled, found = (coverage(side, sample.width, sample.height) for side in (truth, findings))
    return int(np.count_nonzero(labelled & found)), int(np.count_nonzero(labelled | found))
