"""stableIDG on a compact base: the paper's ablation, a sweep of steps, the loss and the sampler.

    python benchmarks/diffusion_quality.py DATA OUT SET [--parts NAME ...]

Each row paints the same planned defects, unfiltered, and scores their crops against split 0's test defects.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sets import compact_base, sides_of

import flawsmith
from flawsmith.core.seeds import derive_seed
from flawsmith.data import write_coco, write_sample
from flawsmith.generators.diffusion.base import Base
from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.painter import DiffusionPainter
from flawsmith.generators.diffusion.recipes import recipe_for
from flawsmith.generators.diffusion.training import Lessons, training_steps
from flawsmith.generators.views import defect_subjects, draw_views
from flawsmith.nets.backbone import best_device
from flawsmith.nets.embedding import Embedder
from flawsmith.workflows.scoring import Scorer

PER_CLASS, MOST_REAL_IMAGES = 24, 120
SWEEP = (100, 300, 500, 700, 900)
ABLATION = {
    "the base alone": {"rank": 0, "identifier": False, "mask": "none"},
    "LoRA": {"identifier": False, "mask": "none"},
    "LoRA, identifier": {"mask": "none"},
    "LoRA, identifier, mask": {},
}
LOSSES = {
    "plain loss": {"defect_weight": 0, "prompt_noise": 0},
    "weighted loss": {"defect_weight": 3, "prompt_noise": 0},
    "weighted loss, prompt noise": {"defect_weight": 3, "prompt_noise": 0.2},
}
Rows = Iterator[tuple[str, flawsmith.Generator]]


class Bench:
    def __init__(self, data: Path, out: Path, name: str) -> None:
        self.sides, self.base, self.out = sides_of(data, name), compact_base(data, out, name), out / name
        test = [sample for sample in self.sides.test if sample.defects]
        reference = self.sides.test.with_samples(test[:: max(len(test) // MOST_REAL_IMAGES, 1)])
        self.scorer = Scorer(reference, self.sides.train, Embedder("inception"), None)

    def fitted(
        self, method: str, preset: str | None, settings: dict, **sampling: object
    ) -> flawsmith.Generator:
        recipe = recipe_for(method, True, 48, preset).changed(settings)
        folder = self.out / f"generator-{derive_seed(method, repr(recipe)):x}"
        if not (folder / "generator.json").exists():
            base = None if method == "ddpm" else self.base
            flawsmith.fit(
                self.sides.train, folder, method=method, base=base, preset=preset, settings=settings
            )
        return flawsmith.load_generator(folder, settings=sampling)

    def controls(self) -> Rows:
        return ((method, flawsmith.Generator(self.sides.train, method)) for method in ("paste", "transplant"))

    def default(self) -> Rows:
        yield "stableidg", self.fitted("stableidg", None, {})

    def ablation(self) -> Rows:
        return ((title, self.fitted("stableidg", "paper", settings)) for title, settings in ABLATION.items())

    def losses(self) -> Rows:
        return ((title, self.fitted("stableidg", None, settings)) for title, settings in LOSSES.items())

    def sampler(self) -> Rows:
        yield "50 steps, all guided", self.fitted("stableidg", None, {}, sampling_steps=50, guided_share=1)

    def family(self) -> Rows:
        methods = "lora", "dreambooth", "textual-inversion", "controlnet", "ddpm"
        return ((method, self.fitted(method, None, {"steps": 300})) for method in methods)

    def sweep(self) -> Rows:
        """The paper's rate is constant, so one training passes through every length."""
        generator = flawsmith.Generator(self.sides.train, "stableidg")
        recipe = recipe_for("stableidg", True, 48, "paper").changed({"steps": max(SWEEP)})
        denoiser = Denoiser(Base.load(str(self.base)), recipe, generator.classes, 0)
        views = draw_views(defect_subjects(generator.exemplars, recipe.views, 0), denoiser.optics, 0)
        lessons = Lessons.of(denoiser, views, recipe.views)
        denoiser.place(best_device())
        generator.painter = DiffusionPainter(denoiser)
        for step, _ in enumerate(training_steps(denoiser, lessons, 0), 1):
            if step in SWEEP:
                yield f"{step} steps", generator

    def measure(self, title: str, generator: flawsmith.Generator) -> str:
        faults, fault = [], generator.fault
        generator.fault = lambda *crop: faults.append(fault(*crop))
        requests = [
            flawsmith.Request(label, seed, f"{number}-{seed}.png", flawsmith.Controls(per_image=1))
            for number, label in enumerate(generator.classes)
            for seed in range(PER_CLASS)
        ]
        folder = self.out / title
        made = [
            write_sample(folder, outcome.sample) for outcome in generator.generate(requests) if outcome.sample
        ]
        write_coco(folder, made, generator.classes)
        del generator.fault
        figures = [
            self.scorer.figures(self.sides.train.with_samples(made), c, "crops") for c in generator.classes
        ]
        (folder / "figures.txt").write_text(json.dumps([found.model_dump() for found in figures]))
        reaches = [np.ptp(found.intervals["kid"]) / 2 for found in figures if "kid" in found.intervals]
        fid, kid, diversity, copying = (
            np.mean([getattr(found, name) for found in figures])
            for name in ("fid", "kid", "diversity", "copying_rate")
        )
        reach, kept = np.sqrt(np.mean(np.square(reaches)) / len(figures)), faults.count(None) / len(faults)
        cells = f"{fid:.0f}", f"{kid:.3f} ± {reach:.3f}", f"{diversity:.2f}", f"{copying:.0%}", f"{kept:.0%}"
        return f"| {title} | {' | '.join(cells)} |"


def main() -> None:
    parts = ["controls", "default", "ablation", "sweep", "losses", "sampler", "family"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("set", choices=["magnetic-tile", "neu-det"])
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    bench = Bench(given.data, given.out, given.set)
    print("| | FID | KID | Diversity | Copying rate | Pass the filter |")
    for part in given.parts:
        for title, generator in getattr(bench, part)():
            print(bench.measure(title, generator), flush=True)


if __name__ == "__main__":
    main()
