"""What each method's images do for the inspector, on split 0. Each is trained as `run` trains it.

    python benchmarks/method_gain.py DATA OUT SET [--methods NAME ...]

`none` is the control.
"""

import argparse
from pathlib import Path

from sets import SHOTS, compact_base, sides_of

import flawsmith
from flawsmith.generators.methods import method_named
from flawsmith.inspector.training import Trainer
from flawsmith.workflows.generation import write_synthetic
from flawsmith.workflows.main_job import images_per_class
from flawsmith.workflows.steps import judge, resampled

FIGURES = "map50", "map50_95", "iou", "auroc", "frame_recall", "false_alarms"


def synthetic(dataset: flawsmith.Dataset, method: str, given: argparse.Namespace) -> list[flawsmith.Sample]:
    if method == "none":
        return []
    folder = given.out / given.set / f"gain-{method}"
    if method_named(method).paint:
        generator = flawsmith.Generator(dataset, method)
    else:
        base = compact_base(given.data, given.out, given.set)
        flawsmith.fit(dataset, folder / "generator", method=method, base=base)
        generator = flawsmith.load_generator(folder / "generator")
    count, controls = images_per_class(len(generator.classes)), flawsmith.Controls(mix_classes=True)
    samples, summary = write_synthetic(generator, folder / "synthetic", generator.classes, count, controls, 0)
    print(summary)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("set", choices=SHOTS)
    parser.add_argument("--methods", nargs="+", default=["none", "paste", "transplant", "stableidg"])
    given = parser.parse_args()
    sides = sides_of(given.data, given.set)
    trainer = Trainer(sides.train, flawsmith.Training(), 0)
    inspectors = trainer.train(*(synthetic(trainer.dataset, method, given) for method in given.methods))
    for method, inspector in zip(given.methods, inspectors, strict=True):
        overall = resampled(inspector, judge(inspector, sides.test.samples)[0]).scorecard().overall
        found = {name: figure for name in FIGURES if (figure := getattr(overall, name))}
        print(
            method,
            *(f"{name} {e.value:.3f} ({e.low:.3f} to {e.high:.3f})" for name, e in found.items()),
            sep=" | ",
        )


if __name__ == "__main__":
    main()
