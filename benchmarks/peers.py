"""The inspector and its student against YOLO11n and Faster R-CNN, on split 0: accuracy, then frames a second.

    python benchmarks/peers.py DATA RUNS YOLO_PYTHON [--sets NAME ...] [--peers yolo-real ...]

RUNS is main_job.py's OUT; what is trained here is kept there. YOLO_PYTHON belongs to an environment
of its own with ultralytics, which is under the AGPL. YOLO11n starts from random weights.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import peer_rcnn
import torch
from cost import cost_of
from peer_tiles import padded, shrunk, write_tiles
from sets import SHOTS, options_of, sides_of

import flawsmith
from flawsmith import Defect, Inspector, Sample
from flawsmith.core.intensity import as_colour
from flawsmith.metrics.mistakes import false_findings, missed
from flawsmith.metrics.scorecard import Judged, resample
from flawsmith.portable.runtimes import onnxruntime_session

YOLO_PIXELS, RCNN_PIXELS = 6e8, 1.2e8
"""Seen in training."""
FALSE_FINDINGS = 0.25
"""For each frame: where there are no good frames, these stand in for false alarms."""
PEERS = "yolo-real", "yolo-synthetic", "rcnn-real", "rcnn-synthetic"
TIMED = "Inspector", "Student", "yolo-synthetic"
FIGURES = "map50", "map50_95", "auroc", "missed_frames"

Detector = Callable[[np.ndarray, float | None], list[Defect]]
"""From pixels, and the least score to list or None for the model's usual one."""


def ours(file: Path) -> Detector:
    inspector = Inspector.load(file)
    return lambda pixels, least: inspector.inspect(pixels, least).defects


def yolo(folder: Path, scale: float, classes: list[str]) -> Detector:
    """With less work around the network than ultralytics' own predictor does."""
    run = onnxruntime_session((folder / "yolo.onnx").read_bytes())

    def detect(pixels: np.ndarray, least: float | None) -> list[Defect]:
        (cells,) = run(cv2.dnn.blobFromImage(padded(as_colour(shrunk(pixels, scale)), 32), 1 / 255))[0]
        labels, places = np.nonzero(cells[4:] >= (0.25 if least is None else min(1e-3, cells[4:].max())))
        scores, centres, sizes = cells[4 + labels, places], cells[:2, places].T, cells[2:4, places].T
        kept = cv2.dnn.NMSBoxesBatched(np.hstack([centres - sizes / 2, sizes]), scores, labels, 0, 0.5)
        boxes = (np.hstack([centres - sizes / 2, centres + sizes / 2]) / scale).clip(
            0, pixels.shape[1::-1] * 2
        )
        return [Defect(classes[labels[i]], tuple(boxes[i]), score=float(scores[i])) for i in kept[:100]]

    return detect


def rcnn(folder: Path, scale: float, classes: list[str]) -> Detector:
    (model := peer_rcnn.detector(len(classes)).eval()).load_state_dict(torch.load(folder / "rcnn.pt"))

    @torch.inference_mode()
    def detect(pixels: np.ndarray, least: float | None) -> list[Defect]:
        image = peer_rcnn.as_input(as_colour(shrunk(pixels, scale)))
        model.transform.min_size = (min(image.shape[1:]),)
        (found,) = model([image])
        rows = zip(*(found[key].numpy() for key in ("boxes", "labels", "scores")), strict=True)
        return [Defect(classes[k - 1], tuple(box / scale), score=float(score)) for box, k, score in rows]

    return detect


