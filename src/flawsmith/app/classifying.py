"""The classifier's commands."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import flawsmith
from flawsmith.app import options, printing
from flawsmith.app.deploying import Runtime
from flawsmith.app.printing import show

app = Typer()


@app.command()
def teach(
    data: Annotated[Path, Argument(metavar="DATA", help="A folder for each class, or a labelled dataset.")],
    out: Annotated[Path, Option("--out", "-o", help="A new folder, or a classifier to add to.")],
    unlabelled: Annotated[
        list[Path] | None,
        Option(metavar="IMAGES", help="More images of defects, with no labels; may be repeated."),
    ] = None,
    descriptions: Annotated[Path | None, Option(help="Sentences about the classes, in YAML or CSV.")] = None,
    preset: Annotated[str | None, Option(help="`paper` for MF-GNN as published.")] = None,
    settings: options.Settings = None,
    split: options.Split = None,
    groups: options.Groups = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Teach a classifier from a few images of each class."""
    teaching = flawsmith.teach(
        data, out, unlabelled=unlabelled or None, descriptions=descriptions, preset=preset, seed=seed,
        settings=options.read_settings(settings), split=split, groups=groups,
    )  # fmt: skip
    show(teaching, as_json, lambda teaching: printing.print_teaching(teaching, out))


@app.command()
def classify(
    classifier: Annotated[Path, Argument(metavar="CLASSIFIER", help="What teach or export wrote.")],
    images: options.Images,
    together: Annotated[bool, Option("--together", help="Let the images inform each other.")] = False,
    unknown: Annotated[bool, Option(help="Answer unknown for what is like no class.")] = True,
    runtime: Runtime = None,
    as_json: options.Json = False,
) -> None:
    """Name the defect in each image."""
    for answer in flawsmith.classify(classifier, images, together=together, unknown=unknown, runtime=runtime):
        if as_json:
            print(json.dumps(answer.as_json()), flush=True)
        else:
            printing.print_classification(answer)
