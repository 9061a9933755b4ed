"""What a student minimises: how far its answers are from its teacher's."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from flawsmith.inspector.augmentation import Batch
from flawsmith.inspector.decoding import TEMPERATURE
from flawsmith.inspector.losses import mask_loss, paired_ious
from flawsmith.inspector.maps import Maps, turned_channels
from flawsmith.inspector.network import Network, cell_boxes
from flawsmith.nets.backbone import best_device

LEAST_WEIGHT = 0.02
"""Of a place that neither network suspects."""


class Lesson(NamedTuple):
    images: Tensor
    labels: Tensor
    maps: Maps[Tensor]
    features: Tensor


@torch.no_grad()
def lessons(teacher: Network, batch: Batch) -> tuple[Lesson, Lesson]:
    """The batch, straight and turned half round. With each, the maps are those of the teacher's two looks."""
    images, labels = (torch.from_numpy(array).to(best_device()) for array in (batch.images, batch.labels))
    turned_images = (images := images.permute(0, 3, 1, 2)).flip(2, 3)
    (first, features), (second, turned_features) = map(teacher.explained, (images, turned_images))
    pairs = zip(first, turned(second), strict=True)
    steady = Maps(*(None if a is None or b is None else (a + b) / 2 for a, b in pairs))
    return (
        Lesson(images, labels, steady, features),
        Lesson(turned_images, labels.flip(1, 2), turned(steady), turned_features),
    )


def turned(maps: Maps[Tensor]) -> Maps[Tensor]:
    masks, boxes = (None if head is None else head.flip(2, 3) for head in maps)
    return Maps(masks, None if boxes is None else boxes[:, turned_channels(boxes.shape[1])])


def imitation_loss(student: Network, lesson: Lesson) -> Tensor:
    """The features are matched too, since they say far more of each place than the maps do."""
    (ours, features), theirs = student.explained(lesson.images), lesson.maps
    loss = F.mse_loss(features, lesson.features) / lesson.features.var()
    if ours.masks is not None and theirs.masks is not None:
        loss = loss + mask_imitation(ours.masks, theirs.masks) + mask_loss(ours.masks, lesson.labels)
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
