"""The commands of the main job."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import flawsmith
from flawsmith.app import options, printing
from flawsmith.app.printing import show
from flawsmith.inspector.settings import AUTO_MINUTES, DEMO_STEPS, FRAME_NETWORK, USUAL_METHODS, Training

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
    test: options.Test = None,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    method: Annotated[
        str, Option(help="One of `flawsmith methods`, a mixture such as transplant:2+perlin, or auto.")
    ] = "transplant",
    base: options.Base = None,
    fit_steps: options.FitSteps = None,
    preset: options.Preset = None,
    settings: options.Settings = None,
    describe: options.Describe = None,
    recipe: options.Recipe = None,
    budget: Annotated[
        float | None, Option(help=f"Minutes for auto's trials.  [default: {AUTO_MINUTES}]")
    ] = None,
    per_class: options.PerClass = None,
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
        describe=describe or (), recipe=recipe, budget=budget,
        training=training, seed=seed, unlabelled_is_good=unlabelled_is_good,
    )  # fmt: skip
    show(report, as_json, lambda report: printing.print_report(report, out))


@app.command()
def compare(
    data: options.Data,
    out: options.Out,
    methods: Annotated[str, Option(help="Methods or mixtures, with commas between them, or all.")] = ",".join(
        USUAL_METHODS
    ),
    test: options.Test = None,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    base: options.Base = None,
    fit_steps: options.FitSteps = None,
    preset: options.Preset = None,
    settings: options.Settings = None,
    describe: options.Describe = None,
    recipe: options.Recipe = None,
    per_class: options.PerClass = None,
    false_alarms: options.FalseAlarms = Training.false_alarms,
    steps: options.Steps = Training.steps,
    backbone: options.Backbone = Training.backbone,
    extractor: options.Extractor = "inception",
    frame_network: Annotated[
        str, Option(help="For classifying whole frames: a timm name or a folder.")
    ] = FRAME_NETWORK,
    workers: options.Workers = None,
    ray: options.Ray = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Rank several methods on your data, by quality, gain and cost."""
    comparison = flawsmith.compare(
        data, out, methods, test=test, split=split, groups=groups, base=base, fit_steps=fit_steps,
        preset=preset, settings=options.read_settings(settings), describe=describe or (), recipe=recipe,
        per_class=per_class, training=Training(steps, false_alarms, backbone), extractor=extractor,
        frame_network=frame_network, seed=seed, unlabelled_is_good=unlabelled_is_good, workers=workers,
        ray=ray,
    )  # fmt: skip
    show(comparison, as_json, lambda comparison: printing.print_comparison(comparison, out))


@app.command()
def gather(
    out: options.Out,
    only: Annotated[
        str | None,
        Option(help="Some of inspector, classifier, score, compare, paper, diffusion or timm's names."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Fetch the pretrained weights, for a PC with no network."""
    show(flawsmith.gather(out, only or ()), as_json, lambda gathered: printing.print_gathered(gathered, out))
