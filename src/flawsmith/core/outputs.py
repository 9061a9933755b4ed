"""Output folders: filled out of sight, by one job at a time, and never at the cost of other work."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import OUTPUT_MARKER, write_file
from flawsmith.core.seeds import derive_seed

STAGING = ".partial"
READY = ".ready"
"""A whole result with its marker. If the job dies while moving it into place, the next one goes on."""
PROGRESS = ".progress"
"""Checkpoints, which stay in an output folder until its job is done."""
LOCK = ".lock"
ELSEWHERE = "Give -o a new or empty folder"


class Marker(BaseModel):
    job: dict[str, str]
    """The command and its options."""
    files: list[str] = []
    """What the job wrote, which is all that it may replace."""


@dataclass(frozen=True)
class Output:
    """A folder that no other job can write to."""

    folder: Path
    job: dict[str, str]

    @contextmanager
    def staged(self, inputs: int | None = None) -> Iterator[Path]:
        """A hidden folder to write into. Its files, but for hidden ones, move up once all are there.

        Given a fingerprint of its `inputs`, a job that was cut short finds its files as it left them.
        """
        key = "" if inputs is None else f"-{derive_seed(inputs, *map(repr, sorted(self.job.items()))):x}"
        staging = self.folder / (STAGING + key)
        for stale in self.folder.glob(f"{STAGING}*"):
            if stale != staging or not key:
                shutil.rmtree(stale)
        staging.mkdir(exist_ok=True)
        try:
            yield staging
            self._publish(staging)
        finally:
            if not (key and _holds_files(staging)):
                shutil.rmtree(staging, ignore_errors=True)

    def _publish(self, staging: Path) -> None:
        new, old = sorted(_visible_files(staging)), set(_read_marker(self.folder).files)
        for name in new:
            if name not in old and os.path.lexists(self.folder / name):
                fix = "Move it, or give -o a new folder"
                raise FlawsmithError("this file is in the way", file=self.folder / name, fix=fix)
        _write_marker(staging, Marker(job=self.job, files=new))
        staging.rename(self.folder / READY)
        _settle(self.folder)
        shutil.rmtree(self.folder / PROGRESS, ignore_errors=True)


@contextmanager
def output_folder(folder: Path, **job: object) -> Iterator[Path]:
    """For a job that starts afresh each time."""
    with reserved(folder, **job) as output, output.staged() as staging:
        yield staging


@contextmanager
def reserved(folder: Path, **job: object) -> Iterator[Output]:
    """The same job may be done again in the same folder. Anything else that is in the way is refused."""
    claim(folder, **job)
    made = not folder.exists()
    try:
        with _reporting_full_disk(folder), locked(folder / LOCK):
            _settle(folder)
            marker, mistaken = claim(folder, **job), False
            try:
                if not marker.files:
                    _write_marker(folder, marker)
                yield Output(folder, marker.job)
            except FlawsmithError as error:
                mistaken = not isinstance(error.__cause__, OSError)  # so other options are to come
                raise
            finally:
                if not _read_marker(folder).files and (mistaken or not _is_under_way(folder)):
                    (folder / OUTPUT_MARKER).unlink(missing_ok=True)
    finally:
        if made:
            with suppress(OSError):  # unless it is empty
                folder.rmdir()


@contextmanager
def locked(path: Path, wait: bool = False) -> Iterator[None]:
    """The system lets go of it when the process dies."""
    lock = FileLock(path, blocking=wait, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        fix = "Wait for it, or give -o another folder"
        raise FlawsmithError("another job is writing to the folder", file=path.parent, fix=fix) from None
    except OSError as error:
        raise FlawsmithError(f"cannot be written ({error.strerror})", file=path.parent) from error
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()


def claim(folder: Path, **job: object) -> Marker:
    """Checks that the job may write there, and writes nothing."""
    wanted = {key: str(value.resolve() if isinstance(value, Path) else value) for key, value in job.items()}
    if folder.is_file():
        raise FlawsmithError("the output is a file", file=folder, fix=ELSEWHERE)
    found = _read_marker(folder / READY if (folder / READY / OUTPUT_MARKER).exists() else folder)
    if changed := ", ".join(key for key in wanted | found.job if found.job.get(key) != wanted.get(key)):
        other = f"another job (it differs in: {changed})"
        if found.files:
            raise FlawsmithError(f"the folder holds the result of {other}", file=folder, fix=ELSEWHERE)
        if found.job and _is_under_way(folder):
            fix = "Finish that job by giving its command again, delete the folder, or give -o another"
            raise FlawsmithError(f"the folder holds the unfinished work of {other}", file=folder, fix=fix)
    if not found.files and any(
        not path.name.startswith(".") and path.name != OUTPUT_MARKER for path in folder.glob("*")
    ):
        raise FlawsmithError("the folder holds other files", file=folder, fix=ELSEWHERE)
    return Marker(job=wanted, files=found.files)


def check_finished(folder: Path) -> None:
    """For a folder that lacks what was sought in it."""
    if not (marker := _read_marker(folder)).files and _is_under_way(folder):
        command = marker.job.get("command", "job")
        fix = "Wait for it or, if it has stopped, give its command again"
        raise FlawsmithError(
            f"the {command} that writes to this folder has not finished", file=folder, fix=fix
        )


def _settle(folder: Path) -> None:
    """Puts a ready result in the earlier one's place. It needs no disk space, and may be begun again."""
    ready = folder / READY
    if (ready / OUTPUT_MARKER).exists():
        for here, folders, files in os.walk(ready):
            for name in filter(_is_hidden, folders):
                shutil.rmtree(Path(here, name))
            for name in filter(_is_hidden, files):
                Path(here, name).unlink()
        for path in sorted(ready.iterdir()):
            if path.name != OUTPUT_MARKER:
                _move(path, folder / path.name)
        is_inside = cache(lambda parent: parent.resolve().is_relative_to(folder.resolve()))
        for name in set(_read_marker(folder).files).difference(_read_marker(ready).files):
            if is_inside((folder / name).parent) and (folder / name).is_file():
                (folder / name).unlink()
        (ready / OUTPUT_MARKER).replace(folder / OUTPUT_MARKER)
    shutil.rmtree(ready, ignore_errors=True)


