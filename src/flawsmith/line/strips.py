"""Defects that run on from one line-scan frame into the next."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from flawsmith.core.dataset import Defect
from flawsmith.inspector.answers import Inspection
from flawsmith.line.sizes import Piece

GAP = 4
"""Pixels by which a finding may fall short of the seam, or lie to the side of its other piece."""

Stretch = tuple[list[Inspection], list[list[Piece]]]
"""Frames that no defect leaves, and the pieces of each of their defects."""


def apart(frames: Iterable[Inspection]) -> Iterator[Stretch]:
    return (([frame], [[Piece(defect)] for defect in frame.defects]) for frame in frames)


def stretches(frames: Iterable[Inspection], faintest: float) -> Iterator[Stretch]:
    """Only pieces that score above `faintest` are joined."""
    held: list[Inspection] = []
    defects, top, height = DisjointSet(), 0, 0
    above: list[Piece] = []
    for frame in frames:
        pieces = [Piece(defect, top) for defect in frame.defects]
        sure = [piece for piece in pieces if piece.defect.score > faintest]
        seams = [(a, b) for a, b in product(above, sure) if continues(a.defect, b.defect, height)]
        if held and not seams:
            yield held, subsets(defects)
            held, defects = [], DisjointSet()
        held.append(frame)
        for piece in pieces:
            defects.add(piece)
        for seam in seams:
            defects.merge(*seam)
        height = frame.size[1] or height  # a frame that cannot be inspected took up strip all the same
        above, top = sure, top + height
    if held:
        yield held, subsets(defects)


def subsets(defects: DisjointSet) -> list[list[Piece]]:
    """In the order in which they were found."""
    found: dict[Piece, list[Piece]] = {}
    for piece in defects:
        found.setdefault(defects[piece], []).append(piece)
    return list(found.values())


def continues(upper: Defect, lower: Defect, height: int) -> bool:
    """Outlines join whatever their class, since the stub of a scratch looks like a pit."""
    if upper.box[3] < height - GAP or lower.box[1] > GAP:
        return False
    if upper.mask is None or lower.mask is None:
        return upper.label == lower.label and upper.box[0] < lower.box[2] and lower.box[0] < upper.box[2]
    foot, head = upper.mask[-GAP:].any(axis=0), lower.mask[:GAP].any(axis=0)
    columns = np.flatnonzero(foot) + upper.box[0], np.flatnonzero(head) + lower.box[0]
    return bool((abs(columns[0][:, None] - columns[1]) <= GAP).any())
