"""Which painted defects are worth keeping."""

import cv2
import numpy as np

from flawsmith.core.geometry import Floats, Mask, window_of
from flawsmith.core.intensity import as_grey
from flawsmith.generators.exemplar import Exemplar
from flawsmith.generators.layers import blur, spread
from flawsmith.generators.shapes import RIM

FAINTEST = 0.015
"""In log intensity: about two grey levels of 255 at mid-grey."""
FAINTEST_IN_GRAINS = 0.5
LEAST_OF_REAL, LEAST_OF_SURFACE = 0.5, 1.6
"""A learned defect's strength, against its real example's and against the surface that it replaced."""


def is_invisible(before: Floats, after: Floats, mask: Mask) -> bool:
    """Whether the change, in log intensity, is lost in the background's grain."""
    before = as_grey(before)
    change = strength(blur(as_grey(after) - before, 1), mask)
    return bool(change < max(FAINTEST, FAINTEST_IN_GRAINS * spread(before - blur(before))))


def shows_no_defect(before: Floats, after: Floats, mask: Mask, exemplar: Exemplar) -> bool:
    """Whether a learned method painted only more surface, which is not invisible since its grain is new."""
    light = blur(as_grey(before), 6)
    old, new = (strength(blur(as_grey(image)) - light, mask) for image in (before, after))
    real = strength(as_grey(exemplar.tone), exemplar.depth > 0)
    return new < max(LEAST_OF_REAL * real, LEAST_OF_SURFACE * old)


def strength(tone: Floats, mask: Mask) -> float:
    return cv2.norm(tone, cv2.NORM_L2, mask.view(np.uint8)) / np.sqrt(mask.sum())


def is_near_copy(after: Floats, exemplar: Exemplar) -> bool:
    """Whether the crop, rim and all, repeats the exemplar's photograph more closely than grain allows."""
    source = as_grey(
        exemplar.pixels[window_of(tuple(np.maximum(np.add(exemplar.box, [-RIM, -RIM, RIM, RIM]), 0)))]
    )
    if any(abs(new - old) > 0.05 * old for new, old in zip(after.shape, source.shape, strict=False)):
        return False
    crop = cv2.resize(as_grey(after), source.shape[::-1])
    flips = crop, crop[::-1], crop[:, ::-1], crop[::-1, ::-1]
    return min(spread(flipped - source) for flipped in flips) <= 0.5 * exemplar.grain_around