def _move(source: Path, target: Path) -> None:
    if source.is_dir() and target.is_dir():
        for path in source.iterdir():
            _move(path, target / path.name)
    else:
        source.replace(target)


def _visible_files(folder: Path) -> Iterator[str]:
    for here, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        start = "".join(f"{part}/" for part in Path(here).relative_to(folder).parts)
        yield from (start + name for name in files if not _is_hidden(name) and start + name != OUTPUT_MARKER)


def _is_hidden(name: str) -> bool:
    return name.startswith(".")


def _holds_files(folder: Path) -> bool:
    return any(files for _, _, files in os.walk(folder))


def _is_under_way(folder: Path) -> bool:
    return any(map(_holds_files, [folder / PROGRESS, folder / READY, *folder.glob(f"{STAGING}-*")]))


def _read_marker(folder: Path) -> Marker:
    try:
        return Marker.model_validate_json((folder / OUTPUT_MARKER).read_bytes())
    except OSError, ValidationError:
        return Marker(job={})


def _write_marker(folder: Path, marker: Marker) -> None:
    write_file(folder / OUTPUT_MARKER, marker.model_dump_json(indent=1).encode())


@contextmanager
def _reporting_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error.__cause__ or error
        for code in (errno.ENOSPC, errno.EDQUOT):
            # The libraries written in Rust give the code in words only.
            if getattr(cause, "errno", None) == code or f"(os error {code})" in str(cause):
                fix = "Free some space, and give the same command again"
                full = OSError(code, os.strerror(code))
                raise FlawsmithError(f"cannot be written ({full.strerror})", file=folder, fix=fix) from full
        raise
