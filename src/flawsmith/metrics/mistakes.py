"""Misses and false findings, as a person at the line would count them."""

from collections.abc import Sequence

import numpy as np

from flawsmith.core.dataset import Defect, boxes_of
from flawsmith.core.geometry import Floats, box_areas, box_overlaps

LEAST_SHARED = 0.25
"""How much of a box must be covered for it to count as pointed at."""


def missed(truth: Sequence[Defect], findings: Sequence[Defect]) -> list[Defect]:
    """The labels of whose box the findings of the same class cover too little."""
    return _uncovered(truth, findings)


def false_findings(truth: Sequence[Defect], findings: Sequence[Defect]) -> list[Defect]:
    """The findings of whose box the labels of the same class cover too little."""
    return _uncovered(findings, truth)


def _uncovered(subjects: Sequence[Defect], others: Sequence[Defect]) -> list[Defect]:
    same_class: Floats = np.array([[a.label == b.label for b in others] for a in subjects]).reshape(
        len(subjects), len(others)
    )
    boxes = boxes_of(subjects)
    shared = (box_overlaps(boxes, boxes_of(others)) * same_class).sum(axis=1)
    return [
        defect for defect, few in zip(subjects, shared < LEAST_SHARED * box_areas(boxes), strict=True) if few
    ]
