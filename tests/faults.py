"""A job's writes to one folder, each of which can be made its last."""

import builtins
import errno
import io
import os
import shutil
from contextlib import contextmanager, suppress
from itertools import count
from threading import RLock

import pytest


@contextmanager
def before_each_write(folder, hook):
    """`hook` is told whether the write needs disk space. A file that is opened is emptied first."""
    lock, inside = RLock(), []

    def call(path, needs_space, relative=False):
        with lock:
            if not inside and (relative or str(path).startswith(str(folder))):
                inside.append(True)
                try:
                    hook(needs_space)
                finally:
                    inside.clear()

    def watched(change, needs_space):
        def do(path, *others, **options):
            if not (needs_space and os.path.exists(path)):  # noqa: PTH110
                call(path, needs_space, options.get("dir_fd") is not None)
            return change(path, *others, **options)

        return do

    def opened(path, mode="r", *others, real=io.open, **options):
        if set(mode) & set("wa") and str(path).startswith(str(folder)):
            real(path, mode, *others, **options).close()
            call(path, True)
        return real(path, mode, *others, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("mkdir", "rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name), name == "mkdir"))
        patch.setattr(io, "open", opened)
        patch.setattr(builtins, "open", opened)
        yield


def remains_of_kills(job, out):
    """Does the job once, and returns copies of its folder as a kill before each write would have left it."""
    copies = []

    def copy(_):
        copies.append(out.with_name(f"killed-{len(copies)}"))
        with suppress(shutil.Error, FileNotFoundError):  # another thread is renaming a file
            shutil.copytree(out, copies[-1])

    with before_each_write(out, copy):
        job(out)
    return copies


def disk_full_after(writes, folder):
    done = count()

    def hook(needs_space):
        if needs_space and next(done) >= writes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return before_each_write(folder, hook)


def contents(folder):
    """Hidden files included."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
