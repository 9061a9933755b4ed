"""A pretrained backbone, a small feature pyramid, and a head for each kind of label."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from flawsmith.core.geometry import Floats
from flawsmith.inspector.maps import BOX_STRIDE, Maps

WIDTH = 64
RARE = -4.0
"""The logit that a defect starts from, since nearly everything is background."""


def convolution(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2 * dilation, dilation=dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def predictor(inputs: int, biases: list[float]) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, len(biases), 1)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(torch.tensor(biases))
    return layer


def doubled(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2.0)


class Network(nn.Module):
    def __init__(self, backbone: Any, outlined_classes: int, boxed_classes: int) -> None:
        super().__init__()
        fine, middle, coarse = backbone.feature_info.channels()
        self.backbone, self.outlines = backbone, bool(outlined_classes)
        self.coarse = convolution(coarse, WIDTH, 1)
        self.context = nn.ModuleList(convolution(WIDTH, WIDTH, dilation=step) for step in (1, 2, 3))
        self.middle = convolution(middle, WIDTH, 1)
        self.edge = nn.Conv2d(1, WIDTH, 1)
        self.merge = convolution(WIDTH, WIDTH)
        self.mask_head = MaskHead(fine, outlined_classes) if outlined_classes else None
        self.box_head = BoxHead(boxed_classes) if boxed_classes else None
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Maps[Tensor]:
        nearness = F.avg_pool2d(images[:, -1:], BOX_STRIDE)
        images = images[:, :-1].expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        fine, middle, coarse = self.backbone(images)
        coarse = self.coarse(coarse)
        for layer in self.context:
            coarse = coarse + layer(coarse)
        features = self.merge(self.middle(middle) + doubled(coarse) + self.edge(nearness))
        return Maps(
            masks=self.mask_head(features, fine) if self.mask_head else None,
            boxes=self.box_head(features) if self.box_head else None,
        )

    @torch.inference_mode()
    def look(self, tile: Floats) -> Maps[Floats]:
        maps = self(torch.from_numpy(tile)[None].to(self.edge.weight.device))
        return Maps(*(None if head is None else head[0].cpu().numpy() for head in maps))


class MaskHead(nn.Module):
    def __init__(self, fine_channels: int, classes: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(WIDTH, 32, 1)
        self.fine = convolution(fine_channels, 32, 1)
        self.merge = convolution(32, 32)
        self.logits = predictor(32, [0.0] * 4 + [RARE] * 4 * classes)

    def forward(self, features: Tensor, fine: Tensor) -> Tensor:
        features = self.merge(self.fine(fine) + doubled(self.narrow(features)))
        return F.pixel_shuffle(self.logits(features), 2)


class BoxHead(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.tower = convolution(WIDTH, WIDTH)
        self.outputs = predictor(WIDTH, [1.0] * 4 + [RARE] * classes)

    def forward(self, features: Tensor) -> Tensor:
        outputs = self.outputs(self.tower(features))
        return torch.cat([outputs[:, :4].clamp(max=6).exp() * BOX_STRIDE, outputs[:, 4:]], dim=1)


def cell_centres(rows: int, columns: int, device: torch.device) -> Tensor:
    """x and y in pixels of each cell of the box map, row by row."""
    y, x = torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij")
    return (torch.stack([x, y], dim=2).reshape(-1, 2).to(device) + 0.5) * BOX_STRIDE


def cell_boxes(box_map: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each cell's centre, and for each image the box and the class logits that the cell predicts."""
    centres = cell_centres(box_map.shape[2], box_map.shape[3], box_map.device)
    cells = box_map.flatten(2).transpose(1, 2)
    return centres, torch.cat([centres - cells[..., :2], centres + cells[..., 2:4]], dim=2), cells[..., 4:]
