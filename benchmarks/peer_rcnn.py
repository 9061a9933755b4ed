"""Trains torchvision's Faster R-CNN, on a pretrained ResNet-18, on tiles. Run by peers.py."""

import sys
from pathlib import Path

import numpy as np
import torch
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.ops import FrozenBatchNorm2d, MultiScaleRoIAlign, box_convert

from flawsmith.core.images import read_image
from flawsmith.nets.backbone import pretrained
from flawsmith.nets.training import optimise

BATCH = 4
STAGES = {"layer2": "0", "layer3": "1", "layer4": "2"}


def detector(classes: int) -> FasterRCNN:
    trunk = pretrained("resnet18.a1_in1k", None, norm_layer=lambda width, **_: FrozenBatchNorm2d(width))
    for name, weight in trunk.named_parameters():
        weight.requires_grad_(name.startswith(tuple(STAGES)))
    anchors = AnchorGenerator(((12, 24), (40, 64), (96, 144), (192, 256)), ((0.2, 0.5, 1, 2, 5),) * 4)
    return FasterRCNN(
        BackboneWithFPN(trunk, STAGES, [128, 256, 512], 96), classes + 1, rpn_anchor_generator=anchors,
        box_roi_pool=MultiScaleRoIAlign([*STAGES.values()], 5, 2, canonical_scale=64), box_score_thresh=0.005,
        box_batch_size_per_image=64, rpn_pre_nms_top_n_train=500, rpn_post_nms_top_n_test=300,
    )  # fmt: skip


def as_input(pixels: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(pixels).permute(2, 0, 1) / 255


def example(path: Path, rng: np.random.Generator) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    image = as_input(np.atleast_3d(read_image(path))).expand(3, -1, -1) * np.exp(rng.uniform(-0.3, 0.3))
    text = (path.parents[1] / f"labels/{path.stem}.txt").read_text()
    rows = torch.tensor([*map(float, text.split())]).reshape(-1, 5)
    for column, axis in ((1, 2), (2, 1)):
        if rng.random() < 0.5:
            image, rows[:, column] = image.flip(axis), 1 - rows[:, column]
    boxes = box_convert(rows[:, 1:] * image.shape[1], "cxcywh", "xyxy")
    return image, {"boxes": boxes, "labels": rows[:, 0].long() + 1}


def train(folder: Path, side: int, classes: int, images: int) -> None:
    torch.manual_seed(0)
    model, paths, rng = detector(classes), sorted(folder.glob("images/*.png")), np.random.default_rng(0)

    def loss_at(_: int) -> torch.Tensor:
        model.transform.min_size = (side + 32 * int(rng.integers(-1, 2)),)
        batch = [example(paths[index], rng) for index in rng.integers(len(paths), size=BATCH)]
        return sum(model(*map(list, zip(*batch, strict=True))).values())

    weights = [weight for weight in model.parameters() if weight.requires_grad]
    for _ in optimise([{"params": weights, "lr": 5e-4}], loss_at, images // BATCH):
        pass
    torch.save(model.state_dict(), folder / "rcnn.pt")


if __name__ == "__main__":
    train(Path(sys.argv[1]), *map(int, sys.argv[2:5]))
