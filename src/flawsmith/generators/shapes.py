"""New outlines from real ones, within the sizes and directions that the class shows."""

from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np

from flawsmith.core.geometry import Floats, Mask, Window
from flawsmith.generators.exemplar import HALO, THIN, Exemplar, signed_depth
from flawsmith.generators.habit import Habit
from flawsmith.generators.layers import smooth_noise
from flawsmith.generators.request import Controls
from flawsmith.generators.surface import Surface

RIM = 4
"""Untouched pixels around a shape, from which a method reads the background's light."""
MOST_STRETCH = 2.2


@dataclass(frozen=True, eq=False)
class Footprint:
    """An outline ready to be placed. Its maps cover `size` plus `RIM` on each side."""

    alpha: Floats
    """How much of each pixel is painted. The defect's mask is where this is above zero."""
    size: Floats
    """Of its label's box."""
    gaps: Floats
    """As in `Exemplar`, after any flip."""
    surroundings: Floats | None
    """None if it is at home anywhere."""
    step: Floats | None = field(default=None, kw_only=True)
    """The x and y at which it repeats."""
    marks: int | None = field(default=None, kw_only=True)
    """How many there then are; None for as many as fit."""

    def cut(self, window: Window) -> Self:
        return replace(self, alpha=self.alpha[window])


@dataclass(frozen=True, eq=False)
class Shape(Footprint):
    exemplar: Exemplar
    origin: Floats | None
    """For each pixel, its x and y in the exemplar; None if the shape is no image of the exemplar's."""

    def cut(self, window: Window) -> Self:
        return replace(
            self, origin=None if self.origin is None else self.origin[window], alpha=self.alpha[window]
        )

    def take(self, layer: Floats) -> Floats:
        """One of the exemplar's maps, carried into this shape."""
        assert self.origin is not None
        return cv2.remap(layer, self.origin, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def drawn_shape(exemplar: Exemplar, mask: Mask) -> Shape:
    """The user's own outline, cut to its box."""
    depth = signed_depth(np.pad(mask, RIM))
    size = np.array(mask.shape[::-1])
    alpha = feathered(depth, float(np.clip(depth.max() / 5, 1, 6)))
    return Shape(alpha, size, np.full(4, np.nan), exemplar.surroundings, exemplar, None)


def draw_shape(
    exemplar: Exemplar,
    habit: Habit,
    surface: Surface,
    controls: Controls,
    varied: bool,
    rng: np.random.Generator,
) -> Shape | None:
    """None if the exemplar came out too large for this surface, or not of the size asked for."""
    flip = np.where(rng.random(2) < 0.5, -1.0, 1.0)
    gaps = flipped_gaps(exemplar, flip, controls, rng)
    matrix = draw_matrix(exemplar, habit, controls, flip, varied, rng)
    room = np.array([surface.sample.width, surface.sample.height])
    for axis in (0, 1):
        if not np.isnan(gaps[axis] + gaps[axis + 2]):  # it runs from edge to edge
            middle = room[1 - axis] / np.float64(2)
            length = surface.edge(axis + 2, middle) - surface.edge(axis, middle) - gaps[axis] - gaps[axis + 2]
            stretch = min(length, room[axis]) / exemplar.size[axis]
            if not 1 / MOST_STRETCH < stretch < MOST_STRETCH:
                return None
            matrix[axis, axis] = stretch * flip[axis]
    if (exemplar.size * np.abs(matrix).max(axis=0)).max() > np.hypot(*room):
        return None
    extent = np.maximum(np.round(np.abs(matrix) @ exemplar.size), 2).astype(int)
    if not controls.size and controls.angle is None:
        matrix *= np.minimum(room / extent, 1)[:, None]
        extent = np.minimum(extent, room)

    bend = min(0.04 * exemplar.size.max() * abs(exemplar.axis()) ** 4, 4)
    bend *= varied and exemplar.supple and not controls.angle
    origin = origins(exemplar, matrix, extent + 2 * round(bend * np.abs(matrix).max()))
    if bend:
        origin += bending(exemplar, origin, bend, rng)
    # Beyond the exemplar's maps lies the end of its frame, where the defect was cut off but did not fade.
    border = cv2.BORDER_CONSTANT if bend or controls.angle else cv2.BORDER_REPLICATE
    depth = cv2.remap(exemplar.depth, origin, None, cv2.INTER_LINEAR, borderMode=border, borderValue=-1)
    if varied and (exemplar.radius > THIN or exemplar.outline == "none"):
        depth = nibbled(depth, rng)
    inner = slice(RIM, -RIM), slice(RIM, -RIM)
    alpha = np.zeros_like(depth)
    alpha[inner] = feathered(depth[inner], feather(exemplar) if varied else 0.5)
    x, y, width, height = cv2.boundingRect((alpha > 0).view(np.uint8))
    if width * height < 4:
        return None
    shape = Shape(alpha, extent, gaps, flipped_surroundings(exemplar, flip), exemplar, origin)
    # A box label keeps the looseness with which its exemplar was boxed, unless it has been turned.
    if exemplar.outline == "labelled" or controls.angle:
        tight = shape.cut((slice(y - RIM, y + height + RIM), slice(x - RIM, x + width + RIM)))
        shape = replace(tight, size=np.array([width, height]))
    if controls.size and not np.floor(controls.size[0]) <= shape.size.max() <= np.ceil(controls.size[1]):
        return None
    return shape


def flipped_gaps(exemplar: Exemplar, flip: Floats, controls: Controls, rng: np.random.Generator) -> Floats:
    sides = np.where(np.tile(flip, 2) < 0, [2, 3, 0, 1], [0, 1, 2, 3])
    gaps = exemplar.gaps[sides]
    if controls.position not in (None, "edge") or controls.angle is not None:
        gaps[:] = np.nan
    if controls.size:  # the size is the user's, so the defect cannot be stretched from edge to edge
        gaps[2:][~np.isnan(gaps[:2])] = np.nan
    if controls.position == "edge" and np.isnan(gaps).all():
        gaps[rng.integers(4)] = 0
    return gaps


def flipped_surroundings(exemplar: Exemplar, flip: Floats) -> Floats:
    """A flip carries an edge's look to the other side of the part. The interior lies as it did."""
    ring = exemplar.surroundings
    if not exemplar.on_edge:
        return ring
    ring = ring[[2, 1, 0, 4, 3, 7, 6, 5, 8, 9, 10]] if flip[0] < 0 else ring
    return ring[[5, 6, 7, 3, 4, 0, 1, 2, 8, 9, 10]] if flip[1] < 0 else ring


def draw_matrix(
    exemplar: Exemplar, habit: Habit, controls: Controls, flip: Floats, varied: bool, rng: np.random.Generator
) -> Floats:
    """The flip, stretch and turn that carry the exemplar into the new shape."""
    scale, turn = flip.copy(), 0.0
    if varied:
        stretch = rng.uniform(-1, 1, 2) * (0.4 if exemplar.radius <= THIN else 0.2)
        scale *= np.exp(habit.draw_growth(exemplar, rng) + stretch)
        if exemplar.supple and not exemplar.on_edge:
            turn = rng.uniform(-habit.turn, habit.turn)
    if controls.angle is not None:
        turn = np.radians(rng.uniform(*controls.angle)) - np.angle(exemplar.axis(*scale)) / 2
    matrix = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) * scale
    free = np.isnan(exemplar.gaps[:2]) & np.isnan(exemplar.gaps[2:])
    if varied and exemplar.supple and free.sum() == 1 and controls.angle is None:
        # A turn would lift it off its edge, so it leans along the edge instead.
        matrix[free] += rng.uniform(-0.3, 0.3) * matrix[~free]
    if controls.size:
        reach = np.abs(matrix) @ exemplar.size
        if turn:  # a turned outline is smaller than its turned box
            reach = np.ptp(np.argwhere(exemplar.depth > 0)[:, ::-1] @ matrix.T, axis=0) + np.abs(scale)
        matrix *= rng.uniform(*controls.size) / reach.max()
    return matrix


