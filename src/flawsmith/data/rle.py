"""COCO's run-length code for masks: column by column, starting with a run of background."""

from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from flawsmith.core.dataset import Defect
from flawsmith.core.geometry import Mask


def encode_rle(defect: Defect, width: int, height: int) -> dict[str, Any]:
    """The defect's mask, or else its box, as compressed RLE. Only its own window is visited."""
    rows, columns = defect.window
    padded = np.zeros((columns.stop - columns.start, rows.stop - rows.start + 2), bool)
    padded[:, 1:-1] = True if defect.mask is None else defect.mask.T
    x, y = np.nonzero(padded[:, 1:] != padded[:, :-1])
    # A run that ends at the foot of one column and starts again at the head of the next is one run.
    edges, times = np.unique((x + columns.start) * height + y + rows.start, return_counts=True)
    edges = edges[(times == 1) & (edges < width * height)]
    runs = {"size": [height, width], "counts": np.diff(edges, prepend=0, append=width * height).tolist()}
    return {"size": [height, width], "counts": coco_mask.frPyObjects(runs, height, width)["counts"].decode()}


def decode_rle(counts: str | list[int], width: int, height: int) -> Mask:
    """The whole frame's mask, from compressed or plain counts."""
    mask, left = decode_columns(counts, width, height)
    return np.pad(mask, ((0, 0), (left, width - left - mask.shape[1])))


def decode_columns(counts: str | list[int], width: int, height: int) -> tuple[Mask, int]:
    """Only the columns that the mask reaches, and the number of the first."""
    runs = _unpack(counts) if isinstance(counts, str) else list(counts)
    if sum(runs) != width * height or min(runs) < 0:
        raise ValueError(f"an RLE mask does not add up to {width}×{height} pixels")
    left, runs[0] = divmod(runs[0], height)
    if len(runs) % 2:
        runs[-1] %= height
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height).T, left


def _unpack(text: str) -> list[int]:
    """Done here so that the runs can be checked against the frame before a mask is made of them."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48  # five bits of the value, and a sixth that says more follow
        value |= (code & 31) << shift
        shift += 5
        if shift > 64:
            raise ValueError("an RLE mask is damaged")
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
