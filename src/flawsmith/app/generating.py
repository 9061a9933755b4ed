"""The commands that make synthetic defects and judge them."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import flawsmith
from flawsmith.app import options, printing
from flawsmith.app.printing import show
from flawsmith.generators.fitting import leads

app = Typer()


@app.command()
def pretrain(
    images: Annotated[Path, Argument(metavar="IMAGES", help="A folder of images, or a labelled dataset.")],
    out: options.Out,
    steps: options.FitSteps = None,
    settings: options.Settings = None,
    split: options.Split = None,
    dry_run: options.DryRun = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train a compact diffusion base on your own images."""
    fitted = flawsmith.pretrain(
        images, out, steps=steps, settings=options.read_settings(settings), seed=seed, split=split,
        dry_run=dry_run,
    )  # fmt: skip
    if leads():
        show(fitted, as_json, lambda fitted: printing.print_fitted(fitted, "Base", None if dry_run else out))


@app.command()
def fit(
    data: options.Data,
    out: options.Out,
    method: options.Method = "transplant",
    base: options.Base = None,
    steps: options.FitSteps = None,
    preset: options.Preset = None,
    settings: options.Settings = None,
    describe: options.Describe = None,
    recipe: options.Recipe = None,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    dry_run: options.DryRun = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Learn a generator, and save it."""
    fitted = flawsmith.fit(
        data, out, method=method, base=base, steps=steps, preset=preset, seed=seed, dry_run=dry_run,
        settings=options.read_settings(settings), split=split, groups=groups,
        describe=describe or (), recipe=recipe, unlabelled_is_good=unlabelled_is_good,
    )  # fmt: skip
    if leads():
        show(
            fitted,
            as_json,
            lambda fitted: printing.print_fitted(fitted, "Generator", None if dry_run else out),
        )


@app.command()
def generate(
    data: Annotated[Path, Argument(metavar="GEN_OR_DATA", help="What fit wrote, or a dataset.")],
    out: options.Out,
    per_class: Annotated[int, Option("--per-class", "-n", help="Images for each class.")] = 100,
    method: Annotated[
        str | None,
        Option(help="For a dataset: transplant (the default), or any other that needs no training."),
    ] = None,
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
    whole_tiles: Annotated[
        bool, Option("--whole-tiles", help="Diffusion from the prompt alone: no background, no true label.")
    ] = False,
    base: Annotated[str | None, Option(help="Where the generator's base is, if it has moved.")] = None,
    settings: options.Settings = None,
    describe: options.Describe = None,
    recipe: options.Recipe = None,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    format: options.Format = "coco",
    workers: options.Workers = None,
    ray: options.Ray = None,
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
        whole_tiles=whole_tiles,
    )
    generation = flawsmith.generate(
        data, out, per_class, method=method, seed=seed, classes=classes or (), controls=controls,
        base=base, settings=options.read_settings(settings), describe=describe or (), recipe=recipe,
        background=background, split=split, groups=groups, unlabelled_is_good=unlabelled_is_good,
        format=format, workers=workers, ray=ray,
    )  # fmt: skip
    labels = out / "annotations.json" if format.strip().lower() == "coco" else out
    show(generation, as_json, lambda generation: printing.print_generation(generation, labels))


@app.command()
def methods(as_json: options.Json = False) -> None:
    """List the generators."""
    found = flawsmith.methods()
    if as_json:
        print(json.dumps(found))
    else:
        printing.print_table(["Method", "Needs", "Makes"], [list(method.values()) for method in found])


@app.command()
def score(
    generated: Annotated[Path, Argument(metavar="GENERATED", help="What generate wrote, or any dataset.")],
    real: Annotated[Path, Option(help="The labelled real images.")],
    extractor: options.Extractor = "inception",
    lpips: Annotated[bool, Option(help="LPIPS needs a download of 550 MB.")] = True,
    split: options.Split = None,
    groups: options.Groups = None,
    as_json: options.Json = False,
) -> None:
    """Measure how like the real defects the generated ones are."""
    found = flawsmith.score(generated, real, extractor=extractor, lpips=lpips, split=split, groups=groups)
    show(found, as_json, printing.print_score)
