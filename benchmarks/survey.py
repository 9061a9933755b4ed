"""The survey's test on Magnetic Tile: six classes, split 6:2:2, and the step that validates best.

    python benchmarks/survey.py DATA [--methods NAME ...] [--seeds 0 1 2] [--network TIMM_NAME]

Each split is made both ways: by image, as in the survey, and by tile.
"""

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sets import groups_file
from sklearn.model_selection import StratifiedGroupKFold

import flawsmith
from flawsmith.core.seeds import derive_seed
from flawsmith.data import split_dataset
from flawsmith.inspector.frame_classes import Trunk, class_of, frames_right
from flawsmith.inspector.settings import FRAME_NETWORK

STEPS, PER_CLASS = 1500, 100


def six_two_two(samples: list[flawsmith.Sample], by_tile: bool, seed: int) -> list[list[flawsmith.Sample]]:
    classes = [class_of(sample) or "" for sample in samples]
    groups = [sample.group_key if by_tile else sample.name for sample in samples]
    folds = [
        fold
        for _, fold in StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(
            classes, classes, groups
        )
    ]
    return [[samples[index] for index in side] for side in (np.concatenate(folds[2:]), *folds[:2])]


def generated(train: flawsmith.Dataset, method: str, seed: int) -> Iterator[flawsmith.Sample]:
    generator = flawsmith.Generator(train, method)
    requests = (
        flawsmith.Request(c, derive_seed(seed, c, n)) for c in generator.classes for n in range(PER_CLASS)
    )
    return (outcome.sample for outcome in generator.generate(requests) if outcome.sample)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", default=["none", "transplant"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--network", default=FRAME_NETWORK)
    given = parser.parse_args()
    dataset, trunk = flawsmith.load_dataset(given.data / "magnetic-tile"), Trunk(given.network)
    sides = split_dataset(dataset, groups=groups_file(given.data, "magnetic-tile"))
    samples = sorted((*sides.train, *sides.test), key=lambda sample: sample.name)
    for by_tile in (False, True):
        for method in given.methods:
            accuracies = []
            for seed in given.seeds:
                train, validation, test = six_two_two(samples, by_tile, seed)
                made = [] if method == "none" else list(generated(dataset.with_samples(train), method, seed))
                accuracies.append(
                    statistics.mean(frames_right(trunk, train, made, test, STEPS, seed, validation))
                )
            each = ", ".join(f"{accuracy:.1%}" for accuracy in accuracies)
            print(
                "by tile" if by_tile else "by image",
                method,
                f"{statistics.mean(accuracies):.1%} ({each})",
                sep=" | ",
                flush=True,
            )


if __name__ == "__main__":
    main()
