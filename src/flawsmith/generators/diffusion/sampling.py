"""The one sampler."""

from collections.abc import Sequence

import diffusers
import torch
from torch import Tensor, nn

from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.prompts import NOTHING

SCHEDULERS = {"dpm": "DPMSolverMultistepScheduler", "ddim": "DDIMScheduler", "ddpm": "DDPMScheduler"}


@torch.no_grad()
def sample(
    denoiser: Denoiser,
    prompts: Sequence[str],
    seed: int,
    mask: Tensor | None = None,
    known: Tensor | None = None,
) -> Tensor:
    """Latents for the prompts. `mask` (0 to 1, at the tile's size) says where the defects are to be.

    With `known` latents, those are kept wherever the mask does not reach.
    """
    base, recipe, device = denoiser.base, denoiser.recipe, denoiser.device
    scheduler = getattr(diffusers, SCHEDULERS[recipe.sampler]).from_config(base.schedule.config)
    scheduler.set_timesteps(recipe.sampling_steps)
    hint = torch.zeros(len(prompts), 1, recipe.tile, recipe.tile) if mask is None else mask
    hint = hint.to(device)
    shape = len(prompts), base.unet.config.out_channels, *(side // base.shrink for side in hint.shape[2:])
    generator = torch.Generator().manual_seed(seed)
    latents = torch.randn(shape, generator=generator).to(device)
    free = nn.functional.max_pool2d(nn.functional.max_pool2d(hint, base.shrink), 3, 1, 1) > 0
    for step, timestep in enumerate(scheduler.timesteps):
        if recipe.guidance > 1 and step < recipe.guided_share * recipe.sampling_steps:
            both = latents.repeat(2, 1, 1, 1), timestep, [*[NOTHING] * len(prompts), *prompts]
            plain, prompted = denoiser(*both, torch.cat([hint * 0, hint])).chunk(2)
            prediction = plain + recipe.guidance * (prompted - plain)
        else:
            prediction = denoiser(latents, timestep, prompts, hint)
        if known is not None:
            exact = prediction_of(denoiser, known.to(device), latents, timestep)
            prediction = torch.where(free, prediction, exact)
        latents = scheduler.step(prediction, timestep, latents, generator=generator).prev_sample
    return latents


def prediction_of(denoiser: Denoiser, clean: Tensor, noisy: Tensor, timesteps: Tensor) -> Tensor:
    """What a perfect denoiser would answer: the noise, or the velocity."""
    schedule = denoiser.base.schedule
    signal = schedule.alphas_cumprod[timesteps.cpu()].reshape(-1, 1, 1, 1).to(clean.device)
    noise = (noisy - signal.sqrt() * clean) / (1 - signal).sqrt()
    if schedule.config.prediction_type == "epsilon":
        return noise
    return signal.sqrt() * noise - (1 - signal).sqrt() * clean
