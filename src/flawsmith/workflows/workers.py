"""The two kinds of worker: a process on this machine, and an actor on a Ray cluster."""

import logging
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

import cv2

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.line.crew import cores

CONNECT_SECONDS = 5

Reply = tuple[Any, Exception | None]


class WorkerLost(Exception):
    """Its process, or its machine, has gone."""


class Bench:
    """What lives in a worker."""

    def begin(self, set_up: Callable[[], Callable[[Any], Any]], threads: int, folder: str) -> None:
        with suppress(OSError):  # so that a relative path means the same on shared storage
            os.chdir(folder)
        self._work = set_up()
        cv2.setNumThreads(threads)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(threads)

    def do(self, item: Any) -> Any:
        return self._work(item)

    def reply(self, verb: str, *given: Any) -> Reply:
        """An error travels as a value, so that nothing wraps it."""
        try:
            return getattr(self, verb)(*given), None
        except Exception as error:
            if not isinstance(error, FlawsmithError):
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
            return None, error


class Worker:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        names = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"
        # Several progress bars cannot share a terminal.
        self.environment = dict.fromkeys(names, str(threads)) | {"TTY_COMPATIBLE": "0"}

    def begin(self, set_up: Callable[[], Callable[[Any], Any]]) -> None:
        self._answer("begin", set_up, self.threads, str(Path.cwd()))

    def do(self, item: Any) -> Any:
        return self._answer("do", item)

    def _answer(self, *message: Any) -> Any:
        result, error = self.ask(*message)
        if error is not None:
            raise error
        return result

    def ask(self, *message: Any) -> Reply:
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError


class LocalWorker(Worker):
    """loky starts it afresh and does not run the caller's script again, so that needs no main guard."""

    def __init__(self, threads: int, gpu: str | None = None) -> None:
        from joblib.externals.loky.backend import get_context

        super().__init__(threads)
        self._line, theirs = multiprocessing.Pipe()
        environment = self.environment | ({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})
        self._process = get_context("loky").Process(
            target=attend, args=[theirs], env=environment, daemon=True
        )
        with theirs:
            self._process.start()

    def ask(self, *message: Any) -> Reply:
        from joblib.externals.loky.backend.reduction import dumps

        sent = dumps(message)
        try:
            self._line.send_bytes(sent)
            return self._line.recv()
        except (EOFError, OSError) as error:
            raise WorkerLost from error

    def end(self) -> None:
        self._process.terminate()
        self._process.join()


def attend(line: Connection) -> None:
    """A local worker's life, which ends the moment that its caller's does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    bench, messages = Bench(), SimpleQueue[Any]()

    def listen() -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    messages.put(line.recv_bytes())
        finally:
            os._exit(0)

    Thread(target=listen, daemon=True).start()
    while True:
        line.send(bench.reply(*pickle.loads(messages.get())))


class RayWorker(Worker):
    def __init__(self, threads: int, cpus: int, gpus: int) -> None:
        import ray

        super().__init__(threads)
        actor: Any = ray.remote(Bench)
        self._actor = actor.options(
            num_cpus=cpus, num_gpus=gpus, runtime_env={"env_vars": self.environment}
        ).remote()

    def ask(self, *message: Any) -> Reply:
        import ray
        from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError

        try:
            return ray.get(self._actor.reply.remote(*message))
        except (RayActorError, ObjectLostError, OutOfMemoryError) as error:
            self.end()
            if getattr(error, "actor_init_failed", False):
                fix = "Install the same flawsmith, with the same extras, on every node"
                raise FlawsmithError("a Ray worker cannot start flawsmith", fix=fix) from error
            raise WorkerLost from error

    def end(self) -> None:
        import ray

        ray.kill(self._actor)


def on_this_machine(wanted: int | None, threads: int, gpu: bool) -> list[Callable[[], Worker]]:
    """A way to start each worker."""
    if multiprocessing.current_process().daemon:  # which may have no children
        return []
    if gpu and (count := local_gpus()):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = visible.split(",")[:count] if visible else [str(number) for number in range(count)]
        return [partial(LocalWorker, threads, name) for name in names]
    return [partial(LocalWorker, threads)] * (wanted or cores() // threads)


def local_gpus() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@contextmanager
def on_ray(address: str, threads: int, gpu: bool) -> Iterator[list[Callable[[], Worker]]]:
    """A way to start each worker that the cluster has room for."""
    with connected(address) as ray:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if gpu and (gpus := sum(int(node.get("GPU", 0)) for node in nodes)):
            yield [partial(RayWorker, threads, 0, 1)] * gpus
            return
        sizes = [int(node.get("CPU", 0)) for node in nodes]
        if not any(sizes):
            raise FlawsmithError("the Ray cluster has no CPU to work on", file=address, fix="Add a node")
        cpus = min(threads, *filter(None, sizes))
        yield [partial(RayWorker, threads, cpus, 0)] * sum(size // cpus for size in sizes)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A caller that has joined a cluster already stays in it."""
    require("ray")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    if ray.is_initialized():
        yield ray
        return
    try:
        if address not in ("auto", "local"):  # Ray itself would go on trying for minutes
            host, _, port = address.removeprefix("ray://").rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        own = {"include_dashboard": False} if address == "local" else {}
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)  # type: ignore[arg-type]
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise FlawsmithError(
            f"cannot join a Ray cluster ({str(error).splitlines()[0].rstrip('.')})",
            file=address,
            fix="Run this on a node of the cluster, and give the HOST:PORT that `ray start --head` printed",
        ) from error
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
