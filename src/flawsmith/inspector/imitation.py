"""What a student minimises: how far its answers are from its teacher's."""

import torch
from torch import Tensor
from torch.nn import functional as F

from flawsmith.inspector.decoding import TEMPERATURE
from flawsmith.inspector.losses import paired_ious
from flawsmith.inspector.maps import Maps
from flawsmith.inspector.network import cell_boxes

Explained = tuple[Maps[Tensor], Tensor]
LEAST_WEIGHT = 0.02
"""Of a place that neither network suspects."""
FEATURE_WEIGHT = 16


def imitation_loss(student: Explained, teacher: Explained) -> Tensor:
    """The features count the most, since they say far more of each place than the maps do."""
    (ours, features), (theirs, wanted) = student, teacher
    loss = FEATURE_WEIGHT * F.mse_loss(features, wanted) / wanted.var()
    if ours.masks is not None and theirs.masks is not None:
        loss = loss + mask_imitation(ours.masks, theirs.masks)
    if ours.boxes is not None and theirs.boxes is not None:
        loss = loss + box_imitation(ours.boxes, theirs.boxes)
    return loss


def mask_imitation(ours: Tensor, theirs: Tensor) -> Tensor:
    """Softened, so that the faint suspicions which rank the frames are learned as well as the outlines."""
    ours, theirs = ((logits.contiguous() / TEMPERATURE).log_softmax(dim=1) for logits in (ours, theirs))
    divergence = (theirs.exp() * (theirs - ours)).sum(dim=1).flatten(1)
    suspicion = (1 - ours[:, 0].detach().minimum(theirs[:, 0]).exp()).flatten(1)
    weights = suspicion**4 + LEAST_WEIGHT**2
    # Each crop has one vote, so a pinhole counts as much as a stain.
    return TEMPERATURE**2 * ((divergence * weights).sum(dim=1) / weights.sum(dim=1)).mean()


def box_imitation(ours: Tensor, theirs: Tensor) -> Tensor:
    (_, boxes, logits), (_, wanted, sure) = cell_boxes(ours), cell_boxes(theirs)
    chances = sure.sigmoid()
    weights = torch.maximum(chances, logits.detach().sigmoid()) + LEAST_WEIGHT
    scores = (F.binary_cross_entropy_with_logits(logits, chances, reduction="none") * weights).sum()
    votes = chances.amax(dim=2).square()
    _, giou = paired_ious(boxes, wanted)
    return 4 * (scores + ((1 - giou) * votes).sum()) / votes.sum().clamp(min=1)
