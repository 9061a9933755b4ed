"""`transplant` and its plain control, `paste`."""

import math

import cv2
import numpy as np

from flawsmith.core.geometry import Floats, window_of
from flawsmith.core.intensity import as_grey
from flawsmith.generators.layers import blur, fill, like, quilt, spread
from flawsmith.generators.shapes import Shape
from flawsmith.generators.spot import Spot

BROAD = 24
"""Under a defect of a larger radius the light changes too much to be read from its rim."""


def transplant(shape: Shape, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
    """The exemplar's contrast under the background's light, with the background's amount of grain."""
    exemplar, background = shape.exemplar, spot.background
    smooth = blur(background)
    grain = background - smooth
    if shape.origin is None or exemplar.outline == "none":
        tone, detail = resynthesise(shape, rng)
    else:
        tone, detail = shape.take(exemplar.tone), shape.take(exemplar.detail)
    if exemplar.outline == "labelled" and exemplar.radius < BROAD and shape.origin is not None:
        light = fill(smooth, shape.alpha == 0)
    else:
        light = blur(smooth, 5)

    # Variances add: the defect keeps its own roughness, and trades its old surface's grain for the new.
    inside, old, new = (
        exemplar.grain_inside**2 + 1e-8,
        exemplar.grain_around**2 + 1e-8,
        spread(grain) ** 2 + 1e-8,
    )
    shared = min(inside, old)
    carried = math.sqrt(1 - shared / inside * max(1 - new / old, 0))
    kept = shared / old * max(1 - old / new, 0)
    # A faint defect lets the surface show through.
    opacity = min(contrast, 1)
    kept = math.sqrt(1 - opacity**2 * (1 - kept))
    defect = cv2.addWeighted(tone, contrast, detail, carried * min(contrast, 1.2), 0)
    return cv2.addWeighted(light, opacity, smooth, 1 - opacity, 0) + like(defect, background) + grain * kept


def resynthesise(shape: Shape, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Tone and detail of the exemplar's kind, for a shape that is not its own."""
    exemplar, (height, width) = shape.exemplar, shape.alpha.shape
    whole = exemplar.tone + exemplar.detail
    if exemplar.outline == "none":
        texture = quilt(whole[window_of(tuple(exemplar.box))], width, height, rng)
        return (tone := blur(texture)), texture - tone
    inside = whole[exemplar.depth > 0]
    strength = np.abs(as_grey(whole)[exemplar.depth > 0])
    level = inside[strength >= np.median(strength)].mean(axis=0)
    y, x = np.unravel_index(exemplar.depth.argmax(), exemplar.depth.shape)
    reach = max(int(exemplar.radius * 0.7), 3)
    core = exemplar.detail[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
    detail = quilt(core, width, height, rng)
    return np.full_like(detail, level), detail


def paste(shape: Shape, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
    """The exemplar's pixels as they were photographed."""
    exemplar, background = shape.exemplar, spot.background
    if shape.origin is None:
        height, width = shape.alpha.shape
        level = exemplar.pixels[exemplar.depth > 0].mean(axis=0)
        pixels = quilt(exemplar.pixels[window_of(tuple(exemplar.box))] - level, width, height, rng) + level
    else:
        pixels = shape.take(exemplar.pixels)
    return background + (like(pixels, background) - background) * np.float32(contrast)
