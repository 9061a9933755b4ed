"""Threads that share frames, and their tiles, among the cores."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from flawsmith.core.errors import FlawsmithError
from flawsmith.inspector.model import Inspector

MOST_WORKERS, ON_A_GPU = 1024, 4


class Crew:
    """Each tile has one core to itself. Torch's sums would otherwise depend on how many there are.

    The networks let go of Python's lock, so threads do as well as processes, and load nothing twice.
    """

    def __init__(self, workers: int | None = None) -> None:
        check_workers(workers)
        self._torch = sys.modules.get("torch")
        self._torch_threads = self._torch and self._torch.get_num_threads()
        on_gpu = self._torch and self._torch.cuda.is_available()
        self.size = workers or (ON_A_GPU if on_gpu else cores())
        self.frames, self._tiles = (
            ThreadPoolExecutor(self.size, initializer=self._one_core) for _ in range(2)
        )

    def _one_core(self) -> None:
        if self._torch:
            self._torch.get_num_threads()  # or its first use in this thread would undo what follows
            self._torch.set_num_threads(1)

    def hire(self, inspector: Inspector) -> Inspector:
        return replace(inspector, each=self._tiles.map)

    def map[Item, Result](self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """In order, and only a few ahead of the reader."""
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(self.frames.submit(work, item))
            if len(waiting) > 2 * self.size:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pool in (self.frames, self._tiles):
            pool.shutdown(cancel_futures=True)
        if self._torch:
            self._torch.set_num_threads(self._torch_threads)


def check_workers(workers: int | None) -> None:
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise FlawsmithError(f"workers is {workers}", fix=f"Give a number from 1 to {MOST_WORKERS:,}")


def cores() -> int:
    return os.process_cpu_count() or 1
