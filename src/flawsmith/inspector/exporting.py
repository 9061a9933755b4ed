"""An inspector as one graph, from a whole frame's raw pixels to its score and maps."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from flawsmith.core.images import Pixels
from flawsmith.core.intensity import DARK_OFFSET, white_level
from flawsmith.inspector import view as viewing
from flawsmith.inspector.decoding import TEMPERATURE
from flawsmith.inspector.exported import HEADS, TILES, describe
from flawsmith.inspector.layout import Turn
from flawsmith.inspector.maps import BOX_STRIDE, MASK_STRIDE, STRIDE, turned_channels
from flawsmith.inspector.model import Inspector, Manifest
from flawsmith.inspector.tiling import TILE, padded
from flawsmith.portable.file import OnnxFile
from flawsmith.portable.resampling import (
    area,
    coloured,
    gaussian,
    greyed,
    lengths,
    linear,
    picked,
    resampled,
    steps,
)
from flawsmith.portable.tracing import FRAME, Shape, chained, traced


def exported_inspector(inspector: Inspector, path: Path, int8_frames: Sequence[Pixels] = ()) -> OnnxFile:
    manifest, view = inspector.manifest, inspector.manifest.view
    channels = 3 if view.colour else 1
    prepared: dict[str, Shape] = {"prepared": ["rows", "columns", channels + 1]}
    tiles: dict[str, Shape] = {TILES: ["looks", channels + 1, "tile_rows", "tile_columns"]}
    heads: dict[str, Shape] = {}
    outputs: dict[str, Shape] = {"score": [1], "inspectable": [1]}
    for name, classes, others in (("masks", manifest.outlined, 1), ("boxes", manifest.boxed, 4)):
        if classes:
            depth, tensor = others + len(classes), HEADS[name]
            heads[tensor] = ["looks", depth, f"{tensor}_rows", f"{tensor}_columns"]
            outputs[name] = [1, depth, f"{name}_rows", f"{name}_columns"]

    network = copy.deepcopy(inspector.torch_network).cpu()
    if not view.colour:
        network.take_grey()
    middle = traced(lambda tiles: tuple(h for h in network(tiles) if h is not None), tiles, heads, network)
    if int8_frames:
        from flawsmith.portable.quantising import quantised

        examples = (padded(view.prepare(pixels), STRIDE)[:TILE, :TILE] for pixels in int8_frames)
        middle = quantised(middle, (tile.transpose(2, 0, 1)[None] for tile in examples))
    chain = [
        traced(partial(prepare, view), {"values": FRAME}, prepared),
        traced(partial(looks_at, manifest.turn), prepared, tiles),
        middle,
        traced(partial(finish, manifest), {"values": FRAME} | prepared | heads, outputs),
    ]
    file = OnnxFile(path, chained(view.dtypes[0], chain))
    describe(file, manifest)
    return file


def inspectable(view: viewing.View, frame: Tensor) -> Tensor:
    """`View.check`, as 1 or 0. Without it, a line whose lamp had failed would pass every part."""
    (height, width), white = lengths(frame), white_level(np.dtype(view.dtypes[0]), view.bits)
    step = ((height * width).float().sqrt() / viewing.SAMPLED_SIDE).round().long().clamp(min=1)
    down, across = (steps(count_of(length, step))[:, 0].long() * step for length in (height, width))
    values = frame[down][:, across]
    level, chroma = values.mean() / white, (values.amax(dim=2) - values.amin(dim=2)).mean()
    checks = [
        height.minimum(width) >= viewing.SMALLEST_FRAME,
        level > view.dimmest / viewing.EXPOSURE_LATITUDE,
        level < viewing.TOO_DEEP,
        (values < viewing.BURNT * white).float().mean() > view.least_unburnt / viewing.EXPOSURE_LATITUDE,
        (frame.amax(dim=(0, 1)) - frame.amin(dim=(0, 1))).amax(dim=0) > viewing.FLAT,
    ]
    if not view.grey:
        checks.append(chroma > 0)
    if not view.colour:
        checks.append((values * viewing.PLAINLY_COLOURED < chroma).float().mean() < viewing.PEAK_SHARE)
    return torch.stack([check.float() for check in checks]).amin(dim=0, keepdim=True)


def prepare(view: viewing.View, values: Tensor) -> Tensor:
    """`View.prepare`."""
    signal, size = coloured(values[0]), lengths(values[0])
    if not view.colour:
        signal = greyed(signal).round()
    if view.scale < 1:
        old, size = size, [(length.double() * view.scale).round().long().clamp(min=1) for length in size]
        signal = (resampled(signal, *map(area, old, size, strict=True)) + 0.5).floor()
    signal = (signal / white_level(np.dtype(view.dtypes[0]), view.bits) + DARK_OFFSET).log()
    cells = [count_of(length, viewing.LIGHT_CELL) for length in size]
    light = resampled(signal, *map(area, size, cells, strict=True))
    light = resampled(light, *(gaussian(length, viewing.LIGHT_SIGMA_CELLS) for length in cells))
    light = (light - math.log(0.5)) * viewing.LIGHT_REMOVED + math.log(0.5)
    signal = (signal - resampled(light, *map(linear, cells, size, strict=True))) * viewing.GAIN
    down, across = (
        (1 - steps(length).minimum(length - 1 - steps(length)) / (2 * viewing.EDGE_FADE)).clamp(min=0) ** 2
        for length in size
    )
    return torch.cat([signal, down.maximum(across.T)[..., None]], dim=2)


def looks_at(turn: Turn | None, image: Tensor) -> Tensor:
    """What `steady_maps` shows the network, with the frame as one tile."""
    size = lengths(image)
    ways = [straight := [steps(count_of(length, STRIDE) * STRIDE) for length in size]]
    if turn:
        ends = (count_of(length, turn.stride) * turn.stride - 1 for length in size)
        ways.append([end - rows for end, rows in zip(ends, straight, strict=True)])
    looks = [resampled(image, *map(picked, rows, size, strict=True)) for rows in ways]
    return torch.stack(looks).permute(0, 3, 1, 2)


def finish(manifest: Manifest, values: Tensor, image: Tensor, *heads: Tensor) -> tuple[Tensor, ...]:
    def own(head: Tensor, stride: int, padded_to: int = 1) -> Tensor:
        rows, columns = (count_of(count_of(n, padded_to) * padded_to, stride) for n in lengths(image))
        return head[:, :, :rows, :columns]

    def steady(head: Tensor, stride: int, turn: Turn | None, channels: list[int] | slice) -> Tensor:
        if turn is None:
            return own(head[:1], stride)
        turned = own(head[1:, channels], stride, turn.stride).flip(2, 3)
        return (own(head[:1], stride) + own(turned, stride)) / 2

    maps, peaks, turn = [], [], manifest.turn
    if manifest.outlined:
        maps.append(masks := steady(heads[0], MASK_STRIDE, turn, slice(None)))
        peaks.append((masks[:, 1:].logsumexp(dim=1) - masks[:, 0]).amax(dim=(1, 2)) / TEMPERATURE)
    if manifest.boxed:
        channels = turned_channels(4 + len(manifest.boxed))
        maps.append(boxes := steady(heads[-1], BOX_STRIDE, turn if turn and turn.boxes else None, channels))
        peaks.append(boxes[:, 4:].amax(dim=(1, 2, 3)))
    seen = inspectable(manifest.view, values[0])
    return peaks[0].maximum(peaks[-1]).sigmoid().maximum(1 - seen), seen, *maps


def count_of(length: Tensor, stride: int | Tensor) -> Tensor:
    """How many strides cover the length."""
    return torch.div(length + (stride - 1), stride, rounding_mode="trunc")
