"""Against stock diffusers."""

import diffusers
import numpy as np
import pytest
import safetensors.torch
import torch

import flawsmith
from flawsmith.generators.diffusion.base import Base
from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.recipes import recipe_for
from flawsmith.generators.diffusion.sampling import SCHEDULERS, sample


def stock_picture(pipeline, denoiser, prompt, seed):
    recipe = denoiser.recipe
    pipeline.scheduler = getattr(diffusers, SCHEDULERS[recipe.sampler]).from_config(
        pipeline.scheduler.config, clip_sample=False
    )
    pictures = pipeline(
        prompt, recipe.tile, recipe.tile, recipe.sampling_steps, guidance_scale=recipe.guidance,
        generator=torch.Generator().manual_seed(seed), output_type="np",
    )  # fmt: skip
    return pictures.images * 2 - 1


@pytest.mark.parametrize(
    ("method", "sampler", "guidance"),
    [("stableidg", "dpm", 1), ("stableidg", "ddim", 7.5), ("lora", "ddpm", 3), ("controlnet", "dpm", 7.5)],
)
def test_an_untrained_adapter_samples_as_the_stock_pipeline_does(tiny_sd, method, sampler, guidance):
    recipe = recipe_for(method, False, 32, None).changed(
        {"sampler": sampler, "guidance": guidance, "guided_share": 1}
    )
    denoiser = Denoiser(Base.load(str(tiny_sd)), recipe, ["pit"], 0)
    denoiser.place(torch.device("cpu"))
    ours = denoiser.base.decode(sample(denoiser, [denoiser.prompts["pit"]], 5, torch.ones(1, 1, 32, 32)))
    pipeline = diffusers.StableDiffusionPipeline.from_pretrained(tiny_sd)
    np.testing.assert_allclose(ours, stock_picture(pipeline, denoiser, denoiser.prompts["pit"], 5), atol=1e-3)


@pytest.mark.parametrize("base", ["tiny_sd", "compact"])
def test_a_lora_gives_the_same_picture_in_stock_diffusers(base, request, steel, quick, tmp_path):
    base = request.getfixturevalue(base)
    flawsmith.fit(steel, tmp_path, method="lora", base=base, steps=4, settings=quick | {"rate": 0.1})
    denoiser = flawsmith.load_generator(tmp_path, settings={"guided_share": 1}).painter.denoiser
    ours = denoiser.base.decode(sample(denoiser, ["a pit defect"], 5))
    pipeline = diffusers.StableDiffusionPipeline.from_pretrained(base)
    untrained = np.abs(ours - stock_picture(pipeline, denoiser, "a pit defect", 5)).max()
    pipeline.load_lora_weights(tmp_path, weight_name="pytorch_lora_weights.safetensors")
    assert np.abs(ours - stock_picture(pipeline, denoiser, "a pit defect", 5)).max() < untrained / 20


def test_stableidg_adapts_every_attention_projection_and_keeps_its_fifth_channel(
    steel, tiny_sd, quick, tmp_path
):
    flawsmith.fit(steel, tmp_path, method="stableidg", base=tiny_sd, preset="paper", steps=3, settings=quick)
    weights = safetensors.torch.load_file(tmp_path / "weights.safetensors")
    adapted = {name.split("transformer_blocks.0.")[1].split(".lora")[0] for name in weights if "lora" in name}
    assert adapted == {f"attn{n}.to_{part}" for n in (1, 2) for part in ("q", "k", "v", "out.0")}
    assert {len(tensor) for name, tensor in weights.items() if "lora_A" in name} == {4}
    assert weights["unet.conv_in.weight"][:, 4].abs().min() > 0
    denoiser = flawsmith.load_generator(tmp_path).painter.denoiser
    assert torch.equal(denoiser.unet.conv_in.weight, weights["unet.conv_in.weight"])
    assert len({prompt.split()[1] for prompt in denoiser.prompts.values()} - set(steel.classes)) == len(
        steel.classes
    )


def test_the_paper_preset():
    recipe = recipe_for("stableidg", False, 512, "paper")
    assert (recipe.tile, recipe.rank, recipe.rate, recipe.steps) == (256, 4, 5e-4, 700)
    assert (recipe.defect_weight, recipe.prompt_noise, recipe.convolutions) == (0, 0, False)


def test_a_checkpoint_with_only_pickled_weights_is_refused(tiny_sd, tmp_path):
    diffusers.StableDiffusionPipeline.from_pretrained(tiny_sd).save_pretrained(tmp_path)
    (weights,) = (tmp_path / "unet").glob("*.safetensors")
    torch.save(safetensors.torch.load_file(weights), weights.with_suffix(".bin"))
    weights.unlink()
    with pytest.raises(flawsmith.FlawsmithError, match="cannot use the base"):
        Base.load(str(tmp_path))
