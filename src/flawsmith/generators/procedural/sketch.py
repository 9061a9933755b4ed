"""From a design to an outline that can be placed, and its plain painting."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from flawsmith.core.geometry import Floats, Mask, Window
from flawsmith.core.intensity import as_grey
from flawsmith.generators.exemplar import signed_depth
from flawsmith.generators.layers import blur, per_pixel, smooth_noise
from flawsmith.generators.procedural.design import Design
from flawsmith.generators.procedural.style import LINES, Style
from flawsmith.generators.request import Controls, Range
from flawsmith.generators.shapes import RIM, Footprint, feathered, flipped_gaps, flipped_surroundings
from flawsmith.generators.spot import Spot
from flawsmith.generators.surface import Surface

FAINTEST = 0.15
"""Of a relief's peak. What is fainter lies outside the defect, and is not painted."""
CORNER_SHARE = 0.3
SIDES = ("left", "top", "right", "bottom")


class Extent(NamedTuple):
    length: float
    width: float
    raggedness: float
    squareness: float = 0

    @property
    def pixels(self) -> tuple[int, int]:
        return max(round(self.length), 3), max(round(self.width), 2)

    def radius_squared(self) -> Floats:
        """For each pixel; one on the superellipse that fits the extent."""
        power = 2 + 8 * self.squareness**2
        across, down = (
            np.abs((np.arange(n, dtype=np.float32) * 2 + 1) / n - 1) ** power for n in self.pixels
        )
        return (across + down[:, None]) ** (2 / power)


Drawer = Callable[[Extent, Style, np.random.Generator], Floats]
"""Draws a relief that lies along x: zero outside the defect, and about one where it is strongest."""


@dataclass(frozen=True, eq=False)
class Sketch(Footprint):
    design: Design
    relief: Floats
    width: float
    """What a relief of one stands for, in pixels, where it is a depth or a path."""
    sign: int
    contrast: float
    """Settled here, so that each mark of a row is the same."""

    def cut(self, window: Window) -> Self:
        return replace(self, alpha=self.alpha[window], relief=self.relief[window])

    def at_contrast(self, pattern: Floats) -> Floats:
        """The pattern, scaled to the sketch's contrast inside its outline."""
        mask = (self.alpha > 0).view(np.uint8)
        strength = cv2.norm(pattern, cv2.NORM_L2, mask) / math.sqrt(cv2.countNonZero(mask))
        return pattern * np.float32(self.sign * self.contrast / (strength + 1e-6))


def drawn(span: Range | None, rng: np.random.Generator) -> float:
    assert span
    return span[0] + (span[1] - span[0]) * rng.random()


def size_at(span: Range | None, share: float) -> float:
    """Evenly in log, since small defects are the commoner and the harder to find."""
    assert span
    return float(span[0] * (span[1] / span[0]) ** share)


def draw_sketch(
    design: Design, draw: Drawer, surface: Surface, controls: Controls, rng: np.random.Generator
) -> Sketch | None:
    """None if it came out empty, or not of the size asked for."""
    style, room = design.style, np.array([surface.sample.width, surface.sample.height])
    share = rng.random()  # a long one is likely to be wide
    length, width = size_at(style.length, share), size_at(style.width, (share + rng.random()) / 2)
    width = length if style.length == style.width else min(width, max(length, size_at(style.width, 0)))
    angle = math.radians(drawn(controls.angle or style.angle, rng))
    if style.shape == "band" and not controls.angle and style.angle == Style().angle:
        angle = round(angle / (math.pi / 2)) * math.pi / 2  # along the line, or across it
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    box = np.array([length * cos + width * sin, length * sin + width * cos])
    size, area = (drawn(span, rng) if span else None for span in (controls.size, style.area))
    if size or area:
        zoom = size / box.max() if size else math.sqrt((area or 0) / (0.7 * length * width))
        if (zoom * box > 1.5 * room).any():
            return None
    else:
        zoom = min(1, 0.9 * (room / box).min())
    length, width = length * zoom, width * (1 if style.shape in (*LINES, "band") and not area else zoom)
    relief = draw(
        Extent(length, width, drawn(style.raggedness, rng), drawn(style.squareness, rng)), style, rng
    )
    relief = trimmed(turned(relief[:: rng.choice((1, -1))], angle, min(drawn(style.edge, rng), width / 3)))
    gaps, surroundings = whereabouts(design, controls, rng)
    if style.shape == "chip" and relief.size:
        relief = trimmed(bitten(relief, gaps))
    if relief.size and (size or area):
        covered = np.count_nonzero(relief > FAINTEST * relief.max())
        zoom = size / max(relief.shape) if size else math.sqrt((area or 0) / covered)
        sides = [max(round(side * zoom), 1) for side in relief.shape[::-1]]
        relief, width = trimmed(cv2.resize(relief, sides)), width * zoom
    if relief.size < 4 or (
        controls.size and not math.floor(controls.size[0]) <= max(relief.shape) <= math.ceil(controls.size[1])
    ):
        return None
    relief = cv2.copyMakeBorder(relief, RIM, RIM, RIM, RIM, cv2.BORDER_CONSTANT, value=0)
    level = relief / relief.max()
    alpha = np.minimum(level / np.float32(2 * FAINTEST), 1) * (level > FAINTEST)
    pitch = drawn(style.pitch, rng) if style.pitch else 0
    step = np.array([0, pitch] if cos >= sin else [pitch, 0]).round().astype(int)
    return sketch_of(design, relief, alpha, width, gaps, surroundings, step, rng)


