"""Output folders: filled out of sight, and never at the cost of other work."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import OUTPUT_MARKER, write_file

STAGING = ".partial"
PROGRESS = ".progress"
"""Checkpoints, which stay in an output folder until its job is done."""


class Marker(BaseModel):
    job: dict[str, str]
    """The command and its options."""
    files: list[str] = []
    """What the job wrote, which is all that it may replace."""


@contextmanager
def output_folder(folder: Path, **job: object) -> Iterator[Path]:
    """A hidden folder to write into. Its files move into `folder` once all of them are there.

    The same job may be done again in the same folder. Anything else that is in the way is refused.
    """
    marker = claim(folder, **job)
    staging, made = folder / STAGING, not folder.exists()
    _write_marker(folder, marker)
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        yield staging
        _publish(staging, folder, marker)
        shutil.rmtree(folder / PROGRESS, ignore_errors=True)
    finally:
        shutil.rmtree(staging)
        if not marker.files:
            (folder / OUTPUT_MARKER).unlink()
            if made and not any(folder.iterdir()):
                folder.rmdir()


def claim(folder: Path, **job: object) -> Marker:
    """Checks that the job may write there, and writes nothing."""
    marker = Marker(
        job={key: str(value.resolve() if isinstance(value, Path) else value) for key, value in job.items()}
    )
    marker.files = _earlier_files(folder, marker)
    return marker


def _earlier_files(folder: Path, wanted: Marker) -> list[str]:
    fix = "Give -o a new or empty folder"
    if folder.is_file():
        raise FlawsmithError("the output is a file", file=folder, fix=fix)
    try:
        found = Marker.model_validate_json((folder / OUTPUT_MARKER).read_bytes())
    except (OSError, ValidationError):
        found = Marker(job={})
    if found.files and found.job != wanted.job:
        changed = ", ".join(key for key, value in wanted.job.items() if found.job.get(key) != value)
        raise FlawsmithError(
            f"the folder holds the result of another job (it differs in: {changed})", file=folder, fix=fix
        )
    if not found.files and any(
        not path.name.startswith(".") and path.name != OUTPUT_MARKER for path in folder.glob("*")
    ):
        raise FlawsmithError("the folder holds other files", file=folder, fix=fix)
    return [name for name in found.files if (folder / name).resolve().is_relative_to(folder.resolve())]


def _publish(staging: Path, folder: Path, marker: Marker) -> None:
    new = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
    old = set(marker.files)
    for name in new:
        if name not in old and (folder / name).exists():
            raise FlawsmithError(
                "this file is in the way", file=folder / name, fix="Move it, or give -o a new folder"
            )
    marker.files = sorted(old.union(new))  # both, in case the process dies among the moves
    _write_marker(folder, marker)
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    for name in old.difference(new):
        (folder / name).unlink(missing_ok=True)
    marker.files = new
    _write_marker(folder, marker)


def _write_marker(folder: Path, marker: Marker) -> None:
    write_file(folder / OUTPUT_MARKER, marker.model_dump_json(indent=1).encode())
