"""The commands that audit and rewrite datasets."""

from typing import TYPE_CHECKING

from typer import Typer

import flawsmith
from flawsmith.app import options
from flawsmith.app.printing import print_table, say, show

if TYPE_CHECKING:
    from flawsmith.data import Audit
    from flawsmith.data.auditing import Spread

app = Typer()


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
        print_audit,
    )


def print_audit(audit: "Audit") -> None:
    def span(spread: "Spread") -> str:
        return str(spread.min) if spread.min == spread.max else f"{spread.min}–{spread.max}"

    depths = " and ".join(f"{depth}-bit" for depth in audit.depths)
    channels = " and ".join("grey" if count == 1 else "colour" for count in audit.channels)
    say(
        f"{audit.images} images ({audit.format}): {audit.good} good, "
        f"{audit.unlabelled} unlabelled, {audit.groups} groups"
    )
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
    for problem in audit.problems:
        say(f"Problem: {problem}", "yellow")
    if not audit.problems:
        say("No problems found.", "green")
