"""Seconds for each command through the command line, Python and HTTP, on a small set and on large frames.

    python benchmarks/commands.py DATA OUT [--sets small large] [--only COMMAND ...]

Trainings are cut to a few steps, so that what surrounds them shows. The command line starts a new
process each time; Python's figure is from a process that has imported flawsmith already.
"""

import argparse
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cost import cost_of
from large_frames import CLASSES, frames
from serving import request, send, server

import flawsmith
from flawsmith.data import write_labels, write_sample

STEPS, PER_CLASS = 10, 10
LARGE_FRAMES = 1920, 1200, 18
FLAGS = {"out": "-o", "per_class": "-n"}


class Job(NamedTuple):
    command: str
    inputs: list[Path]
    options: dict[str, object]
    note: str = ""

    def at_the_prompt(self) -> float:
        flags = [(FLAGS.get(key, f"--{key}"), value) for key, value in self.options.items()]
        return cost_of(self.command, *self.inputs, *(word for flag in flags for word in flag)).seconds

    def in_python(self) -> float:
        verb, options = getattr(flawsmith, self.command), dict(self.options)
        if self.command in ("train", "run", "compare"):
            options["training"] = flawsmith.Training(options.pop("steps"))
        started = time.perf_counter()
        if isinstance(result := verb(*self.inputs, **options), Iterator):
            list(result)
        return time.perf_counter() - started

    def over_http(self) -> float | None:
        """Two clients send the same files to a server that is running."""
        if self.command not in ("inspect", "classify"):
            return None
        model, folder = self.inputs
        posts = [request(file.read_bytes(), self.command) for file in folder.iterdir()]
        with server(str(model)) as (port, _):
            started = time.perf_counter()
            assert {status for status, _ in send(port, posts, 2)} == {200}
            return time.perf_counter() - started


def jobs(data: Path, images: Path, out: Path) -> list[Job]:
    made, model, fast, named = (out / name for name in ("made", "model", "fast", "classifier"))
    short, fresh = {"steps": STEPS}, data.with_name("fresh")
    return [
        Job("methods", [], {}),
        Job("check", [data], {}),
        Job("convert", [data], {"out": out / "yolo", "format": "yolo"}),
        Job("fit", [data], {"out": out / "generator"}),
        Job("generate", [data], {"out": made, "per_class": PER_CLASS}),
        Job("score", [made], {"real": data}),
        Job("pretrain", [data], {"out": out / "base"} | short),
        Job("train", [data], {"out": model, "synthetic": made} | short),
        Job("distil", [model, data], {"out": fast} | short),
        Job("evaluate", [fast, fresh], {}),
        Job("run", [data], {"out": out / "run", "per_class": PER_CLASS} | short),
        Job("compare", [data], {"out": out / "ranking", "methods": "paste", "per_class": PER_CLASS} | short),
        Job("export", [fast], {"out": out / "fast.onnx"}),
        Job("inspect", [model, images], {}, "a model's folder"),
        Job("inspect", [out / "fast.onnx", images], {}, "an exported student"),
        Job("calibrate", [out / "fast.onnx", fresh / "images"], {}),
        Job("teach", [data], {"out": named}),
        Job("classify", [named, images], {}),
    ]


def write_sets(data: Path, home: Path) -> None:
    """Of each kind, two thirds to learn from and a third that `evaluate` has not seen."""
    small = flawsmith.load_dataset(data / "exports/index-masks")
    samples, classes = (small, small.classes) if home.name == "small" else (frames(*LARGE_FRAMES), CLASSES)
    samples = sorted(samples, key=lambda sample: sample.good)
    for name, chosen in (("data", samples[0::3] + samples[1::3]), ("fresh", samples[2::3])):
        renamed = (replace(sample, name=f"images/{number}.png") for number, sample in enumerate(chosen))
        write_labels(home / name, (write_sample(home / name, sample) for sample in renamed), classes, "coco")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--sets", nargs="+", choices=["small", "large"], default=["small", "large"])
    parser.add_argument("--only", nargs="+", help="what these need must be in OUT from an earlier run")
    given = parser.parse_args()
    os.environ["FLAWSMITH_CACHE"] = str(cache := given.out / "cache")
    for home in (given.out / name for name in given.sets):
        if not home.exists():
            write_sets(given.data, home)
        print(f"| {home.name} | Command line | Python | HTTP |")
        for job in jobs(home / "data", home / "data/images", home / "out"):
            if job.command in (given.only or [job.command]):
                cells = []
                for way in (job.at_the_prompt, job.in_python, job.over_http):
                    if way != job.over_http:  # or they would find their work done
                        for folder in (cache, job.options.get("out", cache)):
                            shutil.rmtree(folder, ignore_errors=True)
                    cells.append("" if (seconds := way()) is None else f"{seconds:.2f}")
                print(f"| {job.command} {job.note} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
