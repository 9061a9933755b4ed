"""A diffusion method's part of a generator's folder: fitting it, and opening it again."""

from collections.abc import Mapping, Sequence, Set
from pathlib import Path

import diffusers
import peft
import safetensors.torch

from flawsmith.core.dataset import Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import write_file
from flawsmith.core.manifests import reporting_damage
from flawsmith.data.text import counted
from flawsmith.generators.diffusion.base import Base
from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.learning import learn, pretrained_base, untrained_base, view_count
from flawsmith.generators.diffusion.painter import DiffusionPainter
from flawsmith.generators.diffusion.recipes import COMPACT_TILE, PRETRAINING, SAMPLING, recipe_for
from flawsmith.generators.fitting import COMPACT_BASE, STANDARD_BASE, Fitting, Workshop
from flawsmith.generators.generator import Generator
from flawsmith.generators.stored import WEIGHTS, Diffusion
from flawsmith.generators.views import defect_subjects
from flawsmith.nets.backbone import best_device

BASE = "base"


def fit_diffusion(
    generator: Generator,
    folder: Path,
    fitting: Fitting,
    seed: int,
    workshop: Workshop,
    images: Sequence[Sample],
    barred: Set[str],
) -> tuple[Diffusion, list[str]]:
    """Writes the weights, and returns their description and the digests of the images behind them.

    A base that is pretrained here learns from `images`. One that has seen a `barred` image is refused.
    """
    method, name = generator.method.name, str(fitting.chosen.get("base", STANDARD_BASE))
    recipe = recipe_for(method, True, COMPACT_TILE, fitting.preset).changed(fitting.changes)
    from_nothing = recipe.trains == "everything"
    if from_nothing and fitting.base is not None:
        raise FlawsmithError(f"{method} is trained from nothing", fix="Leave out --base")
    if not from_nothing and not fitting.pretrains:
        base = Base.load(name)
        refuse_leak(base, name, barred)
        recipe = recipe_for(method, base.compact, base.native_tile, fitting.preset).changed(fitting.changes)
    subjects = defect_subjects(generator.exemplars, view_count(recipe), seed)
    if from_nothing:
        base = untrained_base(generator.classes, subjects, recipe, seed, workshop)
    elif fitting.pretrains:
        base = pretrained_base(generator.exemplars, images, PRETRAINING, seed, workshop)
    if base.compact:
        base.save(folder / BASE)
    place = None if base.compact else str(Path(name).resolve()) if Path(name).is_dir() else name
    stored = Diffusion(base=place, base_digest=base.digest(), recipe=recipe)

    denoiser = Denoiser(base, recipe, generator.classes, seed)
    if recipe.learns:
        learn(denoiser, subjects, seed, workshop)
    save_weights(denoiser, folder)
    seen = {subject.sample.digest for subject in subjects}.union(base.origin.seen if base.origin else ())
    return stored, sorted(seen)


def refuse_leak(base: Base, name: str, barred: Set[str]) -> None:
    if base.origin and (leaked := barred & set(base.origin.seen)):
        raise FlawsmithError(
            f"the base was pretrained on {counted(len(leaked), 'test image')}",
            file=name,
            fix=f"Give pretrain the same --split, or use --base {COMPACT_BASE}",
        )


def save_weights(denoiser: Denoiser, folder: Path) -> None:
    weights = {name: tensor.detach().cpu().contiguous() for name, tensor in denoiser.learned().items()}
    write_file(folder / WEIGHTS, safetensors.torch.save(weights))
    recipe = denoiser.recipe
    if recipe.rank and recipe.mask == "none" and not recipe.tokens and recipe.trains == "adapters":
        # Nothing but a LoRA was learned, so stock diffusers can use it.
        layers = diffusers.utils.convert_state_dict_to_diffusers(
            peft.get_peft_model_state_dict(denoiser.unet)
        )
        diffusers.StableDiffusionPipeline.save_lora_weights(folder, unet_lora_layers=layers)


def open_painter(
    folder: Path,
    stored: Diffusion,
    classes: Sequence[str],
    base_name: Path | str | None,
    settings: Mapping[str, object],
) -> DiffusionPainter:
    recipe = stored.recipe.changed(settings)
    if fixed := [name for name in settings if name not in SAMPLING]:
        fix = f"Give it to fit. Only {', '.join(SAMPLING)} can be changed here"
        raise FlawsmithError(f"the setting {fixed[0]} was settled when the generator was fitted", fix=fix)
    name = str(base_name or stored.base or folder / BASE)
    base = Base.load(name)
    if base.digest() != stored.base_digest:
        fix = "Give --base the one that it was fitted on"
        raise FlawsmithError(
            f"the generator was not fitted on the base that is now {name}", file=folder, fix=fix
        )
    denoiser = Denoiser(base, recipe, classes, 0)
    with reporting_damage(folder, "generator"):
        weights = safetensors.torch.load_file(folder / WEIGHTS)
        if weights.keys() != denoiser.learned().keys():
            raise ValueError("its weights are not those of its recipe")
        denoiser.load_state_dict(weights, strict=False)
    if recipe.rank:
        denoiser.unet.fuse_lora()
        denoiser.unet.unload_lora()
    denoiser.requires_grad_(False).place(best_device())
    base.vae.to(best_device())
    return DiffusionPainter(denoiser)
