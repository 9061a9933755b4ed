"""stableIDG against a plain diffusers loop, on the Stable Diffusion 1.5 architecture at 256 pixels.

    python benchmarks/diffusion_cost.py OUT training|sampling|compatibility

The weights are random, so this shows compatibility and cost, and says nothing about quality.
It writes 4.3 GB to OUT, and uses a GPU if there is one.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import diffusers
import diffusers.training_utils
import numpy as np
import peft
import torch
import transformers

import flawsmith
from flawsmith.generators.diffusion.base import Base, Origin
from flawsmith.generators.diffusion.compact import blank_base
from flawsmith.generators.diffusion.denoiser import ATTENTION, Denoiser
from flawsmith.generators.diffusion.recipes import recipe_for
from flawsmith.generators.diffusion.sampling import sample
from flawsmith.generators.diffusion.training import Lessons, training_steps
from flawsmith.generators.steel import FLAWS, render_steel
from flawsmith.generators.views import defect_subjects, draw_views
from flawsmith.nets.backbone import best_device

DEVICE, SIDE, PROMPT = best_device(), 256, "a pit defect"
RECIPE = recipe_for("stableidg", False, 512, None)
ON_GPU = DEVICE.type == "cuda"
ROUNDS, SAMPLING_ROUNDS = (30, 5) if ON_GPU else (2, 1)
PLAIN_TYPES = [torch.float32, *[torch.bfloat16] * ON_GPU]
BRIEF = {"steps": 1, "settings": {"batch": 1, "views": 1, "rate": 0.01, "decay": False}}
STEEL = flawsmith.Dataset(
    tuple(render_steel(f"{n}.png", label, 0) for n, label in enumerate([*FLAWS, None] * 3)), tuple(FLAWS)
)


def build(folder: Path) -> None:
    tokenizer = blank_base([], 32, Origin(steps=0, seed=0, seen=[])).tokenizer
    tokenizer.model_max_length = 77
    text = transformers.CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12)
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4, up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512), layers_per_block=2, sample_size=512,
    )  # fmt: skip
    unet = diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    assert unet.num_parameters() == 859_520_964
    scheduler = diffusers.PNDMScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", skip_prk_steps=True, steps_offset=1
    )
    parts = vae, transformers.CLIPTextModel(text), tokenizer, unet, scheduler, None, None
    diffusers.StableDiffusionPipeline(*parts, requires_safety_checker=False).save_pretrained(folder)


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        if ON_GPU:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median_low(times)


def peak_megabytes() -> str:
    """Since the last call."""
    gc.collect()
    if not ON_GPU:
        return "not measured"
    used, held = torch.cuda.max_memory_allocated() / 2**20, torch.cuda.max_memory_reserved() / 2**20
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return f"{used:.0f} MB in use, {held:.0f} MB held"


def stock_pipeline(base: Path, dtype: torch.dtype = torch.float32) -> diffusers.StableDiffusionPipeline:
    pipeline = diffusers.StableDiffusionPipeline.from_pretrained(base, dtype=dtype).to(DEVICE)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def plain_step_seconds(pipeline: diffusers.StableDiffusionPipeline) -> float:
    """The usual LoRA loop, which encodes its images and prompts at each step."""
    unet, schedule = pipeline.unet, diffusers.DDPMScheduler.from_config(pipeline.scheduler.config)
    unet.add_adapter(peft.LoraConfig(r=4, lora_alpha=4, target_modules=ATTENTION))
    diffusers.training_utils.cast_training_params(unet)
    dtype = pipeline.vae.dtype
    optimiser = torch.optim.AdamW([p for p in unet.parameters() if p.requires_grad], 5e-4)
    images = torch.rand(RECIPE.batch, 3, SIDE, SIDE) * 2 - 1

    def step() -> None:
        with torch.no_grad():
            latents = pipeline.vae.encode(images.to(DEVICE, dtype)).latent_dist.sample() * 0.18215
            text, _ = pipeline.encode_prompt([PROMPT] * len(images), DEVICE, 1, False)
        noise, timesteps = torch.randn_like(latents), torch.randint(1000, (len(images),), device=DEVICE)
        prediction = unet(schedule.add_noise(latents, noise, timesteps), timesteps, text).sample
        torch.nn.functional.mse_loss(prediction.float(), noise.float()).backward()
        optimiser.step()
        optimiser.zero_grad()

    return seconds(step, ROUNDS)


def our_step_seconds(denoiser: Denoiser) -> float:
    """With its share of what is done once, for a run of the default length."""
    count, exemplars = RECIPE.views if ON_GPU else len(FLAWS), flawsmith.Generator(STEEL).exemplars
    started = time.perf_counter()
    denoiser.base.vae.to(DEVICE)
    lessons = Lessons.of(
        denoiser, draw_views(defect_subjects(exemplars, count, 0), denoiser.optics, 0), count
    )
    encoding = (time.perf_counter() - started) / count * RECIPE.views
    denoiser.base.vae.cpu()
    denoiser.place(DEVICE)
    steps = training_steps(denoiser, lessons, 0)
    warming = seconds(lambda: next(steps)) if ON_GPU else 0
    return seconds(lambda: next(steps), ROUNDS) + (encoding + warming) / RECIPE.steps


def stock_latents(pipeline: diffusers.StableDiffusionPipeline) -> torch.Tensor:
    pipeline.scheduler = diffusers.DPMSolverMultistepScheduler.from_config(pipeline.scheduler.config)
    noise = torch.Generator().manual_seed(0)
    return pipeline(PROMPT, SIDE, SIDE, 2, guidance_scale=1, generator=noise, output_type="latent").images


def gap(first: torch.Tensor, second: torch.Tensor) -> str:
    return f"{(first - second).abs().max() / second.abs().max():.0e}"


def training(base: Path) -> None:
    plain = {t: (plain_step_seconds(stock_pipeline(base, t)), peak_megabytes()) for t in PLAIN_TYPES}
    ours = our_step_seconds(Denoiser(Base.load(str(base)), RECIPE, STEEL.classes, 0))
    for title, (step, peak) in (plain | {"flawsmith": (ours, peak_megabytes())}).items():
        print(f"Training, {title}: {RECIPE.batch / step:.3f} images/s, {step / ours:.2f}× as long; {peak}")


def sampling(base: Path) -> None:
    plain = min(
        seconds(partial(stock_pipeline(base, t), PROMPT, SIDE, SIDE, 50, guidance_scale=7.5), SAMPLING_ROUNDS)
        for t in PLAIN_TYPES
    )
    flawsmith.fit(STEEL, base.with_name("stableidg"), method="stableidg", base=base, **BRIEF)
    generator = flawsmith.load_generator(base.with_name("stableidg"))
    generator.fault = lambda *_: None  # what random weights paint cannot be judged, so every try is kept
    requests = (flawsmith.Request(label, 0) for label in STEEL.classes)
    ours = np.mean([seconds(partial(generator.make, request), SAMPLING_ROUNDS) for request in requests])
    print(f"| Seconds for an image | {plain:.3g} | {ours:.3g} | {plain / ours:.1f} |")


def compatibility(base: Path) -> None:
    exact, lora = {"sampling_steps": 2, "precision": "fp32", "guidance": 1}, base.with_name("lora")
    pipeline = stock_pipeline(base)
    stock = stock_latents(pipeline)
    denoiser = Denoiser(Base.load(str(base)), RECIPE.changed(exact), STEEL.classes, 0)
    denoiser.place(DEVICE)
    print("An untrained adapter against the stock pipeline:", gap(sample(denoiser, [PROMPT], 0), stock))
    del denoiser
    flawsmith.fit(
        flawsmith.Dataset(STEEL.samples[:1], STEEL.classes[:1]), lora, method="lora", base=base, **BRIEF
    )
    ours = sample(flawsmith.load_generator(lora, settings=exact).painter.denoiser, [PROMPT], 0)
    pipeline.load_lora_weights(lora, weight_name="pytorch_lora_weights.safetensors")
    print(
        "A lora against stock diffusers with it, and without:",
        gap(ours, stock_latents(pipeline)),
        gap(ours, stock),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (training, sampling, compatibility)}
    if len(sys.argv) != 3 or sys.argv[2] not in parts:
        sys.exit(__doc__)
    if not ((folder := Path(sys.argv[1]) / "random-sd15") / "model_index.json").exists():
        build(folder)
    parts[sys.argv[2]](folder)
