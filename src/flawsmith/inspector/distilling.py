"""Training a small, fast inspector to give a trained one's answers."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

from torch import Tensor

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.seeds import random_stream
from flawsmith.inspector.crops import Crops
from flawsmith.inspector.imitation import Lesson, imitation_loss, lessons
from flawsmith.inspector.layout import FAST
from flawsmith.inspector.model import Inspector
from flawsmith.inspector.network import Network
from flawsmith.inspector.settings import Training
from flawsmith.inspector.training import LossAt, Trainer
from flawsmith.inspector.view import View


class Distiller(Trainer):
    """The teacher says what each crop shows, so unlabelled images serve too."""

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
        """Each batch serves two steps, once turned. The teacher works a batch ahead, on cores of its own."""

        @lru_cache(maxsize=2)
        def prepared(number: int) -> Future[tuple[Lesson, Lesson]]:
            rng = random_stream("lesson", self.seed, number)
            return pool.submit(lambda: lessons(self.teacher.torch_network, crops.batch(rng)))

        def loss_at(step: int) -> Tensor:
            number, look = divmod(step, 2)
            lesson = prepared(number).result()[look]
            prepared(number + 1)
            return imitation_loss(network, lesson)

        return loss_at
