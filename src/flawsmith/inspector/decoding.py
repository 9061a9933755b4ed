"""From the network's maps to defects in the frame's own pixels."""

import cv2
import numpy as np
import torch
from scipy import ndimage
from scipy.special import expit
from torch import Tensor

from flawsmith.core.dataset import Defect
from flawsmith.core.geometry import Floats, box_ious, grow, window_of
from flawsmith.inspector.network import MASK_STRIDE, cell_boxes

MOST_FINDINGS = 100
FAINTEST_LOGIT = -2.5
"""Places at least this likely to be defective, and touching, are one finding."""
TEMPERATURE = 3.0
"""Spreads the scores of sure findings, which would otherwise all round to 1."""
FAINTEST_BOX = 0.02
MOST_BOX_CELLS = 3000
SUPPRESSED_IOU, AGREEING_IOU = 0.45, 0.6


def outlined_findings(
    logits: Tensor, classes: list[str], scale: float, width: int, height: int
) -> list[Defect]:
    """One for each connected region. The likeliest place always gives one, so every frame has a score."""
    odds = (logits[1:].logsumexp(dim=0) - logits[0]).numpy()
    regions, _ = ndimage.label(odds >= min(FAINTEST_LOGIT, odds.max() - 0.5), np.ones((3, 3)))
    spans = ndimage.find_objects(regions)
    peaks = [odds[span][regions[span] == index].max() for index, span in enumerate(spans, 1)]
    step = MASK_STRIDE / scale
    findings = []
    for index in np.argsort(peaks)[::-1][:MOST_FINDINGS]:
        rows, columns = span = spans[index]
        inside = regions[span] == index + 1
        votes = logits[:, rows, columns].softmax(dim=0)[1:].numpy()[:, inside].sum(axis=1)
        # Outlines are cut after enlarging the logits, which places them finer than the map's cells.
        cells = window_of(grow((columns.start, rows.start, columns.stop, rows.stop), 1, *odds.shape[::-1]))
        own = np.where(np.isin(regions[cells], (0, index + 1)), odds[cells], odds[cells].min())
        left, top = int(cells[1].start * step), int(cells[0].start * step)
        left, top = min(left, width - 1), min(top, height - 1)
        size = round(own.shape[1] * step), round(own.shape[0] * step)
        enlarged = cv2.resize(own, size)[: height - top, : width - left]
        mask = enlarged >= min(0, enlarged.max() - 1)
        score = float(expit(peaks[index] / TEMPERATURE))
        findings.append(Defect.from_mask(classes[votes.argmax()], mask, left, top, score))
    return findings


def boxed_findings(
    box_map: Tensor, classes: list[str], scale: float, width: int, height: int
) -> list[Defect]:
    """Greedy suppression within each class; a kept box is the weighted mean of those that agree with it."""
    _, corners, logits = cell_boxes(box_map[None])
    best = logits[0].sigmoid().flatten().topk(min(MOST_BOX_CELLS, logits.numel()))
    count = max(int((best.values >= FAINTEST_BOX).sum()), 1)
    scores, places = best.values[:count].numpy(), best.indices[:count]
    labels = (places % len(classes)).numpy()
    boxes: Floats = corners[0, torch.div(places, len(classes), rounding_mode="floor")].numpy() / scale
    boxes[:, :2] = boxes[:, :2].clip(0, [width - 1, height - 1])
    boxes[:, 2:] = boxes[:, 2:].clip(boxes[:, :2] + 1, [width, height])
    waiting = np.ones(count, bool)
    findings: list[Defect] = []
    while waiting.any() and len(findings) < MOST_FINDINGS:
        leader = waiting.argmax()
        ious = box_ious(boxes[leader, None], boxes)[0] * (labels == labels[leader])
        agreeing = ious > AGREEING_IOU
        votes = scores[agreeing].astype(float) ** 2 + 1e-12
        x0, y0, x1, y1 = np.average(boxes[agreeing], axis=0, weights=votes).round(1).tolist()
        findings.append(Defect(classes[labels[leader]], (x0, y0, x1, y1), score=float(scores[leader])))
        waiting &= ious <= SUPPRESSED_IOU
    return findings
