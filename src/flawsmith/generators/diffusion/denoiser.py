"""A base's U-Net, with whatever a recipe adds to it."""

from collections.abc import Sequence
from typing import Any

import diffusers
import peft
import torch
from torch import Tensor, nn

from flawsmith.data.text import in_words
from flawsmith.generators.diffusion.base import Base
from flawsmith.generators.diffusion.prompts import IDENTIFIERS, prompt_for
from flawsmith.generators.diffusion.recipes import Recipe
from flawsmith.nets.memory import keep_freed_memory
from flawsmith.nets.training import seeded

ATTENTION = ["to_q", "to_k", "to_v", "to_out.0"]
CONVOLUTIONS = ["conv1", "conv2"]
MASK_GAIN = 8
"""The mask channel's weights start at zero, and at a gain of one would barely grow in a short training."""


class Denoiser(nn.Module):
    """Takes the base over, and changes it. Until it is trained, it gives the base's own answers."""

    def __init__(self, base: Base, recipe: Recipe, classes: Sequence[str], seed: int) -> None:
        super().__init__()
        self.base, self.recipe, self.unet = base, recipe, base.unet
        self.optics = base.optics(recipe.tile)
        self.prompts = {
            label: prompt_for(label, IDENTIFIERS[number] if recipe.identifier else None)
            for number, label in enumerate(classes)
        }
        self._embeddings: dict[str, Tensor] = {}
        base.vae.requires_grad_(False)
        base.text_encoder.requires_grad_(recipe.trains == "everything")
        self.unet.requires_grad_(False)
        # Parts that are not trained stay outside the module, and so off the GPU.
        self.text_encoder = base.text_encoder if recipe.tokens or recipe.trains == "everything" else None
        with seeded("adapters", seed):
            self._attach()

    def _attach(self) -> None:
        recipe = self.recipe
        # A ControlNet copies the U-Net, so it comes before the LoRA. The LoRA freezes all else.
        self.controlnet = controlnet_for(self.base) if recipe.mask == "controlnet" else None
        if recipe.rank:
            targets = ATTENTION + (CONVOLUTIONS if recipe.convolutions else [])
            config = peft.LoraConfig(
                r=recipe.rank, lora_alpha=recipe.rank, target_modules=targets, init_lora_weights="gaussian"
            )
            self.unet.add_adapter(config)
        if recipe.mask == "channel":
            self.unet.conv_in = with_mask_channel(self.unet.conv_in)
        if recipe.trains != "adapters":
            self.unet.requires_grad_(True)
        if recipe.tokens:
            words = NewWords(self.base, list(self.prompts), recipe.tokens)
            self.base.text_encoder.set_input_embeddings(words)
            self.prompts = {label: f"a {word} defect" for label, word in words.spellings.items()}

    def learned(self) -> dict[str, Tensor]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def place(self, device: torch.device) -> None:
        """Frozen weights go over in half precision where that is used; learned ones stay in full."""
        halves = {"bf16": torch.bfloat16, "fp16": torch.float16}
        automatic = torch.float32
        if device.type == "cuda":
            automatic = halves["bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"]
        self.dtype = (
            automatic if self.recipe.precision == "auto" else halves.get(self.recipe.precision, torch.float32)
        )
        large = not self.base.compact
        if large and device.type == "cpu":
            keep_freed_memory()
        for parameter in self.unet.parameters():
            if not parameter.requires_grad:
                layout = torch.channels_last if large and parameter.ndim == 4 else torch.preserve_format
                parameter.data = parameter.data.to(self.dtype, memory_format=layout)
        self.device = device
        self.to(device)

    def forward(
        self,
        noisy: Tensor,
        timesteps: Tensor,
        prompts: Sequence[str],
        mask: Tensor,
        jitter: Tensor | None = None,
    ) -> Tensor:
        """`mask` is at the tile's size: 1 in a defect and 0 outside, or throughout if there is none."""
        text = self._embed(prompts).to(self.device)
        if jitter is not None:
            text = text + jitter * text.detach().std()
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            residuals = {}
            if self.controlnet is not None:
                down, middle = self.controlnet(noisy, timesteps, text, mask, return_dict=False)
                residuals = {"down_block_additional_residuals": down, "mid_block_additional_residual": middle}
            if self.recipe.mask == "channel":
                noisy = torch.cat(
                    [noisy, nn.functional.avg_pool2d(mask, self.base.shrink) * MASK_GAIN], dim=1
                )
            return self.unet(noisy, timesteps, text, **residuals).sample.float()

    def _embed(self, prompts: Sequence[str]) -> Tensor:
        if self.text_encoder is not None:
            return self.base.embed(prompts)
        for prompt in prompts:
            if prompt not in self._embeddings:
                with torch.no_grad():
                    self._embeddings[prompt] = self.base.embed([prompt])[0].to(self.device)
        return torch.stack([self._embeddings[prompt] for prompt in prompts])


def with_mask_channel(old: nn.Conv2d) -> nn.Conv2d:
    new = nn.Conv2d(old.in_channels + 1, old.out_channels, old.kernel_size[0], padding="same")
    new.weight = nn.Parameter(nn.functional.pad(old.weight.detach(), (0, 0, 0, 0, 0, 1)))
    new.bias = old.bias
    return new


def controlnet_for(base: Base) -> Any:
    widths = (16, 32, 96, 256)[: len(base.vae.config.block_out_channels)]
    return diffusers.ControlNetModel.from_unet(
        base.unet, conditioning_channels=1, conditioning_embedding_out_channels=widths
    )


class NewWords(nn.Module):
    """The text encoder's word table, with a few more words for each class, which start as its name."""

    def __init__(self, base: Base, classes: Sequence[str], count: int) -> None:
        super().__init__()
        self.known = base.text_encoder.get_input_embeddings()
        names = base.tokenizer([f"{in_words(label)} defect" for label in classes], add_special_tokens=False)
        starts = [self.known.weight[tokens].mean(dim=0) for tokens in names.input_ids]
        self.new = nn.Parameter(torch.stack(starts).repeat_interleave(count, dim=0).detach())
        self.first = len(base.tokenizer)
        words = {label: [f"<new-{n}-{k}>" for k in range(count)] for n, label in enumerate(classes)}
        base.tokenizer.add_tokens([word for own in words.values() for word in own])
        self.spellings = {label: " ".join(own) for label, own in words.items()}

    def forward(self, tokens: Tensor) -> Tensor:
        is_new = tokens >= self.first
        new = nn.functional.embedding((tokens - self.first) * is_new, self.new)
        return torch.where(is_new[..., None], new, self.known(tokens * ~is_new))
