"""What the two heads are trained to minimise."""

import torch
from torch import Tensor
from torch.nn import functional as F

from flawsmith.inspector.crops import IGNORED
from flawsmith.inspector.maps import BOX_STRIDE, MASK_STRIDE
from flawsmith.inspector.network import cell_boxes

HARDEST_CELLS = 16
CENTRE_SPREAD = 0.45
"""How far from its centre a box is learned, as a share of its half-size."""


def mask_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy and Dice, and two terms for what a mean over all pixels would hardly notice."""
    classes = torch.arange(logits.shape[1], device=labels.device, dtype=labels.dtype).view(1, -1, 1, 1)
    targets = F.avg_pool2d((labels[:, None] == classes).float(), MASK_STRIDE)
    log_probabilities = logits.contiguous().log_softmax(dim=1)
    entropy = -(targets * log_probabilities).sum(dim=1).flatten(1)

    # One wrong speck is a false alarm. Those beside an outline are spared, since outlines are drawn loosely.
    defective = targets[:, 1:].sum(dim=1, keepdim=True)
    clear = (F.max_pool2d(defective, 5, stride=1, padding=2) == 0).flatten(1)
    specks = (entropy * clear).topk(HARDEST_CELLS, sorted=False).values.mean()
    # A missed pinhole counts as much as a missed stain.
    inside = defective.flatten(1)
    misses = ((entropy * inside).sum(dim=1) / inside.sum(dim=1).clamp(min=4)).mean()

    known = labels[:, None, ::MASK_STRIDE, ::MASK_STRIDE] != IGNORED
    found, wanted = log_probabilities[:, 1:].exp() * known, targets[:, 1:]
    shared, total = (found * wanted).sum(dim=(0, 2, 3)), (found + wanted).sum(dim=(0, 2, 3))
    present = wanted.sum(dim=(0, 2, 3)) > 0
    dice = ((1 - 2 * shared / (total + 1)) * present).sum() / present.sum().clamp(min=1)
    return entropy.mean() + dice + (specks + misses) / 4


def box_loss(box_map: Tensor, truth: Tensor) -> Tensor:
    """Quality focal loss and GIoU. `truth` is images × boxes × (corners, class), padded with empty boxes.

    Of the cells near a box's centre, those that draw it best learn its sides, and a score for how well.
    """
    centres, predicted, logits = cell_boxes(box_map)
    fits, _ = paired_ious(predicted.detach()[:, :, None], truth[:, None, :, :4])
    aptness = peaked(centre_nearness(centres, truth).sqrt() * fits.clamp(min=0.01) ** 3, 0.1)
    # Each box has one vote, shared among its cells; a cell serves the box that gives it the most.
    share, owner = (aptness / aptness.sum(dim=1, keepdim=True).clamp(min=1e-6)).max(dim=2)
    image, cell = share.nonzero(as_tuple=True)
    owner, share = owner[image, cell], share[image, cell]
    target, apt = truth[image, owner], aptness[image, cell, owner]
    iou, giou = paired_ious(predicted[image, cell], target[:, :4])
    sides = ((1 - giou) * share).sum() / share.sum().clamp(min=1)

    positives = image, cell, target[:, 4].long()
    quality, weight = torch.zeros_like(logits), torch.ones_like(logits)
    quality[positives] = apt.sqrt() * iou.detach()
    scarcity = (share / apt).sqrt()  # a small box has few cells, so each counts for more
    weight[positives] = scarcity / scarcity.mean()
    entropy = F.binary_cross_entropy_with_logits(logits, quality, weight, reduction="none")
    scores = (entropy * (logits.sigmoid() - quality).square()).sum() / quality.sum().clamp(min=8)
    return 2 * (scores + sides)


def centre_nearness(centres: Tensor, truth: Tensor) -> Tensor:
    """Images × cells × boxes: 1 at a box's most central cell, and 0 far from it."""
    middle, half = (truth[..., :2] + truth[..., 2:4]) / 2, (truth[..., 2:4] - truth[..., :2]) / 2
    offsets = (centres[None, :, None] - middle[:, None]) / half.clamp(min=BOX_STRIDE)[:, None]
    nearness = torch.exp(-offsets.square().sum(dim=3) / (2 * CENTRE_SPREAD**2)) * (half[:, None, :, 0] > 0)
    return peaked(nearness, 0.2)


def peaked(weights: Tensor, least: float) -> Tensor:
    """As shares of the greatest among the cells; those under `least` are dropped."""
    weights = weights / weights.amax(dim=1, keepdim=True).clamp(min=1e-12)
    return weights * (weights > least)


def paired_ious(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU, of boxes that broadcast against each other."""
    (low, high), (other_low, other_high) = first.split(2, dim=-1), second.split(2, dim=-1)
    shared = (high.minimum(other_high) - low.maximum(other_low)).clamp(min=0).prod(-1)
    union = (high - low).prod(-1) + (other_high - other_low).prod(-1) - shared
    hull = (high.maximum(other_high) - low.minimum(other_low)).prod(-1)
    return shared / union, shared / union - (hull - union) / hull
