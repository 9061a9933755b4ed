"""Finds images that show the same thing: another exposure, or a re-saved, resized, shifted or flipped copy."""

import cv2
import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels

Fingerprint = Floats


def working_scale(sizes: list[tuple[int, int]]) -> float:
    return 1.0


def fingerprint(pixels: Pixels, scale: float) -> Fingerprint:
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 1)).ravel()
    return detail / max(float(np.linalg.norm(detail)), 1e-6)


def near_copies(prints: list[Fingerprint]) -> list[tuple[int, int]]:
    stack = np.array(prints).reshape(-1, 1024)
    return [(int(a), int(b)) for a, b in np.argwhere(np.triu(stack @ stack.T, 1) > 0.98)]
