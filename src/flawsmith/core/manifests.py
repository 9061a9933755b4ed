"""The JSON file that heads each stored thing, with its format version and its weights' checksums."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel
from safetensors import SafetensorError

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import write_file

CHECKSUMS = "sha256"


def write_manifest(path: Path, manifest: BaseModel, *weights: Path) -> None:
    """The `weights` lie in its folder. With a few bytes changed, they would load, and answer wrongly."""
    text = manifest.model_dump_json(indent=1)
    if weights:
        sums = {file.relative_to(path.parent).as_posix(): checksum(file) for file in sorted(weights)}
        text = json.dumps(json.loads(text) | {CHECKSUMS: sums}, indent=1, ensure_ascii=False)
    write_file(path, text.encode())


def read_manifest[Manifest: BaseModel](path: Path, kind: type[Manifest], noun: str) -> Manifest:
    """The default of the kind's `format_version` is the newest that can be read."""
    with reporting_damage(path.parent, noun):
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > kind.model_fields["format_version"].default:
            cause = f"the {noun} has format {stored['format_version']}, which is newer than this flawsmith"
            raise FlawsmithError(cause, file=path.parent, fix="Upgrade flawsmith")
        for name, expected in dict(stored.pop(CHECKSUMS, {})).items():
            if not (file := path.parent / name).is_file():
                raise ValueError(f"{name} is missing")
            if checksum(file) != expected:
                raise ValueError(f"{name} has changed since it was written")
        return kind.model_validate(stored)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def reporting_damage(folder: Path, noun: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = f"the {noun} is damaged ({first_line(error)})"
        raise FlawsmithError(cause, file=folder, fix="Copy it again, or make it again") from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
