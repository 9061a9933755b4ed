"""One method's trial in a comparison. Each finished stage is kept, and found again by all that led to it."""

import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.manifests import read_manifest, write_manifest
from flawsmith.core.outputs import PROGRESS, locked, reserved
from flawsmith.core.progress import console
from flawsmith.core.seeds import derive_seed
from flawsmith.data import Split, load_dataset
from flawsmith.generators.diffusion.recipes import PRETRAINING
from flawsmith.generators.fitting import Fitting, Workshop
from flawsmith.generators.generator import Generator
from flawsmith.generators.methods import Method, mixture_named
from flawsmith.generators.mixture import mixed
from flawsmith.generators.request import Controls
from flawsmith.inspector.frame_classes import Trunk, frames_right
from flawsmith.inspector.settings import Training
from flawsmith.inspector.training import Trainer
from flawsmith.metrics.bootstrap import resampled_weights
from flawsmith.nets.embedding import Embedder
from flawsmith.workflows.fingerprints import fingerprint
from flawsmith.workflows.fitting import files_of, load_generator, save_fitted, save_pretrained, unfitted
from flawsmith.workflows.generation import images_per_class
from flawsmith.workflows.scoring import Scorer
from flawsmith.workflows.steps import judge, resampled
from flawsmith.workflows.synthesis import Generation, write_synthetic

CONTROL = "none"
RESULT = "result.json"
FRAME_STEPS = 600
MOST_SCORED = 50
"""Of each class. Every method is scored on as many, since FID falls with their number."""
QUALITY = "fid", "kid", "mmd_rbf", "one_nn", "diversity", "inception_score", "copying_rate", "psnr", "ssim"


class Stage(BaseModel, ser_json_inf_nan="constants"):
    format_version: int = 1
    folder: str = ""
    """From the comparison's own."""
    seconds: float = 0
    processor_seconds: float = 0
    generation: Generation | None = None
    figures: dict[str, list[float]] = {}
    """Each figure's value, and then its value in each bootstrap of the test parts."""


class Trial(BaseModel):
    fits: list[Stage] = []
    generating: Stage | None = None
    quality: dict[str, float] = {}
    model: str | None = None
    figures: dict[str, list[float]] = {}
    failure: str | None = None


