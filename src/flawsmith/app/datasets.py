"""The commands that audit and rewrite datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

import flawsmith
from flawsmith.app import options
from flawsmith.app.printing import print_table, say, show

if TYPE_CHECKING:
    from flawsmith.data import Audit
    from flawsmith.data.auditing import Spread
    from flawsmith.workflows.conversion import Conversion

app = Typer()

MOST_PROBLEMS = 50
"""More would push the counts off the screen."""


@app.command()
def check(
    data: options.Data,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A folder for a contact sheet of the labels.")
    ] = None,
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    as_json: options.Json = False,
) -> None:
    """Show what a dataset holds and what is wrong with it."""
    audit = flawsmith.check(data, out=out, split=split, groups=groups, unlabelled_is_good=unlabelled_is_good)
    show(audit, as_json, print_audit)
    if out and not as_json:
        say(f"Contact sheet: {out / 'contact-sheet.html'}")


@app.command()
def convert(
    data: options.Data,
    out: options.Out,
    format: options.Format = "coco",
    split: options.Split = None,
    groups: options.Groups = None,
    unlabelled_is_good: options.UnlabelledIsGood = False,
    as_json: options.Json = False,
) -> None:
    """Copy a dataset into another label format."""
    done = flawsmith.convert(
        data, out, format, split=split, groups=groups, unlabelled_is_good=unlabelled_is_good
    )
    show(done, as_json, lambda conversion: print_conversion(conversion, out))


def print_conversion(conversion: Conversion, out: Path) -> None:
    from flawsmith.data.text import counted

    kinds = f"{conversion.good} good, {conversion.unlabelled} unlabelled"
    images = f"{counted(conversion.images, 'image')} ({kinds})"
    say(f"{images} and {counted(conversion.defects, 'defect')} written as {conversion.format}: {out}")


def print_audit(audit: Audit) -> None:
    def span(spread: Spread) -> str:
        return str(spread.min) if spread.min == spread.max else f"{spread.min}–{spread.max}"

    depths = " and ".join(f"{depth}-bit" for depth in audit.depths)
    channels = " and ".join("grey" if count == 1 else "colour" for count in audit.channels)
    say(
        f"{audit.images} images ({audit.format}): {audit.good} good, "
        f"{audit.unlabelled} unlabelled, {audit.groups} groups"
        + (f", {audit.synthetic} synthetic" if audit.synthetic else "")
    )
    if audit.sides:
        say("Split: " + ", ".join(f"{count} {side}" for side, count in audit.sides.items()))
    say(f"{span(audit.width)} × {span(audit.height)} pixels, {depths}, {channels}")
    if audit.classes:
        rows = [
            [
                name,
                *map(str, (c.images, c.groups, c.defects, c.with_masks)),
                f"{span(c.size)}, median {c.size.median}",
            ]
            for name, c in audit.classes.items()
        ]
        print_table(["Class", "Images", "Groups", "Defects", "Masks", "Size in pixels"], rows)
    for note in audit.notes:
        say(f"Note: {note}")
    for problem in audit.problems[:MOST_PROBLEMS]:
        say(f"Problem: {problem}", "yellow")
    if len(audit.problems) > MOST_PROBLEMS:
        say(f"{len(audit.problems) - MOST_PROBLEMS:,} more problems are listed with --json.", "yellow")
    if not audit.problems:
        say("No problems found.", "green")
