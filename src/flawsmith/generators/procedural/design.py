"""A style for a class: the user's, or one that is measured on a real example."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import ImageColor

from flawsmith.core.geometry import Floats
from flawsmith.core.intensity import as_grey, to_log
from flawsmith.generators.exemplar import Exemplar
from flawsmith.generators.habit import Habit
from flawsmith.generators.layers import spread
from flawsmith.generators.procedural.style import COLOURS, LINES, LONGEST, USUAL, Kind, Style
from flawsmith.generators.request import Range
from flawsmith.generators.surface import Surface

SATURATION = 0.35
"""Of a named colour, since a film of it lets the surface show through."""
CORE = 4
"""In pixels from the outline. Nearer to it, the edge itself would be taken for grain."""


@dataclass(frozen=True, eq=False)
class Design:
    label: str
    style: Style
    """With nothing left to follow its shape."""
    model: Exemplar | None = None
    """The example that it was measured on, and whose place it keeps to."""

    @property
    def surface(self) -> Surface | None:
        return self.model.surface if self.model else None

    @cached_property
    def tint(self) -> Floats:
        """What it adds to the log of red, green and blue."""
        if name := self.style.colour:
            colour = (
                SATURATION * to_log(np.array(ImageColor.getrgb(COLOURS.get(name, name))[:3]), 255).ravel()
            )
        elif self.model and self.model.tone.ndim == 3:
            colour = self.model.tone[self.model.depth > 0].mean(axis=0)
        else:
            colour = np.zeros(3, np.float32)
        return colour - as_grey(colour[None, None])[0, 0]


def measured_style(exemplar: Exemplar, habit: Habit) -> Style:
    inside = exemplar.depth > 0
    area, (xx, yy, xy) = int(inside.sum()), exemplar.moments
    # The sides of the rectangle that has the same second moments.
    breadth, length = np.sqrt(np.linalg.eigvalsh([[xx, xy], [xy, yy]]).clip(0) * 12 / area + 1).tolist()
    tone = as_grey(exemplar.tone)[inside]
    contrast = float(np.sqrt(np.mean(tone**2)))
    rim = np.abs(tone[exemplar.depth[inside] < exemplar.depth[inside].min() + 2]).mean()
    shape = shape_of(length, breadth, area, soft=rim < 0.45 * contrast)
    filled = area / np.prod(np.add(cv2.minAreaRect(cv2.findNonZero(inside.view(np.uint8)))[1], 1))
    squareness = float(np.clip((filled - np.pi / 4) / 0.15, 0, 1))
    stretch = 1 if shape in LINES else 1.25 - 0.15 * squareness  # what is drawn fills less of its extent
    # A faint defect is no deep one.
    usual, boldness = USUAL[shape], min(contrast / 0.4, 1)
    halo = min(sum(usual.edge), breadth / 3 + 1)  # what the blur adds to a drawn outline
    angle, turn = np.degrees([np.angle(exemplar.axis()) / 2, min(habit.turn, np.pi / 2)]).tolist()
    turn = turn if exemplar.supple and not exemplar.on_edge else min(turn, 5)
    core = exemplar.depth > CORE
    grain = (
        max(spread(as_grey(exemplar.detail), core) ** 2 - exemplar.grain_around**2, 0) ** 0.5
        if core.any()
        else 0
    )
    if exemplar.outline == "none":  # its texture is all that there is to it
        grain = spread(as_grey(exemplar.tone + exemplar.detail), inside)
    return Style(
        shape=shape,
        length=about(stretch * length - halo, 1.4, 3, LONGEST),
        width=about((area / length if shape in LINES else stretch * breadth) - halo, 1.35, 1, LONGEST),
        angle=(angle - turn, angle + turn),
        tone="either" if abs(tone.mean()) < 0.3 * contrast else "dark" if tone.mean() < 0 else "bright",
        contrast=about(contrast, 1.35, 0.03, 3),
        texture=about(grain, 1.3, 0, 1),
        squareness=(squareness, squareness),
        raggedness=(0.05, 0.2) if squareness > 0.7 and shape not in LINES else None,
        depth=(usual.depth[0] * boldness, usual.depth[1] * boldness),
    )


def shape_of(length: float, breadth: float, area: float, soft: bool) -> Kind:
    stroke = area / length
    if stroke < min(length / 6, max(length / 10, 9)):
        return "scratch" if breadth < 1.3 * stroke + 1 else "crack"
    if length < 25:
        return "pit"
    if length > 2.5 * breadth and breadth < 30:
        return "inclusion"
    return "stain" if soft else "scale"


def about(value: float, factor: float, least: float, most: float) -> Range:
    return float(np.clip(value / factor, least, most)), float(np.clip(value * factor, least, most))
