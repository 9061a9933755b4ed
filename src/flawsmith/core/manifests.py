"""The JSON file that heads each stored thing, with its format version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel
from safetensors import SafetensorError

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import write_file

Manifest = TypeVar("Manifest", bound=BaseModel)


def write_manifest(path: Path, manifest: BaseModel) -> None:
    write_file(path, manifest.model_dump_json(indent=1).encode())


def read_manifest(path: Path, kind: type[Manifest], noun: str) -> Manifest:
    """The default of the kind's `format_version` is the newest that can be read."""
    with reporting_damage(path.parent, noun):
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > kind.model_fields["format_version"].default:
            cause = f"the {noun} has format {stored['format_version']}, which is newer than this flawsmith"
            raise FlawsmithError(cause, file=path.parent, fix="Upgrade flawsmith")
        return kind.model_validate(stored)


@contextmanager
def reporting_damage(folder: Path, noun: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = f"the {noun} is damaged ({str(error).splitlines()[0]})"
        raise FlawsmithError(cause, file=folder, fix="Copy it again, or make it again") from error
