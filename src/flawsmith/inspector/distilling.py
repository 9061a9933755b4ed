"""Training a small, fast inspector to give a trained one's answers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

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

    def _outlook(self, labelled: Dataset, drawn: Sequence[str]) -> tuple[list[str], list[str], View]:
        manifest, labels = self.teacher.manifest, {d.label for sample in labelled for d in sample.defects}
        if unknown := labels.difference(self.teacher.classes):
            cause = f"the labels name {', '.join(sorted(unknown))}, which the model does not know"
            raise FlawsmithError(cause, file=labelled.root, fix="Train the model again, and distil that one")
        return manifest.outlined, manifest.boxed, manifest.view

    def _real_crops(self) -> Crops:
        crops = super()._real_crops()
        self.unlabelled = crops.add_unlabelled(self.unlabelled)
        self.seen.update(sample.digest for sample in self.unlabelled)
        return crops

    def _loss(self, pool: ThreadPoolExecutor, network: Network, crops: Crops) -> LossAt:
        """Each batch serves two steps, once turned. The teacher works a batch ahead, on cores of its own."""

        def prepare(number: int) -> tuple[Lesson, Lesson]:
            return lessons(
                self.teacher.torch_network, crops.batch(random_stream("lesson", self.seed, number))
            )

        prepared = lru_cache(maxsize=2)(partial(pool.submit, prepare))

        def loss_at(step: int) -> Tensor:
            number, look = divmod(step, 2)
            lesson = prepared(number).result()[look]
            prepared(number + 1)
            return imitation_loss(network, lesson)

        return loss_at
