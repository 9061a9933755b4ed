"""From the network's maps to defects in the frame's own pixels.

Findings that score under `least` are not drawn, but for the strongest, which gives the frame its score.
"""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.special import expit

from flawsmith.core.dataset import Defect
from flawsmith.core.geometry import Floats, Mask, box_ious, grow, window_of
from flawsmith.inspector.maps import BOX_STRIDE, MASK_STRIDE, Maps

MOST_FINDINGS = 100
FAINTEST_LOGIT = -2.5
"""Places at least this likely to be defective, and touching, are one finding."""
TEMPERATURE = 3.0
"""Spreads the scores of sure findings, which would otherwise all round to 1."""
FAINTEST_BOX = 0.02
MOST_BOX_CELLS = 3000
SUPPRESSED_IOU, AGREEING_IOU = 0.45, 0.6
CLEAN = 20.0
"""The log-odds against a defect where none is looked for."""


def blank_out(maps: Maps[Floats], ignored: Mask, scale: float) -> None:
    """Done before decoding, so that what is ignored lends its score to no finding that reaches beyond it."""
    for head, stride, first_class in ((maps.masks, MASK_STRIDE, 1), (maps.boxes, BOX_STRIDE, 4)):
        if head is not None:
            rows, columns = (
                np.minimum((np.arange(cells) + 0.5) * stride / scale, pixels - 1).astype(int)
                for cells, pixels in zip(head.shape[1:], ignored.shape, strict=True)
            )
            cells = ignored[np.ix_(rows, columns)]
            head[:first_class, cells], head[first_class:, cells] = 0, -CLEAN


def outlined_findings(
    mask_map: ArrayLike, classes: list[str], scale: float, width: int, height: int, least: float = 0
) -> list[Defect]:
    """One for each connected region."""
    logits = np.ascontiguousarray(mask_map)
    likeliest = logits[1:].max(axis=0)
    odds = likeliest + np.log(np.exp(logits[1:] - likeliest).sum(axis=0)) - logits[0]
    regions, _ = ndimage.label(odds >= min(FAINTEST_LOGIT, odds.max() - 0.5), np.ones((3, 3)))
    spans = ndimage.find_objects(regions)
    peaks = [odds[span][regions[span] == index].max() for index, span in enumerate(spans, 1)]
    step = MASK_STRIDE / scale
    findings: list[Defect] = []
    for index in np.argsort(peaks)[::-1][:MOST_FINDINGS]:
        if (score := float(expit(peaks[index] / TEMPERATURE))) < least and findings:
            break
        rows, columns = span = spans[index]
        inside = logits[:, rows, columns][:, regions[span] == index + 1]
        chances = np.exp(inside - inside.max(axis=0))
        votes = (chances[1:] / chances.sum(axis=0)).sum(axis=1)
        # Outlines are cut after enlarging the logits, which places them finer than the map's cells.
        cells = window_of(grow((columns.start, rows.start, columns.stop, rows.stop), 1, *odds.shape[::-1]))
        others = (regions[cells] != 0) & (regions[cells] != index + 1)
        own = np.where(others, odds[cells].min(), odds[cells])
        left, top = int(cells[1].start * step), int(cells[0].start * step)
        left, top = min(left, width - 1), min(top, height - 1)
        size = round(own.shape[1] * step), round(own.shape[0] * step)
        enlarged = cv2.resize(own, size)[: height - top, : width - left]
        mask = enlarged >= min(0, enlarged.max() - 1)
        findings.append(Defect.from_mask(classes[votes.argmax()], mask, left, top, score))
    return findings


def boxed_findings(
    box_map: ArrayLike, classes: list[str], scale: float, width: int, height: int, least: float = 0
) -> list[Defect]:
    """Greedy suppression within each class; a kept box is the weighted mean of those that agree with it."""
    cells = np.ascontiguousarray(box_map)
    chances = expit(cells[4:])
    likely = np.flatnonzero(chances >= min(FAINTEST_BOX, chances.max()))
    count = MOST_BOX_CELLS if chances.max() >= FAINTEST_BOX else 1
    places = likely[np.argsort(-chances.ravel()[likely], kind="stable")[:count]]
    labels, rows, columns = np.unravel_index(places, chances.shape)
    scores, reach = chances.take(places), cells[:4].reshape(4, -1).take(places % chances[0].size, axis=1)
    centres = (np.array([columns, rows], np.float32) + 0.5) * BOX_STRIDE
    ends = np.array([[width], [height]], np.float32)
    low = ((centres - reach[:2]) / scale).clip(0, ends - 1)
    boxes = np.vstack([low, ((centres + reach[2:]) / scale).clip(low + 1, ends)]).T
    waiting = np.ones(len(places), bool)
    findings: list[Defect] = []
    while waiting.any() and len(findings) < MOST_FINDINGS:
        leader = waiting.argmax()
        if (score := float(scores[leader])) < least and findings:
            break
        ious = box_ious(boxes[leader, None], boxes)[0] * (labels == labels[leader])
        agreeing = np.flatnonzero(ious > AGREEING_IOU)
        votes = scores[agreeing].astype(float) ** 2 + 1e-12
        x0, y0, x1, y1 = (votes @ boxes[agreeing] / votes.sum()).round(1).tolist()
        findings.append(Defect(classes[labels[leader]], (x0, y0, x1, y1), score=score))
        waiting &= ious <= SUPPRESSED_IOU
    return findings
