"""Training inspectors that differ in nothing but their synthetic images."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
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
from flawsmith.inspector.layout import ACCURATE
from flawsmith.inspector.losses import box_loss, mask_loss
from flawsmith.inspector.model import Inspector, Manifest
from flawsmith.inspector.network import Network
from flawsmith.inspector.settings import Training
from flawsmith.inspector.view import View
from flawsmith.nets.averaging import Average
from flawsmith.nets.backbone import best_device, pretrained_backbone
from flawsmith.nets.checkpoint import Checkpoint
from flawsmith.nets.training import optimise, repeatable, seeded

MOST_CLASSES = 250
KNOWN_DEFECTS = 15
"""How many defective training frames are scored, to learn how high a defect scores."""

LossAt = Callable[[int], Tensor]


class Trainer:
    """Settles all that the real images decide, so that a mistake shows before any long work."""

    layout = ACCURATE
    backbone_rate, head_rate = 1e-3, 3e-3
    averaged = True
    threads_of_an_arm = 1

    def __init__(self, dataset: Dataset, settings: Training, seed: int, drawn: Sequence[str] = ()) -> None:
        """The `drawn` classes need no real example."""
        self.settings, self.seed = settings, seed
        labelled = dataset.with_samples(s for s in dataset if s.labelled and s.provenance is None)
        self.dataset, self.held_out = self._set_aside(labelled)
        self.caveat = caveat(self.held_out, settings.false_alarms)
        self.outlined, self.boxed, self.view = self._outlook(labelled, drawn)
        self.seen = {sample.digest for sample in labelled}
        with seeded("network", seed):
            backbone, self.architecture = pretrained_backbone(settings.backbone)
            self.start = Network(backbone, len(self.outlined), len(self.boxed), self.layout)

    def _set_aside(self, labelled: Dataset) -> tuple[Dataset, list[Sample]]:
        return set_aside(labelled)

    def _outlook(self, labelled: Dataset, drawn: Sequence[str]) -> tuple[list[str], list[str], View]:
        outlined, boxed = classes_by_label_kind(self.dataset, drawn)
        return outlined, boxed, View.fit(labelled, outlined)

    def usable(self, synthetic: Sequence[Sample]) -> list[Sample]:
        """Those that hold no pixel of an image that sets the threshold."""
        shown = {defect.label for sample in synthetic for defect in sample.defects}
        if unknown := shown.difference(self.outlined, self.boxed):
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
        real = self._real_crops()
        crops = [real.fork() for _ in arms]
        used = [source.add_synthetic(self.usable(arm)) for source, arm in zip(crops, arms, strict=True)]
        averages = [Average(network, self.settings.steps) if self.averaged else None for network in networks]
        checkpoints = [
            Checkpoint(keep / f".checkpoint-{arm}", buffers=buffers_of(network, average)) if keep else None
            for arm, (network, average) in enumerate(zip(networks, averages, strict=True))
        ]
        if done := min(checkpoint.steps_done if checkpoint else 0 for checkpoint in checkpoints):
            console.print(f"Going on from the checkpoint at step {done:,}")
        left = self.settings.steps - done
        # Repeatable as a whole, or one arm would end that for another.
        with repeatable(), cores_shared_among(len(arms) * self.threads_of_an_arm) as pool:
            losses = map(partial(self._loss, pool), networks, crops, strict=True)
            loops = list(map(self._steps, networks, losses, averages, checkpoints, strict=True))
            # The turn after the last step restores an arm that had none left.
            for _ in chain(track(range(left), "Training", left), [None]):
                if time.monotonic() > deadline:
                    raise TimeoutError
                list(pool.map(lambda loop: next(loop, None), loops))
        return used

    def _real_crops(self) -> Crops:
        return Crops(self.dataset.samples, self.view, self.outlined, self.boxed)

    def _loss(self, pool: ThreadPoolExecutor, network: Network, crops: Crops) -> LossAt:
        def loss_at(step: int) -> Tensor:
            batch = crops.batch(random_stream("batch", self.seed, step), step / self.settings.steps)
            images, labels, boxes = (torch.from_numpy(array).to(best_device()) for array in batch)
            maps = network(images.permute(0, 3, 1, 2))
            losses = [
                loss(outputs, truth)
                for loss, outputs, truth in ((mask_loss, maps.masks, labels), (box_loss, maps.boxes, boxes))
                if outputs is not None
            ]
            return torch.stack(losses).sum()

        return loss_at

    def _steps(
        self, network: Network, loss_at: LossAt, average: Average | None, checkpoint: Checkpoint | None
    ) -> Iterator[float]:
        tuned = [parameter for parameter in network.backbone.parameters() if parameter.requires_grad]
        new = [
            parameter for name, parameter in network.named_parameters() if not name.startswith("backbone.")
        ]
        groups = [{"params": tuned, "lr": self.backbone_rate}, {"params": new, "lr": self.head_rate}]
        yield from optimise(
            groups, loss_at, self.settings.steps, muon=True, average=average, checkpoint=checkpoint
        )

    def _calibrated(self, network: Network, synthetic: Sequence[Sample]) -> Inspector:
        lowest = LOWEST_FOR_MASKS if self.outlined else LOWEST_FOR_BOXES
        behind = (digest for sample in synthetic for digest in (*sample.origins, *sample.learned_from))
        manifest = Manifest(
            architecture=self.architecture,
            layout=self.layout,
            outlined=self.outlined,
            boxed=self.boxed,
            view=self.view,
            calibration=calibrate([], [], self.settings.false_alarms, lowest),
            steps=self.settings.steps,
            seed=self.seed,
            synthetic_images=len(synthetic),
            seen=sorted(self.seen.union(behind)),
            threshold_images=sorted({sample.digest for sample in self.held_out}),
        )
        inspector = Inspector(manifest, network)
        good_parts = scores_by_part(inspector, self.held_out)
        defective = sorted((s for s in self.dataset if s.defects), key=lambda s: derive_seed(s.digest))
        defective = defective or list(synthetic)
        known = scores_by_part(inspector, defective[:KNOWN_DEFECTS] if good_parts else [])
        calibration = calibrate(good_parts, [*chain(*known)], self.settings.false_alarms, lowest)
        return Inspector(manifest.model_copy(update={"calibration": calibration}), network)


def buffers_of(network: Network, average: Average | None) -> list[Tensor]:
    return [*network.buffers(), *(average.means if average else ())]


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
    outlined = [label for label in shares if shares[label] >= 0.5]
    return outlined, [label for label in shares if label not in outlined]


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
