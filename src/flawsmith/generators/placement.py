"""Where on a background a shape goes."""

import numpy as np

from flawsmith.core.geometry import Floats, Mask, box_overlaps
from flawsmith.generators.exemplar import EDGE_REACH
from flawsmith.generators.habit import Habit
from flawsmith.generators.request import Position
from flawsmith.generators.shapes import Footprint
from flawsmith.generators.surface import Surface

CANDIDATES = 192
LOOK_TOLERANCE = 0.02
"""A place that is this much more unlike the exemplar's, in log brightness, is e times rarer."""
MOST_UNLIKE = 0.8
MOST_REPEATS = 500
"""On each side of a mark."""
GRID = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 4)] * 2), axis=2).reshape(-1, 2)


def place(
    shape: Footprint,
    habit: Habit | None,
    surface: Surface,
    taken: Floats,
    position: Position | None,
    rng: np.random.Generator,
) -> Floats | None:
    """The shape's box in the frame: on the part, clear of `taken`, in surroundings like its exemplar's."""
    frame = np.array([surface.sample.width, surface.sample.height])
    slack = frame - shape.size
    if slack.min() < 0:
        return None
    if isinstance(position, tuple):
        corners = np.multiply([position], frame) - shape.size / 2
    else:
        corners = along_edges(rng.random((CANDIDATES, 2)) * (slack + 1), shape, surface)
    corners = np.minimum(np.maximum(corners, 0), slack).astype(int)
    boxes = np.concatenate([corners, corners + shape.size], axis=1)

    allowed = free(boxes, shape, surface, taken)
    if position == "interior":
        allowed &= [surface.gaps(box).min() > EDGE_REACH for box in boxes]
    unlikeness = np.zeros(len(boxes))
    if shape.surroundings is not None:
        unlikeness = np.abs(surface.surroundings(corners, shape.size) - shape.surroundings).mean(axis=1)
    if position is None:
        allowed &= unlikeness < MOST_UNLIKE
    if not allowed.any():
        return None
    preference = rng.gumbel(size=len(boxes)) - unlikeness / LOOK_TOLERANCE
    if habit and position is None and np.isnan(shape.gaps).all():
        preference -= habit.strangeness((corners + shape.size / 2) / frame)
    return boxes[np.where(allowed, preference, -np.inf).argmax()]


def free(boxes: Floats, shape: Footprint, surface: Surface, taken: Floats) -> Mask:
    on_part = surface.at(surface.part, boxes[:, None, :2] + GRID * shape.size).mean(axis=1)
    allowed = on_part > (0.99 if np.isnan(shape.gaps).all() else 0.7)
    return allowed & ~box_overlaps(boxes, taken).any(axis=1) if len(taken) else allowed


def repeats(box: Floats, shape: Footprint, surface: Surface, taken: Floats) -> Floats | None:
    """The further boxes of a mark that comes back at each turn of a roll; None if too few of them fit."""
    if shape.step is None:
        return np.empty((0, 4), int)
    step = np.where(shape.step > 0, np.maximum(shape.step, shape.size), 0)
    turns = np.delete(np.arange(-MOST_REPEATS, MOST_REPEATS + 1), MOST_REPEATS)
    turns = turns if shape.marks is None else np.arange(1, shape.marks)
    boxes = box + turns[:, None] * np.tile(step, 2)
    frame = surface.sample.width, surface.sample.height
    boxes = boxes[(boxes[:, :2] >= 0).all(axis=1) & (boxes[:, 2:] <= frame).all(axis=1)]
    boxes = boxes[free(boxes, shape, surface, taken)]
    return boxes if shape.marks is None or len(boxes) == len(turns) else None


def along_edges(corners: Floats, shape: Footprint, surface: Surface) -> Floats:
    """The corners moved so that the shape meets the edges that its exemplar met."""
    sides = np.flatnonzero(~np.isnan(shape.gaps))[::-1].tolist()
    for side in sides * min(len(sides), 2):  # twice for a corner, where each move changes the other
        axis, other = side % 2, 1 - side % 2
        end = surface.edge(side, corners[:, other] + shape.size[other] / 2)
        corners[:, axis] = end + shape.gaps[side] if side < 2 else end - shape.gaps[side] - shape.size[axis]
    return corners
