"""The commands that put a model on the line."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import flawsmith
from flawsmith.app import options
from flawsmith.app.printing import print_table, say, show
from flawsmith.core.errors import FlawsmithError
from flawsmith.server.settings import TOKEN_VARIABLE, WORKSPACE, Serving

if TYPE_CHECKING:
    from flawsmith.workflows.calibrating import Calibrated
    from flawsmith.workflows.exporting import Export
    from flawsmith.workflows.models import MmPerPixel as Pitch

AnyInspector = Annotated[
    Path, Argument(metavar="MODEL", help="An inspector's folder, such as a run's model/, or its .onnx file.")
]
Classifier = Annotated[Path | None, Option(help="Renames the findings that it recognises.")]
Station = Annotated[Path | None, Option(help="A YAML file of the scale, ignored regions and rules.")]
MmPerPixel = Annotated[
    str | None, Option(metavar="X[xY]", help="Such as 0.05, or 0.05x0.08 across and down.")
]
Runtime = Annotated[str | None, Option(help="For an .onnx file: onnxruntime, the default, or openvino.")]
Workers = Annotated[int | None, Option(help="How many frames or tiles at once.  [default: every core]")]

app = Typer()


@app.command()
def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="An inspector's folder, or a classifier's.")],
    out: Annotated[Path, Option("--out", "-o", metavar="FILE.onnx", help="An earlier export is replaced.")],
    frames: Annotated[
        Path | None, Option(help="Images or a dataset to check on.  [default: the training data]")
    ] = None,
    int8: Annotated[
        bool, Option("--int8", help="Use 8-bit arithmetic, and measure what that costs.")
    ] = False,
    split: options.Split = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    as_json: options.Json = False,
) -> None:
    """Write a model as one ONNX file, and check its answers."""
    exported = flawsmith.export(
        model, out, frames=frames, int8=int8, split=split, unlabelled_is_good=unlabelled_is_good
    )
    show(exported, as_json, print_export)


@app.command()
def calibrate(
    model: AnyInspector,
    good: Annotated[Path, Argument(metavar="GOOD", help="Whole frames of good parts, new to the model.")],
    out: Annotated[
        Path | None, Option("--out", "-o", help="Where to write the model with the new threshold.")
    ] = None,
    false_alarms: Annotated[
        float | None, Option(help="The share of good frames that may be rejected.  [default: the model's]")
    ] = None,
    station: Station = None,
    groups: options.Groups = None,
    runtime: Runtime = None,
    as_json: options.Json = False,
) -> None:
    """Count false alarms on good frames, and set the threshold from them."""
    calibrated = flawsmith.calibrate(
        model, good, out, false_alarms=false_alarms, station=station, groups=groups, runtime=runtime
    )
    show(calibrated, as_json, lambda calibrated: print_calibrated(calibrated, out))


@app.command()
def serve(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="An inspector or a classifier: its folder, or its .onnx file.")
    ],
    host: Annotated[str, Option(help=f"Any other address needs {TOKEN_VARIABLE} to be set.")] = Serving.host,
    port: Annotated[int, Option(help="0 for any free one.")] = Serving.port,
    classifier: Classifier = None,
    station: Station = None,
    mm_per_pixel: MmPerPixel = None,
    synthetic: Annotated[Path | None, Option(help="A folder that generate wrote, to review.")] = None,
    workspace: Annotated[Path, Option(help="Where the page saves what people decide.")] = Path(WORKSPACE),
    runtime: Runtime = None,
    workers: Workers = None,
    queue: Annotated[int, Option(help="Requests that may wait; more get 503.")] = Serving.queue,
    max_upload_mb: Annotated[float, Option(help="The largest request.")] = Serving.max_upload_mb,
    max_megapixels: Annotated[float, Option(help="The most in one request.")] = Serving.max_megapixels,
) -> None:
    """Answer over HTTP, with a page for people."""
    flawsmith.serve(
        model, classifier=classifier, station=station, mm_per_pixel=read_pitch(mm_per_pixel), runtime=runtime,
        synthetic=synthetic, workspace=workspace,
        serving=Serving(host, port, workers, queue, max_upload_mb, max_megapixels),
    )  # fmt: skip


def read_pitch(text: str | None) -> Pitch | None:
    """No comma parts the two, since 1,5 could be one number."""
    if text is None:
        return None
    if not (found := re.fullmatch(f"{options.NUMBER}(?:[xX×]{options.NUMBER})?", text)):
        raise FlawsmithError(f"--mm-per-pixel is '{text}'", fix="Give 0.05, or 0.05x0.08 for across and down")
    return float(found[1]), float(found[2] or found[1])


def print_export(exported: Export) -> None:
    say(f"Checked on {exported.frames} frames of {exported.source}.")
    rows = [
        [
            name,
            *(("", "") if name == "model" else (str(run.changed), f"{run.difference:.5f}")),
            "–" if run.accuracy is None else f"{run.accuracy:.1%}",
            f"{run.milliseconds:.0f}",
        ]
        for name, run in exported.runs.items()
    ]
    print_table(["", "Answers changed", "Scores differ by", "Right", "ms a frame"], rows)
    say(f"File: {exported.file}\nReference inputs and outputs: {exported.reference}")


def print_calibrated(calibrated: Calibrated, out: Path | None) -> None:
    rows = [
        [title, f"{at.threshold:.3f}", f"{at.false_alarms} of {calibrated.frames}", f"under {at.proven:.1%}"]
        for title, at in (("The model's", calibrated.before), ("For the budget", calibrated.after))
    ]
    print_table(["", "Threshold", "Frames rejected", "Rate proven (95%)"], rows)
    say(
        f"These are {calibrated.parts} parts. To prove {100 * calibrated.budget:g}% takes "
        f"{calibrated.parts_to_prove}, none of them rejected.\nSee that the highest-scoring frames are good:"
    )
    for name, score in calibrated.strongest.items():
        say(f"  {score:.3f}  {name}")
    say(f"Model: {out}" if out else "Nothing was saved; -o writes the model with the new threshold.")
