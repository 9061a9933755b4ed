"""Log intensity, in which light adds to a surface instead of multiplying it."""

from typing import Any

import cv2
import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels

DARK_OFFSET = 0.03
"""Added before the logarithm, as a share of white, so that the noise of black areas is not blown up."""


def used_bits(pixels: Pixels) -> int:
    """The depth that an image really uses: 12 for 12-bit data in a 16-bit file, despite hot pixels."""
    if pixels.dtype == np.uint8:
        return 8
    return max(8, int(np.quantile(pixels[::2, ::2], 0.999, method="lower")).bit_length())


def white_level(dtype: np.dtype[Any], bits: int) -> int:
    """`bits` is recorded once for a whole dataset; no image is stretched by its own range."""
    return 255 if dtype == np.uint8 else 2**bits - 1


def as_shares(pixels: Pixels, bits: int) -> Floats:
    """From 0 to 1."""
    return np.minimum(pixels / np.float32(white_level(pixels.dtype, bits)), 1)


def to_log(pixels: Floats, white: int) -> Floats:
    return cv2.log(pixels.astype(np.float32) * np.float32(1 / white) + np.float32(DARK_OFFSET))


def from_log(signal: Floats, white: int) -> Floats:
    return (cv2.exp(signal) - np.float32(DARK_OFFSET)) * np.float32(white)


def as_grey(image: Floats) -> Floats:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def as_colour(image: Floats) -> Floats:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
