"""The survey's downstream test: one class for each whole frame, from a pretrained network's maps.

The network stays as it is, so each frame goes through it once, and only a small head is trained.
"""

import copy
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from flawsmith.core.dataset import Sample
from flawsmith.core.geometry import Floats
from flawsmith.core.intensity import as_colour, to_log, used_bits, white_level
from flawsmith.core.progress import track
from flawsmith.core.seeds import random_stream
from flawsmith.nets.backbone import best_device, placed, pretrained
from flawsmith.nets.cache import cached, weights_digest
from flawsmith.nets.training import optimise, seeded

SIDE, CELLS, GAIN = 256, 16, 3
MOST_FRAMES = 4000
"""Of each kind, real and synthetic. Beyond it a fixed sample is used."""
WIDTH, BATCH, RATE = 96, 24, 3e-3
SYNTHETIC_SHARE = 0.3
LOOK_EVERY = 100


class Trunk:
    def __init__(self, name: str) -> None:
        """Any timm name or folder."""
        whole = pretrained(name, "--frame-network", features_only=True)
        strides, settings = whole.feature_info.reduction(), whole.pretrained_cfg
        wanted = [index for index, stride in enumerate(strides) if stride <= 16][-2:]
        self.network = placed(pretrained(name, "--frame-network", features_only=True, out_indices=wanted))
        self.network.eval()
        self.side = settings["input_size"][-1] if settings.get("fixed_input_size") else SIDE

    def maps(self, samples: Sequence[Sample]) -> Tensor:
        images = map(self._prepared, track(samples, "Reading frames", len(samples)))
        if any(sample.provenance for sample in samples):  # used once, so not worth the disk
            found = [self._maps(image[None])[0] for image in images]
        else:
            found = list(cached(images, self._maps, f"frames-{weights_digest(self.network)}"))
        return torch.from_numpy(np.stack(found)).permute(0, 3, 1, 2)

    def _prepared(self, sample: Sample) -> Floats:
        pixels = sample.pixels()
        small = cv2.resize(pixels.astype(np.float32), (self.side, self.side), interpolation=cv2.INTER_AREA)
        signal = to_log(small, white_level(pixels.dtype, used_bits(pixels)))
        return as_colour((signal - np.median(signal)) * GAIN)

    @torch.inference_mode()
    def _maps(self, images: Floats) -> Floats:
        maps = self.network(torch.from_numpy(images).permute(0, 3, 1, 2).to(best_device()))
        if getattr(self.network, "output_fmt", None) == "NHWC":
            maps = [found.permute(0, 3, 1, 2) for found in maps]
        pooled = torch.cat([F.adaptive_max_pool2d(found, CELLS) for found in maps], dim=1)
        return pooled.permute(0, 2, 3, 1).half().cpu().numpy()


class Head(nn.Module):
    """Takes the strongest place as well as the mean, since a pinhole is lost in a mean."""

    def __init__(self, maps: Tensor, classes: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(maps.mean(dim=(0, 2, 3), keepdim=True))
        spread = maps.std(dim=(0, 2, 3), keepdim=True)
        self.spread = nn.Buffer(spread + 0.05 * spread.mean() + 1e-8)
        self.places = nn.Sequential(
            nn.Conv2d(maps.shape[1], WIDTH, 1), nn.GELU(),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH), nn.GELU(),
        )  # fmt: skip
        self.classes = nn.Linear(2 * WIDTH, classes)

    def forward(self, maps: Tensor) -> Tensor:
        places = self.places((maps.to(self.mean) - self.mean) / self.spread)
        return self.classes(torch.cat([F.adaptive_max_pool2d(places, 1).flatten(1), places.mean((2, 3))], 1))


def class_of(sample: Sample) -> str | None:
    """The class that covers the most of the frame; None if it is good."""
    labels = sorted({defect.label for defect in sample.defects})
    return max(labels, key=lambda c: sum(d.area for d in sample.defects if d.label == c), default=None)


def frames_right(
    trunk: Trunk,
    real: Sequence[Sample],
    synthetic: Sequence[Sample],
    test: Sequence[Sample],
    steps: int,
    seed: int,
    validation: Sequence[Sample] = (),
) -> list[bool]:
    """Trains, and says for each test frame whether it got its class. `validation` picks the step to keep."""
    real, synthetic = (
        [s[i] for i in random_stream("frames").permutation(len(s))[:MOST_FRAMES]] for s in (real, synthetic)
    )
    frames = [*real, *synthetic]
    classes = sorted({defect.label for sample in frames for defect in sample.defects})
    if not classes:
        return [sample.good for sample in test]
    maps = torch.cat([trunk.maps(side) for side in (real, synthetic) if side])
    # A frame may show several classes, so each is learned as present or absent.
    shown = torch.tensor([[any(d.label == label for d in s.defects) for label in classes] for s in frames])
    odds = np.concatenate(
        [
            share * balanced(side)
            for share, side in ((1 - SYNTHETIC_SHARE, real), (SYNTHETIC_SHARE, synthetic))
        ]
    )
    with seeded("frames", seed):
        head = placed(Head(maps[:100].float(), len(classes)))
    good_score = 0.0 if any(sample.good for sample in real) else -np.inf

    def loss_at(step: int) -> Tensor:
        chosen = random_stream("frames", seed, step).choice(len(odds), BATCH, p=odds / odds.sum())
        logits = head(maps[chosen])
        return F.binary_cross_entropy_with_logits(logits, shown[chosen].to(logits))

    @torch.no_grad()
    def right(samples: Sequence[Sample], maps: Tensor) -> list[bool]:
        scores = F.pad(torch.cat([head(some) for some in maps.split(64)]), (0, 1), value=good_score)
        answers = ([*classes, None][index] for index in scores.argmax(dim=1).tolist())
        return [answer == class_of(sample) for answer, sample in zip(answers, samples, strict=True)]

    known, best = trunk.maps(validation) if validation else None, (0, head.state_dict())
    training = optimise([{"params": head.parameters(), "lr": RATE}], loss_at, steps)
    for step, _ in enumerate(track(training, "Classifying frames", steps), 1):
        if known is None or (steps - step) % LOOK_EVERY:
            continue
        if (count := sum(right(validation, known))) >= best[0]:
            best = count, copy.deepcopy(head.state_dict())
    head.load_state_dict(best[1])
    parts = (test[start : start + 256] for start in range(0, len(test), 256))
    return [answer for part in parts for answer in right(part, trunk.maps(part))]


def balanced(samples: Sequence[Sample]) -> Floats:
    """Odds that lie halfway between even for frames and even for classes."""
    _, classes, counts = np.unique(
        [class_of(s) or "" for s in samples], return_inverse=True, return_counts=True
    )
    odds = counts[classes] ** -0.5
    return odds / max(odds.sum(), 1e-9)
