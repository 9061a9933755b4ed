"""What a command costs. Linux only."""

import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    """The sum of the peaks of the command and its workers."""
    printed: bytes

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.peak_bytes / 1e9:.2f} GB"


def cost_of(*arguments: object) -> Cost:
    started, peaks = time.monotonic(), {}
    with TemporaryFile() as printed:
        process = psutil.Popen([sys.executable, "-m", "flawsmith", *map(str, arguments)], stdout=printed)
        while process.poll() is None:
            with suppress(psutil.Error, OSError, StopIteration):  # one has just ended
                for each in (process, *process.children(recursive=True)):
                    peaks[each.pid] = peak_of(each.pid)
            time.sleep(0.05)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        printed.seek(0)
        return Cost(time.monotonic() - started, sum(peaks.values()), printed.read())


def peak_of(pid: int) -> int:
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
