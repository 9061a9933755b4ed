"""The two kinds of worker: a process on this machine, and an actor on a Ray cluster."""

import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

import cv2

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.core.manifests import first_line
from flawsmith.line.crew import cores
from flawsmith.workflows.fingerprints import own_version

Reply = tuple[Any, Exception | None]

CONNECT_SECONDS = 5
SAME_INSTALL = "Install the same flawsmith, with the same extras, on every node"
SHARED_STORAGE = "Keep it on storage that every node has at the same path"


@dataclass(frozen=True)
class Work[Item, Result]:
    """What each worker is told. It is pickled, as are the items and their results."""

    set_up: Callable[[], Callable[[Item], Result]]
    """Called once in each worker, for the function that it then applies to items."""
    needs: Sequence[Path] = ()
    """Files and folders that a worker must be able to see."""
    threads: int = 1
    """For each item wherever it is done, since torch's sums depend on their number."""
    gpu: bool = False
    """Whether each GPU is to have one worker, if there are any."""
    start_seconds: float = 0
    memory: int = 0
    """The bytes that a worker takes, if that is more than its caller has taken."""


class WorkerLost(Exception):
    """Its process, or its machine, has gone."""


class Bench:
    """What lives in a worker."""

    def begin(self, version: str, folder: Path, work: Work[Any, Any]) -> None:
        if version != own_version():
            raise FlawsmithError(f"a worker has flawsmith {own_version()}, not {version}", fix=SAME_INSTALL)
        with suppress(OSError):  # so that a relative path means the same
            os.chdir(folder)
        for path in work.needs:
            if not path.exists():
                cause = f"the worker on {socket.gethostname()} cannot see this"
                raise FlawsmithError(cause, file=path, fix=SHARED_STORAGE)
        self.do = work.set_up()
        cv2.setNumThreads(work.threads)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(work.threads)

    def reply(self, verb: str, *given: Any) -> Reply:
        """An error travels as a value, so that nothing wraps it."""
        try:
            return getattr(self, verb)(*given), None
        except Exception as error:
            if not isinstance(error, FlawsmithError):
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
            return None, error


class Worker(ABC):
    def begin(self, work: Work[Any, Any]) -> None:
        self._answer("begin", own_version(), Path.cwd(), work)

    def do(self, item: Any) -> Any:
        return self._answer("do", item)

    def _answer(self, *message: Any) -> Any:
        result, error = self.ask(*message)
        if error is not None:
            raise error
        return result

    @abstractmethod
    def ask(self, *message: Any) -> Reply: ...

    @abstractmethod
    def end(self) -> None: ...


Place = Callable[[], Worker]
"""Starts a worker, and then its successors."""


def environment(threads: int) -> dict[str, str]:
    names = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"
    return dict.fromkeys(names, str(threads)) | {"TTY_COMPATIBLE": "0"}  # bars cannot share a terminal


class LocalWorker(Worker):
    """Not multiprocessing's, which would run the caller's script again unless that has a main guard."""

    def __init__(self, threads: int, gpu: str | None = None) -> None:
        own = {"PYTHONPATH": os.pathsep.join(sys.path)} | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import attend; attend()"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | environment(threads) | own,
        )  # fmt: skip

    def ask(self, *message: Any) -> Reply:
        orders, replies, sent = self._process.stdin, self._process.stdout, pickle.dumps(message)
        assert orders and replies
        try:
            pickle.dump(sent, orders)
            orders.flush()
            return pickle.load(replies)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
            raise WorkerLost from error

    def end(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # closes its pipes, and waits for it
            pass


def attend() -> None:
    """A local worker's life, which ends the moment that its caller's does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    bench, messages, replies = Bench(), SimpleQueue[bytes](), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the replies

    def listen() -> None:
        try:
            while True:
                messages.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(bench.reply(*pickle.loads(messages.get())), replies)
        replies.flush()


class RayWorker(Worker):
    def __init__(self, threads: int, cpus: int, gpus: int) -> None:
        import ray

        actor: Any = ray.remote(Bench)
        variables = {"env_vars": environment(threads)}
        self._actor = actor.options(num_cpus=cpus, num_gpus=gpus, runtime_env=variables).remote()

    def ask(self, *message: Any) -> Reply:
        import ray
        from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError

        try:
            return ray.get(self._actor.reply.remote(*message))
        except (RayActorError, ObjectLostError, OutOfMemoryError) as error:
            if getattr(error, "actor_init_failed", False):
                raise FlawsmithError("a Ray worker cannot start flawsmith", fix=SAME_INSTALL) from error
            raise WorkerLost from error

    def end(self) -> None:
        import ray

        ray.kill(self._actor)


def on_this_machine(work: Work[Any, Any], wanted: int | None) -> list[Place]:
    places: list[Place] = [
        partial(LocalWorker, work.threads, gpu) for gpu in (work.gpu and local_gpus()) or ()
    ]
    places = places or [partial(LocalWorker, work.threads)] * max(cores() // work.threads, 1)
    return list(islice(cycle(places), wanted or len(places)))


def local_gpus() -> list[str]:
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]


@contextmanager
def on_ray(work: Work[Any, Any], wanted: int | None, address: str) -> Iterator[list[Place]]:
    """As many as the cluster has room for. Any more that are `wanted` wait for room."""
    with connected(address) as ray:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if work.gpu and (gpus := sum(int(node.get("GPU", 0)) for node in nodes)):
            yield [partial(RayWorker, work.threads, 0, 1)] * (wanted or gpus)
            return
        sizes = [size for node in nodes if (size := int(node.get("CPU", 0)))]
        if not (sizes or wanted):
            fix = "Add a node or, if the cluster grows on demand, give --workers"
            raise FlawsmithError("the Ray cluster has no CPU to work on", file=address, fix=fix)
        cpus = min([work.threads, *sizes])
        yield [partial(RayWorker, work.threads, cpus, 0)] * (wanted or sum(size // cpus for size in sizes))


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """No cluster is ever started here. A caller that has joined one already stays in it."""
    require("ray")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    if ray.is_initialized():
        yield ray
        return
    try:
        if (address := address.strip()) != "auto":  # Ray itself would go on trying for minutes
            host, _, port = address.removeprefix("ray://").rpartition(":")
            if not (host and port.isdigit()):
                raise ValueError("that is no HOST:PORT")
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:  # Ray has kinds of its own
        fix = "Run this on a node of the cluster, and give the HOST:PORT that `ray start --head` printed"
        cause = f"cannot join a Ray cluster ({first_line(error)})"
        raise FlawsmithError(cause, file=address, fix=fix) from error
    try:
        yield ray
    finally:
        ray.shutdown()


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Makes this process compute as a worker would."""
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")
    before = torch and torch.get_num_threads()
    try:
        with threadpool_limits(threads, "blas"):
            if torch:
                torch.set_num_threads(threads)
            yield
    finally:
        if torch:
            torch.set_num_threads(before)
