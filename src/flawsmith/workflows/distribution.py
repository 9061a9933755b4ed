"""Work shared among this machine's cores or a Ray cluster's, with the same results in the same order."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, Self

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.progress import console
from flawsmith.workflows.workers import (
    Place,
    Work,
    Worker,
    WorkerLost,
    limited_threads,
    on_ray,
    on_this_machine,
)

LOOK_SECONDS = 1.0
WORTH_WORKERS = 2.0
"""They are started if the work that is left would take this many times as long as starting them."""
AHEAD = 3
"""Items in flight for each worker."""
TRIES = 3
"""An item, or a set-up, that ends this many workers is taken to be the cause."""


@dataclass
class Errand:
    item: Any
    answer: Future[Any] = field(default_factory=Future)
    tries: int = 0


class Team[Item, Result]:
    """A context whose `map` may be called many times. If a worker dies, its item goes to another.

    Without `workers` or `ray`, this process does the work with the function `here`, and is joined by
    workers on the other cores if the `total` number of items would take long.
    """

    def __init__(
        self,
        work: Work[Item, Result],
        here: Callable[[Item], Result],
        total: int,
        workers: int | None = None,
        ray: str | None = None,
    ) -> None:
        self._work, self._here, self._total, self._wanted, self._ray = work, here, total, workers, ray
        self._errands: SimpleQueue[Errand | None] = SimpleQueue()
        self._closed, self._hiring = Event(), Lock()
        self._foremen: list[Thread] = []
        self._workers: dict[int, Worker] = {}
        self._joins_in, self._given_up = False, 0
        self._begun, self._seconds, self._since = 0, 0.0, 0.0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._ray is None:
                places = on_this_machine(self._work, self._wanted)[: self._total]
                self._joins_in = self._wanted is None or len(places) < 2
            else:
                places = stack.enter_context(on_ray(self._work, self._wanted, self._ray))[: self._total]
            stack.callback(self._dismiss)
            if self._joins_in:
                stack.enter_context(limited_threads(self._work.threads))
                Thread(target=self._hire_if_long, args=[places[1:]], daemon=True).start()
            else:
                self._hire(places)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def map(self, items: Iterable[Item], ahead: int = 1) -> Iterator[Result]:
        """In the items' order. Only a few for each worker are taken before they are due, or else `ahead`."""
        waiting: deque[Errand] = deque()
        for item in items:
            waiting.append(Errand(item))
            self._errands.put(waiting[-1])
            if len(waiting) >= max(ahead, 1 + AHEAD * len(self._foremen)):
                yield self._result_of(waiting.popleft())
        while waiting:
            yield self._result_of(waiting.popleft())

    def _result_of(self, errand: Errand) -> Result:
        with suppress(Empty):
            while self._joins_in and not errand.answer.done() and (own := self._errands.get_nowait()):
                self._begun, self._since = self._begun + 1, time.monotonic()
                self._run(own, self._here)
                self._seconds, self._since = self._seconds + time.monotonic() - self._since, 0
        return errand.answer.result()

    def _hire_if_long(self, places: list[Place]) -> None:
        while places and not self._closed.wait(LOOK_SECONDS):
            since = self._since
            pace = (self._seconds + (since and time.monotonic() - since)) / max(self._begun, 1)
            if pace * (self._total - self._begun) > WORTH_WORKERS * self._work.start_seconds:
                import psutil

                each = max(psutil.Process().memory_info().rss, self._work.memory)
                self._hire(places[: max(psutil.virtual_memory().available // each - 1, 0)])
                return

    def _hire(self, places: list[Place]) -> None:
        with self._hiring:
            self._foremen = [Thread(target=self._staff, args=pair, daemon=True) for pair in enumerate(places)]
            for foreman in self._foremen:
                foreman.start()

    def _staff(self, number: int, place: Place) -> None:
        """Keeps a worker in the place, and busy. It takes no item before it is ready."""
        failed_starts = 0
        while failed_starts < TRIES:
            try:
                with self._hiring:
                    if self._closed.is_set():
                        return
                    if number in self._workers:
                        console.print("A worker was lost; its work goes to another")
                        self._workers.pop(number).end()
                    worker = self._workers[number] = place()
                failed_starts += 1
                worker.begin(self._work)
                failed_starts = 0
                self._serve(worker.do)
                return
            except WorkerLost:
                continue
            except Exception as error:
                self._serve(partial(refuse, error))
                return
        with self._hiring:
            self._given_up += 1
            is_last = self._given_up == len(self._foremen)
        if is_last:
            self._serve(partial(refuse, out_of_workers()))

    def _serve(self, do: Callable[[Any], Any]) -> None:
        while (errand := self._errands.get()) and not self._closed.is_set():
            self._run(errand, do)

    def _run(self, errand: Errand, do: Callable[[Any], Any]) -> None:
        errand.tries += 1
        try:
            errand.answer.set_result(do(errand.item))
        except WorkerLost:
            if errand.tries < TRIES:
                self._errands.put(errand)
            else:
                errand.answer.set_exception(out_of_workers())
            raise
        except Exception as error:
            errand.answer.set_exception(error)

    def _dismiss(self) -> None:
        with self._hiring:
            self._closed.set()
            foremen = self._foremen
        for worker in self._workers.values():
            worker.end()
        for _ in foremen:
            self._errands.put(None)
        for foreman in foremen:
            foreman.join()


def refuse(error: Exception, _: object) -> None:
    raise error


def out_of_workers() -> FlawsmithError:
    cause = f"a worker died {TRIES} times at the same point, perhaps for lack of memory"
    return FlawsmithError(cause, fix="Give fewer --workers, or machines with more memory")
