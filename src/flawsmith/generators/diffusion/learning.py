"""From real images to a trained base or denoiser, with checkpoints, previews and a time estimate."""

import time
from collections.abc import Mapping, Sequence

import accelerate

from flawsmith.core.dataset import Sample
from flawsmith.core.seeds import derive_seed, random_stream
from flawsmith.generators.diffusion.base import Base, Origin
from flawsmith.generators.diffusion.compact import (
    AUTOENCODER_STEPS,
    AUTOENCODER_TILES,
    blank_base,
    train_autoencoder,
)
from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.preview import Preview
from flawsmith.generators.diffusion.recipes import Recipe
from flawsmith.generators.diffusion.training import Lessons, training_steps
from flawsmith.generators.exemplar import Exemplar
from flawsmith.generators.fitting import Workshop
from flawsmith.generators.views import Subject, defect_subjects, draw_views, surface_subjects
from flawsmith.generators.watching import watch
from flawsmith.nets.backbone import best_device
from flawsmith.nets.checkpoint import Checkpoint

Exemplars = Mapping[str, Sequence[Exemplar]]

DEFECT_SHARE = 0.7
"""Of the tiles that a base is pretrained on, if there are labels."""


def pretrained_base(
    exemplars: Exemplars, images: Sequence[Sample], recipe: Recipe, seed: int, workshop: Workshop
) -> Base:
    count = view_count(recipe)
    subjects = defect_subjects(exemplars, round(DEFECT_SHARE * count), seed)
    subjects += surface_subjects(images, max(count - len(subjects), 0), seed)
    base = untrained_base(list(exemplars), subjects, recipe, seed, workshop)
    learn(Denoiser(base, recipe, list(exemplars), seed), subjects, seed, workshop)
    base.unet.cpu()
    base.text_encoder.cpu()
    return base


def untrained_base(
    labels: Sequence[str], subjects: Sequence[Subject], recipe: Recipe, seed: int, workshop: Workshop
) -> Base:
    """A compact base of which only the autoencoder has learned the subjects."""
    seen = sorted({subject.sample.digest for subject in subjects})
    base = blank_base(labels, recipe.tile, Origin(steps=recipe.steps, seed=seed, seen=seen))
    views = draw_views(some(subjects, AUTOENCODER_TILES), base.optics(recipe.tile), seed)
    started = time.monotonic()
    train_autoencoder(base, [view.tile for view in views], min(recipe.steps, AUTOENCODER_STEPS), seed)
    workshop.seconds += time.monotonic() - started
    return base


def view_count(recipe: Recipe) -> int:
    return min(recipe.views, recipe.steps * recipe.batch)


def some(subjects: Sequence[Subject], count: int) -> list[Subject]:
    return [subjects[index] for index in random_stream("some").permutation(len(subjects))[:count]]


def learn(denoiser: Denoiser, subjects: Sequence[Subject], seed: int, workshop: Workshop) -> None:
    recipe, base = denoiser.recipe, denoiser.base
    content = [(s.sample.digest, s.focus and (s.focus.label, s.focus.box, s.focus.area)) for s in subjects]
    key = derive_seed(seed, repr(recipe), base.digest(), repr(content))
    checkpoint = Checkpoint(workshop.folder / f"{key:x}.safetensors", workshop.leads and not workshop.dry_run)
    encoded = some(subjects, 4 * len(denoiser.prompts) + 4) if workshop.dry_run else subjects

    accelerate.PartialState(cpu=best_device().type == "cpu")  # under a launcher, picks this process's GPU
    started = time.monotonic()
    base.vae.to(best_device())
    lessons = Lessons.of(denoiser, draw_views(encoded, denoiser.optics, seed), len(encoded))
    base.vae.cpu()  # it would only take up the GPU's memory
    workshop.seconds += (time.monotonic() - started) * len(subjects) / len(encoded)
    denoiser.place(best_device())
    preview = Preview(denoiser, lessons, workshop.preview) if workshop.leads else None

    steps = training_steps(denoiser, lessons, seed, checkpoint)
    watch(steps, checkpoint.steps_done, recipe.steps, workshop, preview.look if preview else None)
