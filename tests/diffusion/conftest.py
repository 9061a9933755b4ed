import diffusers
import pytest
import torch
import transformers

import flawsmith
from flawsmith.generators.diffusion.base import Origin
from flawsmith.generators.diffusion.compact import blank_base


@pytest.fixture(scope="session")
def tiny_sd(tmp_path_factory):
    """Stable Diffusion 1.x in the hub's layout, but very small and untrained."""
    torch.manual_seed(0)
    tokenizer = blank_base([], 32, Origin(steps=0, seed=0, seen=[])).tokenizer
    text = transformers.CLIPTextConfig(
        vocab_size=len(tokenizer), hidden_size=16, intermediate_size=16, num_hidden_layers=1,
        num_attention_heads=2, max_position_embeddings=tokenizer.model_max_length,
    )  # fmt: skip
    unet = diffusers.UNet2DConditionModel(
        sample_size=8, block_out_channels=(16, 16), layers_per_block=1, norm_num_groups=4,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"), cross_attention_dim=16,
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"), attention_head_dim=2,
    )  # fmt: skip
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 3, up_block_types=("UpDecoderBlock2D",) * 3,
        block_out_channels=(8, 8, 8), norm_num_groups=4,
    )  # fmt: skip
    scheduler = diffusers.PNDMScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", skip_prk_steps=True, steps_offset=1
    )
    folder = tmp_path_factory.mktemp("sd")
    parts = vae, transformers.CLIPTextModel(text), tokenizer, unet, scheduler, None, None
    diffusers.StableDiffusionPipeline(*parts, requires_safety_checker=False).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def compact(steel, tmp_path_factory):
    """A base that has gone through the motions."""
    folder = tmp_path_factory.mktemp("compact")
    flawsmith.pretrain(steel, folder, steps=4, settings={"batch": 2, "tile": 32})
    return folder


@pytest.fixture(scope="session")
def quick():
    return {"batch": 2, "sampling_steps": 2}


@pytest.fixture(scope="session")
def fitted(steel, compact, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stableidg")
    flawsmith.fit(steel, folder, method="stableidg", base=compact, steps=4, settings=quick)
    return folder