def origins(exemplar: Exemplar, matrix: Floats, extent: Floats) -> Floats:
    """Where in the exemplar each pixel of the new shape comes from."""
    width, height = (extent + 2 * RIM).tolist()
    inverse = np.linalg.inv(matrix).astype(np.float32)
    centre = ((exemplar.box[:2] + exemplar.box[2:] - 1) / 2).astype(np.float32)
    across, down = (
        np.arange(length, dtype=np.float32)[:, None] - (length - 1) / 2 for length in (width, height)
    )
    first_row = (across * inverse[:, 0] + centre).ravel()
    return (first_row + np.tile(down * inverse[:, 1], width)).reshape(height, width, 2)


def bending(exemplar: Exemplar, origin: Floats, amplitude: float, rng: np.random.Generator) -> Floats:
    """A wave across the long axis. It slides slices sideways, so it can neither fold nor thicken a line."""
    angle = np.angle(exemplar.axis()) / 2
    along, sideways = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]], np.float32)
    wavelength = float(exemplar.size.max()) * rng.uniform(0.9, 2)
    wave = np.sin(origin @ along * (2 * np.pi / wavelength) + rng.uniform(0, 2 * np.pi))
    return wave[..., None] * (sideways * np.float32(amplitude * rng.random()))


def nibbled(depth: Floats, rng: np.random.Generator) -> Floats:
    """The outline drawn back here and there, which changes the shape and leaves the grain."""
    noise = smooth_noise(rng, depth.shape[1], depth.shape[0], 4)
    return depth - noise.clip(0, 1.3) * min(0.2 * float(depth.max()), 8)


def feather(exemplar: Exemplar) -> float:
    """Over how many pixels the defect fades in, inside its own outline."""
    if exemplar.outline == "none":
        return min(max(exemplar.radius / 2, 2), 12)
    return min(max(exemplar.radius / 5, HALO if exemplar.outline == "derived" else 1), 6)


def feathered(depth: Floats, width: float) -> Floats:
    return np.minimum((depth + np.float32(0.5)) / np.float32(width), 1) * (depth > 0)
