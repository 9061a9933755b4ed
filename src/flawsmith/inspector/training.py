"""Training inspectors that differ in nothing but their synthetic images."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.progress import console, track
from flawsmith.core.seeds import derive_seed, random_stream
from flawsmith.inspector.calibration import LOWEST_FOR_BOXES, LOWEST_FOR_MASKS, calibrate, caveat, set_aside
from flawsmith.inspector.crops import Crops
from flawsmith.inspector.losses import box_loss, mask_loss
from flawsmith.inspector.model import Inspector, Manifest
from flawsmith.inspector.network import Network
from flawsmith.inspector.settings import Training
from flawsmith.inspector.view import View
from flawsmith.nets.backbone import best_device, pretrained_backbone
from flawsmith.nets.checkpoint import Checkpoint
from flawsmith.nets.training import optimise, repeatable, seeded

BACKBONE_RATE, HEAD_RATE = 4e-4, 3e-3
MOST_CLASSES = 250
KNOWN_DEFECTS = 15
"""How many defective training frames are scored, to learn how high a defect scores."""


class Trainer:
    """Settles all that the real images decide, so that a mistake shows before any long work."""

    def __init__(self, dataset: Dataset, settings: Training, seed: int, drawn: Sequence[str] = ()) -> None:
        """The `drawn` classes need no real example."""
        self.settings, self.seed = settings, seed
        labelled = dataset.with_samples(s for s in dataset if s.labelled and s.provenance is None)
        self.dataset, self.held_out = set_aside(labelled)
        self.caveat = caveat(self.held_out, settings.false_alarms)
        self.outlined, self.boxed = classes_by_label_kind(self.dataset, drawn)
        self.view = View.fit(labelled, self.outlined)
        with seeded("network", seed):
            backbone, self.architecture = pretrained_backbone(settings.backbone)
            self.start = Network(backbone, len(self.outlined), len(self.boxed))

    def usable(self, synthetic: Sequence[Sample]) -> list[Sample]:
        """Those that hold no pixel of an image that sets the threshold."""
        unknown = {defect.label for sample in synthetic for defect in sample.defects} - {
            *self.outlined,
            *self.boxed,
        }
        if unknown:
            raise FlawsmithError(
                f"the synthetic images show {', '.join(sorted(unknown))}, which no real training image does",
                fix="Generate them from the same data and split",
            )
        if any(defect.mask is None for sample in synthetic for defect in sample.own_defects):
            cause = "whole tiles do not say where their defects are, so they cannot be trained on"
            raise FlawsmithError(cause, fix="Generate without --whole-tiles")
        held = {sample.digest for sample in self.held_out}
        return [sample for sample in synthetic if held.isdisjoint(sample.origins)]

    def train(
        self, *arms: Sequence[Sample], deadline: float = math.inf, keep: Path | None = None
    ) -> list[Inspector]:
        """An inspector for each set of synthetic images, trained side by side. No images give the control.

        Checkpoints are hidden in the folder `keep`, which must be that of this very training.
        """
        networks = [copy.deepcopy(self.start).to(best_device()) for _ in arms]
        used = self._teach(networks, arms, deadline, keep)
        return [self._calibrated(network.eval(), arm) for network, arm in zip(networks, used, strict=True)]

    def _teach(
        self, networks: list[Network], arms: Sequence[Sequence[Sample]], deadline: float, keep: Path | None
    ) -> list[list[Sample]]:
        """Returns the synthetic images that each had room for."""
        real = Crops(self.dataset.samples, self.view, self.outlined, self.boxed)
        crops = [real.fork() for _ in arms]
        used = [source.add_synthetic(self.usable(arm)) for source, arm in zip(crops, arms, strict=True)]
        checkpoints = [
            Checkpoint(keep / f".checkpoint-{number}", buffers=list(network.buffers())) if keep else None
            for number, network in enumerate(networks)
        ]
        loops = list(map(self._steps, networks, crops, checkpoints, strict=True))
        if done := min(checkpoint.steps_done if checkpoint else 0 for checkpoint in checkpoints):
            console.print(f"Going on from the checkpoint at step {done:,}")
        left = self.settings.steps - done
        with repeatable(), cores_shared_among(len(arms)) as pool:  # or one arm would end it for another
            # The turn after the last step restores an arm that had none left.
            for _ in chain(track(range(left), "Training", left), [None]):
                if time.monotonic() > deadline:
                    raise TimeoutError
                list(pool.map(lambda loop: next(loop, None), loops))
        return used

    def _steps(self, network: Network, crops: Crops, checkpoint: Checkpoint | None) -> Iterator[float]:
        def loss_at(step: int) -> Tensor:
            batch = crops.batch(random_stream("batch", self.seed, step))
            images, labels, boxes = (torch.from_numpy(array).to(best_device()) for array in batch)
            maps = network(images.permute(0, 3, 1, 2))
            losses = [
                loss(outputs, truth)
                for loss, outputs, truth in ((mask_loss, maps.masks, labels), (box_loss, maps.boxes, boxes))
                if outputs is not None
            ]
            return torch.stack(losses).sum()

        tuned = [parameter for parameter in network.backbone.parameters() if parameter.requires_grad]
        new = [
            parameter for name, parameter in network.named_parameters() if not name.startswith("backbone.")
        ]
        groups = [{"params": tuned, "lr": BACKBONE_RATE}, {"params": new, "lr": HEAD_RATE}]
        yield from optimise(groups, loss_at, self.settings.steps, checkpoint=checkpoint)

    def _calibrated(self, network: Network, synthetic: Sequence[Sample]) -> Inspector:
        lowest = LOWEST_FOR_MASKS if self.outlined else LOWEST_FOR_BOXES
        everything = [*self.dataset, *self.held_out, *synthetic]
        manifest = Manifest(
            architecture=self.architecture,
            outlined=self.outlined,
            boxed=self.boxed,
            view=self.view,
            calibration=calibrate([], [], self.settings.false_alarms, lowest),
            steps=self.settings.steps,
            seed=self.seed,
            synthetic_images=len(synthetic),
            seen=sorted(
                {digest for sample in everything for digest in (*sample.origins, *sample.learned_from)}
            ),
        )
        inspector = Inspector(manifest, network)
        good_parts = scores_by_part(inspector, self.held_out)
        defective = sorted((s for s in self.dataset if s.defects), key=lambda s: derive_seed(s.digest))
        defective = defective or list(synthetic)
        known = scores_by_part(inspector, defective[:KNOWN_DEFECTS] if good_parts else [])
        calibration = calibrate(good_parts, [*chain(*known)], self.settings.false_alarms, lowest)
        return Inspector(manifest.model_copy(update={"calibration": calibration}), network)


def scores_by_part(inspector: Inspector, samples: Sequence[Sample]) -> list[list[float]]:
    parts = defaultdict(list)
    for sample in samples:
        if (answer := inspector.inspect(sample.pixels())).verdict != "cannot_inspect":
            parts[sample.group_key].append(answer.score)
    return list(parts.values())


def classes_by_label_kind(dataset: Dataset, drawn: Sequence[str]) -> tuple[list[str], list[str]]:
    """The classes that are mostly labelled with masks, and those mostly with boxes."""
    masks = {
        label: [d.mask is not None for s in dataset for d in s.defects if d.label == label]
        for label in dataset.classes
    }
    shares = {label: sum(found) / len(found) for label, found in masks.items() if found}
    shares |= {label: 1 for label in drawn if label not in shares}
    if not shares:
        raise FlawsmithError(
            "no real training image has a labelled defect",
            file=dataset.root,
            fix="Label a few of each class, or draw them with a --method that needs none, such as parametric",
        )
    if len(shares) > MOST_CLASSES:
        raise FlawsmithError(
            f"there are {len(shares)} classes", file=dataset.root, fix=f"Keep to {MOST_CLASSES}"
        )
    return [label for label in shares if shares[label] >= 0.5], [
        label for label in shares if shares[label] < 0.5
    ]


@contextmanager
def cores_shared_among(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Small networks use cores better side by side than one after the other."""
    threads = torch.get_num_threads()
    share = max(threads // workers, 1)
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(share,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)
