"""Frames of any size and shape, a tile at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.inspector.layout import Turn
from flawsmith.inspector.maps import BOX_STRIDE, MASK_STRIDE, STRIDE, Eye, Maps, turned_channels

TILE = 1280
MARGIN = 128
"""Context on each inner side of a tile, whose own answers are left to the neighbouring tile."""

Each = Callable[[Callable[[Floats], Maps[Floats]], list[Floats]], Iterable[Maps[Floats]]]
"""`map`, or a thread pool's."""


def spans(length: int, tile: int) -> Iterator[tuple[slice, slice]]:
    """Along one axis: what each tile reads, and the part of the frame that it answers for."""
    if length <= tile:
        yield slice(0, length), slice(0, length)
        return
    for start in range(0, length, tile - 2 * MARGIN):
        stop = min(start + tile - 2 * MARGIN, length)
        yield slice(max(start - MARGIN, 0), min(stop + MARGIN, length)), slice(start, stop)


def steady_maps(network: Eye, image: Floats, turn: Turn | None, each: Each = map) -> Maps[Floats]:
    """The maps, averaged over a second look at the frame turned half round.

    A network taught by a few defects sees things that depend on how they lie; real defects show both ways.
    """
    if turn is None:
        return frame_maps(network, image, each=each)
    images = image, padded(image, turn.stride)[::-1, ::-1]
    looks = [each(network.look, tiles_of(seen, TILE)) for seen in images]  # a pool starts on both at once
    (masks, boxes), turned = (
        joined(list(tiles), seen.shape, TILE) for tiles, seen in zip(looks, images, strict=True)
    )
    if masks is not None and turned.masks is not None:
        masks = (masks + turned.masks[:, ::-1, ::-1][:, : masks.shape[1], : masks.shape[2]]) / 2
    if boxes is not None and turned.boxes is not None and turn.boxes:
        boxes = (boxes + turned.boxes[turned_channels(len(boxes)), ::-1, ::-1]) / 2
    return Maps(masks, boxes)


def frame_maps(network: Eye, image: Floats, tile: int = TILE, each: Each = map) -> Maps[Floats]:
    """The maps of one prepared frame. They are joined before decoding, so a defect on a seam stays whole."""
    tiles = tiles_of(image, tile)  # to hand a lone one to another thread would only take longer
    return joined(list((each if len(tiles) > 1 else map)(network.look, tiles)), image.shape, tile)


def tiles_of(image: Floats, tile: int) -> list[Floats]:
    frame = padded(image, STRIDE).transpose(2, 0, 1)
    return [frame[:, y, x] for (y, _), (x, _) in product(*(spans(n, tile) for n in frame.shape[1:]))]


def joined(tiles: list[Maps[Floats]], shape: tuple[int, ...], tile: int) -> Maps[Floats]:
    height, width = shape[:2]
    rows, columns = (list(spans(length + -length % STRIDE, tile)) for length in (height, width))

    def whole(heads: list[Floats | None], stride: int) -> Floats | None:
        def own(read: slice, answered: slice) -> slice:
            return slice((answered.start - read.start) // stride, (answered.stop - read.start) // stride)

        if heads[0] is None:
            return None
        parts = (head for head in heads if head is not None)
        bands = [np.concat([next(parts)[:, own(*y), own(*x)] for x in columns], axis=2) for y in rows]
        return np.concat(bands, axis=1)[:, : -(-height // stride), : -(-width // stride)]

    return Maps(whole([t.masks for t in tiles], MASK_STRIDE), whole([t.boxes for t in tiles], BOX_STRIDE))


def padded(image: Floats, stride: int) -> Floats:
    height, width, channels = image.shape  # np.pad takes longer to set up than a small frame does to copy
    frame = np.zeros((height + -height % stride, width + -width % stride, channels), image.dtype)
    frame[:height, :width] = image
    return frame
