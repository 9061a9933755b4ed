"""From a real defect to the square tile that a noise-driven GAN learns, and from a tile back to a defect.

A tile shows a defect in a standard pose, stretched to fill it. So all of it goes to shape and shading,
and size, direction and place still follow the real examples.
"""

from dataclasses import replace

import cv2
import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.generators.exemplar import Exemplar, signed_depth
from flawsmith.generators.layers import blur, per_pixel, quilt, spread

FILLS = 0.8
TEXTURE_ZOOM = 2 / 3
"""A class that has no outline is learned as patches of its texture."""


def pose(exemplar: Exemplar) -> tuple[Floats, Floats]:
    """The centre of its tile in the exemplar, and as columns the tile's two half-axes."""
    axes = np.eye(2)
    if exemplar.on_edge:  # the part's edge is on the tile's left
        side = int(np.flatnonzero(~np.isnan(exemplar.gaps))[0])
        axes = axes[:, :: -1 if side % 2 else 1] * (1 if side < 2 else -1)
    elif exemplar.supple:
        angle = np.angle(exemplar.axis()) / 2
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    elif exemplar.size[1] > exemplar.size[0]:
        axes = axes[:, ::-1]
    points = np.argwhere(exemplar.depth > 0)[:, ::-1] @ axes
    low, high = points.min(axis=0) - 0.5, points.max(axis=0) + 0.5
    return axes @ (low + high) / 2, axes * (high - low) / (2 * FILLS)


def to_exemplar(centre: Floats, axes: Floats, side: int) -> Floats:
    """The affine map from a tile's pixels to the exemplar's."""
    linear = axes * 2 / side
    return np.column_stack([linear, centre - linear.sum(axis=1) * (side - 1) / 2])


def specimens(exemplar: Exemplar, count: int, side: int, rng: np.random.Generator) -> list[Floats]:
    """Its contrast and, as a last channel, its mask, each time a little moved, bent and flipped."""
    textured, (centre, axes) = exemplar.outline == "none", pose(exemplar)
    contrast = exemplar.tone + exemplar.detail
    mask = np.ones_like(exemplar.depth) if textured else (exemplar.depth + 0.5).clip(0, 1)
    shrinking = 1 / TEXTURE_ZOOM if textured else np.linalg.norm(axes, axis=0).min() * 2 / side
    maps = blur(np.dstack([contrast * per_pixel(mask, contrast), mask]), max(0.4 * shrinking, 0.3))
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, side) * (1 - 1 / side)] * 2), axis=2)
    tiles = []
    for _ in range(count):
        flips = np.where(rng.random(2) < 0.5, -1, 1)
        if textured:
            reach = side / TEXTURE_ZOOM / 2
            slack = np.maximum(exemplar.size / 2 - reach, 1)
            origins = centre + rng.uniform(-slack, slack) + grid * flips * reach
        else:
            flips[0] = 1 if exemplar.on_edge else flips[0]
            bend = cv2.resize(rng.normal(0, 0.06, (3, 3, 2)), (side, side), interpolation=cv2.INTER_CUBIC)
            origins = centre + (grid * flips * rng.uniform(0.95, 1.15, 2) + bend) @ axes.T
        border = cv2.BORDER_REFLECT if textured else cv2.BORDER_CONSTANT
        tile: Floats = cv2.remap(maps, origins.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=border)
        tile[..., :-1] *= rng.uniform(0.85, 1.15)
        tiles.append(tile)
    return tiles


def tiles_needed(exemplar: Exemplar) -> int:
    return 4 if exemplar.outline == "none" else 1


def invented(exemplar: Exemplar, tiles: Floats, rng: np.random.Generator) -> Exemplar | None:
    """The exemplar with the tiles' defect in place of its own; None if they hold none."""
    height, width = exemplar.depth.shape
    if exemplar.outline == "none":
        mosaic = np.vstack([np.hstack(list(pair)) for pair in (tiles[:2], tiles[2:])])[..., :-1]
        texture = cv2.resize(
            mosaic, None, fx=1 / TEXTURE_ZOOM, fy=1 / TEXTURE_ZOOM, interpolation=cv2.INTER_CUBIC
        )
        contrast, depth = quilt(texture - texture.mean(axis=(0, 1)), width, height, rng), exemplar.depth
    else:
        matrix = to_exemplar(*pose(exemplar), len(tiles[0]))
        smooth = blur(tiles[0], max(0.4 / np.linalg.norm(matrix[:, :2], axis=0).max(), 0.3))
        maps = cv2.warpAffine(smooth, matrix, (width, height), flags=cv2.INTER_CUBIC)
        _, regions, stats, _ = cv2.connectedComponentsWithStats((maps[..., -1] > 0.45).view(np.uint8))
        areas = stats[1:, cv2.CC_STAT_AREA]
        if areas.sum() < 4:
            return None
        contrast = np.ascontiguousarray(maps[..., 0] if maps.shape[2] == 2 else maps[..., :-1])
        depth = signed_depth(np.isin(regions, 1 + np.flatnonzero(areas >= 0.1 * areas.max())))
    tone = blur(contrast)
    # With these two equal, the background lends whatever grain the tile was too coarse to hold.
    grain = spread(contrast - tone, depth > 0)
    return replace(
        exemplar, tone=tone, detail=contrast - tone, depth=depth, radius=float(depth.max()),
        grain_inside=grain, grain_around=grain,
    )  # fmt: skip
