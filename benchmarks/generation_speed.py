"""Each quick method against anomalib's Perlin generator: 256×256 images with masks, in memory, in one run.

pip install anomalib==2.9.0
python benchmarks/generation_speed.py DATA OUT
"""

import argparse
import csv
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import torch
from anomalib.data.utils.generators import PerlinAnomalyGenerator

from flawsmith import Dataset, Defect, Generator, Request, Sample, fit, load_dataset, load_generator
from flawsmith.core.intensity import as_colour
from flawsmith.generators.methods import METHODS, Method

SIDE = 256
IMAGES, ROUNDS = 100, 5
GAN_STEPS = 300
"""Less training makes no image cheaper, and more of them are rejected."""


def resized(sample: Sample) -> Sample:
    def scaled(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)

    masks = [
        (d.label, scaled(d.frame_mask(sample.width, sample.height).astype(np.float32)))
        for d in sample.defects
    ]
    defects = tuple(Defect.from_mask(label, mask > 0.3) for label, mask in masks if (mask > 0.3).any())
    return replace(sample, source=scaled(sample.pixels()), width=SIDE, height=SIDE, defects=defects)


def training_images(data: Path, name: str) -> Dataset:
    with (data / "splits" / f"{name}-5shot-0.csv").open() as file:
        names = {row["image"] for row in csv.DictReader(file) if row["split"] == "train"}
    dataset = load_dataset(data / name, unlabelled_is_good=True)
    return dataset.with_samples(resized(sample) for sample in dataset if sample.name in names)


def generator_of(dataset: Dataset, method: Method, out: Path) -> Generator:
    if not method.learner:
        return Generator(dataset, method.name)
    if not (folder := out / f"speed-{method.name}").exists():
        fit(dataset, folder, method=method.name, steps=GAN_STEPS)
    return load_generator(folder)


def ours(generator: Generator) -> Callable[[], None]:
    seeds = count()

    def make() -> None:
        for seed in seeds:  # rejected tries count against the time
            label = generator.classes[seed % len(generator.classes)]
            if sample := generator.make(Request(label, seed)).sample:
                for defect in sample.defects:
                    defect.frame_mask(SIDE, SIDE)
                return

    return make


def perlin(dataset: Dataset) -> Callable[[], None]:
    generator, turns = PerlinAnomalyGenerator(probability=1.0), count()
    good = [
        torch.from_numpy(as_colour(s.pixels())).permute(2, 0, 1).contiguous() / 255 for s in dataset if s.good
    ]
    return lambda: generator(good[next(turns) % len(good)])


def images_per_second(make: Callable[[], None]) -> float:
    started = time.perf_counter()
    for _ in range(IMAGES):
        make()
    return IMAGES / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    for name in ("magnetic-tile", "ball-screws"):
        dataset = training_images(given.data, name)
        quick = (method for method in METHODS if method.learner != "diffusion")
        makers = {"anomalib": perlin(dataset)} | {
            m.name: ours(generator_of(dataset, m, given.out / name)) for m in quick
        }
        # The rounds take turns, so that a busy moment slows all alike.
        rounds = [[images_per_second(make) for make in makers.values()] for _ in range(ROUNDS)]
        rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
        for title, rate in zip(makers, rates, strict=True):
            print(f"{name:15}{title:16}{rate:6.0f} images/s {rate / rates[0]:5.1f}×")


if __name__ == "__main__":
    main()
