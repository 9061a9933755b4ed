"""Average precision and AUROC. Each takes rows of weights on the images, and gives a figure for each row."""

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
    counts = weights[:, np.repeat(np.arange(len(ranked)), [len(findings) for findings in ranked])[order]]
    claimed = counts.cumsum(axis=1)
    labels = weights @ [len(defects) for defects in truth]
    result = np.full((len(weights), len(IOU_STEPS)), np.nan)
    for step, hit in enumerate(hits.T):
        right = counts[:, hit].cumsum(axis=1)
        precision = np.pad(right / np.maximum(claimed[:, hit], 1), ((0, 0), (0, 1)))
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        for row in np.flatnonzero(labels):
            result[row, step] = envelope[row, np.searchsorted(right[row] / labels[row], RECALL_STEPS)].mean()
    return result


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


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where there is nothing to measure."""
    return np.divide(part, whole, out=np.full(np.shape(whole), np.nan), where=whole > 0)
