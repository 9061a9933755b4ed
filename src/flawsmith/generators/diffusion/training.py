"""The one diffusion trainer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import batched

import accelerate
import numpy as np
import torch
from torch import Tensor

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.progress import track
from flawsmith.core.seeds import derive_seed, random_stream
from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.prompts import ANY_DEFECT, IDENTIFIERS, NOTHING, SURFACE, prompt_for
from flawsmith.generators.diffusion.sampling import prediction_of, sample
from flawsmith.generators.views import View
from flawsmith.nets.checkpoint import Checkpoint
from flawsmith.nets.training import optimise

BATCH_PIXELS = 256 * 256
"""How much is encoded or sampled at a time."""
PROMPT_DROPOUT = 0.1
"""When a text encoder is trained from nothing, so that guidance has something to push against."""


@dataclass
class Lessons:
    """Views that are encoded once, since the autoencoder would cost more than a third of each step."""

    latents: Tensor
    masks: Tensor
    """From 0 to 255."""
    labels: list[str | None]

    @classmethod
    def of(cls, denoiser: Denoiser, views: Iterable[View], count: int) -> Lessons:
        latents, masks, labels = [], [], []
        for batch in batched(track(views, "Encoding", count), at_a_time(denoiser), strict=False):
            latents.append(denoiser.base.encode([view.tile for view in batch]).cpu())
            masks += [(view.mask * 255).round().astype(np.uint8) for view in batch]
            labels += [view.label for view in batch]
        return cls(torch.cat(latents), torch.from_numpy(np.stack(masks))[:, None], labels)


def at_a_time(denoiser: Denoiser) -> int:
    return max(BATCH_PIXELS // denoiser.recipe.tile**2, 1)


def prior_latents(denoiser: Denoiser, seed: int) -> Tensor:
    """The base's own idea of a defect, drawn before any training."""
    count, size = denoiser.recipe.prior, at_a_time(denoiser)
    starts = range(0, count, size)
    drawn = (sample(denoiser, [ANY_DEFECT] * size, derive_seed("prior", seed, start)) for start in starts)
    return torch.cat(list(track(drawn, "Drawing the prior", len(starts))))[:count].cpu()


def training_steps(
    denoiser: Denoiser, lessons: Lessons, seed: int, checkpoint: Checkpoint | None = None
) -> Iterator[float]:
    """Each `next` takes a step. Under a launcher, the processes share each batch."""
    recipe, cluster = denoiser.recipe, accelerate.Accelerator(cpu=denoiser.device.type == "cpu")
    if recipe.batch % cluster.num_processes:
        raise FlawsmithError(
            f"a batch of {recipe.batch} cannot be shared among {cluster.num_processes} processes",
            fix=f"Add --set batch={cluster.num_processes * -(-recipe.batch // cluster.num_processes)}",
        )
    if denoiser.device.type == "cuda" and not denoiser.base.compact:
        denoiser.unet.enable_gradient_checkpointing()
    prior = prior_latents(denoiser, seed) if recipe.prior else None
    shared = cluster.prepare_model(denoiser) if cluster.num_processes > 1 else denoiser
    share = slice(cluster.process_index, None, cluster.num_processes)

    def loss_at(step: int) -> Tensor:
        return batch_loss(denoiser, shared, lessons, prior, share, random_stream("diffusion", seed, step))

    return optimise(
        [{"params": list(denoiser.learned().values()), "lr": recipe.rate}], loss_at, recipe.steps,
        weight_decay=0.01, decay=recipe.decay, checkpoint=checkpoint,
        muon=recipe.trains == "everything",
        scaler=torch.amp.GradScaler(denoiser.device.type, enabled=denoiser.dtype == torch.float16),
    )  # fmt: skip


def batch_loss(
    denoiser: Denoiser,
    predict: Callable[..., Tensor],
    lessons: Lessons,
    prior: Tensor | None,
    share: slice,
    rng: np.random.Generator,
) -> Tensor:
    recipe, base = denoiser.recipe, denoiser.base
    chosen = rng.integers(len(lessons.labels), size=recipe.batch)
    clean, mask = lessons.latents[chosen], lessons.masks[chosen] / 255
    prompts = [caption(denoiser, lessons.labels[index], rng) for index in chosen]
    masked = torch.from_numpy(rng.random((recipe.batch, 1, 1, 1)) >= recipe.mask_dropout)
    hint = mask * masked
    weight = 1 + recipe.defect_weight * torch.nn.functional.avg_pool2d(mask, base.shrink)
    if prior is not None:
        clean = torch.cat([clean, prior[rng.integers(len(prior), size=recipe.batch)]])
        hint, weight = torch.cat([hint, 0 * hint]), torch.cat([weight, torch.ones_like(weight)])
        prompts += [ANY_DEFECT] * recipe.batch
    weight = weight / weight.mean(dim=(1, 2, 3), keepdim=True)

    # One timestep from each stretch of the schedule steadies the gradient of a small batch.
    places = (rng.permutation(len(clean)) + rng.random(len(clean))) / len(clean)
    timesteps = torch.from_numpy(places * base.schedule.config.num_train_timesteps).long()
    noisy = base.schedule.add_noise(clean, normal(rng, *clean.shape), timesteps)
    jitter = None
    if recipe.prompt_noise:
        shape = len(clean), base.tokenizer.model_max_length, base.unet.config.cross_attention_dim
        jitter = (recipe.prompt_noise * normal(rng, *shape))[share].to(denoiser.device)
    wanted = prediction_of(denoiser, clean, noisy, timesteps)
    wanted, noisy, timesteps, hint, weight = (
        tensor[share].to(denoiser.device) for tensor in (wanted, noisy, timesteps, hint, weight)
    )
    return (weight * (predict(noisy, timesteps, prompts[share], hint, jitter) - wanted).square()).mean()


def caption(denoiser: Denoiser, label: str | None, rng: np.random.Generator) -> str:
    pretraining = denoiser.recipe.trains == "everything"
    if pretraining and rng.random() < PROMPT_DROPOUT:
        return NOTHING
    if label is None:
        return SURFACE
    if pretraining and not denoiser.recipe.identifier and rng.random() < 0.5:
        return prompt_for(label, IDENTIFIERS[rng.integers(len(IDENTIFIERS))])  # so that they stay meaningless
    return denoiser.prompts[label]


def normal(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, "float32"))
