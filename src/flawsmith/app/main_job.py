"""The commands of the main job."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import flawsmith
from flawsmith.app import options, printing
from flawsmith.app.printing import show
from flawsmith.inspector.settings import DEMO_STEPS, Training

app = Typer()


@app.command()
def demo(
    out: options.Out = Path("flawsmith-demo"),
    steps: options.Steps = DEMO_STEPS,
    backbone: options.Backbone = Training.backbone,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Try the main job on rendered steel; needs no dataset."""
    report = flawsmith.demo(out, training=Training(steps, backbone=backbone), seed=seed)
    show(report, as_json, lambda report: printing.print_report(report, out))


@app.command()
def run(
    data: options.Data,
    out: options.Out,
    test: Annotated[Path | None, Option(help="A second dataset to test on.")] = None,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    method: options.Method = "transplant",
    base: options.Base = None,
    fit_steps: options.FitSteps = None,
    preset: options.Preset = None,
    settings: options.Settings = None,
    per_class: Annotated[
        int | None, Option("--per-class", "-n", help="Synthetic images for each class.")
    ] = None,
    false_alarms: options.FalseAlarms = Training.false_alarms,
    steps: options.Steps = Training.steps,
    backbone: options.Backbone = Training.backbone,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Generate, train, and report whether it helped."""
    training = Training(steps, false_alarms, backbone)
    report = flawsmith.run(
        data, out, test=test, split=split, groups=groups, method=method, per_class=per_class,
        base=base, fit_steps=fit_steps, preset=preset, settings=options.read_settings(settings),
        training=training, seed=seed, unlabelled_is_good=unlabelled_is_good,
    )  # fmt: skip
    show(report, as_json, lambda report: printing.print_report(report, out))