@dataclass(frozen=True)
class Contest:
    """All that the methods have in common."""

    sides: Split
    folder: Path
    unseen: Sequence[str]
    """The classes that have no real example."""
    per_class: int | None
    training: Training
    extractor: str
    frame_network: str
    seed: int

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self.sides.train, self.training, self.seed, self.unseen)

    @cached_property
    def content(self) -> int:
        sides = self.sides.train, self.sides.test, self.sides.unlabelled
        return derive_seed(self.seed, *(repr([described(sample) for sample in side]) for side in sides))

    def trial(self, name: str, fittings: dict[Method, Fitting]) -> Trial:
        """A method that fails does not end the others."""
        trial, synthetic = Trial(), Dataset((), ())
        try:
            if name != CONTROL:
                trial.generating = self._generate(name, fittings, trial.fits)
                synthetic = load_dataset(self.folder / trial.generating.folder)
        except FlawsmithError as error:
            if isinstance(error.__cause__, OSError):  # a full disk is no fault of the method's
                raise
            return Trial(failure=str(error))
        source = trial.generating.folder if trial.generating else ""
        if synthetic.samples:
            quality_key = source, self.extractor, fingerprint(files=[self.extractor])
            scored = self._stage(name, "quality", quality_key, lambda _: self._score(synthetic))
            trial.quality = {figure: values[0] for figure, values in scored.figures.items()}
        key = source, self.training, self.unseen, fingerprint(files=[self.training.backbone])
        inspected = self._stage(name, "model", key, lambda folder: self._inspect(synthetic, folder))
        frames_key = source, self.training.steps, self.frame_network, fingerprint(files=[self.frame_network])
        classified = self._stage(name, "frames", frames_key, lambda _: self._classify(synthetic))
        trial.model, trial.figures = inspected.folder, inspected.figures | classified.figures
        return trial

    def with_base(self, fitting: Fitting) -> Fitting:
        """Pretrains the compact base once, for all that ask for it."""
        if not fitting.pretrains:
            return fitting

        def pretrain(folder: Path) -> None:
            images = [*self.trainer.dataset, *self.sides.unlabelled]
            save_pretrained(self.trainer.dataset, images, folder, PRETRAINING, self.seed, workshop(folder))

        return replace(fitting, base=self.folder / self._stage("base", "compact", (), pretrain).folder)

    def _generate(self, name: str, fittings: dict[Method, Fitting], fits: list[Stage]) -> Stage:
        weights, fitted = mixture_named(name), {}
        for method in weights:
            if method.learner:
                fitted[method] = self._fit(method, fittings[method])
                fits.append(fitted[method])

        def generator(method: Method) -> Generator:
            if method.learner:
                return load_generator(self.folder / fitted[method].folder)
            return unfitted(self.trainer.dataset, method, fittings[method])

        def generate(folder: Path) -> Stage:
            mixture = mixed({generator(method): weight for method, weight in weights.items()})
            count = self.per_class or images_per_class(len(mixture.classes))
            order = mixture.classes, count, Controls(mix_classes=True), self.seed
            # Timed apart, so that loading does not count towards the time for an image.
            return timed(lambda: Stage(generation=write_synthetic(mixture, folder, *order)[1]))

        key = self.per_class, [key_of(fittings[method]) for method in weights], [fit.folder for fit in fits]
        return self._stage(name, "synthetic", key, generate)

    def _fit(self, method: Method, fitting: Fitting) -> Stage:
        def fit(folder: Path) -> None:
            generator = Generator(self.trainer.dataset, method.name)
            barred = {sample.digest for sample in self.sides.test}
            save_fitted(generator, folder, fitting, self.seed, workshop(folder), [], barred)

        return self._stage(method.name, "generator", key_of(fitting), fit)

    def _score(self, synthetic: Dataset) -> Stage:
        most = min(self.per_class or MOST_SCORED, MOST_SCORED)
        scorer = Scorer(self.sides.test, self.sides.train, Embedder(self.extractor), None, most)
        made, real = ({d.label for s in side for d in s.own_defects} for side in (synthetic, self.sides.test))
        scores = [scorer.figures(synthetic, label, "crops") for label in sorted(made & real)]
        found = {name: [v for score in scores if (v := getattr(score, name)) is not None] for name in QUALITY}
        return Stage(figures={name: [np.mean(values)] for name, values in found.items() if values})

    def _inspect(self, synthetic: Dataset, folder: Path) -> Stage:
        (inspector,) = self.trainer.train(synthetic.samples, keep=folder)
        inspector.save(folder)
        overall = resampled(inspector, judge(inspector, self.sides.test.samples)[0]).overall
        return Stage(figures={name: figure.rows.tolist() for name, figure in overall.items()})

    def _classify(self, synthetic: Dataset) -> Stage:
        real, test = [*self.trainer.dataset, *self.trainer.held_out], self.sides.test.samples
        steps = min(FRAME_STEPS, 2 * self.training.steps)
        right = frames_right(Trunk(self.frame_network), real, synthetic.samples, test, steps, self.seed)
        weights = resampled_weights([sample.group_key for sample in test])
        return Stage(figures={"frame_accuracy": (weights @ right / weights.sum(axis=1)).tolist()})

    def _stage(self, owner: str, name: str, key: object, work: Callable[[Path], Stage | None]) -> Stage:
        place = f"work/{owner.replace(':', '_')}/{name}-{derive_seed(self.content, repr(key)) % 16**10:010x}"
        home = self.folder / place
        # Another worker may be fitting the same method, for another mixture.
        with (
            nullcontext() if (home / RESULT).exists() else locked(home.with_name(f".{home.name}"), wait=True)
        ):
            if not (home / RESULT).exists():
                console.print(f"{owner}: {name}")
                with reserved(home, stage=place) as output, output.staged(self.content) as folder:
                    stage = timed(lambda: work(folder) or Stage())
                write_manifest(home / RESULT, stage.model_copy(update={"folder": place}))
        return read_manifest(home / RESULT, Stage, "comparison")


def timed(work: Callable[[], Stage]) -> Stage:
    """Unless the work has timed itself."""
    clock, processor = time.monotonic(), time.process_time()
    stage = work()
    if not stage.seconds:
        stage.seconds, stage.processor_seconds = time.monotonic() - clock, time.process_time() - processor
    return stage


def workshop(staging: Path) -> Workshop:
    return Workshop(staging.parent / PROGRESS)


def key_of(fitting: Fitting) -> object:
    return fitting.chosen, fingerprint(files=files_of(fitting))


def described(sample: Sample) -> object:
    labels = [(d.label, d.box, d.mask is not None and zlib.crc32(d.mask.tobytes())) for d in sample.defects]
    return sample.digest, sample.group_key, labels
