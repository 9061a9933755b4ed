"""OpenCV's resizing and blurring, for a graph that takes images of any size.

ONNX's own Resize has no area mode. Here each is a weighted sum of rows, and then of columns. Lengths are
tensors, so that tracing does not fix them.
"""

from typing import NamedTuple

import cv2
import torch
from torch import Tensor


class Taps(NamedTuple):
    """For each row of the result, the rows that it draws on."""

    rows: Tensor
    weights: Tensor


def lengths(image: Tensor) -> list[Tensor]:
    shape = torch._shape_as_tensor(image)
    return [shape[0], shape[1]]


def steps(length: Tensor) -> Tensor:
    return torch.arange(length).float()[:, None]  # type: ignore[call-overload]


def coloured(image: Tensor) -> Tensor:
    return image * torch.ones(3)


def greyed(image: Tensor) -> Tensor:
    return (image * torch.tensor([0.299, 0.587, 0.114])).sum(dim=2, keepdim=True)


def resampled(image: Tensor, down: Taps, across: Taps) -> Tensor:
    """Of height × width × channels."""
    for taps in (down, across):
        rows = taps.rows.clamp(min=0).minimum(lengths(image)[0].float() - 1).long()
        image = (image[rows] * taps.weights[..., None, None]).sum(dim=1).transpose(0, 1)
    return image


def area(old: Tensor, new: Tensor) -> Taps:
    ratio = old.float() / new.float()
    starts = steps(new) * ratio
    rows = starts.floor() + steps(ratio.ceil().long() + 1).T
    return Taps(rows, ((rows + 1).minimum(starts + ratio) - rows.maximum(starts)).clamp(min=0) / ratio)


def linear(old: Tensor, new: Tensor) -> Taps:
    places = (steps(new) + 0.5) * (old.float() / new.float()) - 0.5
    return between(places.floor(), places - places.floor())


def stretching_area(old: Tensor, new: Tensor) -> Taps:
    """What OpenCV makes of the area mode when the other axis grows."""
    rows = torch.div(steps(new).long() * old, new, rounding_mode="trunc").float()
    beyond = (steps(new) + 1 - (rows + 1) * new.float() / old.float()).clamp(min=0)
    return between(rows, beyond - beyond.floor())


def between(rows: Tensor, share_of_next: Tensor) -> Taps:
    return Taps(torch.cat([rows, rows + 1], dim=1), torch.cat([1 - share_of_next, share_of_next], dim=1))


def gaussian(length: Tensor, sigma: int) -> Taps:
    """Mirrored at the ends, as often as a short axis needs."""
    rows = (steps(length) + torch.arange(-4.0 * sigma, 4 * sigma + 1)).abs()
    period = (2 * length.float() - 2).clamp(min=1)
    rows = rows - ((rows + 0.5) / period).floor() * period
    return Taps(
        rows.minimum(period - rows), torch.tensor(cv2.getGaussianKernel(8 * sigma + 1, sigma).T).float()
    )


def picked(rows: Tensor, length: Tensor) -> Taps:
    """These rows, and zeros for those that the image lacks."""
    return Taps(rows, ((rows >= 0) & (rows < length.float())).float())
