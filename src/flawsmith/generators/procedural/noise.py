"""`perlin`, `diamond-square` and `sponge`: shapes cut out of noise."""

import math
from functools import lru_cache

import cv2
import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.generators.layers import blur
from flawsmith.generators.procedural.sketch import Extent
from flawsmith.generators.procedural.style import Style

MOST_LEVELS = 6


def perlin_noise(width: int, height: int, cell: float, rng: np.random.Generator) -> Floats:
    """Gradient noise of about unit spread. Its fade is separable, so two matrix products give all of it."""
    (down, down_offset), (across, across_offset) = fades(height, cell), fades(width, cell)
    turns = rng.random((down.shape[1], across.shape[1]), dtype=np.float32) * np.float32(2 * np.pi)
    return 4 * (down @ np.cos(turns) @ across_offset.T + down_offset @ np.sin(turns) @ across.T)


@lru_cache(2048)
def fades(length: int, cell: float) -> tuple[Floats, Floats]:
    """For each pixel and lattice point: the point's weight, and that times the pixel's offset from it."""
    offsets = (np.arange(length)[:, None] + 0.5) / cell - np.arange(math.ceil(length / cell) + 1)
    near = np.maximum(1 - np.abs(offsets), 0)
    weights = near**3 * (near * (6 * near - 15) + 10)
    return weights.astype(np.float32), (weights * offsets).astype(np.float32)


def fractal_noise(width: int, height: int, cell: float, rng: np.random.Generator) -> Floats:
    cells = (max(round(cell / 2**octave), 2) for octave in range(3))
    coarse, middle, fine = (perlin_noise(width, height, size, rng) for size in cells)
    return 0.85 * coarse + 0.45 * middle + 0.25 * fine


def perlin(extent: Extent, style: Style, rng: np.random.Generator) -> Floats:
    """The noise's crests, which thin out towards the rim."""
    width, height = extent.pixels
    noise = fractal_noise(width, height, max(math.sqrt(width * height) * rng.uniform(0.3, 0.8), 4), rng)
    return (noise * (0.3 + 0.5 * extent.raggedness) + 1.1 - 1.3 * extent.radius_squared()).clip(0, 0.8)


def elevation(levels: int, roughness: float, rng: np.random.Generator) -> Floats:
    """A hill of 2**levels + 1 points a side, by the diamond-square algorithm."""
    grid = np.array([[0, 0.1, 0], [0.1, 1, 0.1], [0, 0.1, 0]], np.float32)
    for level in range(1, levels):
        side = 2 * len(grid) - 1
        jitter = rng.standard_normal((side, side), dtype=np.float32) * np.float32(0.45 * roughness**level)
        finer = np.zeros_like(jitter)
        finer[::2, ::2] = grid
        corners = grid[:-1, :-1] + grid[1:, :-1] + grid[:-1, 1:] + grid[1:, 1:]
        finer[1::2, 1::2] = corners / 4 + jitter[1::2, 1::2]
        between = cv2.filter2D(finer, -1, np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 4) + jitter
        finer[1::2, ::2], finer[::2, 1::2] = between[1::2, ::2], between[::2, 1::2]
        grid = finer
    return grid


def diamond_square(extent: Extent, style: Style, rng: np.random.Generator) -> Floats:
    """The land above Otsu's threshold."""
    extent = extent._replace(length=1.3 * extent.length, width=1.3 * extent.width)  # the sea takes the rest
    width, height = extent.pixels
    land = elevation(min(max(width.bit_length() - 1, 2), MOST_LEVELS), 0.45 + 0.3 * extent.raggedness, rng)
    land = (cv2.resize(land, (width, height)) * (1 - extent.radius_squared() ** 2).clip(0)).clip(0)
    land /= land.max() + 1e-6
    shore, _ = cv2.threshold((land * 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    return np.sqrt((land - 0.7 * shore / 255).clip(0))


def sponge(extent: Extent, style: Style, rng: np.random.Generator) -> Floats:
    """A branching skeleton, filtered, and broken up by noise."""
    width, height = extent.pixels
    half, strand = np.array([width, height]) / 2, max(math.sqrt(width * height) / 22, 0.6)
    # Each new joint grows towards a random spot from the nearest joint so far, as shrinkage does.
    count = int(np.clip(math.sqrt(width * height), 6, 48))
    turns, reach = rng.uniform(0, 2 * np.pi, count), np.sort(rng.random(count)) ** 0.5
    joints = half + (half - 1) * reach[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    distances = np.linalg.norm(joints[:, None] - joints, axis=2) + np.triu(np.full((count, count), np.inf))
    branches = np.stack([joints[1:], joints[distances[1:].argmin(axis=1)]], axis=1)
    skeleton = np.zeros((height, width), np.uint8)
    cv2.polylines(skeleton, list(branches.astype(np.int32)), False, 1, max(round(strand), 1))
    flesh = blur(skeleton.astype(np.float32), strand)
    pores = perlin_noise(width, height, round(5 * strand), rng)
    return flesh / flesh.max() * (1 + (0.15 + 0.3 * extent.raggedness) * pores).clip(0)
