"""A base small enough to be trained from nothing on two cores."""

from collections.abc import Sequence
from typing import Any

import diffusers
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel
from torch import Tensor, nn

from flawsmith.core.geometry import Floats
from flawsmith.core.progress import track
from flawsmith.core.seeds import random_stream
from flawsmith.data.text import in_words
from flawsmith.generators.diffusion.base import Base, Origin, as_batch
from flawsmith.nets.training import optimise, seeded

TEXT_WIDTH, TEXT_LENGTH = 32, 24
AUTOENCODER_TILES, AUTOENCODER_STEPS = 1024, 1000
LATENTS, WHITENING = 4, 0.3
LATENT_SPREAD = 0.25
"""Small enough to pass unbent through the decoder's soft clamp."""


def blank_base(labels: Sequence[str], tile: int, origin: Origin) -> Base:
    """Untrained. Its vocabulary is the bytes, and a word for each class."""
    alphabet = sorted(ByteLevel.alphabet())
    pieces = [*alphabet, *(f"{byte}</w>" for byte in alphabet), "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = transformers.CLIPTokenizer(vocabulary, [], model_max_length=TEXT_LENGTH)
    tokenizer.add_tokens(["defect", "surface", *filter(None, map(in_words, labels))])
    text = transformers.CLIPTextConfig(
        vocab_size=len(tokenizer), hidden_size=TEXT_WIDTH, intermediate_size=2 * TEXT_WIDTH,
        num_hidden_layers=1, num_attention_heads=2, max_position_embeddings=TEXT_LENGTH,
        bos_token_id=tokenizer.bos_token_id, eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )  # fmt: skip
    with seeded("base", origin.seed):
        vae = diffusers.AutoencoderTiny(
            encoder_block_out_channels=(LATENTS, LATENTS), decoder_block_out_channels=(16, 16),
            num_encoder_blocks=(0, 0), num_decoder_blocks=(0, 0), latent_channels=LATENTS,
        )  # fmt: skip
        unet = diffusers.UNet2DConditionModel(
            sample_size=tile // 2, block_out_channels=(32, 48, 64), layers_per_block=1, norm_num_groups=8,
            down_block_types=("DownBlock2D", "DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
            cross_attention_dim=TEXT_WIDTH, attention_head_dim=2, use_linear_projection=True,
        )  # fmt: skip
        nn.init.zeros_(unet.conv_out.weight)
        schedule = diffusers.DDPMScheduler(
            beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction", clip_sample=False,
            timestep_spacing="trailing", steps_offset=1,
        )  # fmt: skip
        return Base(unet, vae, transformers.CLIPTextModel(text), tokenizer, schedule, origin)


def train_autoencoder(base: Base, tiles: Sequence[Floats], steps: int, seed: int) -> None:
    """The encoder is worked out, and the decoder learns to undo it."""
    vae, images = base.vae, as_batch(tiles)
    set_encoder(vae.encoder.layers, images)
    with torch.no_grad():
        latents = vae.encode(images).latents
        vae.decoder.layers[-1].bias.fill_(0.5)
    vae.register_to_config(scaling_factor=1 / latents.std().item())

    def loss_at(step: int) -> Tensor:
        chosen = random_stream("autoencoder", seed, step).integers(len(images), size=8)
        return nn.functional.mse_loss(vae.decode(latents[chosen]).sample, images[chosen]).log()

    groups = [{"params": list(vae.decoder.parameters()), "lr": 1e-2}]
    for _ in track(optimise(groups, loss_at, steps, weight_decay=0), "Autoencoder", steps):
        pass


@torch.no_grad()
def set_encoder(layers: Any, images: Tensor) -> None:
    """Each 2×2 block becomes its principal components: all of a grey block, and most of a coloured one.

    They are partly whitened, or diffusion's noise would drown the fine grain before the broad tone.
    """
    blocks = nn.functional.pixel_unshuffle(images, 2).transpose(0, 1).flatten(1)
    variances, directions = torch.linalg.eigh(blocks @ blocks.T / blocks.shape[1])
    variances, directions = variances.flip(0)[:LATENTS] + 1e-6, directions.flip(1)[:, :LATENTS].T
    gains = variances**-WHITENING
    components = directions * (gains * LATENT_SPREAD / (gains**2 * variances).mean().sqrt())[:, None]
    for parameter in layers.parameters():
        parameter.zero_()
    centre, gather, last = layers
    centre.weight[:3, :, 1, 1], centre.bias[:3] = 2 * torch.eye(3), -1  # diffusers hands over 0 to 1
    gather.weight[:LATENTS, :3, 1:, 1:] = components.reshape(LATENTS, 3, 2, 2)
    last.weight[:, :LATENTS, 1, 1] = torch.eye(LATENTS)
