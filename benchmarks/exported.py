"""Exported against native answers on every test frame of split 0, and the cost of int8.

python benchmarks/exported.py DATA RUNS

RUNS holds the folder of each set's run, as main_job.py names it.
"""

import sys
import time
from pathlib import Path

import numpy as np
from sets import SHOTS, sides_of

from flawsmith import Inspector
from flawsmith.inspector.exporting import exported_inspector
from flawsmith.workflows.exporting import INT8_RANGES, one_tile
from flawsmith.workflows.steps import judge, resampled
from flawsmith.workflows.trial_frames import usable

FIGURES = "map50", "iou", "auroc"


def compare(data: Path, runs: Path, name: str) -> None:
    native, sides = Inspector.load(runs / f"{name}-0/model"), sides_of(data, name)
    ranges = [one_tile(shot.pixels()) for shot in usable(native, sides.train)][:INT8_RANGES]
    plain, int8 = (exported_inspector(native, Path(name), frames) for frames in ((), ranges))
    models = {"native": native} | {
        f"{kind}, {runtime}": Inspector.exported(file, runtime)
        for kind, file in {"float": plain, "int8": int8}.items()
        for runtime in ("onnxruntime", "openvino")
    }
    frames, expected = sides.test.samples, None
    print(f"{name}: {len(frames)} frames; {plain.model.ByteSize():,} bytes, int8 {int8.model.ByteSize():,}")

    def report(title: str, scores: np.ndarray, started: float, more: str = "") -> None:
        changed = np.sum((scores > native.threshold) != (expected > native.threshold))
        assert np.array_equal(np.isnan(scores), np.isnan(expected))  # those that cannot be inspected
        print(
            f"  {title}: {changed} verdicts changed, within {np.nanmax(np.abs(scores - expected)):.1e}, "
            f"{1000 * (time.process_time() - started) / len(frames):.0f} ms of one core a frame{more}",
            flush=True,
        )

    for title, model in models.items():
        started = time.process_time()
        judged, _ = judge(model, frames)
        scores, spent = np.array([frame.score for frame in judged]), time.process_time() - started
        expected = scores if expected is None else expected
        overall = resampled(model, judged).scorecard().overall
        figures = "".join(f", {key} {value.value:.3f}" for key in FIGURES if (value := getattr(overall, key)))
        report(title, scores, time.process_time() - spent, figures)
    run, started = plain.session(), time.process_time()
    outputs = (run(np.atleast_3d(frame.pixels())[None]) for frame in frames)
    scores = np.array([said["score"][0] if said["inspectable"][0] else np.nan for said in outputs])
    report("the whole graph, from raw pixels", scores, started)


if __name__ == "__main__":
    for name in SHOTS:
        compare(Path(sys.argv[1]), Path(sys.argv[2]), name)
