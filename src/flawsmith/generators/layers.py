"""Taking an image apart into light, tone and grain, and making more of a texture."""

import cv2
import numpy as np

from flawsmith.core.geometry import Floats, Mask
from flawsmith.core.intensity import as_colour, as_grey

GRAIN_SIGMA = 1.5
"""Detail finer than this, in pixels, is grain."""
QUILT_PATCH = 56


def per_pixel(weight: Floats, image: Floats) -> Floats:
    """A map of weights, shaped to multiply a grey or a colour image."""
    return weight if image.ndim == 2 else weight[..., None]


def like(image: Floats, model: Floats) -> Floats:
    """The image in grey or in colour, whichever the model is."""
    return as_grey(image) if model.ndim == 2 else as_colour(image)


def blur(image: Floats, sigma: float = GRAIN_SIGMA) -> Floats:
    size = 2 * round(2 * sigma) + 1
    return cv2.GaussianBlur(image, (size, size), sigma)


def spread(values: Floats, where: Mask | None = None) -> float:
    """The standard deviation of the first channel."""
    return float(cv2.meanStdDev(values, mask=None if where is None else where.view(np.uint8))[1][0, 0])


def fill(image: Floats, known: Mask) -> Floats:
    """The image where it is known, continued smoothly into the rest."""
    weight: Floats = known.astype(np.float32)
    levels = [(image * per_pixel(weight, image), weight)]
    while max(weight.shape) > 1 and weight.min() < 0.2:
        weight = cv2.pyrDown(weight)
        levels.append((cv2.pyrDown(levels[-1][0]), weight))
    filled = None
    for weighted, weight in reversed(levels):
        mean = weighted / per_pixel(weight + 1e-6, image)
        if filled is not None:
            doubt = per_pixel(np.maximum(1 - 3 * weight, 0), image)
            mean += (cv2.resize(filled, weight.shape[::-1]) - mean) * doubt
        filled = mean
    assert filled is not None
    return filled


def smooth_noise(rng: np.random.Generator, width: int, height: int, knots: int, channels: int = 1) -> Floats:
    """Roughly unit noise that turns `knots` times across the window."""
    coarse = rng.standard_normal((knots, knots, channels), dtype=np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def quilt(texture: Floats, width: int, height: int, rng: np.random.Generator) -> Floats:
    """New texture from overlapping patches of a zero-mean one, which are moved but never turned or bent."""
    windows, strides = [], []
    for length in texture.shape[:2]:
        size = min(QUILT_PATCH, max(length * 3 // 4, 1))
        overlap = size // 4
        # The squares of two overlapping ramps sum to one, so the overlaps keep the texture's strength.
        ramp = np.sin((np.arange(overlap, dtype=np.float32) + 0.5) / max(overlap, 1) * np.pi / 2)
        windows.append(np.concatenate([ramp, np.ones(size - 2 * overlap, np.float32), ramp[::-1]]))
        strides.append(size - overlap)
    window = per_pixel(np.outer(*windows), texture)
    rows, columns = window.shape[:2]
    canvas = np.zeros((height + 2 * rows, width + 2 * columns, *texture.shape[2:]), np.float32)
    top, left = rows - strides[0], columns - strides[1]
    for y in range(0, top + height, strides[0]):
        for x in range(0, left + width, strides[1]):
            row, column = (rng.random(2) * (np.subtract(texture.shape[:2], (rows, columns)) + 1)).astype(int)
            canvas[y : y + rows, x : x + columns] += (
                texture[row : row + rows, column : column + columns] * window
            )
    return canvas[top : top + height, left : left + width]
