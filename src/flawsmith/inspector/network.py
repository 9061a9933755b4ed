"""A pretrained backbone, a small feature pyramid, and a head for each kind of label."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from flawsmith.core.geometry import Floats
from flawsmith.inspector.layout import Layout
from flawsmith.inspector.maps import BOX_STRIDE, Maps

WIDTH = 64
RARE = -4.0
"""The logit that a defect starts from, since nearly everything is background."""
RELAY_HOPS = (1, 2, 4, 8)
"""Together they reach 15 cells, which is within a tile's margin."""
SIDE_KERNELS = torch.eye(9)[[3, 1, 5, 7]].view(4, 1, 3, 3)
"""They pick the left, top, right and bottom cell of nine."""


def convolution(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2 * dilation, dilation=dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def mixer(width: int, slim: bool, dilation: int = 1) -> nn.Sequential:
    if not slim:
        return convolution(width, width, dilation=dilation)
    each_channel = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, groups=width, bias=False)
    return nn.Sequential(each_channel, *convolution(width, width, 1))


def predictor(inputs: int, biases: list[float]) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, len(biases), 1)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(torch.tensor(biases))
    return layer


def doubled(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2.0)


class Network(nn.Module):
    def __init__(self, backbone: Any, outlined_classes: int, boxed_classes: int, layout: Layout) -> None:
        super().__init__()
        fine, middle, coarse = backbone.feature_info.channels()
        self.backbone, self.channels = backbone, 3
        self.coarse = convolution(coarse, WIDTH, 1)
        self.context = nn.ModuleList(mixer(WIDTH, layout.slim, step) for step in (1, 2, 3))
        self.middle = convolution(middle, WIDTH, 1)
        self.edge = nn.Conv2d(1, WIDTH, 1)
        self.merge = mixer(WIDTH, layout.slim)
        self.mask_head = MaskHead(fine, outlined_classes, layout) if outlined_classes else None
        self.box_head = BoxHead(boxed_classes, layout) if boxed_classes else None
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Maps[Tensor]:
        return self.explained(images)[0]

    def explained(self, images: Tensor) -> tuple[Maps[Tensor], Tensor]:
        """The maps, and the features that both heads start from."""
        nearness = F.avg_pool2d(images[:, -1:], BOX_STRIDE)
        images = images[:, :-1].expand(-1, self.channels, -1, -1)
        fine, middle, coarse = self.backbone(images.contiguous(memory_format=torch.channels_last))
        coarse = self.coarse(coarse)
        for layer in self.context:
            coarse = coarse + layer(coarse)
        features = self.merge(self.middle(middle) + doubled(coarse) + self.edge(nearness))
        masks = self.mask_head(features, fine) if self.mask_head else None
        return Maps(masks, self.box_head(features) if self.box_head else None), features

    def take_grey(self) -> None:
        """Grey is given as three equal channels, so one will do, with the sum of their kernels."""
        convolutions = (layer for layer in self.backbone.modules() if isinstance(layer, nn.Conv2d))
        stems = [layer for layer in convolutions if layer.in_channels == 3]
        if [type(stem) for stem in stems] == [nn.Conv2d]:  # other kinds transform their kernels
            stems[0].weight = nn.Parameter(stems[0].weight.sum(dim=1, keepdim=True))
            self.channels = 1

    @torch.inference_mode()
    def look(self, tile: Floats) -> Maps[Floats]:
        maps = self(torch.from_numpy(tile)[None].to(self.edge.weight.device))
        return Maps(*(None if head is None else head[0].cpu().numpy() for head in maps))


class MaskHead(nn.Module):
    def __init__(self, fine_channels: int, classes: int, layout: Layout) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(WIDTH, 32, 1)
        self.fine = convolution(fine_channels, 32, 1)
        self.merge = mixer(32, layout.slim)
        self.logits = predictor(32, [0.0] * 4 + [RARE] * 4 * classes)

    def forward(self, features: Tensor, fine: Tensor) -> Tensor:
        features = self.merge(self.fine(fine) + doubled(self.narrow(features)))
        return F.pixel_shuffle(self.logits(features), 2)


class BoxHead(nn.Module):
    def __init__(self, classes: int, layout: Layout) -> None:
        super().__init__()
        self.tower = mixer(WIDTH, layout.slim)
        self.outputs = predictor(WIDTH, [1.0] * 4 + [RARE] * classes)
        self.trust = predictor(WIDTH, [1.0] * 4) if layout.relayed else None

    def forward(self, features: Tensor) -> Tensor:
        outputs = self.outputs(features := self.tower(features))
        sides = outputs[:, :4].clamp(max=6).exp() * BOX_STRIDE
        if self.trust:
            sides = relayed(sides, self.trust(features).sigmoid())
        return torch.cat([sides, outputs[:, 4:]], dim=1)


def relayed(sides: Tensor, trust: Tensor) -> Tensor:
    """Each distance becomes a blend of the cell's own guess and that of its neighbour on that side.

    Where a long defect ends is easy to see there, and hard to judge from its middle.
    """
    known, asked = sides + trust * (BOX_STRIDE - sides), trust
    for hop in RELAY_HOPS:
        known, asked = known + asked * neighbours(known, hop), asked * neighbours(asked, hop)
    return known


def neighbours(sides: Tensor, hop: int) -> Tensor:
    """Each side's value `hop` cells that way, or zero. One convolution is far quicker than four shifts."""
    return F.conv2d(sides, SIDE_KERNELS.to(sides), padding=hop, dilation=hop, groups=4)


def cell_centres(rows: int, columns: int, device: torch.device) -> Tensor:
    """x and y in pixels of each cell of the box map, row by row."""
    y, x = torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij")
    return (torch.stack([x, y], dim=2).reshape(-1, 2).to(device) + 0.5) * BOX_STRIDE


def cell_boxes(box_map: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each cell's centre, and for each image the box and the class logits that the cell predicts."""
    centres = cell_centres(box_map.shape[2], box_map.shape[3], box_map.device)
    cells = box_map.flatten(2).transpose(1, 2)
    return centres, torch.cat([centres - cells[..., :2], centres + cells[..., 2:4]], dim=2), cells[..., 4:]
