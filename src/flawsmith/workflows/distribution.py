"""Work shared among this machine's cores or a Ray cluster's, with the same results in the same order."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, Generic, Self, TypeVar

from flawsmith.core.errors import FlawsmithError
from flawsmith.line.crew import check_workers
from flawsmith.workflows.workers import Worker, WorkerLost, limited_threads, on_ray, on_this_machine

Item = TypeVar("Item")
Result = TypeVar("Result")

TRIAL_SECONDS, WORTH_WORKERS_SECONDS = 1.0, 6.0
"""A job is timed for so long, and gets workers if it has so long to go."""
AHEAD = 3
"""Items in flight for each worker."""
TRIES = 3
"""An item, or a set-up, that ends this many workers is taken to be the cause."""


@dataclass
class Errand:
    item: Any
    answer: Future[Any] = field(default_factory=Future)
    tries: int = 0


class Team(Generic[Item, Result]):
    """A context whose `map` may be called many times. Each worker calls `set_up` once, to get its function.

    `set_up`, the items and the results are pickled. If a worker dies, its item goes to another.
    Every item gets `threads` threads wherever it is done, since torch's sums depend on their number.
    Work that can use a `gpu` gets one worker for each GPU, if there is any.

    Without `workers` or `ray`, the work starts in this process, with the function `here` if there is one,
    and moves to workers if the `total` number of items would otherwise take long.
    """

    def __init__(
        self,
        set_up: Callable[[], Callable[[Item], Result]],
        total: int,
        *,
        workers: int | None = None,
        ray: str | None = None,
        here: Callable[[Item], Result] | None = None,
        threads: int = 1,
        gpu: bool = False,
    ) -> None:
        check_workers(workers)
        self._set_up, self._total, self._here = set_up, total, here
        self._wanted, self._ray, self._threads, self._gpu = workers, ray, threads, gpu
        self._errands: SimpleQueue[Errand | None] = SimpleQueue()
        self._staffed, self._closed, self._hiring = Event(), False, Lock()
        self._foremen: list[Thread] = []
        self._workers: list[Worker] = []
        self._seconds, self._done, self._unable = 0.0, 0, 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._ray is None:
                stack.enter_context(limited_threads(self._threads))
                posts = on_this_machine(self._wanted, self._threads, self._gpu)
            else:
                posts = stack.enter_context(on_ray(self._ray, self._threads, self._gpu))
            self._posts = posts[: min(self._wanted or sys.maxsize, max(self._total, 1))]
            stack.callback(self._dismiss)
            if self._ray is not None or (self._wanted and len(self._posts) > 1):
                self._staffed.set()
                self._hire()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def map(self, items: Iterable[Item]) -> Iterator[Result]:
        """In the items' order, and only a few ahead of the reader."""
        waiting: deque[Errand] = deque()
        try:
            for item in items:
                if not self._staffed.is_set():
                    yield self._do_here(item)
                    continue
                waiting.append(Errand(item))
                self._errands.put(waiting[-1])
                if len(waiting) >= AHEAD * len(self._posts):
                    yield waiting.popleft().answer.result()
            while waiting:
                yield waiting.popleft().answer.result()
        finally:
            for errand in waiting:
                errand.answer.cancel()

    def _do_here(self, item: Item) -> Result:
        self._here = self._here or self._set_up()
        started = time.monotonic()
        result = self._here(item)
        self._seconds, self._done = self._seconds + time.monotonic() - started, self._done + 1
        left = self._seconds * (self._total / self._done - 1)
        is_long = self._seconds > TRIAL_SECONDS and left > WORTH_WORKERS_SECONDS
        if is_long and len(self._posts) > 1 and not self._foremen:
            self._hire()
        return result

    def _hire(self) -> None:
        self._foremen = [Thread(target=self._staff, args=[post], daemon=True) for post in self._posts]
        for foreman in self._foremen:
            foreman.start()

    def _staff(self, post: Callable[[], Worker]) -> None:
        """Keeps a worker at the post, and busy. It takes no item before it is ready."""
        failed_starts = 0
        while failed_starts < TRIES:
            try:
                with self._hiring:
                    if self._closed:
                        return
                    self._workers.append(worker := post())
                worker.begin(self._set_up)
            except WorkerLost:
                failed_starts += 1
                continue
            except Exception as error:
                self._staffed.set()
                self._serve(partial(refuse, error))
                return
            self._staffed.set()
            failed_starts = 0
            with suppress(WorkerLost):
                self._serve(worker.do)
                return
        with self._hiring:
            self._unable += 1
        if self._unable == len(self._posts):
            self._serve(partial(refuse, out_of_workers()))

    def _serve(self, do: Callable[[Any], Any]) -> None:
        while errand := self._errands.get():
            if not (errand.tries or errand.answer.set_running_or_notify_cancel()):
                continue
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
            self._closed = True
        for worker in self._workers:
            worker.end()
        for _ in self._foremen:
            self._errands.put(None)
        for foreman in self._foremen:
            foreman.join()


def refuse(error: Exception, _: object) -> None:
    raise error


def out_of_workers() -> FlawsmithError:
    cause = f"a worker died {TRIES} times at the same point, perhaps for lack of memory"
    return FlawsmithError(cause, fix="Give fewer --workers, or machines with more memory")
