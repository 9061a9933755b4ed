"""How alike two grey images of one size are. Both run from 0 to 1."""

import numpy as np

from flawsmith.core.geometry import Floats

MOST_DECIBELS = 100
"""What identical images get, in place of infinity."""


def decibels(error: float) -> float:
    return float(-10 * np.log10(max(error, 10 ** (-MOST_DECIBELS / 10))))


def psnr(first: Floats, second: Floats) -> float:
    return decibels(np.square(first - second).mean())


def sharpness_difference(first: Floats, second: Floats) -> float:
    """As PSNR, but of the gradients' sizes: higher is more alike."""

    def sharpness(image: Floats) -> Floats:
        return np.abs(image[1:, 1:] - image[:-1, 1:]) + np.abs(image[1:, 1:] - image[1:, :-1])

    return decibels(np.abs(sharpness(first) - sharpness(second)).mean())


def ssim(first: Floats, second: Floats) -> float:
    """With the Gaussian window of its authors, which needs 11 pixels a side."""
    from skimage.metrics import structural_similarity

    return float(
        structural_similarity(first, second, data_range=1, gaussian_weights=True, use_sample_covariance=False)
    )
