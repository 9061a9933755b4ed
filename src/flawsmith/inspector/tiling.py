"""Frames of any size and shape, a tile at a time."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from flawsmith.core.geometry import Floats
from flawsmith.inspector.network import BOX_STRIDE, MASK_STRIDE, STRIDE, Maps, Network

TILE = 1280
MARGIN = 128
"""Context on each inner side of a tile, whose own answers are left to the neighbouring tile."""


def spans(length: int, tile: int) -> Iterator[tuple[slice, slice]]:
    """Along one axis: what each tile reads, and the part of the frame that it answers for."""
    if length <= tile:
        yield slice(0, length), slice(0, length)
        return
    for start in range(0, length, tile - 2 * MARGIN):
        stop = min(start + tile - 2 * MARGIN, length)
        yield slice(max(start - MARGIN, 0), min(stop + MARGIN, length)), slice(start, stop)


@torch.inference_mode()
def steady_maps(network: Network, image: Floats) -> Maps:
    """The maps, with the masks averaged over a second look at the frame turned half round.

    A network taught by a few defects sees things that depend on how they lie; real defects show both ways.
    """
    maps = frame_maps(network, image)
    if maps.masks is None:
        return maps
    height, width = image.shape[:2]
    aligned = np.pad(image, ((0, -height % MASK_STRIDE), (0, -width % MASK_STRIDE), (0, 0)))
    turned = frame_maps(network, aligned[::-1, ::-1]).masks
    assert turned is not None
    return maps._replace(masks=(maps.masks + turned.flip(1, 2)) / 2)


@torch.inference_mode()
def frame_maps(network: Network, image: Floats, tile: int = TILE) -> Maps:
    """The maps of one prepared frame. They are joined before decoding, so a defect on a seam stays whole."""
    height, width = image.shape[:2]
    padded = np.pad(image, ((0, -height % STRIDE), (0, -width % STRIDE), (0, 0)))
    frame = torch.from_numpy(padded).permute(2, 0, 1)[None].to(next(network.parameters()).device)
    grid = [
        [
            (network(frame[..., rows[0], columns[0]]), rows, columns)
            for columns in spans(padded.shape[1], tile)
        ]
        for rows in spans(padded.shape[0], tile)
    ]

    def joined(head: int, stride: int) -> Tensor | None:
        if grid[0][0][0][head] is None:
            return None

        def own(read: slice, answered: slice) -> slice:
            return slice((answered.start - read.start) // stride, (answered.stop - read.start) // stride)

        bands = [
            torch.cat([maps[head][0, :, own(*y), own(*x)] for maps, y, x in band], dim=2) for band in grid
        ]
        return torch.cat(bands, dim=1)[:, : -(-height // stride), : -(-width // stride)].cpu()

    return Maps(joined(0, MASK_STRIDE), joined(1, BOX_STRIDE))
