"""`demo`: the main job on rendered steel."""

import time
from dataclasses import replace
from pathlib import Path

from flawsmith.core.images import write_file
from flawsmith.core.outputs import reserved
from flawsmith.core.progress import console
from flawsmith.data import load_dataset, split_dataset, write_coco, write_sample
from flawsmith.generators.fitting import Fitting
from flawsmith.generators.steel import FLAWS, render_steel
from flawsmith.inspector.settings import DEMO_STEPS, Training
from flawsmith.workflows.fingerprints import fingerprint
from flawsmith.workflows.inputs import Location, as_path
from flawsmith.workflows.main_job import prove
from flawsmith.workflows.report.summary import Report

IMAGES = {"train": (4, 60), "test": (15, 40)}
"""On each side: how many of each class, and how many good ones."""
RENDERED = (
    "The demo's steel is rendered, and stands in for photographs. Its figures say nothing about your parts."
)


def demo(out: Location = "flawsmith-demo", *, training: Training | None = None, seed: int = 0) -> Report:
    """Renders a small dataset into `out/data`, and runs the main job on it."""
    training = training or Training(steps=DEMO_STEPS)
    with (
        reserved(as_path(out), command="demo", training=training, seed=seed) as output,
        output.staged(fingerprint(files=[training.backbone])) as folder,
    ):
        started = time.monotonic()
        console.print("Rendering steel")
        split = write_steel(folder / "data", seed)
        sides = split_dataset(load_dataset(folder / "data"), split=split)
        sides = replace(sides, problems=(RENDERED, *sides.problems))
        return prove(sides, folder, "transplant", Fitting(), None, training, seed, started)


def write_steel(folder: Path, seed: int) -> Path:
    """Writes a COCO dataset, and returns its split file."""
    samples, rows = [], ["image,split"]
    for side, (per_class, good) in IMAGES.items():
        for number, label in enumerate([*FLAWS] * per_class + [None] * good):
            name = f"{side}/{number:03d}.png"
            samples.append(write_sample(folder, render_steel(name, label, seed)))
            rows.append(f"{name},{side}")
    write_coco(folder, samples, list(FLAWS))
    write_file(folder / "split.csv", "\n".join(rows).encode() + b"\n")
    return folder / "split.csv"
