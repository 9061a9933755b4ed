"""Training a small, fast inspector to give a trained one's answers."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.seeds import random_stream
from flawsmith.inspector.crops import Crops
from flawsmith.inspector.imitation import Explained, imitation_loss
from flawsmith.inspector.layout import FAST
from flawsmith.inspector.model import Inspector
from flawsmith.inspector.network import Network
from flawsmith.inspector.settings import Training
from flawsmith.inspector.training import LossAt, Trainer
from flawsmith.inspector.view import View
from flawsmith.nets.backbone import best_device


class Distiller(Trainer):
    """Labels only say where to crop. The teacher says what each crop shows, so unlabelled images serve."""

    layout = FAST
    backbone_rate, head_rate = 2e-3, 5e-3
    averaged = False
    threads_of_an_arm = 2

    def __init__(
        self,
        teacher: Inspector,
        dataset: Dataset,
        unlabelled: Sequence[Sample],
        settings: Training,
        seed: int,
    ) -> None:
        self.teacher = teacher
        super().__init__(dataset, settings, seed)
        set_aside = {sample.group_key for sample in self.held_out}
        self.unlabelled = [sample for sample in unlabelled if sample.group_key not in set_aside]
        self.seen.update(teacher.manifest.seen)
        self.start.requires_grad_(True)

    def _set_aside(self, labelled: Dataset) -> tuple[Dataset, list[Sample]]:
        """The teacher's own, since on any that it has learned the scores would be too low."""
        if not (digests := set(self.teacher.manifest.threshold_images)):
            return super()._set_aside(labelled)
        rest = labelled.with_samples(sample for sample in labelled if sample.digest not in digests)
        return rest, [sample for sample in labelled if sample.digest in digests and sample.good]

    def _outlook(self, labelled: Dataset, drawn: Sequence[str]) -> tuple[list[str], list[str], View]:
        manifest, labels = self.teacher.manifest, {d.label for sample in labelled for d in sample.defects}
        if unknown := labels.difference(self.teacher.classes):
            cause = f"the labels name {', '.join(sorted(unknown))}, which the model does not know"
            raise FlawsmithError(cause, file=labelled.root, fix="Train the model again, and distil that one")
        return manifest.outlined, manifest.boxed, manifest.view

    def check_examples(self, synthetic: Sequence[Sample]) -> None:
        shown = {defect.label for sample in (*self.dataset, *synthetic) for defect in sample.defects}
        if unseen := [label for label in self.teacher.classes if label not in shown]:
            cause = f"no image shows {', '.join(unseen)}, so the student would never find that"
            fix = "Give all the data that the model was trained on, and its synthetic images with --synthetic"
            raise FlawsmithError(cause, file=self.dataset.root, fix=fix)

    def _real_crops(self) -> Crops:
        crops = super()._real_crops()
        self.unlabelled = crops.add_unlabelled(self.unlabelled)
        self.seen.update(sample.digest for sample in self.unlabelled)
        return crops

    def _loss(self, pool: ThreadPoolExecutor, network: Network, crops: Crops) -> LossAt:
        """The teacher works a step ahead, on cores of its own."""
        teacher = self.teacher.torch_network
        lessons: dict[int, Future[tuple[Tensor, Explained]]] = {}

        @torch.no_grad()
        def lesson(step: int) -> tuple[Tensor, Explained]:
            batch = crops.batch(random_stream("lesson", self.seed, step))
            images = torch.from_numpy(batch.images).to(best_device()).permute(0, 3, 1, 2)
            return images, teacher.explained(images)

        def loss_at(step: int) -> Tensor:
            images, wanted = lessons.pop(step).result() if step in lessons else lesson(step)
            lessons[step + 1] = pool.submit(lesson, step + 1)
            return imitation_loss(network.explained(images), wanted)

        return loss_at