def traced_sketch(design: Design, mask: Mask, rng: np.random.Generator) -> Sketch:
    """The user's own outline, as a rounded relief."""
    depth = signed_depth(np.pad(mask, RIM))
    rise = ((depth + 0.5) / (depth.max() + 0.5)).clip(0, 1)
    alpha = feathered(depth, float(np.clip(depth.max() / 5, 1, 6)))
    relief, nowhere = np.sqrt(rise * (2 - rise)), np.full(4, np.nan)
    return sketch_of(design, relief, alpha, 2 * float(depth.max()), nowhere, None, np.zeros(2, int), rng)


def sketch_of(
    design: Design,
    relief: Floats,
    alpha: Floats,
    width: float,
    gaps: Floats,
    surroundings: Floats | None,
    step: Floats,
    rng: np.random.Generator,
) -> Sketch:
    style = design.style
    sign = {"dark": -1, "bright": 1}.get(style.tone or "") or int(rng.choice((-1, 1)))
    low, high = style.count or (1, 1)
    marks = int(rng.integers(low, high + 1)) if style.pitch and high > 1 else None
    return Sketch(
        alpha=alpha, size=np.array(alpha.shape[::-1]) - 2 * RIM, gaps=gaps, surroundings=surroundings,
        step=step if step.any() else None, design=design, relief=relief, width=width, sign=sign,
        contrast=drawn(style.contrast, rng), marks=marks,
    )  # fmt: skip


def turned(relief: Floats, angle: float, softness: float) -> Floats:
    extent, margin = np.array(relief.shape[::-1]), 2 * math.ceil(2 * softness) + 2
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    size = np.round(np.abs(turn) @ extent).astype(int) + margin
    matrix = np.column_stack([turn, (size - 1) / 2 - turn @ ((extent - 1) / 2)])
    sharp = cv2.warpAffine(np.ascontiguousarray(relief, np.float32), matrix, size.tolist())
    return blur(sharp, softness) if softness > 0.25 else sharp


def trimmed(relief: Floats) -> Floats:
    x, y, width, height = cv2.boundingRect((relief > FAINTEST * relief.max()).view(np.uint8))
    return relief[y : y + height, x : x + width]


def bitten(relief: Floats, gaps: Floats) -> Floats:
    """Less the half that lies beyond each edge that it meets."""
    left, top, right, bottom = (gaps == 0) * np.tile(relief.shape[::-1], 2) // 2
    return relief[top : len(relief) - bottom, left : relief.shape[1] - right]


def whereabouts(design: Design, controls: Controls, rng: np.random.Generator) -> tuple[Floats, Floats | None]:
    """Its gaps to the part's edges, and the surroundings that it prefers."""
    style, gaps = design.style, np.full(4, np.nan)
    zone = style.position if controls.position is None else controls.position
    if design.model and style.position == "anywhere":
        flip = np.where(rng.random(2) < 0.5, -1.0, 1.0)
        gaps = flipped_gaps(design.model, flip, controls, rng)
        gaps[2:][~np.isnan(gaps[:2])] = np.nan  # it is not stretched from edge to edge
        return gaps, flipped_surroundings(design.model, flip)
    if style.shape == "chip" and zone == "anywhere":
        zone = "corner" if rng.random() < CORNER_SHARE else "edge"
    if zone == "edge":
        gaps[rng.integers(4)] = drawn(style.gap, rng)
    elif zone == "corner":
        gaps[np.add(2 * rng.integers(2, size=2), [0, 1])] = drawn(style.gap, rng)
    elif isinstance(zone, str):
        gaps[[side in zone for side in SIDES]] = drawn(style.gap, rng)
    return gaps, None


def finish(change: Floats, sketch: Sketch, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
    """The background under a change in log brightness, with the design's grain and colour."""
    background = spot.background
    if (texture := drawn(sketch.design.style.texture, rng)) > 0.005:
        grain = blur(rng.standard_normal(change.shape, dtype=np.float32), 0.9)
        change = change + grain * np.float32(3 * texture)
    change = per_pixel(change, background)
    if background.ndim == 3:
        change = change + sketch.design.tint * (sketch.relief / sketch.relief.max())[..., None]
    return background + change * np.float32(contrast)


def paint_sketch(sketch: Sketch, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
    """The relief as a change in brightness, a little mottled."""
    height, width = sketch.relief.shape
    pattern = sketch.relief * (1 + np.float32(0.2) * smooth_noise(rng, width, height, 5))
    if sketch.design.style.shape == "dent":  # one wall faces the lamp, and the other is in shade
        across, down = spot.towards_lamp
        slopes = cv2.Sobel(pattern, cv2.CV_32F, 1, 0), cv2.Sobel(pattern, cv2.CV_32F, 0, 1)
        pattern = sketch.sign * (across * slopes[0] + down * slopes[1])
    change = sketch.at_contrast(pattern)
    if sketch.design.style.shape == "band":  # another finish, which brings the grain out or dulls it
        grey = as_grey(spot.background)
        change = change + sketch.relief * (grey - blur(grey, 4)) * np.float32(rng.uniform(-0.7, 1.5))
    return finish(change, sketch, spot, contrast, rng)
