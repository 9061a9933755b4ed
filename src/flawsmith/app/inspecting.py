"""The inspector's commands."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import flawsmith
from flawsmith.app import options, printing
from flawsmith.app.deploying import (
    AnyInspector,
    Classifier,
    MmPerPixel,
    Runtime,
    Station,
    Workers,
    read_pitch,
)
from flawsmith.app.printing import say, show
from flawsmith.classifier.settings import Examination
from flawsmith.inspector.settings import STUDENT_BACKBONE, STUDENT_STEPS, Training

if TYPE_CHECKING:
    from flawsmith.core.dataset import Defect
    from flawsmith.inspector.answers import Inspection

Synthetic = Annotated[Path | None, Option(help="A folder that generate wrote, or a run's synthetic/.")]

app = Typer()


@app.command()
def train(
    data: options.Data,
    out: options.Out,
    synthetic: Synthetic = None,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    false_alarms: options.FalseAlarms = Training.false_alarms,
    steps: options.Steps = Training.steps,
    backbone: options.Backbone = Training.backbone,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train an inspector."""
    training = Training(steps, false_alarms, backbone)
    inspector = flawsmith.train(
        data, out, synthetic=synthetic, training=training, seed=seed, split=split, groups=groups,
        unlabelled_is_good=unlabelled_is_good,
    )  # fmt: skip
    summary = (
        f"Learned {', '.join(inspector.classes)}. Synthetic images used: "
        f"{inspector.manifest.synthetic_images}. Threshold: {inspector.threshold:.3f}.\nModel: {out}"
    )
    show(inspector.manifest, as_json, lambda _: printing.say(summary))


@app.command()
def distil(
    model: options.Model,
    data: options.Data,
    out: options.Out,
    synthetic: Synthetic = None,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    steps: options.Steps = STUDENT_STEPS,
    backbone: options.Backbone = STUDENT_BACKBONE,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train a small, fast inspector to answer as MODEL does."""
    distillation = flawsmith.distil(
        model, data, out, synthetic=synthetic, steps=steps, backbone=backbone, seed=seed, split=split,
        groups=groups, unlabelled_is_good=unlabelled_is_good,
    )  # fmt: skip
    show(distillation, as_json, lambda distillation: printing.print_distillation(distillation, out))


@app.command()
def evaluate(
    model: Annotated[Path, Argument(metavar="MODEL", help="An inspector's folder, or a classifier's.")],
    data: options.Data,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder for a classifier's report.")] = None,
    ways: Annotated[int, Option(help="Classes in a classifier's episode.")] = Examination.ways,
    shots: Annotated[
        list[int] | None, Option(help="Images of each; may be repeated.  [default: 1, 5]")
    ] = None,
    queries: Annotated[int, Option(help="Images to classify in an episode.")] = Examination.queries,
    episodes: Annotated[int | None, Option(help="0 for none.  [default: 600, or 20 with a network]")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Score an inspector or a classifier on real images that it has not seen."""
    evaluation = flawsmith.evaluate(
        model, data, split=split, groups=groups, unlabelled_is_good=unlabelled_is_good, out=out,
        examination=Examination(ways, shots or Examination.shots, queries, episodes, seed),
    )  # fmt: skip
    show(evaluation, as_json, lambda evaluation: printing.print_any_evaluation(evaluation, out))


@app.command()
def inspect(
    model: AnyInspector,
    images: options.Images,
    min_score: Annotated[
        float | None, Option(help="List findings from this score, not from the threshold.")
    ] = None,
    classifier: Classifier = None,
    station: Station = None,
    mm_per_pixel: MmPerPixel = None,
    groups: options.Groups = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder for CSV files and overlays.")] = None,
    runtime: Runtime = None,
    workers: Workers = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
) -> None:
    """Give a verdict and the defects for each image."""
    inspections = flawsmith.inspect(
        model, images, min_score=min_score, classifier=classifier, station=station, groups=groups, out=out,
        mm_per_pixel=read_pitch(mm_per_pixel), runtime=runtime, workers=workers, ray=ray,
    )  # fmt: skip
    part = None
    for inspection in inspections:
        if as_json:
            print(json.dumps(inspection.as_json()), flush=True)
            continue
        if inspection.part and inspection.part != part:
            say(f"{inspection.part.verdict:<14}  part {inspection.part.name}", "bold")
        part = inspection.part
        print_inspection(inspection)


def print_inspection(inspection: Inspection) -> None:
    from flawsmith.inspector.answers import Finding

    def described(defect: Defect) -> str:
        text = f"{defect.label} {defect.score:.2f}"
        if isinstance(defect, Finding):
            text += f" {defect.size}{'' if defect.rejected else ' accepted'}"
        return text

    details = inspection.reason or ", ".join(map(described, inspection.defects))
    drift = f"  ({inspection.drift})" if inspection.drift else ""
    style = {"ok": None, "defect": "red", "cannot_inspect": "yellow"}[inspection.verdict]
    say(f"{inspection.verdict:<14}  {inspection.image}  {details}".rstrip() + drift, style)
