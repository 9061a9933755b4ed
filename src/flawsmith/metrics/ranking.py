"""Figures that need no threshold. Each takes rows of weights on the images, and gives one for each row."""

from collections.abc import Sequence

import numpy as np

from flawsmith.core.dataset import Defect, boxes_of
from flawsmith.core.geometry import Floats, box_ious

IOU_STEPS = np.linspace(0.5, 0.95, 10)
RECALL_STEPS = np.linspace(0, 1, 101)
MOST_PER_IMAGE = 100


def match(truth: Sequence[Defect], ranked: Sequence[Defect]) -> Floats:
    """Findings × `IOU_STEPS`: whether each claims a label that no better finding has claimed, as in COCO."""
    hits = np.zeros((len(ranked), len(IOU_STEPS)), bool)
    ious = box_ious(boxes_of(ranked), boxes_of(truth))[:, ::-1]  # reversed: of equals, COCO takes the last
    free = np.ones((len(IOU_STEPS), len(truth)), bool)
    for finding in np.flatnonzero((ious >= IOU_STEPS[0]).any(axis=1)):
        offered = ious[finding] * free
        hits[finding] = offered.max(axis=1) >= IOU_STEPS
        free[hits[finding], offered.argmax(axis=1)[hits[finding]]] = False
    return hits


def average_precision(
    truth: Sequence[Sequence[Defect]], found: Sequence[Sequence[Defect]], weights: Floats
) -> Floats:
    """COCO's box AP for one class, as rows × `IOU_STEPS`. NaN for a row without a label."""
    ranked = [sorted(findings, key=lambda defect: -defect.score)[:MOST_PER_IMAGE] for findings in found]
    order = np.argsort([-defect.score for findings in ranked for defect in findings], kind="stable")
    hits = np.concatenate([match(*pair) for pair in zip(truth, ranked, strict=True)])[order]
    images = np.repeat(np.arange(len(ranked)), [len(findings) for findings in ranked])[order]
    places = [np.flatnonzero(hit) for hit in hits.T]
    labels = weights @ [len(defects) for defects in truth]
    result = np.full((len(weights), len(IOU_STEPS)), np.nan)
    for row in np.flatnonzero(labels):
        counts = weights[row, images]
        claimed = np.maximum(counts.cumsum(), 1)
        for step, hit in enumerate(places):
            right = counts[hit].cumsum()
            envelope = np.zeros(len(hit) + 1)  # the last stands for recalls that are never reached
            envelope[:-1] = np.maximum.accumulate((right / claimed[hit])[::-1])[::-1]
            result[row, step] = envelope[(right / labels[row]).searchsorted(RECALL_STEPS)].sum()
    return result / len(RECALL_STEPS)


def auroc(scores: Floats, defective: Floats, weights: Floats) -> Floats:
    """The chance that a defective frame scores above a good one; a tie counts half."""
    order = np.argsort(scores[~defective])
    good_scores = scores[~defective][order]
    below = np.pad(weights[:, ~defective][:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    beaten = (
        sum(below[:, good_scores.searchsorted(scores[defective], side)] for side in ("left", "right")) / 2
    )
    return ratio(
        (weights[:, defective] * beaten).sum(axis=1), weights[:, defective].sum(axis=1) * below[:, -1]
    )


def missed_at(alarms: float, scores: Floats, defective: Floats, weights: Floats) -> Floats:
    """The share of defective frames that pass when no more than `alarms` of the good ones are rejected."""
    order = np.argsort(-scores[~defective])
    rejected = np.pad(weights[:, ~defective][:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    allowed = (rejected[:, 1:] <= alarms * rejected[:, -1:] + 1e-9).sum(axis=1)
    thresholds = np.append(scores[~defective][order], np.nan)[allowed]
    passed = (weights[:, defective] * (scores[defective] <= thresholds[:, None])).sum(axis=1)
    return ratio(passed, weights[:, defective].sum(axis=1) * (rejected[:, -1] > 0))


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where there is nothing to measure."""
    return np.divide(part, whole, out=np.full(np.shape(whole), np.nan), where=whole > 0)