def train_peers(
    run: Path, real: list[Sample], teacher: Inspector, yolo_python: str, names: list[str]
) -> dict[str, Detector]:
    """Two at a time, with a core each."""
    scale, classes = teacher.manifest.view.scale, teacher.classes
    arms = {"real": [], "synthetic": list(flawsmith.load_dataset(run / "synthetic"))}
    folders = {arm: run.with_name(f"{run.name}-peers") / arm for arm in arms}
    (side,) = {write_tiles(folders[arm], real, made, scale, classes) for arm, made in arms.items()}
    kinds = {
        "yolo": (yolo_python, "yolo.onnx", YOLO_PIXELS, yolo),
        "rcnn": (sys.executable, "rcnn.pt", RCNN_PIXELS, rcnn),
    }

    def trained(name: str) -> Detector:
        kind, arm = name.split("-")
        python, file, pixels, load = kinds[kind]
        if not (folders[arm] / file).exists():
            script = Path(__file__).with_name(f"peer_{kind}.py")
            sizes = side, len(classes), pixels // side**2
            command = [python, script, folders[arm], *(f"{size:.0f}" for size in sizes)]
            subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, stdout=sys.stderr, check=True)
        return load(folders[arm], scale, classes)

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(names, pool.map(trained, names), strict=True))


def missed_defects(judged: list[Judged]) -> float:
    """At the threshold that gives `FALSE_FINDINGS`."""
    false = sorted(-d.score for item in judged for d in false_findings(item.sample.defects, item.candidates))
    threshold = -(false[int(FALSE_FINDINGS * len(judged)) :] or [0])[0]
    lost = (missed(i.sample.defects, [d for d in i.candidates if d.score > threshold]) for i in judged)
    return sum(map(len, lost)) / sum(len(item.sample.defects) for item in judged)


def accuracy(detect: Detector, test: list[Sample], classes: list[str]) -> list[float | None]:
    found = [(sample, detect(sample.pixels(), 0)) for sample in test]
    judged = [Judged(s, max((d.score for d in f), default=0), False, f, [], []) for s, f in found]
    overall = resample(judged, classes, ()).scorecard().overall
    return [*((figure := getattr(overall, key)) and figure.value for key in FIGURES), missed_defects(judged)]


def frames_a_second(detectors: dict[str, Detector], frames: list[np.ndarray]) -> dict[str, float]:
    """On one thread, taking turns; the median of five rounds."""
    cv2.setNumThreads(1)
    rounds = {title: [] for title in detectors}
    for title, detect in [*detectors.items()] * 5:
        started = time.perf_counter()
        for pixels in frames:
            detect(pixels, None)
        rounds[title].append(len(frames) / (time.perf_counter() - started))
    return {title: statistics.median(rates) for title, rates in rounds.items()}


def compare(data: Path, runs: Path, name: str, yolo_python: str, peers: list[str]) -> None:
    run, student, sides = runs / f"{name}-0", runs / f"{name}-0-student", sides_of(data, name)
    if not (student / "inspector.json").exists():
        options = "--synthetic", run / "synthetic", *options_of(data, name)
        print(name, "distil:", cost_of("distil", run / "model", data / name, "-o", student, *options))
    models = {"Inspector, real only": run / "control", "Inspector": run / "model", "Student": student}
    detectors = {
        title: ours(flawsmith.export(folder, runs / f"{name}-{folder.name}.onnx", frames=sides.train).file)
        for title, folder in models.items()
    }
    teacher, test = Inspector.load(run / "model"), list(sides.test)
    detectors |= train_peers(run, list(sides.train), teacher, yolo_python, peers)
    timed = {title: detect for title, detect in detectors.items() if title in TIMED}
    rates = frames_a_second(timed, [sample.pixels() for sample in test[:: len(test) // 20]])
    print(f"| {name} | {' | '.join(FIGURES)} | missed defects | frames a second |")
    for title, detect in detectors.items():
        cells = ("" if value is None else f"{value:.3f}" for value in accuracy(detect, test, teacher.classes))
        rate = f"{rates[title]:.1f}" if title in rates else ""
        print(f"| {title} | {' | '.join(cells)} | {rate} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("yolo_python")
    parser.add_argument("--sets", nargs="+", choices=SHOTS, default=list(SHOTS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    given = parser.parse_args()
    for name in given.sets:
        compare(given.data, given.runs, name, given.yolo_python, given.peers)


if __name__ == "__main__":
    main()
