"""`export`."""

import io
import json
import time
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from flawsmith.classifier.exported import ExportedClassifier
from flawsmith.classifier.exporting import exported_classifier
from flawsmith.classifier.model import Classifier
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels, write_file
from flawsmith.core.intensity import white_level
from flawsmith.core.outputs import claim, output_folder
from flawsmith.core.progress import track
from flawsmith.data.shots import Shot
from flawsmith.inspector.exporting import exported_inspector
from flawsmith.inspector.model import Inspector
from flawsmith.inspector.tiling import TILE
from flawsmith.portable.file import OnnxFile, check_replaceable
from flawsmith.portable.runtimes import RUNTIMES
from flawsmith.workflows.inputs import Data, Location, as_path, warn
from flawsmith.workflows.models import open_either
from flawsmith.workflows.trial_frames import trial_frames

TOLERANCE = 0.01
CHECKED, INT8_CHECKED, INT8_RANGES = 8, 200, 16

Model = Inspector | Classifier


class Run(BaseModel):
    changed: int
    """How many verdicts or classes differ from the model's."""
    difference: float
    """The largest between a score and the model's."""
    accuracy: float | None
    """The share of right verdicts or classes, among the labelled frames that the model has not seen."""
    milliseconds: float
    """For a frame."""


class Export(BaseModel):
    file: Path
    reference: Path
    frames: int
    source: str
    """Where the frames of the check came from."""
    runs: dict[str, Run]
    """Of the model itself, and of the file in each runtime that is installed."""


class Answer(NamedTuple):
    word: str | None
    scores: list[float]
    said: dict[str, Any]
    seconds: float


def export(
    model: Location | Model,
    out: Location,
    *,
    frames: Data | None = None,
    int8: bool = False,
    split: Location | None = None,
    unlabelled_is_good: bool = False,
) -> Export:
    """Writes an inspector or a classifier as one ONNX file, once that has answered as the model does.

    `frames` are the images to check on; of a `split`, its test side. With `int8`, a few of them, or of the
    training side, set the ranges, and the others measure what is lost.
    """
    out = as_path(out)
    check_replaceable(out)
    claim(reference := out.with_suffix(".reference"), command="export")
    folder = as_path(model) if isinstance(model, Path | str) else None
    if folder and folder.is_file():
        raise FlawsmithError(
            "a model to export is a folder", file=folder, fix="Give what train or teach wrote"
        )
    native = open_either(folder) if folder else model
    assert isinstance(native, Model)
    counts = (INT8_CHECKED, INT8_RANGES) if int8 else (CHECKED, 0)
    trial = trial_frames(native, folder, frames, split, unlabelled_is_good, *counts)
    ranges = [one_tile(shot.pixels()) for shot in trial.spare]
    if isinstance(native, Inspector):
        file = exported_inspector(native, out, ranges)
    else:
        file = exported_classifier(native, out, ranges)

    expected = answers(native, trial.shots, "Asking the model")
    runs = {"model": compared(expected, expected, trial.shots)}
    for runtime in filter(find_spec, RUNTIMES):
        runs[runtime] = compared(answers(opened(file, runtime), trial.shots, runtime), expected, trial.shots)
        if not int8:
            insist(runs[runtime].difference, runtime)
    ranked = np.argsort([-max(given.scores) for given in expected])
    varied = dict.fromkeys(ranked[[0, len(ranked) // 2, -1]].tolist())
    with output_folder(reference, command="export") as staging:
        write_references(file, [trial.shots[place] for place in varied], staging, int8)
        file.write(out)
    warn(trial.problems)
    return Export(file=out, reference=reference, frames=len(expected), source=trial.source, runs=runs)


def opened(file: OnnxFile, runtime: str | None = None) -> Inspector | ExportedClassifier:
    return (Inspector.exported if file.kind == "inspector" else ExportedClassifier)(file, runtime)


def answer(model: Model | ExportedClassifier, pixels: Pixels) -> Answer:
    started = time.perf_counter()
    if isinstance(model, Inspector):
        frame = model.inspect(pixels)
        return Answer(frame.verdict, [frame.score], frame.as_json(), time.perf_counter() - started)
    (named,) = model.classify([pixels])
    return Answer(named.label, list(named.scores.values()), named.as_json(), time.perf_counter() - started)


def answers(model: Model | ExportedClassifier, shots: Sequence[Shot], title: str) -> list[Answer]:
    return [answer(model, shot.pixels()) for shot in track(shots, title, len(shots))]


def compared(given: list[Answer], expected: list[Answer], shots: Sequence[Shot]) -> Run:
    right = [ours.word == shot.label for ours, shot in zip(given, shots, strict=True) if shot.label]
    return Run(
        changed=sum(ours.word != theirs.word for ours, theirs in zip(given, expected, strict=True)),
        difference=np.abs(np.subtract([a.scores for a in given], [a.scores for a in expected])).max(),
        accuracy=sum(right) / len(right) if right else None,
        milliseconds=1000 * np.median([ours.seconds for ours in given]),
    )


def insist(difference: float, runner: str) -> None:
    if not difference <= TOLERANCE:
        cause = f"under {runner}, the file's scores would differ from the model's by {difference:.3f}"
        raise FlawsmithError(cause, fix="Nothing was written; try the default backbone or encoder")


def write_references(file: OnnxFile, shots: Iterable[Shot], folder: Path, int8: bool) -> None:
    """What the whole graph makes of raw pixels, which is how other programs use it."""
    run, model = file.session(), opened(file)
    bits = model.manifest.view.bits if isinstance(model, Inspector) else model.legend.bits
    for number, shot in enumerate(shots):
        pixels = one_tile(shot.pixels())
        if pixels.dtype != file.dtype:  # a model of both depths takes the greater
            pixels = np.rint(pixels * (white_level(file.dtype, bits) / 255)).astype(file.dtype)
        expected, given = answer(model, pixels), np.atleast_3d(pixels)[None]
        outputs = run(given)
        if not int8:
            insist(np.abs(outputs[file.outputs[0]] - expected.scores).max(), "the whole graph")
        for name, array in {"pixels": given, **outputs}.items():
            write_array(folder / str(number) / f"{name}.npy", array)
        write_file(folder / str(number) / "answer.json", json.dumps(expected.said).encode())


def one_tile(pixels: Pixels) -> Pixels:
    return np.ascontiguousarray(pixels[:TILE, :TILE])


def write_array(path: Path, array: Floats) -> None:
    np.save(content := io.BytesIO(), np.ascontiguousarray(array))
    write_file(path, content.getvalue())
