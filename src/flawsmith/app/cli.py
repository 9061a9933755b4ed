"""Each command reads its options, calls the verb of the same name, and prints the result."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from typer import Argument, Option

import flawsmith
from flawsmith.app import options, printing
from flawsmith.core.errors import FlawsmithError
from flawsmith.inspector.settings import DEMO_STEPS, Training

if TYPE_CHECKING:
    from pydantic import BaseModel

Result = TypeVar("Result", bound="BaseModel")

app = typer.Typer(
    help=flawsmith.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app(prog_name="flawsmith")
    except (FlawsmithError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def show(result: Result, as_json: bool, for_people: Callable[[Result], None]) -> None:
    if as_json:
        print(json.dumps(result.model_dump(mode="json")))
    else:
        for_people(result)


def print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"flawsmith {version('flawsmith')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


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
        training=training, seed=seed, unlabelled_is_good=unlabelled_is_good,
    )  # fmt: skip
    show(report, as_json, lambda report: printing.print_report(report, out))


@app.command()
def check(
    data: options.Data,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    as_json: options.Json = False,
) -> None:
    """Show what a dataset holds and what is wrong with it."""
    show(
        flawsmith.check(data, groups=groups, unlabelled_is_good=unlabelled_is_good),
        as_json,
        printing.print_audit,
    )


@app.command()
def generate(
    data: options.Data,
    out: options.Out,
    per_class: Annotated[int, Option("--per-class", "-n", help="Images for each class.")] = 100,
    method: options.Method = "transplant",
    classes: Annotated[
        list[str] | None, Option("--class", help="Make images for this class only; may be repeated.")
    ] = None,
    per_image: Annotated[
        str | None, Option(metavar="RANGE", help="Defects in each image: 2, or 1:4.")
    ] = None,
    size: Annotated[str | None, Option(metavar="RANGE", help="The longer side in pixels: 20:60.")] = None,
    position: Annotated[
        str | None, Option(metavar="PLACE", help="edge, interior, or X,Y from 0 to 1.")
    ] = None,
    angle: Annotated[
        str | None, Option(metavar="RANGE", help="Degrees anticlockwise from horizontal.")
    ] = None,
    contrast: Annotated[
        str | None, Option(metavar="RANGE", help="A factor on the real contrast: 0.5:1.")
    ] = None,
    mask: Annotated[Path | None, Option(help="An image that is white where the defect is to be.")] = None,
    background: Annotated[Path | None, Option(help="An image, a folder or a dataset to paint on.")] = None,
    mix_classes: Annotated[bool, Option("--mix-classes", help="Allow several classes in one image.")] = False,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Make labelled synthetic defects."""
    controls = flawsmith.Controls(
        per_image=options.read_count(per_image),
        size=options.read_range("--size", size),
        position=options.read_position(position),
        angle=options.read_range("--angle", angle),
        contrast=options.read_range("--contrast", contrast),
        mask=options.read_mask(mask),
        mix_classes=mix_classes,
    )
    generation = flawsmith.generate(
        data, out, per_class, method=method, seed=seed, classes=classes or (), controls=controls,
        background=background, split=split, groups=groups, unlabelled_is_good=unlabelled_is_good,
    )  # fmt: skip
    show(generation, as_json, lambda generation: printing.print_generation(generation, out))


@app.command()
def methods(as_json: options.Json = False) -> None:
    """List the generators."""
    found = flawsmith.methods()
    if as_json:
        print(json.dumps(found))
    else:
        printing.print_table(["Method", "Needs", "Makes"], [list(method.values()) for method in found])


@app.command()
def train(
    data: options.Data,
    out: options.Out,
    synthetic: Annotated[Path | None, Option(help="A folder that generate wrote.")] = None,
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
def evaluate(
    model: options.Model,
    data: options.Data,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    as_json: options.Json = False,
) -> None:
    """Score an inspector on real images that it has not seen."""
    evaluation = flawsmith.evaluate(
        model, data, split=split, groups=groups, unlabelled_is_good=unlabelled_is_good
    )
    show(evaluation, as_json, printing.print_evaluation)


@app.command()
def inspect(
    model: options.Model,
    images: Annotated[list[Path], Argument(metavar="IMAGES", help="Image files or folders.")],
    min_score: Annotated[
        float | None, Option(help="List findings from this score, not from the threshold.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Give a verdict and the defects for each image."""
    for inspection in flawsmith.inspect(model, images, min_score=min_score):
        if as_json:
            print(json.dumps(inspection.as_json()), flush=True)
        else:
            printing.print_inspection(inspection)
