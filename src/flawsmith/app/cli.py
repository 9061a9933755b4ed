"""Each command reads its options, calls the verb of the same name, and prints the result."""

import atexit
import os
import sys
from typing import Annotated

import typer
from typer import Option

import flawsmith
from flawsmith.app import classifying, datasets, deploying, generating, inspecting, main_job
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import distribution, reporting_light_install

app = typer.Typer(
    help=flawsmith.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (main_job, datasets, generating, inspecting, classifying, deploying):
    app.add_typer(commands.app)


def main() -> None:
    try:
        with reporting_light_install():
            app(prog_name="flawsmith")
    except (FlawsmithError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def launch() -> None:
    """`main`, in a process of its own. Taking PyTorch apart after a success would only cost a second."""
    succeeded = False

    @atexit.register  # before the libraries register theirs, so that it runs after them
    def leave() -> None:
        if succeeded:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    try:
        main()
    except SystemExit as ending:
        succeeded = ending.code == 0
        raise


def print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"flawsmith {version(distribution())}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
