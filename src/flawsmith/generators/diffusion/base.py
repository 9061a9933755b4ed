"""A pretrained text-to-image model in diffusers' layout: Stable Diffusion 1.x, or a compact one."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import diffusers
import numpy as np
import torch
import transformers
from pydantic import BaseModel
from torch import Tensor

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.manifests import first_line, read_manifest, write_manifest
from flawsmith.generators.tiles import Optics
from flawsmith.nets.hub import cached_first

MANIFEST = "flawsmith-base.json"
AUTOENCODERS = ("AutoencoderKL", "AutoencoderTiny")

for library in (diffusers, transformers):
    library.utils.logging.disable_progress_bar()
    library.utils.logging.set_verbosity_error()


class Origin(BaseModel, frozen=True):
    """What a compact base keeps beside diffusers' files."""

    format_version: int = 1
    steps: int
    seed: int
    seen: list[str]
    """The digests of the images that it learned from, which no test may use."""


@dataclass(eq=False)
class Base:
    unet: Any
    vae: Any
    text_encoder: Any
    tokenizer: Any
    schedule: Any
    """The noise schedule, as a DDPMScheduler."""
    origin: Origin | None = None

    @property
    def compact(self) -> bool:
        return self.origin is not None

    @property
    def shrink(self) -> int:
        """How many pixels lie along a latent's side."""
        return 2 ** (len(self.vae.config.block_out_channels) - 1)

    @property
    def native_tile(self) -> int:
        return self.unet.config.sample_size * self.shrink

    def optics(self, tile: int) -> Optics:
        stride = self.shrink * 2**self.unet.num_upsamplers
        if tile % stride:
            raise FlawsmithError(f"the tile is {tile} pixels", fix=f"This base needs a multiple of {stride}")
        return Optics(tile, stride, max(self.shrink / 4, 1))

    def digest(self) -> str:
        """Tells bases apart, whichever float type they were saved in."""
        weights = self.unet.conv_out.weight, self.unet.time_embedding.linear_1.weight
        return hashlib.sha256(
            b"".join(w.detach().cpu().half().numpy().tobytes() for w in weights)
        ).hexdigest()[:20]

    @torch.no_grad()
    def encode(self, tiles: Sequence[Floats]) -> Tensor:
        encoded = self.vae.encode(as_batch(tiles).to(self.vae.device, self.vae.dtype))
        latents = encoded.latents if "latents" in encoded else encoded.latent_dist.mean
        return latents.float() * self.vae.config.scaling_factor

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Floats:
        latents = latents.to(self.vae.device, self.vae.dtype) / self.vae.config.scaling_factor
        return self.vae.decode(latents).sample.float().clamp(-1, 1).permute(0, 2, 3, 1).cpu().numpy()

    def embed(self, prompts: Sequence[str]) -> Tensor:
        tokens = self.tokenizer(list(prompts), padding="max_length", truncation=True, return_tensors="pt")
        return self.text_encoder(tokens.input_ids.to(self.text_encoder.device))[0]

    def save(self, folder: Path) -> None:
        pipeline = diffusers.StableDiffusionPipeline(
            self.vae, self.text_encoder, self.tokenizer, self.unet,
            diffusers.DPMSolverMultistepScheduler.from_config(self.schedule.config),
            safety_checker=None, feature_extractor=None, requires_safety_checker=False,
        )  # fmt: skip
        pipeline.save_pretrained(folder)
        if self.origin:
            write_manifest(folder / MANIFEST, self.origin, *folder.glob("*/*.safetensors"))

    @classmethod
    def load(cls, name: str) -> Self:
        """By hub name or from a folder. Only safetensors are read, and no code of the checkpoint's is run."""
        folder = Path(name).expanduser()
        source = str(folder) if folder.is_dir() else name
        origin = read_manifest(folder / MANIFEST, Origin, "base") if (folder / MANIFEST).is_file() else None
        try:
            return cached_first(lambda: cls._read(source, origin))
        except Exception as error:  # the two libraries, the hub's client and safetensors have their own kinds
            raise FlawsmithError(
                f"cannot use the base {name} ({first_line(error)})",
                fix="Give --base a Stable Diffusion 1.x in diffusers' layout, by hub name or folder; "
                "or, with no download, --base compact or a folder that flawsmith pretrain wrote",
            ) from error

    @classmethod
    def _read(cls, source: str, origin: Origin | None) -> Self:
        safe: dict[str, Any] = {"use_safetensors": True, "dtype": torch.float32}
        kind = diffusers.DiffusionPipeline.load_config(source)["vae"][1]
        if kind not in AUTOENCODERS:
            raise ValueError(f"its autoencoder is a {kind}")
        base = cls(
            diffusers.UNet2DConditionModel.from_pretrained(source, subfolder="unet", **safe),
            getattr(diffusers, kind).from_pretrained(source, subfolder="vae", **safe),
            transformers.CLIPTextModel.from_pretrained(source, subfolder="text_encoder", **safe),
            transformers.CLIPTokenizer.from_pretrained(source, subfolder="tokenizer"),
            diffusers.DDPMScheduler.from_pretrained(source, subfolder="scheduler", clip_sample=False),
            origin,
        )
        config = base.unet.config
        if config.in_channels != config.out_channels or config.addition_embed_type:
            raise ValueError("it is an inpainting or XL model, and not a plain Stable Diffusion 1.x")
        return base


def as_batch(tiles: Sequence[Floats]) -> Tensor:
    return torch.from_numpy(np.stack(tiles)).float().permute(0, 3, 1, 2)
