"""Progress and time left, on stderr."""

import time
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_INTERVAL_SECONDS = 20

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def track[Item](items: Iterable[Item], title: str, total: int) -> Iterator[Item]:
    """Yield the items behind a bar or, in a log file, with a line now and then."""
    if console.is_terminal:
        columns = TextColumn(title, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            yield from bar.track(items, total=total)
        return
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - logged > LOG_INTERVAL_SECONDS:
            logged = now
            console.print(f"{title}: {done}/{total}, {duration((now - started) * (total / done - 1))} left")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
