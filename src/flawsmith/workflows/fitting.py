"""`fit`, `pretrain`, and opening what they wrote."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.core.manifests import write_manifest
from flawsmith.core.outputs import PROGRESS, check_finished, claim, output_folder
from flawsmith.core.seeds import random_stream
from flawsmith.data.reading import readable
from flawsmith.generators import stored
from flawsmith.generators.diffusion.recipes import PRETRAINING, Recipe
from flawsmith.generators.fitting import Fitting, Workshop, leads
from flawsmith.generators.generator import Generator
from flawsmith.generators.methods import Method, method_named, mixture_named
from flawsmith.generators.options import check_fitting, shared_out
from flawsmith.generators.procedural.recipes import described_classes
from flawsmith.generators.stock import Stock
from flawsmith.workflows.inputs import (
    Data,
    Location,
    as_path,
    described,
    open_data,
    open_sides,
    optional_path,
    warn,
)

MOST_PRETRAINING_IMAGES = 4000


class Fitted(BaseModel):
    classes: list[str]
    images: int
    """How many real images were used."""
    steps: int
    seconds: float
    """After a dry run, how long the real one is expected to take."""
    preview: Path | None


def fit(
    data: Data,
    out: Location,
    *,
    method: str = "transplant",
    base: Location | None = None,
    steps: int | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    describe: Sequence[str] | str = (),
    recipe: Location | None = None,
    seed: int = 0,
    split: Location | None = None,
    groups: Location | None = None,
    unlabelled_is_good: bool = False,
    dry_run: bool = False,
) -> Fitted:
    """Learns a generator from `data`, or from the training side of `split`, and saves it in `out`."""
    started, styles = time.monotonic(), described_classes(describe, optional_path(recipe))
    chosen, *others = mixture_named(method)
    if others:
        raise FlawsmithError("a mixture cannot be saved", fix="Fit each method alone, or give it to run")
    fitting = shared_out(Fitting(base, steps, preset, settings or {}, styles), [chosen])[chosen]
    with resumable(
        as_path(out), dry_run, command="fit", data=described(data), method=method, seed=seed,
        split=optional_path(split), groups=optional_path(groups), **fitting.chosen,
    ) as (folder, workshop):  # fmt: skip
        sides = open_sides(open_data(data, unlabelled_is_good), split, groups)
        generator = unfitted(sides.train, chosen, fitting)
        warn(generator.problems)
        images, barred = [*sides.train, *sides.unlabelled], {sample.digest for sample in sides.test}
        manifest = save_fitted(generator, folder, fitting, seed, workshop, images, barred)
    taken = (
        manifest.diffusion.recipe.steps if manifest.diffusion else manifest.gan.steps if manifest.gan else 0
    )
    return outcome(as_path(out), workshop, generator.classes, len(manifest.examples), taken, started)


def pretrain(
    images: Data,
    out: Location,
    *,
    steps: int | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    split: Location | None = None,
    dry_run: bool = False,
) -> Fitted:
    """Trains a compact diffusion base on images, labelled or not. With `split`, test images are left out."""
    require("diffusion")
    started, fitting = time.monotonic(), Fitting(steps=steps, settings=settings or {})
    recipe = PRETRAINING.changed(fitting.changes)
    if recipe.rank or recipe.tokens or recipe.prior or recipe.mask != "none" or recipe.trains != "everything":
        raise FlawsmithError("a base is trained whole, with no adapter", fix="Give that setting to fit")
    with resumable(
        as_path(out), dry_run, command="pretrain", data=described(images), seed=seed,
        split=optional_path(split), **fitting.chosen,
    ) as (folder, workshop):  # fmt: skip
        # Good and unlabelled images serve alike here.
        sides = open_sides(open_data(images, True, class_folders=False, aloud=False), split, None)
        everything = [*sides.train, *sides.unlabelled]
        classes, seen = save_pretrained(sides.train, everything, folder, recipe, seed, workshop)
    return outcome(as_path(out), workshop, classes, seen, recipe.steps, started)


def save_pretrained(
    dataset: Dataset, images: Sequence[Sample], folder: Path, recipe: Recipe, seed: int, workshop: Workshop
) -> tuple[list[str], int]:
    """Returns the classes that the base has learned, and from how many images."""
    from flawsmith.generators.diffusion.learning import pretrained_base

    exemplars = Stock(dataset).exemplars if any(sample.defects for sample in real(dataset)) else {}
    base = pretrained_base(exemplars, for_pretraining(images), recipe, seed, workshop)
    base.save(folder)
    assert base.origin
    return list(exemplars), len(base.origin.seen)


def save_fitted(
    generator: Generator,
    folder: Path,
    fitting: Fitting,
    seed: int,
    workshop: Workshop,
    images: Sequence[Sample],
    barred: Set[str],
) -> stored.Manifest:
    examples = generator.stock.examples
    manifest = stored.Manifest(method=generator.name, seed=seed, examples=[s.name for s in examples])
    if generator.method.learner == "diffusion":
        from flawsmith.generators.diffusion.storage import fit_diffusion

        images = for_pretraining(images) if fitting.pretrains else []
        diffusion, learned_from = fit_diffusion(generator, folder, fitting, seed, workshop, images, barred)
        manifest = manifest.model_copy(update={"diffusion": diffusion, "learned_from": learned_from})
    elif generator.method.learner == "gan":
        from flawsmith.generators.gan.storage import fit_gan

        gan, learned_from = fit_gan(generator, folder, fitting, seed, workshop)
        manifest = manifest.model_copy(update={"gan": gan, "learned_from": learned_from})
    else:
        styles = {"described": dict(fitting.described), "settings": dict(fitting.settings)}
        manifest = stored.with_files_copied(manifest.model_copy(update=styles), folder)
    stored.write_examples(folder, examples)
    write_manifest(folder / stored.MANIFEST, manifest, *folder.glob(stored.WEIGHTS))
    return manifest


def maker(
    dataset: Dataset, method: Method, fitting: Fitting, backgrounds: Sequence[Sample] = ()
) -> Callable[[], Generator]:
    return partial(Generator, dataset, method.name, backgrounds, fitting.described, fitting.settings)


def unfitted(
    dataset: Dataset, method: Method, fitting: Fitting, backgrounds: Sequence[Sample] = ()
) -> Generator:
    return maker(dataset, method, fitting, backgrounds)()


def files_of(fitting: Fitting) -> list[Path | str | None]:
    """The base and the shapes that it names."""
    named = (str(value) for name, value in fitting.settings.items() if name.rpartition(".")[2] == "file")
    return [fitting.base, *named, *(style.file for style in fitting.described.values())]


def load_generator(
    folder: Location,
    *,
    backgrounds: Sequence[Sample] = (),
    base: Location | None = None,
    settings: Mapping[str, object] | None = None,
) -> Generator:
    """What `fit` wrote. `base` says where its base is now, if that has moved."""
    folder = as_path(folder)
    if not stored.is_generator(folder):
        check_finished(folder)
        cause = f"not a generator: it has no {stored.MANIFEST}"
        raise FlawsmithError(cause, file=folder, fix="Give the folder that fit wrote")
    manifest, examples = stored.read_generator(folder)
    method, settings = method_named(manifest.method), manifest.settings | dict(settings or {})
    if manifest.gan and settings:
        raise FlawsmithError("a GAN's settings were settled when it was fitted", fix="Give them to fit")
    check_fitting(method, Fitting(base, settings=settings))
    generator = Generator(examples, method.name, backgrounds, manifest.described, settings)
    if generator.problems:
        cause = f"an image cannot be used. {generator.problems[0].rstrip('.')}"
        raise FlawsmithError(cause, file=folder)
    if manifest.diffusion:
        from flawsmith.generators.diffusion.storage import open_painter

        generator.painter = open_painter(folder, manifest.diffusion, generator.classes, base, settings)
    if manifest.gan:
        from flawsmith.generators.gan.storage import open_gan

        generator.painter = open_gan(folder, manifest.gan, generator)
    generator.learned_from = tuple(manifest.learned_from)
    return generator


@contextmanager
def resumable(out: Path, dry_run: bool, **job: object) -> Iterator[tuple[Path, Workshop]]:
    """A folder to write into, which is thrown away after a dry run and in all but the leading process."""
    workshop = Workshop(out / PROGRESS, dry_run, leads=leads())
    if dry_run:
        claim(out, **job)
    if dry_run or not workshop.leads:
        with TemporaryDirectory() as scratch:
            yield Path(scratch), workshop
        return
    with output_folder(out, **job) as folder:
        yield folder, workshop
        if workshop.preview.exists():
            shutil.copy(workshop.preview, folder)


def outcome(
    out: Path, workshop: Workshop, classes: list[str], images: int, steps: int, started: float
) -> Fitted:
    preview = workshop.preview if workshop.dry_run else out / workshop.preview.name
    seconds = workshop.seconds if workshop.dry_run else time.monotonic() - started
    return Fitted(
        classes=classes, images=images, steps=steps, seconds=round(seconds, 1),
        preview=preview if preview.exists() else None,
    )  # fmt: skip


def real(samples: Dataset | Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.provenance is None]


def for_pretraining(samples: Sequence[Sample]) -> list[Sample]:
    """A fixed choice of the real ones that can be decoded."""
    candidates, problems = real(samples), list[str]()
    chosen = sorted(random_stream("pretraining").permutation(len(candidates))[:MOST_PRETRAINING_IMAGES])
    found = readable((candidates[index] for index in chosen), problems)
    warn(problems)
    if not found:
        raise FlawsmithError("there is no real, readable image to learn from", fix="Give photographs")
    return found
